package sim_test

import (
	"slices"
	"testing"
	"time"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

var writeActions = []string{
	"SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup", "LaunchInstances", "SetInstanceProtection", "CreateOrUpdateTags", "DeleteTags",
}

// asgChaos is one seed in play on Auto Scaling groups.
type asgChaos struct {
	*chaos
	cloud *awsemu.Emulator
	record
	// scarce is true from a launch fault until all of them are lifted, which was last at restockedAt.
	scarce      bool
	restockedAt time.Time
}

// playASGSeed plays a seed. If sabotage is set, it may put a fault into the autoscaler first.
func playASGSeed(t *testing.T, seed uint64, sabotage func(*world, *sim.Options)) outcome {
	return playSeed(t, newWorld(seed, awsMenu), func(common *chaos, options *sim.Options) rules {
		c := &asgChaos{chaos: common, cloud: common.build(common.groups)}
		options.Cloud, options.Wiring.AWSConfig = c.cloud, c.listen()
		if sabotage != nil {
			sabotage(c.world, options)
		}
		return c
	})
}

func (c *asgChaos) begin() []act {
	c.cloud.SetReadLag(c.lag)
	return []act{
		{10, c.scaleWorkload},
		{3, func(d dice) { c.resizeAsOutsider(pick(d, c.groups...), pick(d, resizes...)) }},
		{1, c.rush},
		{2, c.takeInstance},
		{4, c.sellOut},
		{1, c.breakLaunches},
		{1, func(dice) { c.restock() }},
		{1, c.toggleLaunch},
		{2, c.throttle},
		{3, c.loseReplies},
		{1, c.beginOutage},
		{1, c.kill},
	}
}

func (c *asgChaos) calm() {
	c.restock()
	c.cloud.Throttle(0)
	c.cloud.LoseReplies(0)
	for _, g := range c.groups {
		c.cloud.Resume(g.name, "Launch")
	}
}

// rush has an outsider grow every group just as the work grows, so that a scale-up meets a size it did not set.
func (c *asgChaos) rush(d dice) {
	for _, g := range c.groups {
		c.resizeAsOutsider(g, 2+d.IntN(2))
	}
	for _, workload := range c.workloads {
		replicas := len(c.sim.Pods(workload.Name)) + 1 + d.IntN(2)
		c.logf("scale %s to %d", workload.Name, replicas)
		c.sim.Scale(workload.Name, replicas)
	}
}

func (c *asgChaos) resizeAsOutsider(g *chaosGroup, machines int) {
	now := c.cloud.Group(g.name)
	desired := min(max(now.Desired+machines*g.weight, now.Min), now.Max)
	if desired != now.Desired && c.cloud.SetDesired(g.name, desired) == nil {
		c.logf("OUTSIDER sets %s from %d to %d", g.name, now.Desired, desired)
		c.noteOutsider(g.name)
	}
}

func (c *asgChaos) takeInstance(d dice) {
	live := slices.DeleteFunc(c.cloud.Instances(), func(i awsemu.Instance) bool { return !i.Counted() })
	if len(live) == 0 {
		return
	}
	instance, how := pick(d, live...), pick(d, "interrupts", "terminates", "terminates and decrements")
	c.logf("OUTSIDER %s %s of %s", how, instance.ID, instance.Group)
	c.noteOutsider(instance.Group)
	if how == "interrupts" {
		c.cloud.Interrupt(instance.ID)
	} else {
		c.cloud.Terminate(instance.ID, how != "terminates")
	}
}

func (c *asgChaos) sellOut(d dice) {
	g := pick(d, c.groups...)
	pool := pick(d, awsemu.Pool{}, awsemu.Pool{Type: g.types[0]}, awsemu.Pool{Zone: pick(d, g.zones...)}, awsemu.Pool{Market: awsemu.Spot})
	left := pick(d, 0, 0, 1)
	c.logf("%+v sells out after %d more", pool, left)
	c.cloud.SellOutAfter(pool, left)
	c.scarce = true
}

func (c *asgChaos) breakLaunches(d dice) {
	name, failure := pick(d, c.groups...).name, pick(d, awsemu.Quota, awsemu.SubnetFull, awsemu.BadImage, awsemu.Cancelled)
	c.logf("launches of %s fail: %s", name, failure)
	c.cloud.FailLaunches(name, failure)
	c.scarce = true
}

func (c *asgChaos) restock() {
	c.logf("launches succeed again")
	c.cloud.Restock(awsemu.Pool{})
	for _, g := range c.groups {
		c.cloud.FailLaunches(g.name, awsemu.NoFailure)
	}
	if c.scarce {
		c.scarce, c.restockedAt = false, time.Now()
	}
}

func (c *asgChaos) toggleLaunch(d dice) {
	name := pick(d, c.groups...).name
	if slices.Contains(c.cloud.Group(name).Suspended, "Launch") {
		c.logf("Launch of %s resumes", name)
		c.cloud.Resume(name, "Launch")
	} else {
		c.logf("Launch of %s is suspended", name)
		c.cloud.Suspend(name, "Launch")
	}
}

func (c *asgChaos) throttle(d dice) {
	n, actions := 1+d.IntN(12), pick(d, nil, writeActions)
	c.logf("throttle the next %d calls of %v", n, actions)
	c.cloud.Throttle(n, actions...)
}

func (c *asgChaos) loseReplies(d dice) {
	n, actions := pick(d, 1, 1, 2, 8), pick(d, nil, writeActions, writeActions)
	c.logf("lose the next %d replies of %v", n, actions)
	c.cloud.LoseReplies(n, actions...)
}

func (c *asgChaos) beginOutage(d dice) {
	c.chaos.beginOutage(d)
	c.cloud.SetOutage(true)
}

// stageRace acts at the worst moment: when the cloud has received a write, and has yet to apply it.
func (c *asgChaos) stageRace(g *chaosGroup, withdraws bool) {
	d := c.races
	if d.Rand == nil {
		return
	}
	if now := c.cloud.Group(g.name); now.Capacity < now.Desired && (withdraws && !d.oneIn(3) || d.oneIn(8)) {
		c.logf("RACE: %s launches late", g.name)
		c.outcome.counts["late launches staged"]++
		c.restock()
		c.cloud.Reconcile(g.name)
	}
	if d.oneIn(40) {
		c.resizeAsOutsider(g, pick(d, resizes...))
	}
	if d.oneIn(20) {
		c.kill(d)
	}
}
