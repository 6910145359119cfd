package main

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFillReplacesOnlyWhatIsBetweenTheMarks(t *testing.T) {
	tables := []table{{{"Flag", "Meaning"}, {literal("--a"), prose("x|y, or\n<z>")}}}
	want := "before\n" + begin + "\n| Flag | Meaning |\n|---|---|\n| `--a` | x\\|y, or \\<z> |\n\n" + end + "after\n"
	for _, page := range []string{"before\n" + begin + "stale\n" + end + "after\n", want} {
		got, err := fill(page, tables)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v (-want +got):\n%s", err, diff)
		}
	}
	for _, page := range []string{"no marks\n", begin + "not closed\n", begin + end + begin + end} {
		if _, err := fill(page, tables); err == nil {
			t.Errorf("%q was accepted", page)
		}
	}
	if _, err := fill(begin+end, []table{tables[0][:1]}); err == nil {
		t.Error("a table without rows was accepted")
	}
}

func TestFindingsAndTheirRowsMustMatch(t *testing.T) {
	page := "| `known` | text, which names `new` |\n| `gone` | text |\n"
	want := "docs/troubleshooting.md: remove the row of gone, which no code reports\n" +
		"docs/troubleshooting.md: add a row for new (b.go:2)"
	if got := fmt.Sprint(checkFindings(map[string]string{"known": "a.go:1", "new": "b.go:2"}, page)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
