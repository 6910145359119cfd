package manager

import (
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// Snapshot is the state of all groups at one moment. Nothing that it returns may be changed.
type Snapshot struct {
	groups   []*View
	byID     map[string]*View
	members  map[string]member
	gone     map[string]bool
	findings []finding.Finding
	listedAt map[string]time.Time
	// contested maps the key of a machine that two backends list to the group that keeps it.
	contested map[string]string
}

type member struct {
	view     *View
	instance *Instance
}

// View is a group as the autoscaler should see it. Instances includes placeholders, Spec includes the tags of
// Options.Tags, and NoLaunch and ReadOnly include the manager's own reasons.
type View struct {
	Group
	Backend string
	// Target counts the entries of Instances that are not Deleting.
	Target int
	// Standing counts withdrawn machines that the cloud may still launch. They are not part of Target.
	Standing int
	// Unasked is a running total of the machines that joined Target other than through Increase.
	Unasked int
	// ShortAt is when a launch last failed for want of something, and not for a fault in the group's settings.
	ShortAt time.Time
	// SoldOut lists those of the group's pools that any group has lately found empty.
	SoldOut []pricing.Pool
	// Template is never nil. Its Node is, when the group has no usable template.
	Template *templates.Template
}

// MinSize is the size below which the group cannot go now.
func (v *View) MinSize() int {
	if v.ReadOnly != "" || v.NoRemoval != "" {
		return v.Target
	}
	return v.Min
}

// MaxSize is the size above which the group cannot go now. A group that cannot launch is full, so that the core
// passes it over at once.
func (v *View) MaxSize() int {
	if v.ReadOnly != "" || v.NoLaunch != "" {
		return min(v.Target, v.Max)
	}
	return v.Max
}

// SoldOutIn reports whether the group's next machine has no pool to come from in a zone.
func (v *View) SoldOutIn(zone string) bool {
	if len(v.SoldOut) == 0 {
		return false
	}
	p := v.Purchase
	return !slices.ContainsFunc(p.Types, func(shape pricing.Shape) bool {
		open := func(market pricing.Market) bool {
			return !slices.Contains(v.SoldOut, pricing.Pool{Type: shape.Type, Zone: zone, Market: market})
		}
		return open(p.NextMarket(v.Target)) || p.FallsBack && open(pricing.OnDemand)
	})
}

// ZoneSizes counts the group's live machines in each of its zones.
func (v *View) ZoneSizes() map[string]int {
	sizes := map[string]int{}
	if v.Spec != nil {
		for _, zone := range v.Spec.Zones {
			sizes[zone.Name] = 0
		}
	}
	for _, instance := range v.Instances {
		if instance.State != Deleting && !instance.Placeholder {
			sizes[instance.Pool.Zone]++
		}
	}
	return sizes
}

// Groups returns every group, ordered by ID.
func (s *Snapshot) Groups() []*View { return s.groups }

// Group returns one group, or nil.
func (s *Snapshot) Group(id string) *View { return s.byID[id] }

// Lookup finds an instance or placeholder, however its provider ID spells the zone. Both results are nil for a
// machine that is in no group.
func (s *Snapshot) Lookup(providerID string) (*View, *Instance) {
	m := s.members[Key(providerID)]
	return m.view, m.instance
}

// Gone reports whether there is evidence that a machine is not a node: it is terminating, terminated or parked.
func (s *Snapshot) Gone(providerID string) bool {
	if _, instance := s.Lookup(providerID); instance != nil {
		return instance.State == Deleting
	}
	return s.gone[Key(providerID)]
}

// Findings returns the findings of all backends, groups and templates, sorted.
func (s *Snapshot) Findings() []finding.Finding { return s.findings }

// ListedAt gives the time of each backend's last full listing. It is zero before the first.
func (s *Snapshot) ListedAt() map[string]time.Time { return s.listedAt }

// Key is the part of a provider ID that identifies a machine.
func Key(providerID string) string {
	return providerID[strings.LastIndexByte(providerID, '/')+1:]
}
