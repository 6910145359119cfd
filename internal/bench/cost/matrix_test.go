package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/plimsoll-autoscaler/plimsoll/internal/bench"
)

func parsed(args ...string) (*matrix, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	m := newMatrix(flags, "1", bench.Contenders())
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return m, m.parse(false)
}

func TestFlagsChooseTheRuns(t *testing.T) {
	m, err := parsed("--seeds=9,2-4,3", "--add=x=--expander=price,random", "--only=x,least-waste")
	if err != nil {
		t.Fatal(err)
	}
	if !cmp.Equal(m.seeds, []uint64{2, 3, 4, 9}) || names(m.contenders) != "least-waste, x" {
		t.Errorf("got seeds %v for %s", m.seeds, names(m.contenders))
	}
}

func TestBadFlagsSayWhy(t *testing.T) {
	for flag, want := range map[string]string{
		"--seeds=4-1":           "neither a number nor a range",
		"--seeds=":              "at least one",
		"--seeds=1-99999999999": "more than 1000",
		"--parallel=0":          "at least 1",
		"--only=nobody":         "not one of plimsoll",
		"--add=plimsoll=--v=1":  "is taken",
		"--add=x=./autoscaler":  "use the rig command",
	} {
		if _, err := parsed(flag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}
