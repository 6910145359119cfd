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

// oldestRead is the age at which a read stops excusing a write. A client has to look again before it writes.
const oldestRead = 10 * time.Second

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
			c.rules.judgeLoss(p)
		} else if p.Cause == sim.TerminatedByAPI {
			c.outcome.counts["machines removed properly"]++
		}
	}
	for _, e := range c.sim.Events(consolidate.EventStarted, consolidate.EventFinished) {
		c.outcome.counts["events "+e.Reason] += e.Count
	}
	c.rules.judgeWrites()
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

// podLeftPending names a pod that has no node although some group could give it one.
func (c *chaos) podLeftPending() string {
	for _, workload := range c.workloads {
		if len(c.sim.Pending(workload.Name)) == 0 {
			continue
		}
		for _, g := range c.groups {
			if g.suits(workload) && c.rules.hasRoom(g) {
				return fmt.Sprintf("%s is pending, and %s has room", c.sim.Pending(workload.Name)[0].Name, g.name)
			}
		}
	}
	// A pod that no group has room for may still be about to get a machine that is booting.
	machines := slices.DeleteFunc(c.machines(), func(p sim.Purchase) bool { return c.group(p.Group).quirks.NeverJoins })
	if nodes := len(c.sim.Nodes()); len(c.sim.Pending()) > 0 && nodes < len(machines) {
		return fmt.Sprintf("pods are pending, and only %d of %d machines are nodes", nodes, len(machines))
	}
	return ""
}

// machines returns those of the given groups, or of all, that have not ended.
func (c *chaos) machines(groups ...string) []sim.Purchase {
	return slices.DeleteFunc(c.sim.Ledger().Purchases, func(p sim.Purchase) bool {
		return !p.EndedAt.IsZero() || len(groups) > 0 && !slices.Contains(groups, p.Group)
	})
}

func (c *chaos) describeLoss(p sim.Purchase) string {
	return fmt.Sprintf("%s of %s, with %d pods, was %s at %.1f", p.ID, p.Group, p.PodsLost, p.Cause, p.TerminatingAt.Sub(c.began).Seconds())
}

// suits reports whether every new node of the group could run a pod of the workload.
func (g *chaosGroup) suits(workload sim.Workload) bool {
	zone := cmp.Or(workload.VolumeZone, workload.NodeSelector[apiv1.LabelTopologyZone])
	cpu := resource.MustParse(workload.CPU)
	return !g.unevenWeights && !g.quirks.NeverJoins && cpu.CmpInt64(int64(g.cpus)) < 0 &&
		cmp.Or(workload.NodeSelector[groupLabel], g.name) == g.name &&
		(zone == "" || slices.Equal(g.zones, []string{zone}))
}

// markedNode names a node that is still on its way out.
func (c *chaos) markedNode() string {
	for _, node := range c.sim.Nodes() {
		ours := slices.ContainsFunc(node.Spec.Taints, func(t apiv1.Taint) bool { return strings.Contains(t.Key, "plimsoll") })
		if node.Spec.Unschedulable || taints.HasToBeDeletedTaint(node) || ours {
			return fmt.Sprintf("node %s is still marked for deletion", node.Name)
		}
	}
	return ""
}
