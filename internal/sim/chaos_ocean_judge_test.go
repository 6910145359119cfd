package sim_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
)

const oneScaler = "Ocean's own automation is respected"

// oldestOceanRead is the age at which a read stops excusing a write. It is the deadline of a write, all of which a
// rate limit or a batch of removals may take.
const oldestOceanRead = 30 * time.Second

func (c *oceanChaos) judgeWrites() {
	for _, call := range c.ocean.Calls(oceanemu.Launch, oceanemu.Detach) {
		c.logAt(call.At, "WRITE %s %s: %d %v", call.Operation, call.Target, call.Status, call.Instances)
		if len(call.Instances) > 0 {
			c.judgeWrite(call)
		}
	}
}

func runningAt(instances []awsemu.Instance, at time.Time) (nodes, cpus int) {
	for _, i := range instances {
		if !i.LaunchedAt.After(at) && (i.TerminatingAt.IsZero() || i.TerminatingAt.After(at)) {
			nodes, cpus = nodes+1, cpus+int(i.CPUs)
		}
	}
	return nodes, cpus
}

func (c *oceanChaos) judgeWrite(call oceanemu.Call) {
	all := c.ocean.AllInstances()
	g := c.group(all[slices.IndexFunc(all, func(i awsemu.Instance) bool { return i.ID == call.Instances[0] })].Group)
	what := fmt.Sprintf("%s in %s at %.1f", call.Operation, g.name, call.At.Sub(c.began).Seconds())
	for _, b := range c.barred {
		if b.operation == call.Operation && (b.spec == "" || b.spec == g.name) && call.At.Sub(b.from) > oldestOceanRead && call.At.Before(b.to) {
			c.violate(oneScaler, "%s came during %s", what, b.why)
		}
	}

	size, _ := runningAt(c.ocean.AllInstances(g.name), call.At)
	nodes, cpus := runningAt(all, call.At)
	above := call.Operation == oceanemu.Launch && (size > g.most || nodes > c.maxNodes || cpus > c.maxCPUs)
	switch below := call.Operation == oceanemu.Detach && size < g.least; {
	case !above && !below:
	case c.blind(call.At):
		c.outcome.counts["Ocean's limits passed through a change that no read could show"]++
	default:
		c.violate(limitsHold, "%s left %d there, and %d nodes with %d vCPUs in the cluster", what, size, nodes, cpus)
	}
}

// blind reports whether the node list was then wrong about something that the autoscaler could not know otherwise:
// the doing of an outsider or of a killed predecessor, or a launch that has no IDs and is never listed.
func (c *oceanChaos) blind(at time.Time) bool {
	within := func(event time.Time, span time.Duration) bool {
		return !event.IsZero() && !event.After(at) && at.Sub(event) <= span+c.lag+oldestOceanRead
	}
	var ours []string
	for _, call := range c.ocean.Calls(oceanemu.Launch) {
		ours = append(ours, call.Instances...)
	}
	for _, i := range c.ocean.AllInstances() {
		launched := slices.Contains(ours, i.ID)
		// Until one of our nodes is listed, nothing shows that it has died.
		unseenFor := time.Duration(0)
		if launched && i.TerminatingAt.Sub(i.LaunchedAt) <= c.switches.ListAfter+time.Minute {
			unseenFor = oceanemu.Never
		}
		if !launched && i.LaunchedAt.After(c.began) && within(i.LaunchedAt, 0) || i.Cause != awsemu.TerminatedByAPI && within(i.TerminatingAt, unseenFor) {
			return true
		}
	}
	return c.switches.ListAfter == oceanemu.Never ||
		slices.ContainsFunc(c.kills, func(kill time.Time) bool { return within(kill, max(c.switches.ListAfter, c.switches.ListDetachedFor)) })
}

func (c *oceanChaos) hasRoom(g *chaosGroup) bool {
	if g == c.groups[0] {
		return c.testbedChaos.hasRoom(g)
	}
	nodes, cpus := runningAt(c.ocean.Instances(), time.Now())
	return c.ocean.Size(g.name) < g.most && nodes < c.maxNodes && cpus+g.cpus <= c.maxCPUs
}

// leftBehind excuses two things that the documentation owns up to: a node that is never listed and whose ID the
// autoscaler has not got, and one that never joins, which Ocean replaces for ever.
func (c *oceanChaos) leftBehind() string {
	provider := c.sim.Provider()
	if provider == nil {
		return "the autoscaler has not started"
	}
	var lost []string
	for _, g := range c.specs() {
		left := 0
		for _, instance := range c.ocean.Instances(g.name) {
			if view, _ := provider.Snapshot().Lookup(instance.ProviderID); view == nil && c.switches.ListAfter == oceanemu.Never {
				lost = append(lost, instance.ID)
			} else if !g.quirks.NeverJoins {
				left++
			}
		}
		if left > g.least {
			return fmt.Sprintf("%s has %d machines; its minimum is %d", g.name, left, g.least)
		}
	}
	c.outcome.counts["nodes that Ocean never listed, and that were lost track of"] = len(lost)
	if nodes, _ := runningAt(c.ocean.Instances(), time.Now()); c.ocean.Target(c.ocean.Cluster()) != nodes {
		return fmt.Sprintf("Ocean has %d nodes and another target", nodes)
	}
	if detail := cmp.Or(c.surplus(c.groups[0]), c.markedNode()); !slices.ContainsFunc(lost, func(id string) bool { return strings.Contains(detail, id) }) {
		return detail
	}
	return ""
}
