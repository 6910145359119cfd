package iam

import (
	"encoding/json"
	"go/ast"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plimsoll-autoscaler/plimsoll/internal/source"
)

type statement struct {
	Sid       string
	Action    []string
	Condition struct{ Null, Bool map[string]string }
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

func actions(t *testing.T, files ...string) []string {
	t.Helper()
	var all []string
	for _, s := range statements(t, files...) {
		all = append(all, s.Action...)
	}
	return set(all)
}

func set(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

var (
	service   = regexp.MustCompile(`^github\.com/aws/aws-sdk-go-v2/service/(\w+)$`)
	operation = regexp.MustCompile(`^(?:(\w+)Input|New(\w+)Paginator)$`)
	read      = regexp.MustCompile(`:(Describe|Get|List|Simulate)`)
)

// actionOf names the action behind a method of an SDK client, an operation's input or its paginator.
func actionOf(used types.Object) string {
	if used.Pkg() == nil {
		return ""
	}
	match := service.FindStringSubmatch(used.Pkg().Path())
	if match == nil {
		return ""
	}
	if name := operation.FindStringSubmatch(used.Name()); name != nil {
		return match[1] + ":" + name[1] + name[2]
	}
	if _, isFunc := used.(*types.Func); isFunc && used.Pkg().Scope().Lookup(used.Name()+"Input") != nil {
		return match[1] + ":" + used.Name()
	}
	return ""
}

// actionsInCode returns every action that a command can call, and those that it declares it can do without.
func actionsInCode(t *testing.T, command string) (called, optional []string) {
	t.Helper()
	code, err := source.Load(command)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range code {
		for _, used := range p.TypesInfo.Uses {
			if action := actionOf(used); action != "" {
				called = append(called, action)
			}
		}
		for _, literal := range source.Nodes[*ast.CompositeLit](p) {
			if p.TypesInfo.TypeOf(literal).String() == source.Module+"/awsclient.Action" {
				optional = append(optional, p.Fields(literal)["Name"])
			}
		}
	}
	return set(called), optional
}

// indirect has what AWS calls for us, to launch instances and to resolve a launch template's image.
var indirect = []string{"ec2:CreateFleet", "ssm:GetParameters"}

func TestPoliciesGrantWhatTheCodeCalls(t *testing.T) {
	called, optional := actionsInCode(t, "cluster-autoscaler")
	if diff := cmp.Diff(set(slices.Concat(called, indirect)), actions(t, "full.json", "commitments.json")); diff != "" {
		t.Errorf("(-code +full.json and commitments.json):\n%s", diff)
	}

	minimal := actions(t, "minimal.json")
	for _, action := range called {
		if !slices.Contains(optional, action) && !slices.Contains(minimal, action) {
			t.Errorf("minimal.json lacks %s: declare it as an awsclient.Action, so that upstream's role stays enough", action)
		}
	}
}

func TestReadOnlyGrantsTheReadsOfTheCommandLineAndNothingElse(t *testing.T) {
	called, _ := actionsInCode(t, "plimsoll")
	want := slices.DeleteFunc(set(slices.Concat(called, indirect)), func(action string) bool { return !read.MatchString(action) })
	if diff := cmp.Diff(want, actions(t, "read-only.json", "commitments.json")); diff != "" {
		t.Errorf("(-code +read-only.json and commitments.json):\n%s", diff)
	}
}

func TestEveryWriteIsLimited(t *testing.T) {
	for _, s := range statements(t, "minimal.json", "full.json", "commitments.json") {
		for _, action := range s.Action {
			limited := s.Condition.Null["aws:ResourceTag/k8s.io/cluster-autoscaler/my-cluster"] == "false"
			if action == "ec2:CreateFleet" {
				limited = s.Condition.Bool["aws:ViaAWSService"] == "true"
			}
			if strings.Contains(action, "*") || !read.MatchString(action) && !limited {
				t.Errorf("%s allows %s beyond the cluster's groups", s.Sid, action)
			}
		}
	}
}
