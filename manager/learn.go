package manager

import (
	"maps"
	"reflect"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// describe rebuilds a group's template if the listing describes its machines differently.
func (m *Manager) describe(g *group, listed Group) {
	if g.template != nil && g.Name == listed.Name && reflect.DeepEqual(g.Spec, listed.Spec) {
		return
	}
	g.spec = listed.Spec
	if listed.Spec != nil && m.opts.Tags != nil {
		spec := *listed.Spec
		spec.Tags = map[string]string{}
		maps.Copy(spec.Tags, listed.Spec.Tags)
		if listed.Name != "" {
			maps.Copy(spec.Tags, m.opts.Tags(listed.Name))
		}
		maps.Copy(spec.Tags, m.opts.Tags(listed.ID))
		g.spec = &spec
	}
	m.build(g)
}

func (m *Manager) build(g *group) {
	if g.spec == nil {
		g.template = &templates.Template{}
		return
	}
	g.template = m.builder.Build(g.spec)
}

// Observe learns from the cluster, so that templates match real nodes. It ignores nodes that are in no group,
// or come from an earlier launch configuration.
func (m *Manager) Observe(nodes []*apiv1.Node, facts templates.ClusterFacts) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed := m.builder.SetCluster(facts)
	snapshot := m.Snapshot()
	for _, node := range nodes {
		if view, instance := snapshot.Lookup(node.Spec.ProviderID); view != nil && view.Spec != nil && !instance.Outdated {
			changed = m.builder.Observe(view.Spec, node) || changed
		}
	}
	if !changed {
		return
	}
	for _, g := range m.groups {
		m.build(g)
	}
	m.publish()
}

// Respell makes instances go by the provider IDs on their Nodes, where those spell the zone differently or not at
// all. The core compares the two byte for byte, and terminates an instance without a match, undrained.
func (m *Manager) Respell(nodes []*apiv1.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	snapshot := m.Snapshot()
	changed := false
	for _, node := range nodes {
		providerID := node.Spec.ProviderID
		if view, instance := snapshot.Lookup(providerID); view != nil && instance.ProviderID != providerID {
			m.groups[view.ID].spellings[Key(providerID)] = providerID
			changed = true
		}
	}
	if changed {
		m.publish()
	}
}
