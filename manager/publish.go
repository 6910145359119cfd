package manager

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// terminatedFor outlasts the wait for the cloud's controller to delete the Node of a terminated machine.
const terminatedFor = time.Hour

// publish replaces the snapshot. The caller holds m.mu.
func (m *Manager) publish() {
	maps.DeleteFunc(m.soldOut, func(_ pricing.Pool, at time.Time) bool { return time.Since(at) >= SoldOutFor })
	maps.DeleteFunc(m.terminated, func(_ string, at time.Time) bool { return time.Since(at) >= terminatedFor })

	size := 0
	for _, g := range m.groups {
		size += len(g.Instances) + len(g.slots)
	}
	s := &Snapshot{
		byID:     make(map[string]*View, len(m.groups)),
		members:  make(map[string]member, size),
		gone:     make(map[string]bool, len(m.terminated)),
		listedAt: map[string]time.Time{},

		contested: m.contested(),
	}
	for key := range m.terminated {
		s.gone[key] = true
	}
	for _, source := range m.sources {
		s.listedAt[source.Name()] = source.listedAt
		s.findings = append(s.findings, source.report()...)
	}
	for _, id := range slices.Sorted(maps.Keys(m.groups)) {
		view := m.view(m.groups[id], s)
		s.groups = append(s.groups, view)
		s.byID[id] = view
		s.findings = append(s.findings, view.Findings...)
		for i := range view.Instances {
			s.members[Key(view.Instances[i].ProviderID)] = member{view, &view.Instances[i]}
		}
		for _, providerID := range view.Parked {
			s.gone[Key(providerID)] = true
		}
	}
	s.findings = finding.Sorted(s.findings)
	for _, follow := range m.followers {
		follow(s)
	}
	m.snapshot.Store(s)
}

// Follow calls follow with the current snapshot, and with each later one just before Snapshot returns it. What is
// derived from snapshots can so be kept ready for readers. follow must be quick, and must not call the Manager.
func (m *Manager) Follow(follow func(*Snapshot)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.followers = append(m.followers, follow)
	follow(m.Snapshot())
}

// contested gives each machine that several backends list to the first of them. Were it in two groups, its removal
// from one would be a loss to the other.
func (m *Manager) contested() map[string]string {
	if len(m.sources) == 1 {
		return nil
	}
	keepers, contested := map[string]*group{}, map[string]string{}
	for _, source := range m.sources {
		for _, g := range m.groups {
			if g.source != source {
				continue
			}
			for _, instance := range g.Instances {
				key := Key(instance.ProviderID)
				if keeper := keepers[key]; keeper == nil {
					keepers[key] = g
				} else if keeper.source != source {
					contested[key] = keeper.ID
				}
			}
		}
	}
	return contested
}

func (m *Manager) view(g *group, s *Snapshot) *View {
	v := &View{Group: g.Group, Backend: g.source.Name(), Standing: g.standing, Unasked: g.unasked, Template: g.template}
	v.Spec, v.Unfilled = g.spec, len(g.slots)
	v.Instances = make([]Instance, 0, len(g.Instances)+len(g.slots))
	var contests []finding.Finding
	for _, instance := range g.Instances {
		if keeper, found := s.contested[Key(instance.ProviderID)]; found && keeper != g.ID {
			contests = append(contests, contestedFinding(g.ID, keeper))
			continue
		}
		if spelling, found := g.spellings[Key(instance.ProviderID)]; found {
			instance.ProviderID = spelling
		}
		if instance.State != Deleting {
			v.Target++
		}
		v.Instances = append(v.Instances, instance)
	}
	if g.failure != nil && g.failure.Class != Configuration {
		v.ShortAt = g.failureAt
	}
	v.SoldOut = m.soldOutPools(g.Purchase)
	inStock := func(zone string) bool { return !v.SoldOutIn(zone) }
	if v.NoLaunch == "" && len(v.SoldOut) > 0 && !slices.ContainsFunc(g.Purchase.Zones, inStock) {
		v.NoLaunch = "every type and zone that it can use was sold out within the last " + SoldOutFor.String()
	}
	for _, slot := range g.slots {
		v.Instances = append(v.Instances,
			Instance{ProviderID: slot.providerID, State: Creating, Placeholder: true, Failure: slot.failure})
		v.Target++
	}
	if v.ReadOnly == "" && g.source.stale() {
		v.ReadOnly = fmt.Sprintf("%s has not answered for over %s", g.source.Name(), MaxAge)
	}
	v.Findings = slices.Concat(g.Findings, g.template.Findings, g.report(v), finding.Sorted(contests))
	return v
}

func (m *Manager) soldOutPools(p *pricing.Purchase) (pools []pricing.Pool) {
	if p == nil {
		return nil
	}
	for pool := range m.soldOut {
		if slices.Contains(p.Zones, pool.Zone) && slices.ContainsFunc(p.Types, func(s pricing.Shape) bool { return s.Type == pool.Type }) {
			pools = append(pools, pool)
		}
	}
	return pools
}
