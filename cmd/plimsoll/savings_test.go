package main

import (
	"os"
	"path/filepath"
	"testing"

	apiv1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
)

// roomy has six m5.xlarge nodes at $0.192 an hour. Five have a pod, and two nodes would hold those.
func roomy(t testing.TB, least int) (*site, []*apiv1.Pod) {
	s := newSite(t)
	var pods []*apiv1.Pod
	for _, node := range s.group(awsemu.GroupSpec{Name: "web", Types: []string{"m5.xlarge"}, Min: least, Max: 9, Desired: 6})[:5] {
		pods = append(pods, s.pod("app-"+node.Name, "1200m", "1Gi", node))
	}
	s.daemons("logs", "100m")
	return s, pods
}

func TestSavingsKeepsTheAutoscalersRules(t *testing.T) {
	const each = 0.192 + disk
	annotate := func(key, value string) func(*site, *apiv1.Pod) {
		return func(_ *site, pod *apiv1.Pod) { pod.Annotations = map[string]string{key: value} }
	}
	local := func(_ *site, pod *apiv1.Pod) {
		pod.Spec.Volumes = []apiv1.Volume{{Name: "scratch", VolumeSource: apiv1.VolumeSource{EmptyDir: &apiv1.EmptyDirVolumeSource{}}}}
	}
	for name, c := range map[string]struct {
		least, after int
		flag, kept   string
		// pin is applied to four pods.
		pin func(*site, *apiv1.Pod)
	}{
		"nothing in the way": {after: 2},
		"a minimum":          {least: 3, after: 3, kept: "minimum"},
		"not safe to evict":  {pin: annotate("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), after: 4, kept: "NotSafeToEvict"},
		"Karpenter's keep":   {pin: annotate("karpenter.sh/do-not-disrupt", "true"), after: 4, kept: "an annotation"},
		"local storage":      {pin: local, after: 4, kept: "LocalStorage"},
		"storage and a flag": {pin: local, flag: "--skip-nodes-with-local-storage=false", after: 2},
		"a drain under way": {after: 3, kept: "cordoned", pin: func(s *site, _ *apiv1.Pod) {
			s.api.set.Nodes()[5].Spec.Taints = []apiv1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Value: "1700000000", Effect: "NoSchedule"}}
		}},
		"a budget": {after: 4, kept: "NotEnoughPdb", pin: func(s *site, pod *apiv1.Pod) {
			s.add(objects.Budgets, &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: pod.Name},
				Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s, pods := roomy(t, c.least)
			for _, pod := range pods[:4] {
				if c.pin != nil {
					c.pin(s, pod)
				}
			}
			if c.flag != "" {
				s.flags = append(s.flags, c.flag)
			}
			a := ask[savingsAnswer](s, "savings", "--suggest=0")
			// Three pods fit a node, so five need five thirds of one.
			if !near(a.Now.PerHour, 6*each) || a.After.Nodes != c.after || !near(a.After.PerHour, float64(c.after)*each) ||
				a.LowerBound > 5*each/3+1e-6 || a.LowerBound < 0.99*5*each/3 {
				t.Errorf("got %+v, want %d nodes after", a.Result, c.after)
			}
			if (len(a.Kept) > 0) != (c.kept != "") {
				t.Fatalf("got %+v kept, want %q", a.Kept, c.kept)
			}
			for _, kept := range a.Kept {
				wantIn(t, kept.Reason, c.kept)
			}
		})
	}
}

func TestSavingsBuysCheaperNodesAndSuggestsTypes(t *testing.T) {
	s := newSite(t)
	// These pods need a node each and want only CPU. Each step saves so much that no toll on a move outweighs it.
	for _, node := range s.group(awsemu.GroupSpec{Name: "memory", Types: []string{"r5.4xlarge"}, Max: 9, Desired: 4}) {
		s.pod("app", "3500m", "2Gi", node).Spec.Containers[0].Ports = []apiv1.ContainerPort{{HostPort: 80, ContainerPort: 80}}
	}
	s.group(awsemu.GroupSpec{Name: "general", Types: []string{"m5.2xlarge"}, Max: 9})
	report := filepath.Join(t.TempDir(), "savings.html")

	a := ask[savingsAnswer](s, "savings", "--report", report)
	if !near(a.Now.PerHour, 4*(1.008+disk)) || !near(a.After.PerHour, 4*(0.384+disk)) || a.Evictions != 4 || a.LowerBound > a.After.PerHour+1e-6 {
		t.Errorf("got %+v, want four m5.2xlarge for four r5.4xlarge", a.Result)
	}
	if len(a.Additions) == 0 || a.Additions[0].Type[0] != 'c' || a.Additions[0].After.PerHour > 0.9*a.After.PerHour {
		t.Fatalf("got %+v, want a compute type", a.Additions)
	}
	wantIn(t, string(must(os.ReadFile(report))), "Cost per hour", "Nodes", "Waiting pods", "<svg", "$2,950", a.Additions[0].Type)
}

