package awsemu

import (
	"fmt"
	"slices"
	"strings"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// state is all that reads can see of a group.
type state struct {
	// config is replaced, never changed in place, so snapshots share it. Its DesiredCapacity is not kept up.
	config    *astypes.AutoScalingGroup
	desired   int
	gone      bool
	instances []*instance
	// ended and activities only grow, so snapshots share them too.
	ended      []*instance
	activities []*activity

	// at and serial date a snapshot. Both are zero in the current state.
	at     time.Time
	serial int
}

type group struct {
	state
	name string
	// history holds the snapshots that a lagging read may still need, oldest first.
	history []*state

	// wake is when the group next compares what it has with what is desired, and due is its next event of any kind.
	wake, due time.Time
	// excess says who is behind the capacity above the desired one, latest last.
	excess []blame
	// setBy is the cause that goes with whoever last set the desired capacity.
	setBy Cause
	// surge is the replacement that a rebalance or refresh is waiting for.
	surge *instance
	// displaced is the instance that the latest rebalance set out to replace.
	displaced   *instance
	unevenSince time.Time
	// stuck is true once an activity has said that protection blocks scale-in.
	stuck                     bool
	launchHook, terminateHook time.Duration
}

// blame gives the cause of the excess up to a level, from the level of the entry before it.
type blame struct {
	level int
	cause Cause
}

func (g *group) min() int { return int(deref(g.config.MinSize)) }

func (g *group) max() int { return int(deref(g.config.MaxSize)) }

func (g *group) lower(units int) { g.desired = max(g.desired-units, g.min()) }

func (g *group) raise(units int) { g.desired = min(g.desired+units, g.max()) }

func (g *group) deleting() bool { return g.config.Status != nil }

func (g *group) suspended(process string) bool {
	return slices.ContainsFunc(g.config.SuspendedProcesses, func(p astypes.SuspendedProcess) bool { return deref(p.ProcessName) == process })
}

// units adds up the weights of the counted instances that match.
func (g *group) units(match Pool) (sum int) {
	for _, i := range g.instances {
		if i.Counted() && match.covers(i.Pool()) {
			sum += i.Weight
		}
	}
	return sum
}

func (g *group) capacity() int { return g.units(Pool{}) }

// subnet pairs the group's subnets with its zones by position.
func (g *group) subnet(zone string) string {
	subnets := strings.Split(deref(g.config.VPCZoneIdentifier), ",")
	if n := slices.Index(g.config.AvailabilityZones, zone); n >= 0 && n < len(subnets) {
		return subnets[n]
	}
	return ""
}

// attribute lays any new excess to a cause, and forgets the causes of excess that is gone.
func (g *group) attribute(cause Cause) {
	level := max(g.capacity()-g.desired, 0)
	for n, b := range g.excess {
		if b.level >= level {
			g.excess = append(g.excess[:n], blame{level, b.cause})
			return
		}
	}
	g.excess = append(g.excess, blame{level, cause})
}

// changed follows every write to a group. Should the write lead to a scale-in, that has the given cause.
func (e *Emulator) changed(g *group, cause Cause) {
	g.attribute(cause)
	g.wakeBy(e.now.Add(e.options.Timing.React))
	e.commit(g)
}

func (g *group) wakeBy(t time.Time) { g.wake = earliest(g.wake, t) }

// commit schedules the group's next event, and records its state for lagging reads.
func (e *Emulator) commit(g *group) {
	g.gone = g.gone || g.deleting() && len(g.instances) == 0
	g.due = g.wake
	for _, i := range g.instances {
		g.due = earliest(g.due, i.due)
	}
	e.due = earliest(e.due, g.due)
	if e.faults.lag > 0 {
		g.history = append(g.history, e.snapshot(g))
		e.visible(g)
	}
}

func (e *Emulator) snapshot(g *group) *state {
	s := g.state
	s.at, s.serial = e.now, e.next()
	s.instances = make([]*instance, len(g.instances))
	for n, i := range g.instances {
		s.instances[n] = new(*i)
	}
	return &s
}

// visible returns the state that a read sees now.
func (e *Emulator) visible(g *group) *state {
	if e.faults.lag <= 0 {
		return &g.state
	}
	for len(g.history) > 1 && reached(g.history[1].at, e.now.Add(-e.faults.lag)) {
		g.history = g.history[1:]
	}
	return g.history[0]
}

// visibleGroups returns what a read sees of the groups that seem to exist, by name.
func (e *Emulator) visibleGroups() (states []*state) {
	for _, g := range e.byName {
		if s := e.visible(g); !s.gone {
			states = append(states, s)
		}
	}
	slices.SortFunc(states, func(a, b *state) int {
		return strings.Compare(*a.config.AutoScalingGroupName, *b.config.AutoScalingGroupName)
	})
	return states
}

func groupNotFound(name string) error {
	return invalid("AutoScalingGroup name not found - AutoScalingGroup '%s' not found", name)
}

// readable finds a group for a read.
func (e *Emulator) readable(name string) (*state, error) {
	if g := e.byName[name]; g != nil && !e.visible(g).gone {
		return e.visible(g), nil
	}
	return nil, groupNotFound(name)
}

// writable finds a group for a write.
func (e *Emulator) writable(name string) (*group, error) {
	g := e.byName[name]
	switch {
	case g == nil || g.gone:
		return nil, groupNotFound(name)
	case g.deleting():
		return nil, invalid("AutoScalingGroup %s is pending delete.", name)
	case g.config.Operator != nil:
		return nil, invalid("AutoScalingGroup %s is managed by %s and can be changed only by that service.", name, deref(g.config.Operator.Principal))
	}
	return g, nil
}

func (e *Emulator) mustGroup(name string) *group {
	g := e.byName[name]
	if g == nil {
		panic(fmt.Sprintf("awsemu: no group %q", name))
	}
	return g
}
