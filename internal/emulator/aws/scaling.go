package awsemu

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// step handles a group's events that are due at e.now.
func (e *Emulator) step(g *group) {
	for _, i := range slices.Clone(g.instances) {
		if reached(i.due, e.now) {
			e.progress(i)
		}
	}
	if g.surge != nil && !g.surge.pending() {
		g.surge, g.wake = nil, e.now
	}
	if reached(g.wake, e.now) {
		g.wake = time.Time{}
		e.reconcile(g)
	}
	e.commit(g)
}

// reconcile is one round of the service's own work on a group.
func (e *Emulator) reconcile(g *group) {
	if g.gone || g.deleting() {
		return
	}
	launches, terminates := !g.suspended("Launch"), !g.suspended("Terminate")
	if launches {
		e.scaleOut(g)
	}
	if terminates && g.surge == nil {
		e.scaleIn(g)
	}
	if launches && terminates {
		if g.surge == nil && g.capacity() >= g.desired && !e.refresh(g) {
			e.rebalance(g)
		}
		e.keepWarmPool(g)
	}
}

func (e *Emulator) scaleOut(g *group) {
	if g.capacity() >= g.desired {
		return
	}
	reason := fmt.Sprintf("an instance was started in response to a difference between desired and actual capacity, "+
		"increasing the capacity from %d to %d.", g.capacity(), g.desired)
	e.drawFromWarmPool(g, reason)
	e.fill(g, func(market Market) bool { return e.launchAnywhere(g, market, reason) != nil })
	// A heavy instance can overshoot by enough for a light one to be scaled in.
	g.attribute(cmp.Or(g.setBy, ScaledInByOutsider))
}

// fill launches until the desired capacity is met. One market never makes up for another.
func (e *Emulator) fill(g *group, launch func(Market) bool) {
	for _, share := range e.shares(g, g.desired) {
		for g.capacity() < g.desired && g.units(Pool{Market: share.market}) < share.units {
			if !launch(share.market) {
				break
			}
		}
	}
}

// launchAnywhere tries the group's zones, emptiest first.
func (e *Emulator) launchAnywhere(g *group, market Market, reason string) *instance {
	zones := g.zonesByLoad()
	for _, zone := range zones {
		if deref(g.config.AvailabilityZoneDistribution).CapacityDistributionStrategy == astypes.CapacityDistributionStrategyBalancedOnly &&
			g.units(Pool{Zone: zone}) > g.units(Pool{Zone: zones[0]}) {
			break
		}
		if i, _ := e.launch(g, zone, market, reason); i != nil {
			return i
		}
	}
	g.wakeBy(e.now.Add(e.options.Timing.Retry))
	return nil
}

func (g *group) zonesByLoad() []string {
	return slices.SortedStableFunc(slices.Values(g.config.AvailabilityZones), func(a, b string) int {
		return cmp.Compare(g.units(Pool{Zone: a}), g.units(Pool{Zone: b}))
	})
}

// scaleIn terminates instances while that leaves the desired capacity. It knows nothing of what they run.
func (e *Emulator) scaleIn(g *group) {
	for g.capacity() > g.desired {
		cause := g.excess[len(g.excess)-1].cause
		spare := g.capacity() - g.desired
		// A rebalance or refresh takes only what it replaces, even when that weighs too much to go yet.
		candidates := prefer(g.removable(), func(i *instance) bool {
			return cause == Refreshed && i.stale || cause == Rebalanced && i == g.displaced
		})
		if len(candidates) == 0 {
			e.reportProtected(g, spare)
		}
		victim := e.victim(g, candidates, func(i *instance) bool { return i.Weight <= spare })
		if victim == nil {
			return
		}
		reason := fmt.Sprintf("an instance was taken out of service in response to a difference between desired and actual capacity, "+
			"shrinking the capacity from %d to %d.", g.capacity(), g.capacity()-victim.Weight)
		if !e.returnToWarmPool(victim, cause) {
			e.terminate(victim, cause, reason)
		}
		g.attribute(cause)
	}
	g.stuck = false
}

func (e *Emulator) reportProtected(g *group, spare int) {
	if g.stuck || !slices.ContainsFunc(g.instances, func(i *instance) bool { return i.Counted() && i.Weight <= spare }) {
		return
	}
	g.stuck = true
	const message = "Could not scale to desired capacity because all remaining instances are protected from scale-in."
	a := e.begin(g, message, "the group reached equilibrium.", "", astypes.ScalingActivityStatusCodeInProgress)
	e.finish(a, astypes.ScalingActivityStatusCodeCancelled, message)
}

