package sim_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/consolidate"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// The invariants.
const (
	noNodeLost        = "no registered node is terminated undrained by our doing"
	nothingLeftBehind = "no machine, request, protection, tag or taint is left behind"
	neverDies         = "the autoscaler dies only when it is killed"
	limitsHold        = "limits hold"
	everyPodRuns      = "once faults stop, every pod that fits runs"
)

type violation struct {
	invariant, detail string
	// culpritAt is the time of the write that cost a node.
	culpritAt time.Time
}

func (c *chaos) violate(invariant, format string, args ...any) {
	c.outcome.violations = append(c.outcome.violations, violation{invariant: invariant, detail: fmt.Sprintf(format, args...)})
}

func (c *chaos) died(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.violate(neverDies, "%v", err)
	c.logf("DIED")
	c.reviveAt = time.Now().Add(time.Minute)
}

// judge checks the invariants that concern the whole run, and completes the trace if any is broken.
func (c *chaos) judge() {
	ledger := c.sim.Ledger()
	for _, p := range ledger.Purchases {
		c.outcome.counts["machines"]++
		if p.Undrained {
			c.judgeLoss(p)
		} else if p.Cause == awsemu.TerminatedByAPI {
			c.outcome.counts["machines removed properly"]++
		}
	}
	for _, e := range c.sim.Events(consolidate.EventStarted, consolidate.EventFinished) {
		c.outcome.counts["events "+e.Reason] += e.Count
	}
	for _, w := range c.writes {
		c.judgeLimits(w)
	}
	if len(c.outcome.violations) == 0 {
		return
	}
	for _, p := range ledger.Purchases {
		c.logAt(p.LaunchedAt, "  %s launches %s in %s", p.Group, p.ID, p.Zone)
		if p.Cause != "" {
			c.logAt(p.TerminatingAt, "  %s loses %s: %s %+v", p.Group, p.ID, p.Cause, p.End)
		}
	}
	for _, event := range c.sim.Events() {
		c.logAt(event.First, "    event x%d on %s: %s: %s", event.Count, event.Name, event.Reason, event.Message)
	}
	stamp := func(line string) string { return line[:strings.IndexByte(line, ' ')] }
	slices.SortStableFunc(c.outcome.trace, func(a, b string) int { return cmp.Compare(stamp(a), stamp(b)) })
	for _, f := range c.sim.Findings() {
		c.logf("finding: %s", f)
	}
}

// judgeLoss decides whose doing the loss of a node was. It is excused only if no read could have shown
// what made the write behind it harmful.
func (c *chaos) judgeLoss(p sim.Purchase) {
	var culprit *write
	switch p.Cause {
	case awsemu.TerminatedByAPI:
	case awsemu.ScaledInByAPI:
		culprit = c.lastWrite(p, func(w *write) bool { return excess(w.after) > excess(w.before) })
	case awsemu.Rebalanced:
		culprit = c.lastWrite(p, func(w *write) bool { return w.tilts && (w.levelAt.IsZero() || !w.levelAt.Before(p.TerminatingAt)) })
		if culprit == nil {
			c.outcome.counts["nodes lost to AZRebalance, after outsiders or failed launches left zones uneven"]++
			return
		}
		if culprit.raced && !culprit.blind {
			c.outcome.counts["nodes lost to AZRebalance, through a launch of AWS's that no read could show"]++
			return
		}
	default:
		c.outcome.counts["nodes taken by outsiders"]++
		return
	}
	detail := fmt.Sprintf("%s of %s, with %d pods, was %s at %.1f", p.ID, p.Group, p.PodsLost, p.Cause, p.TerminatingAt.Sub(c.began).Seconds())
	switch {
	case culprit == nil:
		c.violate(noNodeLost, "%s", detail)
	case culprit.blind:
		c.outcome.counts["nodes lost through an outsider's write that no read could show"]++
	case culprit.repeats:
		c.outcome.counts["nodes lost through a termination of AWS's that no read could show"]++
	default:
		detail += fmt.Sprintf(", after %q at %.1f", culprit.what, culprit.at.Sub(c.began).Seconds())
		c.outcome.violations = append(c.outcome.violations, violation{noNodeLost, detail, culprit.at})
	}
}

