package sim_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
)

// TestChaosWithOcean plays storms over launch specs and one Auto Scaling group. The seeds take the positions of the
// emulator's switches in turn, and every other round adds further ones at random.
func TestChaosWithOcean(t *testing.T) { playSeeds(t, playOceanSeed) }

// oceanChaos is one seed in play. Its world's first group is the Auto Scaling group, and the others are launch specs.
type oceanChaos struct {
	*chaos
	ocean    *oceanemu.Emulator
	switches oceanemu.Quirks
	// maxNodes and maxCPUs are the Ocean cluster's limits.
	maxNodes, maxCPUs int

	// kills and barred are what the judge needs beside the emulator's own records.
	kills  []time.Time
	barred []bar
	// scalerOffAt is when Ocean's autoscaler is switched off again.
	scalerOffAt time.Time
}

// bar is a time in which an operation must not be applied to a launch spec, or to any.
type bar struct {
	why, operation, spec string
	from, to             time.Time
}

func oceanSwitches(seed uint64, d dice) (string, oceanemu.Quirks) {
	positions := oceanemu.Positions()
	names := slices.Sorted(maps.Keys(positions))
	name := names[seed%uint64(len(names))]
	q := positions[name]
	if seed/uint64(len(names))%2 == 1 {
		q.Shortage = max(q.Shortage, oceanemu.Shortage(d.IntN(4)))
		q.Excess, q.Loss = max(q.Excess, oceanemu.Excess(d.IntN(3))), max(q.Loss, oceanemu.Loss(d.IntN(3)))
		q.ListAfter = max(q.ListAfter, pick(d, 0, 3*time.Minute))
		q.ListDetachedFor = max(q.ListDetachedFor, pick(d, 0, 5*time.Minute))
		q.Anonymous, q.RefuseUnknown = q.Anonymous || d.oneIn(4), q.RefuseUnknown || d.oneIn(2)
	}
	return name, q
}

func newOceanChaos(seed uint64) *oceanChaos {
	c := &oceanChaos{chaos: &chaos{world: newWorld(seed), began: time.Now(), outcome: outcome{seed: seed, counts: map[string]int{"seeds": 1}}}}
	d := c.dice
	all, flags := c.groups, slices.DeleteFunc(c.flags, func(flag string) bool { return strings.HasPrefix(flag, "--nodes=") })
	for _, g := range all {
		g.unevenWeights, g.ownerProtects, g.noRebalance, g.weight, g.headroom = false, false, true, 1, 0
	}
	// The Auto Scaling group is the dear one to fall back on.
	all[0].spotPercent, all[0].initial = 0, all[0].least
	c.groups, c.granted = all[:1], append(c.granted, "ec2:DescribeSubnets")
	c.cloud = c.build()
	c.groups, c.flags = all, flags

	var position string
	position, c.switches = oceanSwitches(seed, d)
	c.ocean = oceanemu.New(oceanemu.Options{AWS: c.cloud, Quirks: c.switches})
	c.maxNodes, c.maxCPUs = pick(d, 1000, 1000, 10), pick(d, 1000, 1000, 40)
	c.editCluster(func(cluster *spot.Cluster) {
		cluster.Capacity.Maximum, cluster.Strategy.FallbackToOnDemand = &c.maxNodes, new(d.oneIn(2))
		cluster.AutoScaler.ResourceLimits = &spot.AutoScalerResourceLimits{MaxVCPU: &c.maxCPUs}
	})
	for _, g := range c.specs() {
		c.ocean.AddSpec(oceanemu.Spec{
			ID: g.name, Types: g.types, Zones: g.zones, Min: g.least, Max: g.most, Size: g.initial, NeverJoins: g.quirks.NeverJoins,
			Labels: map[string]string{groupLabel: g.name}, Edit: func(l *spot.LaunchSpec) { l.Strategy.SpotPercentage = &g.spotPercent },
		})
	}
	c.outcome.trace = append(c.describe(), fmt.Sprintf(" Ocean: %s, %+v, at most %d nodes and %d vCPUs", position, c.switches, c.maxNodes, c.maxCPUs))
	return c
}

func (c *oceanChaos) specs() []*chaosGroup { return c.groups[1:] }

func (c *oceanChaos) editCluster(edit func(*spot.Cluster)) {
	c.ocean.EditCluster(c.ocean.Cluster(), edit)
}

func playOceanSeed(t *testing.T, seed uint64) (result outcome) {
	synctest.Test(t, func(t *testing.T) {
		c := newOceanChaos(seed)
		options := c.options(c.cloud)
		options.Ocean, options.Wiring.Ocean.Transport, options.Died = c.ocean, c, c.died
		result = c.play(t, options, c)
	})
	return result
}

// RoundTrip adds the latency, and now and then kills the autoscaler before it hears what a write has done.
func (c *oceanChaos) RoundTrip(request *http.Request) (*http.Response, error) {
	time.Sleep(c.latency / 2)
	defer time.Sleep(c.latency / 2)
	if request.Method != http.MethodGet {
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.races.Rand != nil && c.races.oneIn(20) {
				c.kill(c.races)
			}
		}()
	}
	return c.ocean.RoundTrip(request)
}

