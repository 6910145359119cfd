package sim_test

import (
	"math/rand/v2"
	"slices"
	"time"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

var writeActions = []string{
	"SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup", "LaunchInstances", "SetInstanceProtection", "CreateOrUpdateTags", "DeleteTags",
}

// weather is the state of the storm.
type weather struct {
	// races decides the races that are staged at the autoscaler's writes. It has no Rand outside the storm.
	races dice
	// scarce is true from a launch fault until all of them are lifted, which was last at restockedAt.
	scarce                           bool
	restockedAt, reviveAt, outageEnd time.Time
}

// acts are what a storm does, each with its weight.
var acts = []struct {
	weight int
	do     func(*chaos, dice)
}{
	{10, (*chaos).scaleWorkload},
	{3, func(c *chaos, d dice) { c.resizeAsOutsider(pick(d, c.groups...), pick(d, resizes...)) }},
	{1, (*chaos).rush},
	{2, (*chaos).takeInstance},
	{4, (*chaos).sellOut},
	{1, (*chaos).breakLaunches},
	{1, func(c *chaos, _ dice) { c.restock() }},
	{1, (*chaos).toggleLaunch},
	{2, (*chaos).throttle},
	{3, (*chaos).loseReplies},
	{1, (*chaos).beginOutage},
	{1, (*chaos).kill},
}

func (c *chaos) storm() {
	var weighted []func(*chaos, dice)
	for _, act := range acts {
		for range act.weight {
			weighted = append(weighted, act.do)
		}
	}
	c.act(func() {
		c.cloud.SetReadLag(c.lag)
		c.races = dice{rand.New(rand.NewPCG(c.seed, 2))}
	})
	for time.Since(c.began) < stormTime {
		c.run(c.dice.seconds(1, 35), func() bool { return false })
		// Each act has dice of its own, so what it finds in the cloud does not change the acts after it.
		d := dice{rand.New(rand.NewPCG(c.dice.Uint64(), 3))}
		c.act(func() { pick(d, weighted...)(c, d) })
	}
}

// calm ends the faults. Lag and latency are the cloud's nature, and stay.
func (c *chaos) calm() {
	c.act(func() {
		c.logf("the storm ends")
		c.races = dice{}
		c.restock()
		c.cloud.Throttle(0)
		c.cloud.LoseReplies(0)
		c.outageEnd = time.Now()
		for _, g := range c.groups {
			c.cloud.Resume(g.name, "Launch")
		}
	})
}

func (c *chaos) scaleWorkload(d dice) {
	name, replicas := pick(d, c.workloads...).Name, pick(d, 0, 1, d.IntN(5), d.IntN(10))
	c.logf("scale %s to %d", name, replicas)
	c.sim.Scale(name, replicas)
}

// rush has an outsider grow every group just as the work grows, so that a scale-up meets a size it did not set.
func (c *chaos) rush(d dice) {
	for _, g := range c.groups {
		c.resizeAsOutsider(g, 2+d.IntN(2))
	}
	for _, workload := range c.workloads {
		replicas := len(c.sim.Pods(workload.Name)) + 1 + d.IntN(2)
		c.logf("scale %s to %d", workload.Name, replicas)
		c.sim.Scale(workload.Name, replicas)
	}
}

var resizes = []int{-2, -1, 1, 2, 4}

func (c *chaos) resizeAsOutsider(g *chaosGroup, machines int) {
	now := c.cloud.Group(g.name)
	desired := min(max(now.Desired+machines*g.weight, now.Min), now.Max)
	if desired != now.Desired && c.cloud.SetDesired(g.name, desired) == nil {
		c.logf("OUTSIDER sets %s from %d to %d", g.name, now.Desired, desired)
		c.noteOutsider(g.name)
	}
}

func (c *chaos) takeInstance(d dice) {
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

func (c *chaos) sellOut(d dice) {
	g := pick(d, c.groups...)
	pool := pick(d, awsemu.Pool{}, awsemu.Pool{Type: g.types[0]}, awsemu.Pool{Zone: pick(d, g.zones...)}, awsemu.Pool{Market: awsemu.Spot})
	left := pick(d, 0, 0, 1)
	c.logf("%+v sells out after %d more", pool, left)
	c.cloud.SellOutAfter(pool, left)
	c.scarce = true
}

func (c *chaos) breakLaunches(d dice) {
	name, failure := pick(d, c.groups...).name, pick(d, awsemu.Quota, awsemu.SubnetFull, awsemu.BadImage, awsemu.Cancelled)
	c.logf("launches of %s fail: %s", name, failure)
	c.cloud.FailLaunches(name, failure)
	c.scarce = true
}

func (c *chaos) restock() {
	c.logf("launches succeed again")
	c.cloud.Restock(awsemu.Pool{})
	for _, g := range c.groups {
		c.cloud.FailLaunches(g.name, awsemu.NoFailure)
	}
	if c.scarce {
		c.scarce, c.restockedAt = false, time.Now()
	}
}

func (c *chaos) toggleLaunch(d dice) {
	name := pick(d, c.groups...).name
	if slices.Contains(c.cloud.Group(name).Suspended, "Launch") {
		c.logf("Launch of %s resumes", name)
		c.cloud.Resume(name, "Launch")
	} else {
		c.logf("Launch of %s is suspended", name)
		c.cloud.Suspend(name, "Launch")
	}
}

func (c *chaos) throttle(d dice) {
	n, actions := 1+d.IntN(12), pick(d, nil, writeActions)
	c.logf("throttle the next %d calls of %v", n, actions)
	c.cloud.Throttle(n, actions...)
}

func (c *chaos) loseReplies(d dice) {
	n, actions := pick(d, 1, 1, 2, 8), pick(d, nil, writeActions, writeActions)
	c.logf("lose the next %d replies of %v", n, actions)
	c.cloud.LoseReplies(n, actions...)
}

func (c *chaos) beginOutage(d dice) {
	length := d.seconds(5, 120)
	c.logf("outage for %s", length)
	c.cloud.SetOutage(true)
	c.outageEnd = time.Now().Add(length)
}

// kill keeps the autoscaler down for longer than the lag, as waiting for the leader's lease is taken to.
func (c *chaos) kill(d dice) {
	if c.sim.Alive() {
		c.logf("KILL")
		c.outcome.counts["kills"]++
		c.sim.Kill()
		c.reviveAt = time.Now().Add(c.lag + c.latency + d.seconds(1, 30))
	}
}

func (c *chaos) revive() {
	if !c.sim.Alive() && !time.Now().Before(c.reviveAt) {
		c.logf("START")
		c.sim.Start()
	}
	c.cloud.SetOutage(time.Now().Before(c.outageEnd))
}

// stageRace acts at the worst moment: when the cloud has received a write, and has yet to apply it.
func (c *chaos) stageRace(g *chaosGroup, withdraws bool) {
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