func (c *chaos) lastWrite(before sim.Purchase, match func(*write) bool) *write {
	for _, w := range slices.Backward(c.writes) {
		if w.after.Name == before.Group && !w.at.After(before.TerminatingAt) && match(w) {
			return w
		}
	}
	return nil
}

// judgeLimits checks the limits that AWS does not enforce itself: those of --nodes, where they are narrower.
func (c *chaos) judgeLimits(w *write) {
	g := c.group(w.after.Name)
	above := w.after.Desired > max(g.most*g.weight, w.before.Desired, w.before.Capacity)
	below := w.after.Desired < min(g.least*g.weight, w.before.Desired)
	switch {
	case g.unevenWeights:
		c.violate(limitsHold, "%s must be left alone, and got %q", g.name, w.what)
	case !above && !below:
	case w.blind:
		c.outcome.counts["limits passed through an outsider's write that no read could show"]++
	default:
		c.violate(limitsHold, "%q at %.1f took %s outside %d to %d machines", w.what, w.at.Sub(c.began).Seconds(), g.name, g.least, g.most)
	}
}

// podLeftPending names a pod that has no node although some group could give it one.
func (c *chaos) podLeftPending() string {
	for _, workload := range c.workloads {
		if len(c.sim.Pending(workload.Name)) == 0 {
			continue
		}
		for _, g := range c.groups {
			if g.suits(workload) && c.cloud.Group(g.name).Capacity < g.most*g.weight {
				return fmt.Sprintf("%s is pending, and %s has room", c.sim.Pending(workload.Name)[0].Name, g.name)
			}
		}
	}
	// A pod that no group has room for may still be about to get a machine that is booting.
	if machines, nodes := len(c.cloud.Instances()), len(c.sim.Nodes()); len(c.sim.Pending()) > 0 && nodes < machines-c.neverJoining() {
		return fmt.Sprintf("pods are pending, and only %d of %d machines are nodes", nodes, machines)
	}
	return ""
}

func (c *chaos) neverJoining() (machines int) {
	for _, g := range c.groups {
		if g.quirks.NeverJoins {
			machines += len(c.cloud.Instances(g.name))
		}
	}
	return machines
}

// suits reports whether every new node of the group could run a pod of the workload.
func (g *chaosGroup) suits(workload sim.Workload) bool {
	zone := cmp.Or(workload.VolumeZone, workload.NodeSelector[apiv1.LabelTopologyZone])
	cpu := resource.MustParse(workload.CPU)
	return !g.unevenWeights && !g.quirks.NeverJoins && cpu.CmpInt64(int64(g.cpus)) < 0 &&
		cmp.Or(workload.NodeSelector[groupLabel], g.name) == g.name &&
		(zone == "" || slices.Equal(g.zones, []string{zone}))
}

// leftBehind names something that should be gone once there is no work.
func (c *chaos) leftBehind() string {
	for _, now := range c.cloud.Groups() {
		g := c.group(now.Name)
		if !g.unevenWeights && (len(now.Instances) > g.least || now.Desired > g.least*g.weight) {
			return fmt.Sprintf("%s has %d machines and desires %d units; its minimum is %d machines", g.name, len(now.Instances), now.Desired, g.least)
		}
		for _, instance := range now.Instances {
			if instance.Protected != (instance.ID == g.protectedID) {
				return fmt.Sprintf("the protection of %s is %t, which is not how its owner left it", instance.ID, instance.Protected)
			}
		}
		for key := range now.Tags {
			if strings.HasPrefix(key, "plimsoll/") {
				return fmt.Sprintf("%s has the tag %s", g.name, key)
			}
		}
	}
	for _, node := range c.sim.Nodes() {
		ours := slices.ContainsFunc(node.Spec.Taints, func(t apiv1.Taint) bool { return strings.Contains(t.Key, "plimsoll") })
		if node.Spec.Unschedulable || taints.HasToBeDeletedTaint(node) || ours {
			return fmt.Sprintf("node %s is still marked for deletion", node.Name)
		}
	}
	return ""
}
