package manager

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

const placeholderScheme = "plimsoll:///"

// group is the manager's record of one group. Manager.mu guards it.
//
// The cloud's unfilled capacity is split in two: slots, which the core waits for, and standing, which the core
// has given up on.
type group struct {
	// Group is the last listing with later writes applied. Its Unfilled is not kept up to date.
	Group
	source   *source
	slots    []slot
	standing int
	// unsafe says why standing could not be withdrawn.
	unsafe  *UnsafeError
	unasked int
	// failure outlives the slots that it failed, so that the operator can see it.
	failure   *Failure
	failureAt time.Time
	// doubted is when one of its machines last lost its Node.
	doubted time.Time
	// spellings maps an instance's key to the provider ID on its Node, where that differs from the cloud's.
	spellings map[string]string

	// spec is Group.Spec with the override tags, and template is built from it.
	spec     *templates.Spec
	template *templates.Template

	// gate admits one write at a time.
	gate    chan struct{}
	writing bool
	// written is Manager.clock at the end of the last write.
	written uint64
	// batches collect the plain and the forced removals for the next writes. leaving counts the requests to remove
	// each instance, by key.
	batches map[bool]*removal
	leaving map[string]int
}

// slot is a machine that the core waits for.
type slot struct {
	providerID string
	since      time.Time
	failure    *Failure
	// refused marks a launch of which the cloud keeps no record. It stays in the target size until the core
	// deletes it; otherwise the core would take the scale-up for a success and choose the group again.
	refused bool
}

func newGroup(s *source) *group {
	return &group{
		source: s, gate: make(chan struct{}, 1),
		spellings: map[string]string{}, batches: map[bool]*removal{}, leaving: map[string]int{},
	}
}

func isPlaceholder(providerID string) bool {
	return strings.HasPrefix(providerID, placeholderScheme)
}

// addSlots never reuses an ID, as the core keys its timers and its memory of errors on them.
func (m *Manager) addSlots(g *group, n int, like slot) {
	like.since = time.Now()
	for range n {
		m.placeholders++
		like.providerID = fmt.Sprintf("%s%s/placeholder-%d", placeholderScheme, g.ID, m.placeholders)
		g.slots = append(g.slots, like)
	}
}

// dropSlots removes up to n matching slots, oldest first. It returns how many of them the cloud knows about.
func (g *group) dropSlots(n int, match func(slot) bool) int {
	requested := 0
	g.slots = slices.DeleteFunc(g.slots, func(s slot) bool {
		if n <= 0 || !match(s) {
			return false
		}
		n--
		if !s.refused {
			requested++
		}
		return true
	})
	return requested
}

// adopt takes in a listing.
func (m *Manager) adopt(g *group, listed Group) {
	known := make(map[string]bool, len(g.Instances))
	for _, instance := range g.Instances {
		known[Key(instance.ProviderID)] = instance.State != Deleting
	}
	arrived := 0
	spellings := map[string]string{}
	for _, instance := range listed.Instances {
		key := Key(instance.ProviderID)
		if spelling, found := g.spellings[key]; found {
			spellings[key] = spelling
		}
		if instance.State == Deleting {
			m.terminated[key] = time.Now()
		} else if !known[key] {
			delete(m.terminated, key)
			arrived++
		}
	}

	m.describe(g, listed)
	g.Group, g.spellings = listed, spellings
	g.Instances = slices.Clone(listed.Instances)

	slotsBefore := len(g.slots)
	m.matchUnfilled(g, arrived)
	if listed.NoLaunch != "" {
		// The core must not keep waiting for a cloud that replaces one useless machine with another.
		arrived = 0
	}
	g.unasked += max(arrived+len(g.slots)-slotsBefore, 0)

	if listed.Failure != nil {
		m.noteFailure(g, listed.Failure)
		for i := range g.slots {
			if g.slots[i].failure == nil {
				g.slots[i].failure = listed.Failure
			}
		}
	}
}

// matchUnfilled makes slots and standing add up to what the cloud has yet to launch.
func (m *Manager) matchUnfilled(g *group, arrived int) {
	requested := func(s slot) bool { return !s.refused }
	excess := g.standing - g.Unfilled
	for _, s := range g.slots {
		if requested(s) {
			excess++
		}
	}
	if excess < 0 {
		m.addSlots(g, -excess, slot{})
		return
	}
	// A new machine first meets a request that the core still waits for. A request that went without a machine
	// coming is first taken to be one that the core gave up on.
	excess -= g.dropSlots(min(excess, arrived), requested)
	cancelled := min(excess, g.standing)
	g.standing -= cancelled
	g.dropSlots(excess-cancelled, requested)
}

// noteFailure remembers a failure, and the pools that it shows to be empty, from when it is first seen.
func (m *Manager) noteFailure(g *group, failure *Failure) {
	if g.failure != nil && g.failure.At.Equal(failure.At) && len(g.failure.SoldOut) == len(failure.SoldOut) {
		return
	}
	g.failure, g.failureAt = failure, time.Now()
	for _, pool := range failure.SoldOut {
		m.soldOut[pool] = g.failureAt
	}
}

// awaitedSince is when the newest machine that may still come was requested. It is zero if there is none.
func (g *group) awaitedSince() time.Time {
	for _, s := range slices.Backward(g.slots) {
		if s.failure == nil {
			return s.since
		}
	}
	return time.Time{}
}
