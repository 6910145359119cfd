package iam

import (
	"encoding/json"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type statement struct {
	Sid       string
	Action    []string
	Condition struct{ Null map[string]string }
}

func statements(t *testing.T, files ...string) []statement {
	t.Helper()
	var all []statement
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var policy struct{ Statement []statement }
		if err := json.Unmarshal(text, &policy); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		all = append(all, policy.Statement...)
	}
	return all
}

func actions(statements []statement) []string {
	var all []string
	for _, s := range statements {
		all = append(all, s.Action...)
	}
	return set(all)
}

func set(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// optionalActions finds every awsclient.Action that the product declares.
func optionalActions(t *testing.T) []string {
	t.Helper()
	declaration := regexp.MustCompile(`\bAction\{\s*Name:\s*"([^"]+)"`)
	root := os.DirFS("../..")
	var names []string
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(root, path)
		for _, match := range declaration.FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestPoliciesGrantExactlyTheOptionalActions(t *testing.T) {
	// AWS calls these for us, to launch instances and to resolve a launch template's image.
	indirect := []string{"ec2:CreateFleet", "ssm:GetParameters"}
	want := set(slices.Concat(actions(statements(t, "minimal.json")), optionalActions(t), indirect))
	if diff := cmp.Diff(want, actions(statements(t, "full.json", "commitments.json"))); diff != "" {
		t.Errorf("(-code +policies):\n%s", diff)
	}
}

func TestWritesToGroupsNeedTheClustersTag(t *testing.T) {
	for _, s := range statements(t, "minimal.json", "full.json", "commitments.json") {
		for _, action := range s.Action {
			writes := strings.HasPrefix(action, "autoscaling:") && !strings.HasPrefix(action, "autoscaling:Describe")
			if writes && s.Condition.Null["aws:ResourceTag/k8s.io/cluster-autoscaler/my-cluster"] != "false" {
				t.Errorf("%s allows %s on any group", s.Sid, action)
			}
		}
	}
}
