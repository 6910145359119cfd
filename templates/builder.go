package templates

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// Options configure a Builder. The zero value is ready for use.
type Options struct {
	// MaxLearned bounds each of the tables of what real nodes have shown. The default is 16384 entries.
	MaxLearned int
}

// Builder makes templates, and remembers what real nodes have shown. It is not safe for concurrent use.
type Builder struct {
	cluster ClusterFacts
	learned learned
}

// NewBuilder returns a Builder that has seen no node yet.
func NewBuilder(options Options) *Builder {
	return &Builder{learned: newLearned(cmp.Or(max(options.MaxLearned, 0), 16384))}
}

// SetCluster replaces the cluster's facts, and reports whether templates need building again.
func (b *Builder) SetCluster(facts ClusterFacts) (changed bool) {
	changed, b.cluster = facts != b.cluster, facts
	return changed
}

// group is what all candidates of one Build share.
type group struct {
	*Spec
	tags tags.Set
	// facts are the cluster's, with the group's tags laid over them.
	facts       ClusterFacts
	expressions expressions
}

func (b *Builder) newGroup(spec *Spec, set tags.Set) *group {
	g := &group{Spec: spec, tags: set, facts: b.cluster, expressions: expressions{}}
	for fact, tag := range map[*bool]*bool{
		&g.facts.PodENIs:          set.PodENIs,
		&g.facts.PrefixDelegation: set.PrefixDelegation,
		&g.facts.CustomNetworking: set.CustomNetworking,
		&g.facts.IPv6:             set.IPv6,
	} {
		if tag != nil {
			*fact = *tag
		}
	}
	return g
}

// Build returns the group's template, which is never nil.
func (b *Builder) Build(spec *Spec) *Template {
	set, findings := tags.Parse(spec.Group, spec.Tags)
	t := &Template{Options: set.Options, Fingerprint: fingerprint(spec, set), Zones: spec.Zones, Tagged: set.Resources}
	g := b.newGroup(spec, set)
	if problem, unusable := g.unusable(); unusable {
		t.Findings = finding.Sorted(append(findings, problem))
		return t
	}

	members := make([]*member, len(spec.Candidates))
	for i := range spec.Candidates {
		members[i] = g.estimate(&spec.Candidates[i])
		b.learned.apply(spec, members[i])
		g.preferDRA(members[i])
	}
	shared := least(members)
	t.Mixed, t.VaryingLabels, t.Sources = len(members) > 1, shared.varying, shared.sources
	findings = append(findings, g.review(members, shared)...)
	for name, amount := range set.Resources {
		shared.tag(name, amount)
	}

	t.Node = g.node(shared)
	t.CSINode = g.csiNode(t.Node, members)
	t.Slices = resourceSlices(t.Node, members)
	t.Findings = finding.Sorted(findings)
	return t
}

func (g *group) node(shared *common) *apiv1.Node {
	// A group's name need not be a valid node name.
	name := "template-" + digest(g.Group)[:12]
	labels := map[string]string{apiv1.LabelHostname: name}
	maps.Copy(labels, shared.labels)
	if len(g.Zones) > 0 {
		// A tag that names one of the zones moves the other zone labels with it.
		chosen := slices.IndexFunc(g.Zones, func(z Zone) bool { return z.Name == labels[apiv1.LabelTopologyZone] })
		for key, value := range ZoneLabels(g.Zones[max(chosen, 0)]) {
			labels[key] = cmp.Or(labels[key], value)
		}
	}
	return &apiv1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       apiv1.NodeSpec{Taints: shared.taints},
		Status: apiv1.NodeStatus{
			Capacity:    shared.capacity,
			Allocatable: shared.allocatable,
			Conditions:  []apiv1.NodeCondition{{Type: apiv1.NodeReady, Status: apiv1.ConditionTrue}},
			NodeInfo:    apiv1.NodeSystemInfo{OperatingSystem: labels[apiv1.LabelOSStable], Architecture: labels[apiv1.LabelArchStable]},
		},
	}
}

func fingerprint(spec *Spec, set tags.Set) string {
	set.Options = tags.Options{}
	launch := *spec
	launch.Tags, launch.Candidates, launch.Zones = nil, nil, nil
	// A zone ID found late, a new ranking and a refreshed catalogue do not change what launches.
	for _, zone := range spec.Zones {
		launch.Zones = append(launch.Zones, Zone{Name: zone.Name})
	}
	var candidates []string
	for _, candidate := range spec.Candidates {
		candidate.Machine = Machine{Name: candidate.Machine.Name}
		candidates = append(candidates, digest(candidate))
	}
	slices.Sort(candidates)
	return digest([]string{digest(launch), digest(set), digest(candidates)})
}

// digest identifies plain data by its content.
func digest[T any](data T) string {
	// Marshal fails only on kinds that plain data does not have, such as channels.
	text, _ := json.Marshal(data)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
