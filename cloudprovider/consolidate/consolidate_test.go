package consolidate

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
)

func TestFlags(t *testing.T) {
	for flag, want := range map[string]string{
		"--consolidation-min-saving=0":                   "",
		"--consolidation-min-saving=10":                  "such as 0.1 for 10%",
		"--consolidation-min-saving=NaN":                 "give a fraction",
		"--consolidation-max-nodes=0":                    "give 1 or more",
		"--consolidation-max-nodes=-1":                   "give 1 or more",
		"--consolidation-hours=22:00 - 6:00, 9:00-24:00": "",
		"--consolidation-wait-worth=0":                   "",
		"--consolidation-wait-worth=-1h":                 "0 to keep no room",
		"--consolidation-hours=22-6":                     "such as 22:00-06:00",
		"--consolidation-hours=01:00-01:00":              "two different times",
		"--consolidation-hours=01:00-25:00":              "not a range",
	} {
		var s Settings
		fs := pflag.NewFlagSet("", pflag.ContinueOnError)
		fs.SetOutput(io.Discard)
		s.AddFlags(fs)
		err := fs.Parse([]string{flag})
		if err == nil {
			err = s.Check()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}

func TestHours(t *testing.T) {
	var h Hours
	if err := h.Set("22:00-06:00,12:00-12:30"); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"21:59Z": false, "22:00Z": true, "05:59Z": true, "06:00Z": false, "12:29Z": true, "12:30Z": false, "14:15+02:00": true,
	} {
		if at, err := time.Parse("15:04Z07:00", text); err != nil || h.include(at) != want {
			t.Errorf("%s: want %t; %v", text, want, err)
		}
	}
}

func TestFlatten(t *testing.T) {
	prices := []float64{0.2, 0.4, 0.4, 0.45, 0.8, 0.1, 0.5}
	var all []spotPrice
	for i := range prices {
		all = append(all, spotPrice{price: &prices[i], worth: 1, running: i < 5})
	}
	flatten(all)
	// A node that is a little dearer and an offer that is far cheaper become typical. A spike shows.
	if diff := cmp.Diff([]float64{0.2, 0.4, 0.4, 0.4, 0.8, 0.4, 0.5}, prices); diff != "" {
		t.Error(diff)
	}
}

func TestStaysLevel(t *testing.T) {
	for removed, want := range map[string]bool{"a": true, "b": false, "a b": true, "a a": true, "a a a": false, "a b b": false, "a a b c": true} {
		if got := staysLevel(map[string]int{"a": 3, "b": 2, "c": 2}, strings.Fields(removed)); got != want {
			t.Errorf("removing from %s: got %t", removed, got)
		}
	}
}

func TestRepeatedSetbacksLastLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := setbacks{}
		for _, want := range []time.Duration{time.Hour, 2 * time.Hour, 4 * time.Hour} {
			s.note("node", time.Hour)
			time.Sleep(want - time.Second)
			held := s.has("node")
			time.Sleep(time.Second)
			if !held || s.has("node") {
				t.Fatalf("the setback did not last %s", want)
			}
		}
	})
}