func (c *oceanChaos) kill(d dice) {
	c.kills = append(c.kills, time.Now())
	c.chaos.kill(d)
}

func (c *oceanChaos) storm() {
	acts := slices.Concat(slices.Repeat([]func(dice){c.scaleWorkload}, 10), slices.Repeat([]func(dice){c.fail, c.sellOut}, 4), []func(dice){
		c.restock, c.grow, c.interrupt, c.interrupt, c.resetTarget, c.roll, c.shutDown, c.switchScalerOn, c.kill,
	})
	c.act(func() {
		c.ocean.SetReadLag(c.lag)
		c.races = dice{rand.New(rand.NewPCG(c.seed, 2))}
	})
	for time.Since(c.began) < stormTime || time.Now().Before(c.scalerOffAt) {
		c.run(c.dice.seconds(1, 35), func() bool {
			c.editCluster(func(cluster *spot.Cluster) { cluster.AutoScaler.IsEnabled = new(time.Now().Before(c.scalerOffAt)) })
			return false
		})
		if d := (dice{rand.New(rand.NewPCG(c.dice.Uint64(), 3))}); time.Since(c.began) < stormTime {
			c.act(func() { pick(d, acts...)(d) })
		}
	}
}

func (c *oceanChaos) calm() {
	c.act(func() {
		c.logf("the storm ends")
		c.races = dice{}
		c.ocean.Restock()
		c.ocean.Recover()
	})
}

func (c *oceanChaos) fail(d dice) {
	n := pick(d, 1, 1, 2, 8)
	fault := pick(d, oceanemu.LostReply, oceanemu.LostReply, oceanemu.LostReply,
		oceanemu.BadGateway, oceanemu.Unauthorized, oceanemu.ErrorsInOK, oceanemu.NoItems, oceanemu.Throttled)
	operations := pick(d, nil, []string{oceanemu.Launch, oceanemu.Detach}, []string{oceanemu.Launch, oceanemu.Detach})
	c.logf("the next %d calls of %v meet fault %d", n, operations, fault)
	c.ocean.Fail(n, fault, operations...)
}

func (c *oceanChaos) sellOut(d dice) {
	left, markets := pick(d, 0, 0, 1), pick(d, nil, []awsemu.Market{awsemu.Spot})
	c.logf("Ocean sells out of %v after %d more", markets, left)
	c.ocean.SellOut(left, markets...)
}

func (c *oceanChaos) restock(dice) {
	c.logf("Ocean has capacity again")
	c.ocean.Restock()
}

func (c *oceanChaos) grow(d dice) {
	if g, n := pick(d, c.specs()...), 1+d.IntN(3); !g.quirks.NeverJoins {
		c.logf("OUTSIDER adds %d to %s", n, g.name)
		c.ocean.Grow(g.name, n)
	}
}

func (c *oceanChaos) interrupt(d dice) {
	if instances := c.ocean.Instances(); len(instances) > 0 {
		id := pick(d, instances...).ID
		c.logf("OUTSIDER interrupts %s", id)
		c.ocean.Interrupt(id)
	}
}

func (c *oceanChaos) resetTarget(d dice) {
	target := d.IntN(4)
	c.logf("OUTSIDER resets the target to %d", target)
	c.ocean.ResetTarget(c.ocean.Cluster(), target)
}

func (c *oceanChaos) roll(d dice) {
	name := pick(d, c.specs()...).name
	c.logf("OUTSIDER rolls %s", name)
	c.ocean.Roll(c.ocean.Cluster(), name)
	c.barred = append(c.barred, bar{"a roll", oceanemu.Detach, name, time.Now(), time.Now().Add(oceanemu.RollTakes)})
}

func (c *oceanChaos) shutDown(d dice) {
	name, from := pick(d, c.specs()...).name, time.Now().Truncate(time.Minute).Add(time.Minute)
	to := from.Add(time.Duration(1+d.IntN(4)) * time.Minute)
	c.logf("%s shuts down %s", name, oceanemu.Window(from, to))
	c.ocean.EditSpec(name, func(l *spot.LaunchSpec) {
		if l.LaunchSpecScheduling == nil {
			l.LaunchSpecScheduling = &spot.LaunchSpecScheduling{ShutdownHours: &spot.LaunchSpecShutdownHours{IsEnabled: new(true)}}
		}
		hours := l.LaunchSpecScheduling.ShutdownHours
		hours.TimeWindows = append(hours.TimeWindows, oceanemu.Window(from, to))
	})
	c.barred = append(c.barred, bar{"shutdown hours", oceanemu.Launch, name, from, to})
}

func (c *oceanChaos) switchScalerOn(d dice) {
	if time.Now().After(c.scalerOffAt) {
		c.scalerOffAt = time.Now().Add(d.seconds(40, 150))
		c.logf("OUTSIDER switches Ocean's autoscaler on, until %.0f", c.scalerOffAt.Sub(c.began).Seconds())
		for _, operation := range []string{oceanemu.Launch, oceanemu.Detach} {
			c.barred = append(c.barred, bar{"Ocean's own autoscaling", operation, "", time.Now(), c.scalerOffAt})
		}
	}
}
