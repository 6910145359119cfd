package sim_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// oceanChaos is one seed in play. Its world's first group is an Auto Scaling group, and the others are launch specs.
// It is its own sim.Levers.
type oceanChaos struct {
	*testbedChaos
	cloud    *awsemu.Emulator
	ocean    *oceanemu.Emulator
	switches oceanemu.Quirks
	// maxNodes and maxCPUs are the Ocean cluster's limits.
	maxNodes, maxCPUs int

	barred []bar
	// scalerOffAt is when Ocean's autoscaler is switched off again.
	scalerOffAt time.Time
}

// bar is a time in which an operation must not be applied to a launch spec, or to any.
type bar struct {
	why, operation, spec string
	from, to             time.Time
}

// oceanSwitches takes the positions of the emulator's switches in turn. Every other round adds further ones at random.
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

func playOceanSeed(t *testing.T, seed uint64) outcome {
	return playSeed(t, newWorld(seed, awsMenu).withoutASGOddities(), func(common *chaos, options *sim.Options) rules {
		c := newOceanChaos(common)
		options.Cloud, options.Ocean, options.Wiring.Ocean.Transport = c.cloud, c.ocean, c.via(c.ocean)
		return c
	})
}

func newOceanChaos(common *chaos) *oceanChaos {
	c := &oceanChaos{testbedChaos: &testbedChaos{chaos: common}}
	c.levers = c
	d, fallback := c.dice, c.groups[0]
	// The Auto Scaling group is the dear one to fall back on.
	fallback.spotPercent, fallback.initial = 0, fallback.least
	c.granted = append(c.granted, "ec2:DescribeSubnets")
	c.cloud = c.build(c.groups[:1])

	var position string
	position, c.switches = oceanSwitches(c.seed, d)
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
	c.logf("Ocean: %s, %+v, at most %d nodes and %d vCPUs", position, c.switches, c.maxNodes, c.maxCPUs)
	return c
}

func (c *oceanChaos) specs() []*chaosGroup { return c.groups[1:] }

func (c *oceanChaos) editCluster(edit func(*spot.Cluster)) {
	c.ocean.EditCluster(c.ocean.Cluster(), edit)
}

func (c *oceanChaos) Desired(group string) int {
	if group == c.groups[0].name {
		return c.cloud.Group(group).Desired
	}
	return c.ocean.Size(group)
}

// SellOut goes for all launch specs.
func (c *oceanChaos) SellOut(_ string, on bool) {
	if on {
		c.ocean.SellOut(0)
	} else {
		c.ocean.Restock()
	}
}

// Reconcile has nothing to do, as Ocean tries no launch twice.
func (*oceanChaos) Reconcile(string) {}

func (c *oceanChaos) SetReadLag(lag time.Duration) { c.ocean.SetReadLag(lag) }

// Resize can lower only the whole cluster's target.
func (c *oceanChaos) Resize(group string, desired int) bool {
	switch more := desired - c.Desired(group); {
	case group == c.groups[0].name || c.group(group).quirks.NeverJoins:
		return false
	case more > 0:
		c.ocean.Grow(group, more)
	default:
		c.ocean.ResetTarget(c.ocean.Cluster(), max(c.ocean.Target(c.ocean.Cluster())+more, 0))
	}
	return true
}

func (c *oceanChaos) Interrupt(id string) {
	if _, inGroup := c.cloud.Instance(id); inGroup {
		c.cloud.Interrupt(id)
	} else {
		c.ocean.Interrupt(id)
	}
}

func (c *oceanChaos) Meddle(_ string, r *rand.Rand) string {
	d := dice{r}
	return pick(d, c.fail, c.fail, c.fail, c.runShort, c.runShort, c.roll, c.shutDown, c.switchScalerOn)(d)
}

// Calm leaves rolls, shutdown hours and Ocean's autoscaler to end by themselves.
func (c *oceanChaos) Calm() { c.ocean.Recover() }

func (c *oceanChaos) fail(d dice) string {
	n := pick(d, 1, 1, 2, 8)
	fault := pick(d, oceanemu.LostReply, oceanemu.LostReply, oceanemu.LostReply,
		oceanemu.BadGateway, oceanemu.Unauthorized, oceanemu.ErrorsInOK, oceanemu.NoItems, oceanemu.Throttled)
	operations := pick(d, nil, []string{oceanemu.Launch, oceanemu.Detach}, []string{oceanemu.Launch, oceanemu.Detach})
	c.ocean.Fail(n, fault, operations...)
	return fmt.Sprintf("the next %d calls of %v meet fault %d", n, operations, fault)
}

func (c *oceanChaos) runShort(d dice) string {
	left, markets := pick(d, 0, 1), pick(d, nil, []awsemu.Market{awsemu.Spot})
	c.ocean.SellOut(left, markets...)
	return fmt.Sprintf("Ocean sells out of %v after %d more", markets, left)
}

func (c *oceanChaos) roll(d dice) string {
	name := pick(d, c.specs()...).name
	c.ocean.Roll(c.ocean.Cluster(), name)
	c.barred = append(c.barred, bar{"a roll", oceanemu.Detach, name, time.Now(), time.Now().Add(oceanemu.RollTakes)})
	return "rolls " + name
}

func (c *oceanChaos) shutDown(d dice) string {
	name, from := pick(d, c.specs()...).name, time.Now().Truncate(time.Minute).Add(time.Minute)
	to := from.Add(time.Duration(1+d.IntN(4)) * time.Minute)
	c.ocean.EditSpec(name, func(l *spot.LaunchSpec) {
		if l.LaunchSpecScheduling == nil {
			l.LaunchSpecScheduling = &spot.LaunchSpecScheduling{ShutdownHours: &spot.LaunchSpecShutdownHours{IsEnabled: new(true)}}
		}
		hours := l.LaunchSpecScheduling.ShutdownHours
		hours.TimeWindows = append(hours.TimeWindows, oceanemu.Window(from, to))
	})
	c.barred = append(c.barred, bar{"shutdown hours", oceanemu.Launch, name, from, to})
	return fmt.Sprintf("%s shuts down %s", name, oceanemu.Window(from, to))
}

func (c *oceanChaos) switchScalerOn(d dice) string {
	if time.Now().After(c.scalerOffAt) {
		c.scalerOffAt = time.Now().Add(d.seconds(40, 150))
		for _, operation := range []string{oceanemu.Launch, oceanemu.Detach} {
			c.barred = append(c.barred, bar{"Ocean's own autoscaling", operation, "", time.Now(), c.scalerOffAt})
		}
	}
	return fmt.Sprintf("Ocean's autoscaler is on until %.0f", c.scalerOffAt.Sub(c.began).Seconds())
}

func (c *oceanChaos) eachSecond() {
	if !c.scalerOffAt.IsZero() {
		c.editCluster(func(cluster *spot.Cluster) { cluster.AutoScaler.IsEnabled = new(time.Now().Before(c.scalerOffAt)) })
	}
}
