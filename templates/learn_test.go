package templates_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// realNode holds back 1000 MiB, which no estimate in these tests does.
func realNode(machine string, memoryMiB int64) *apiv1.Node {
	list := func(cpu string, memoryMiB int64, storage string) apiv1.ResourceList {
		return apiv1.ResourceList{
			"cpu": resource.MustParse(cpu), "memory": *resource.NewQuantity(memoryMiB<<20, resource.BinarySI),
			"ephemeral-storage": resource.MustParse(storage), "pods": resource.MustParse("25"),
		}
	}
	node := &apiv1.Node{Status: apiv1.NodeStatus{Capacity: list("2", memoryMiB, "19Gi"), Allocatable: list("1900m", memoryMiB-1000, "16Gi")}}
	node.Labels = map[string]string{apiv1.LabelInstanceTypeStable: machine}
	node.Spec.Taints = []apiv1.Taint{{Key: "draining", Effect: apiv1.TaintEffectNoSchedule}}
	return node
}

func named(name string) change {
	return func(spec *templates.Spec) { spec.Group, spec.Revision = name, name }
}

func memoryMiB(template *templates.Template) [2]int64 {
	return [2]int64{template.Node.Status.Capacity.Memory().Value() >> 20, template.Node.Status.Allocatable.Memory().Value() >> 20}
}

func TestExactOnceANodeHasRun(t *testing.T) {
	builder, spec, node := templates.NewBuilder(templates.Options{}), group("m5.large"), realNode("m5.large", 7700)
	before := builder.Build(spec)
	if !builder.Observe(spec, node) || builder.Observe(spec, node) || builder.Observe(spec, realNode("m5.large", 7800)) {
		t.Error("only the first node is news")
	}
	after := builder.Build(spec)
	if diff := cmp.Diff(node.Status.Capacity, after.Node.Status.Capacity) + cmp.Diff(node.Status.Allocatable, after.Node.Status.Allocatable); diff != "" {
		t.Error(diff)
	}
	if before.Sources["memory"] != templates.Estimate || after.Sources["memory"] != templates.Learned {
		t.Errorf("the sources go from %v to %v", before.Sources, after.Sources)
	}
	if after.Fingerprint != before.Fingerprint || len(after.Node.Spec.Taints) > 0 {
		t.Errorf("learning changed the fingerprint, or carried over %v", after.Node.Spec.Taints)
	}
}

func TestWhoSharesWhatIsLearned(t *testing.T) {
	computed := bootstrap(`--kubelet-extra-args "$X"`)
	otherImage := each(func(c *templates.Candidate) { c.Image.ID = "ami-2" })
	estimate := memoryMiB(build(group("m5.large")))
	exact, capacityOnly := [2]int64{7700, 6700}, [2]int64{7700, 7700 - 674}
	for name, c := range map[string]struct {
		seenIn, built *templates.Spec
		want          [2]int64
	}{
		"an equal group":            {group("m5.large"), group("m5.large", named("b"), kubelet(`flags: ["--node-labels=a=b"]`)), exact},
		"other settings":            {group("m5.large"), group("m5.large", named("b"), kubelet("config: {maxPods: 9}")), capacityOnly},
		"new settings":              {group("m5.large"), group("m5.large", kubelet("config: {maxPods: 9}")), capacityOnly},
		"another image":             {group("m5.large"), group("m5.large", otherImage), estimate},
		"its own unknown settings":  {group("m5.large", computed), group("m5.large", computed), exact},
		"another's unknown setting": {group("m5.large", computed), group("m5.large", computed, named("b")), capacityOnly},
		"a larger type, unseen":     {group("m5.large"), group("m5.large m5.xlarge"), exact},
		"a type not in the group":   {group("c5.large"), group("m5.large"), estimate},
		"one type launched twice":   {group("m5.large m5.large"), group("m5.large"), estimate},
		"a tag":                     {group("m5.large"), group("m5.large", tag(tags.ResourcePrefix+"memory", "6000Mi")), [2]int64{7700, 6000}},
	} {
		builder := templates.NewBuilder(templates.Options{})
		builder.Observe(c.seenIn, realNode("m5.large", 7700))
		if got := memoryMiB(builder.Build(c.built)); got != c.want {
			t.Errorf("%s: memory is %v, want %v", name, got, c.want)
		}
	}
}

func TestLowestCapacityHoldsForAll(t *testing.T) {
	builder, spec := templates.NewBuilder(templates.Options{}), group("m5.large")
	builder.Observe(spec, realNode("m5.large", 7700))
	builder.Observe(group("m5.large", named("b"), disk("/dev/xvda", 50)), realNode("m5.large", 7600))
	if got := memoryMiB(builder.Build(spec)); got != [2]int64{7600, 6600} {
		t.Errorf("memory is %v", got)
	}
	if got := builder.Build(group("m5.large", tag(tags.ResourcePrefix+"memory", "8Gi"))); !slices.Contains(codes(got), templates.CodeTagTooHigh) {
		t.Errorf("too high a tag gives %v", got.Findings)
	}
}

func TestDevicesAreLearnedLateAndPerGroup(t *testing.T) {
	builder, spec, node := templates.NewBuilder(templates.Options{}), group("g6.xlarge"), realNode("g6.xlarge", 15000)
	gpus := func(spec *templates.Spec) int64 { return fit(builder.Build(spec), "nvidia.com/gpu", "1") }
	node.Status.Capacity["nvidia.com/gpu"], node.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("0"), resource.MustParse("0")
	builder.Observe(spec, node)
	if got := gpus(spec); got != 1 {
		t.Errorf("%d GPUs before the plugin runs", got)
	}
	node.Status.Capacity["nvidia.com/gpu"], node.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("4"), resource.MustParse("3")
	builder.Observe(spec, node)
	if own, other := gpus(spec), gpus(group("g6.xlarge", named("b"))); own != 4 || other != 1 {
		t.Errorf("time slicing gives the group %d GPUs, and another %d", own, other)
	}
	facts := templates.ClusterFacts{NVIDIADRADriver: true}
	if !builder.SetCluster(facts) || builder.SetCluster(facts) {
		t.Error("only the first facts are news")
	}
	if got := builder.Build(spec).Slices; got != nil {
		t.Errorf("nodes that run the device plugin are expected to have %v", got)
	}
}

func TestLearningIsBounded(t *testing.T) {
	builder := templates.NewBuilder(templates.Options{MaxLearned: 2})
	withImage := func(i int) *templates.Spec {
		return group("m5.large", each(func(c *templates.Candidate) { c.Image.ID = fmt.Sprint("ami-", i) }))
	}
	for i := range 3 {
		builder.Observe(withImage(i), realNode("m5.large", 7700))
	}
	for i, want := range []templates.Source{templates.Estimate, templates.Learned, templates.Learned} {
		if got := builder.Build(withImage(i)).Sources["memory"]; got != want {
			t.Errorf("image %d: %s, want %s", i, got, want)
		}
	}
}

func BenchmarkObserveKnownNode(b *testing.B) {
	builder, spec, node := templates.NewBuilder(templates.Options{}), group("m5.large m6i.large"), realNode("m5.large", 7700)
	for b.Loop() {
		builder.Observe(spec, node)
	}
}
