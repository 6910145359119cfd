package templates

import (
	"cmp"
	"maps"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// learned holds the lowest figures that real nodes have reported, at three levels of trust.
type learned struct {
	// memory maps a machineKey to a memory capacity, which holds for any group.
	memory *lru.Cache
	// alike maps launch settings to a *report without devices, as how those are sliced is a group's own affair.
	alike *lru.Cache
	// own maps an ownKey to a *report. It also covers what a script does unknown to us.
	own *lru.Cache
}

func newLearned(size int) learned { return learned{lru.New(size), lru.New(size), lru.New(size)} }

type machineKey struct {
	name, image string
	// family tells images apart where their ID is unknown.
	family userdata.Family
}

func keyOf(c *Candidate) machineKey {
	if c.Image.ID != "" {
		return machineKey{name: c.Machine.Name, image: c.Image.ID}
	}
	return machineKey{name: c.Machine.Name, family: cmp.Or(c.Image.Family, c.Boot.Family)}
}

type ownKey struct {
	group, revision string
	machine         machineKey
}

type report struct {
	settings string
	figures  map[apiv1.ResourceName]figure
}

type figure struct{ capacity, allocatable int64 }

// settingsOf identifies all that decides a node's size. Where some of that cannot be read, two groups are alike
// only if they launch from one revision.
func settingsOf(spec *Spec, candidate *Candidate) string {
	c := *candidate
	c.Machine, c.Boot.Labels, c.Boot.Taints = Machine{Name: c.Machine.Name}, nil, nil
	c.Boot.Gaps = slices.DeleteFunc(slices.Clone(c.Boot.Gaps), func(gap userdata.Gap) bool {
		return gap.Setting == userdata.NodeLabels || gap.Setting == userdata.NodeTaints
	})
	hidden := len(c.Boot.Gaps) > 0 || c.Boot.Family == userdata.Unknown || c.Boot.Family == userdata.KOps ||
		spec.managed().CapsPods && c.Boot.MaxPods == 0
	if hidden {
		return digest(c) + cmp.Or(spec.Revision, spec.Group)
	}
	return digest(c)
}

// Observe learns from a real node of the group's current launch configuration, and reports whether templates
// need building again. Any group's may: what a node shows is shared with the groups that launch its like.
func (b *Builder) Observe(spec *Spec, node *apiv1.Node) (changed bool) {
	candidate := candidateOf(spec, node)
	if candidate == nil || node.Status.Capacity.Memory().IsZero() {
		return false
	}
	key := ownKey{spec.Group, spec.Revision, keyOf(candidate)}
	own := find[*report](b.learned.own, key)
	if own == nil {
		own = &report{settings: settingsOf(spec, candidate), figures: map[apiv1.ResourceName]figure{}}
		b.learned.own.Add(key, own)
	}
	if !own.lower(node, true) {
		return false
	}

	alike := find[*report](b.learned.alike, own.settings)
	if alike == nil {
		alike = &report{figures: map[apiv1.ResourceName]figure{}}
		b.learned.alike.Add(own.settings, alike)
	}
	alike.lower(node, false)
	memory := node.Status.Capacity.Memory().Value()
	if lowest := find[int64](b.learned.memory, key.machine); lowest == 0 || memory < lowest {
		b.learned.memory.Add(key.machine, memory)
	}
	return true
}

// candidateOf is nil unless exactly one candidate has the node's type. Where no cloud controller runs, a node has no
// label for that and may be of any.
func candidateOf(spec *Spec, node *apiv1.Node) (found *Candidate) {
	name := cmp.Or(node.Labels[apiv1.LabelInstanceTypeStable], node.Labels[apiv1.LabelInstanceType])
	for i := range spec.Candidates {
		if name == "" || spec.Candidates[i].Machine.Name == name {
			if found != nil {
				return nil
			}
			found = &spec.Candidates[i]
		}
	}
	return found
}

func find[V any](cache *lru.Cache, key lru.Key) V {
	entry, _ := cache.Get(key)
	value, _ := entry.(V)
	return value
}

// lower takes in a node's figures, and reports whether any was new.
func (r *report) lower(node *apiv1.Node, withDevices bool) (changed bool) {
	for name, capacity := range node.Status.Capacity {
		allocatable, reported := node.Status.Allocatable[name]
		seen := figure{amount(name, capacity), amount(name, allocatable)}
		switch {
		case isHugePages(name):
		case seen.capacity <= 0 || !reported:
			// Not reported yet.
			continue
		case withDevices && slices.Contains(devices, name):
			// One broken device says nothing about the next node.
			seen.allocatable = seen.capacity
		case name != apiv1.ResourcePods && !slices.Contains(reservable, name):
			continue
		}
		old, known := r.figures[name]
		if known {
			seen = figure{min(seen.capacity, old.capacity), min(seen.allocatable, old.allocatable)}
		}
		if !known || seen != old {
			r.figures[name], changed = seen, true
		}
	}
	return changed
}

// apply replaces a member's estimates with whatever has been seen.
func (l learned) apply(spec *Spec, m *member) {
	key := ownKey{spec.Group, spec.Revision, keyOf(m.Candidate)}
	lowest := find[int64](l.memory, key.machine)
	if lowest == 0 {
		// No node of this type has run, or it is long forgotten. The next one is learned afresh.
		l.own.Remove(key)
		return
	}
	m.reserve(apiv1.ResourceMemory, lowest)
	m.sources[apiv1.ResourceMemory] = Learned

	settings := settingsOf(spec, m.Candidate)
	seen := find[*report](l.own, key)
	if seen == nil || seen.settings != settings {
		l.own.Remove(key)
		seen = find[*report](l.alike, settings)
	}
	if seen == nil {
		return
	}
	for _, name := range slices.Collect(maps.Keys(m.capacity)) {
		if isHugePages(name) {
			m.remove(name)
		}
	}
	for name, f := range seen.figures {
		if name == apiv1.ResourceMemory && lowest < f.capacity {
			f = figure{lowest, f.allocatable - (f.capacity - lowest)}
		}
		if f.capacity > 0 {
			m.set(name, f.capacity, f.allocatable, Learned)
		}
	}
}
