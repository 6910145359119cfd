package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/iamcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

func policy(name string) string {
	return string(must(os.ReadFile("../../examples/iam/" + name + ".json")))
}

func TestCheckPassesASoundSetUp(t *testing.T) {
	s := newSite(t)
	s.group(awsemu.GroupSpec{Name: "web", Max: 9, Desired: 2, Labels: map[string]string{"team": "a"}, Taints: []string{"team=a:NoSchedule"}})
	s.group(awsemu.GroupSpec{Name: "gpu", Types: []string{"g5.xlarge"}, Max: 9, Desired: 1})
	s.group(awsemu.GroupSpec{Name: "idle", Max: 9})
	role := s.aws.AddRole("autoscaler", policy("full"), policy("commitments"))

	out, err := s.run("check", "--strict", "--role-arn="+role)
	if err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
	wantIn(t, out, "3 found", "2 compared", "0 denied, 2 not checked", "the templates of 1 group without")
	wantIn(t, must(s.run("check")), "autoscaling:SetDesiredCapacity", "(a write cannot be tried: give --role-arn)")
}

func TestCheckFindsMissingActions(t *testing.T) {
	s := newSite(t)
	s.group(awsemu.GroupSpec{Name: "web", Max: 9})
	s.aws.AddGroup(awsemu.GroupSpec{Name: "untagged", Max: 9})
	status := func(a checkAnswer, action string) iamcheck.Result {
		return a.Actions[slices.IndexFunc(a.Actions, func(r iamcheck.Result) bool { return r.Action == action })]
	}

	minimal := "--role-arn=" + s.aws.AddRole("minimal", policy("minimal"))
	if a := ask[checkAnswer](s, "check", minimal); a.Errors != 0 || status(a, "autoscaling:LaunchInstances").Status != iamcheck.Denied {
		t.Errorf("upstream's role gives %+v, want only warnings", a)
	}
	if _, err := s.run("check", minimal, "--strict"); err == nil {
		t.Error("--strict passes warnings")
	}
	out, err := s.run("check", minimal, "--nodes=0:9:untagged")
	if err == nil {
		t.Error("a group that the role may not scale passes")
	}
	wantIn(t, out, "error iam-action-missing autoscaling:SetDesiredCapacity is denied to", "on 1 of 2 groups, such as untagged")

	byNetwork := s.aws.AddRole("vpc", `{"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*",
		"Condition": {"StringEquals": {"aws:SourceVpc": "vpc-1"}}}]}`)
	if r := status(ask[checkAnswer](s, "check", "--role-arn="+byNetwork), "autoscaling:SetDesiredCapacity"); r.Status != iamcheck.Unchecked {
		t.Errorf("got %+v for a policy that depends on the network", r)
	}

	s.aws.Deny("autoscaling:DescribeScalingActivities", "iam:SimulatePrincipalPolicy")
	a := ask[checkAnswer](s, "check", minimal)
	if a.Errors != 1 || a.Findings[0].Code != iamcheck.CodeNotSimulated || status(a, "autoscaling:SetDesiredCapacity").Status != iamcheck.Unchecked ||
		status(a, "autoscaling:DescribeScalingActivities").Status != iamcheck.Denied {
		t.Errorf("without the simulator, got %+v", a)
	}

	s.aws.Deny("autoscaling:DescribeAutoScalingGroups")
	if a := ask[checkAnswer](s, "check"); a.Errors != 1 || !strings.Contains(a.Findings[0].Remedy+a.Findings[0].Cause, "DescribeAutoScalingGroups") {
		t.Errorf("without the listing, got %+v", a)
	}
}

func TestCheckHoldsTemplatesAgainstNodes(t *testing.T) {
	for name, c := range map[string]struct {
		tags map[string]string
		edit func(*apiv1.Node)
		want string
	}{
		"a tagged label": {
			tags: map[string]string{tags.LabelPrefix + "team": "a"}, want: "error template-promises-more in group web no node has the template's label team=a",
		},
		"a tagged device": {
			tags: map[string]string{tags.ResourcePrefix + "example.com/fpga": "2"}, want: "error template-promises-more in group web the template has 2 of",
		},
		"a tagged taint": {
			tags: map[string]string{tags.TaintPrefix + "team": "a:NoSchedule"}, want: "the nodes lack the template's taint team=a:NoSchedule",
		},
		"a hidden taint": {
			edit: func(n *apiv1.Node) { n.Spec.Taints = []apiv1.Taint{{Key: "team", Effect: "NoSchedule"}} },
			want: "error template-promises-more in group web the template lacks the nodes' taint team:NoSchedule",
		},
		"a hidden label": {edit: func(n *apiv1.Node) { n.Labels["team"] = "b" }, want: "the template lacks the nodes' label team=b"},
		"a hidden reservation": {
			edit: func(n *apiv1.Node) { n.Status.Allocatable["memory"] = resource.MustParse("5Gi") }, want: "resources/memory to 5120Mi",
		},
		"another cluster": {edit: func(n *apiv1.Node) { n.Spec.ProviderID += "x" }, want: "error groups-not-in-cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.group(awsemu.GroupSpec{Name: "web", Max: 9, Desired: 2, Tags: c.tags})
			for _, node := range s.api.set.Nodes() {
				if c.edit != nil {
					c.edit(node)
				}
			}
			s.stdin = s.saved(objects.Nodes)
			for _, from := range []string{"--context=test", "--cluster-file=-"} {
				out, err := s.run("check", from)
				if wantIn(t, out, c.want); (err != nil) != strings.HasPrefix(c.want, "error") {
					t.Errorf("%s ends with %v", from, err)
				}
			}
		})
	}
}
