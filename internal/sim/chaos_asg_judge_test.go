package sim_test

import (
	"fmt"
	"slices"
	"strings"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// judgeLoss decides whose doing the loss of a node was. It is excused only if no read could have shown
// what made the write behind it harmful.
func (c *asgChaos) judgeLoss(p sim.Purchase) {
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
	detail := c.describeLoss(p)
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

func (c *asgChaos) lastWrite(before sim.Purchase, match func(*write) bool) *write {
	for _, w := range slices.Backward(c.writes) {
		if w.after.Name == before.Group && !w.at.After(before.TerminatingAt) && match(w) {
			return w
		}
	}
	return nil
}

func (c *asgChaos) judgeWrites() {
	for _, w := range c.writes {
		c.judgeLimits(w)
	}
}

// judgeLimits checks the limits that AWS does not enforce itself: those of --nodes, where they are narrower.
func (c *asgChaos) judgeLimits(w *write) {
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

func (c *asgChaos) hasRoom(g *chaosGroup) bool {
	return c.cloud.Group(g.name).Capacity < g.most*g.weight
}

func (c *asgChaos) leftBehind() string {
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
	return c.markedNode()
}
