package iamcheck

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestActionsAreThoseOfThePolicies(t *testing.T) {
	var want, got []string
	for _, name := range []string{"full", "commitments"} {
		text, err := os.ReadFile("../../examples/iam/" + name + ".json")
		if err != nil {
			t.Fatal(err)
		}
		var policy struct{ Statement []struct{ Action []string } }
		if err := json.Unmarshal(text, &policy); err != nil {
			t.Fatal(err)
		}
		for _, statement := range policy.Statement {
			want = append(want, statement.Action...)
		}
	}
	for _, a := range actions {
		got = append(got, a.name)
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(slices.Compact(want), got); diff != "" {
		t.Errorf("(-policies +checked):\n%s", diff)
	}
}
