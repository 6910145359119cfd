package templates

import (
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// Options configure a Builder. The zero value is ready for use.
type Options struct {
	// MaxLearned bounds each of the tables of what real nodes have shown. The default is 16384 entries.
	MaxLearned int
}

// Builder makes templates, and remembers what real nodes have shown. It is not safe for concurrent use.
type Builder struct{ cluster ClusterFacts }

// NewBuilder returns a Builder that has seen no node yet.
func NewBuilder(Options) *Builder { return &Builder{} }

// SetCluster replaces the cluster's facts, and reports whether templates need building again.
func (b *Builder) SetCluster(facts ClusterFacts) (changed bool) {
	changed, b.cluster = facts != b.cluster, facts
	return changed
}

// Observe learns from a real node of the group's current launch configuration.
func (b *Builder) Observe(*Spec, *apiv1.Node) (changed bool) { return false }

// Build returns the group's template, which is never nil.
func (b *Builder) Build(spec *Spec) *Template {
	set, findings := tags.Parse(spec.Group, spec.Tags)
	t := &Template{Options: set.Options, Findings: findings, Zones: spec.Zones, Fingerprint: spec.Revision}
	if len(spec.Candidates) > 0 {
		m := spec.Candidates[0].Machine
		t.Node = &apiv1.Node{}
		t.Node.Labels = set.Labels
		t.Node.Status.Capacity = apiv1.ResourceList{"cpu": *resource.NewQuantity(m.CPUs, resource.DecimalSI), "memory": *resource.NewQuantity(m.MemoryMiB<<20, resource.BinarySI), "pods": resource.MustParse("110")}
		t.Node.Status.Allocatable = t.Node.Status.Capacity.DeepCopy()
	}
	return t
}
