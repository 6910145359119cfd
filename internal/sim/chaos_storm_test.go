package sim_test

import (
	"math/rand/v2"
	"slices"
	"time"
)

// weather is the state of the storm.
type weather struct {
	// races decides the races that are staged at the autoscaler's writes. It has no Rand outside the storm.
	races               dice
	reviveAt, outageEnd time.Time
	kills               []time.Time
	// lastOutsider is keyed by group.
	lastOutsider map[string]time.Time
}

// act is something that a storm does, as often as its weight says.
type act struct {
	weight int
	do     func(dice)
}

var resizes = []int{-2, -1, 1, 2, 4}

func (c *chaos) storm() {
	var weighted []func(dice)
	c.between(func() {
		for _, act := range c.rules.begin() {
			weighted = append(weighted, slices.Repeat([]func(dice){act.do}, act.weight)...)
		}
		c.races = dice{rand.New(rand.NewPCG(c.seed, 2))}
	})
	for time.Since(c.began) < stormTime {
		c.run(c.dice.seconds(1, 35), func() bool { return false })
		// Each act has dice of its own, so what it finds in the cloud does not change the acts after it.
		d := dice{rand.New(rand.NewPCG(c.dice.Uint64(), 3))}
		c.between(func() { pick(d, weighted...)(d) })
	}
	// Lag and latency are the cloud's nature, and stay.
	c.between(func() {
		c.logf("the storm ends")
		c.races, c.outageEnd = dice{}, time.Now()
		c.rules.calm()
	})
}

func (c *chaos) scaleWorkload(d dice) {
	name, replicas := pick(d, c.workloads...).Name, pick(d, 0, 1, d.IntN(5), d.IntN(10))
	c.logf("scale %s to %d", name, replicas)
	c.sim.Scale(name, replicas)
}

func (c *chaos) noteOutsider(group string) {
	c.lastOutsider[group] = time.Now()
	c.outcome.counts["writes by outsiders"]++
}

func (c *chaos) beginOutage(d dice) {
	length := d.seconds(5, 120)
	c.logf("outage for %s", length)
	c.outageEnd = time.Now().Add(length)
}

// kill keeps the autoscaler down for longer than the lag, as waiting for the leader's lease is taken to.
func (c *chaos) kill(d dice) {
	if c.sim.Alive() {
		c.logf("KILL")
		c.outcome.counts["kills"]++
		c.sim.Kill()
		c.kills = append(c.kills, time.Now())
		c.reviveAt = time.Now().Add(c.lag + c.latency + d.seconds(1, 30))
	}
}

func (c *chaos) revive() {
	if !c.sim.Alive() && !time.Now().Before(c.reviveAt) {
		c.logf("START")
		c.sim.Start()
	}
}