func TestSavingsOfASavedClusterNeedsNoCloud(t *testing.T) {
	s, _ := roomy(t, 0)
	for _, node := range s.api.set.Nodes() {
		node.Labels["karpenter.sh/nodepool"] = "default"
	}
	// The owners of the pods are left out, as people do.
	asJSON := s.saved(objects.Nodes, objects.Pods)
	s.stdin, s.flags = string(must(yaml.JSONToYAML([]byte(asJSON)))), []string{"--suggest=0"}
	for _, files := range [][]string{
		{writeFile(t, "all.json", asJSON)},
		{"-f", "-"},
		{writeFile(t, "nodes.json", s.saved(objects.Nodes)), writeFile(t, "pods.json", s.saved(objects.Pods))},
		{writeFile(t, "all.json", asJSON), "--offline", "--nodes=5:9:web"},
	} {
		wantIn(t, must(s.run("savings", files...)), "now 6 1.1520 841", "after consolidation 2 0.3840 280 66.7%",
			"default/m5.xlarge/on-demand/us-east-1a 6", "made up from the nodes", "no PodDisruptionBudget", "saved without -A")
	}
	if n := s.aws.CallCount(); n > 0 {
		t.Errorf("made %d calls", n)
	}
}

func TestSavingsScalesASample(t *testing.T) {
	s := newSite(t)
	for _, node := range s.group(awsemu.GroupSpec{Name: "web", Types: []string{"m5.xlarge"}, Min: 30, Max: 60, Desired: 60}) {
		s.pod("app-"+node.Name, "1200m", "1Gi", node)
	}
	if a := ask[savingsAnswer](s, "savings", "--suggest=0", "--sample=12"); a.Sample != 12 || a.Now.Nodes != 60 || a.After.Nodes != 30 ||
		!near(a.After.PerHour, a.Now.PerHour/2) {
		t.Errorf("got %+v, want the minimum of 30 nodes", a.Result)
	}
}

func TestSavingsCountsNodesOutsideTheGroups(t *testing.T) {
	s, _ := roomy(t, 0)
	s.group(awsemu.GroupSpec{Name: "theirs", Types: []string{"m5.4xlarge"}, Max: 1, Desired: 1})
	s.aws.RemoveTags("theirs", clusterTag)
	a := ask[savingsAnswer](s, "savings", "--suggest=0")
	if a.Outside.Nodes != 1 || a.After.Nodes != 1 || !near(a.After.PerHour, 0.768) || !near(a.LowerBound, 0.768) {
		t.Errorf("got %+v, want all pods on the one node that stays", a.Result)
	}
}

// This cluster has so many sizes of pod that the bound has to round them.
func TestSavingsAddsUpOnAMixedCluster(t *testing.T) {
	s := large(t, 20)
	for i, pod := range s.api.set.Pods() {
		if pod.Labels["app"] != "logs" && pod.Labels["app"] != "network" {
			pod.Spec.Containers[0].Resources.Requests["cpu"] = *resource.NewMilliQuantity(int64(100+i%400), resource.DecimalSI)
		}
	}
	a := ask[savingsAnswer](s, "savings", "--suggest=0")
	var perHour float64
	nodes := 0
	for _, group := range a.Groups {
		perHour, nodes = perHour+group.After.PerHour, nodes+group.After.Nodes
	}
	if !near(perHour, a.After.PerHour) || nodes != a.After.Nodes || a.LowerBound > a.After.PerHour || a.LowerBound < 0.7*a.After.PerHour {
		t.Errorf("got %+v, and groups that add up to %d nodes at %v", a.Result, nodes, perHour)
	}
}