func (g *group) removable() []*instance {
	return slices.DeleteFunc(slices.Clone(g.instances), func(i *instance) bool { return !i.Counted() || i.Protected })
}

// victim applies the termination policies to the candidates that match. The market that is over its share and the
// fullest zone come before any policy.
func (e *Emulator) victim(g *group, candidates []*instance, match func(*instance) bool) *instance {
	candidates = slices.DeleteFunc(candidates, func(i *instance) bool { return !match(i) })
	if len(candidates) == 0 {
		return nil
	}
	candidates = prefer(candidates, func(i *instance) bool { return !slices.Contains(g.config.AvailabilityZones, i.Zone) })
	for _, share := range e.shares(g, g.desired) {
		if g.units(Pool{Market: share.market}) > share.units {
			candidates = prefer(candidates, func(i *instance) bool { return i.Market == share.market })
		}
	}
	load, fullest := map[string]int{}, 0
	for _, i := range candidates {
		if load[i.Zone] == 0 {
			load[i.Zone] = g.units(Pool{Zone: i.Zone})
			fullest = max(fullest, load[i.Zone])
		}
	}
	candidates = prefer(candidates, func(i *instance) bool { return load[i.Zone] == fullest })

	for _, policy := range g.config.TerminationPolicies {
		switch policy {
		case "NewestInstance":
			return candidates[len(candidates)-1]
		case "OldestInstance":
			return candidates[0]
		case "ClosestToNextInstanceHour":
			return slices.MaxFunc(candidates, func(a, b *instance) int {
				return cmp.Compare(e.now.Sub(a.LaunchedAt)%time.Hour, e.now.Sub(b.LaunchedAt)%time.Hour)
			})
		case "Default", "OldestLaunchTemplate", "OldestLaunchConfiguration":
			offers := e.offers(g)
			candidates = prefer(candidates, func(i *instance) bool { return !slices.ContainsFunc(offers, i.launchedFrom) })
		}
	}
	// AWS breaks the last tie as it likes. The oldest instance is the likeliest to be busy.
	return candidates[0]
}

// prefer keeps the instances that match, or all when none does.
func prefer(instances []*instance, match func(*instance) bool) []*instance {
	if !slices.ContainsFunc(instances, match) {
		return instances
	}
	return slices.DeleteFunc(instances, func(i *instance) bool { return !match(i) })
}

// rebalance launches in the emptiest zone. Once that instance is in service, scaleIn takes the one displaced.
func (e *Emulator) rebalance(g *group) {
	emptiest := g.zonesByLoad()[0]
	least := g.units(Pool{Zone: emptiest})
	// Zones are level enough once they differ by no more than the heaviest instance.
	crowded, heaviest := map[string]int{}, 0
	for _, i := range g.instances {
		if i.Counted() {
			crowded[i.Zone] += i.Weight
			heaviest = max(heaviest, i.Weight)
		}
	}
	victim := e.victim(g, g.removable(), func(i *instance) bool {
		return crowded[i.Zone]-least > heaviest || !slices.Contains(g.config.AvailabilityZones, i.Zone)
	})
	if victim == nil || g.suspended("AZRebalance") {
		g.unevenSince = time.Time{}
		return
	}
	g.unevenSince = earliest(g.unevenSince, e.now)
	if start := g.unevenSince.Add(e.options.Timing.Rebalance); start.After(e.now) {
		g.wakeBy(start)
		return
	}
	g.surge, _ = e.launch(g, emptiest, victim.Market, "instances were launched to balance instances in zones.")
	g.displaced = victim
	g.attribute(Rebalanced)
	g.wakeBy(e.now.Add(e.options.Timing.Retry))
}

// refresh launches the next replacement of an instance refresh, and reports whether one is under way.
func (e *Emulator) refresh(g *group) bool {
	victim := e.victim(g, g.removable(), func(i *instance) bool { return i.stale })
	if victim == nil || g.suspended("InstanceRefresh") {
		return false
	}
	g.surge = e.launchAnywhere(g, victim.Market, "an instance was launched in response to an instance refresh.")
	g.attribute(Refreshed)
	return true
}
