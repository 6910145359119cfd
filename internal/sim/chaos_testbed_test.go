package sim_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// chaosTypes has a menu's types for each cloud but AWS.
var chaosTypes = map[string]map[int][]string{
	"huaweicloud": {2: {"c7.large.2", "ac7.large.2"}, 4: {"c7.xlarge.2", "s7.xlarge.2"}},
	"gke":         {2: {"e2-standard-2", "n2-standard-2"}, 4: {"n2-standard-4", "e2-standard-4"}},
}

// testbedChaos is one seed in play on any cloud that has levers.
type testbedChaos struct {
	*chaos
	levers sim.Levers
	// throttled and lost are the calls that have yet to meet each fault.
	throttled, lost quota
	resizes         []resize
}

// quota is a number of calls, or of writes.
type quota struct {
	left       int
	onlyWrites bool
}

func (q *quota) take(writes bool) bool {
	taken := q.left > 0 && (writes || !q.onlyWrites)
	if taken {
		q.left--
	}
	return taken
}

// resize is what one of the autoscaler's writes did to the machines that a group desires.
type resize struct {
	at            time.Time
	group         *chaosGroup
	before, after int
	// blind is true if an outsider changed the group too late for the preceding read to show it.
	blind bool
}

func playTestbedSeed(t *testing.T, seed uint64, cloud sim.Cloud, types map[int][]string) outcome {
	w := newWorld(seed, menu{cloud.Zones[:3], types}).withoutASGOddities()
	for _, g := range w.groups {
		if g.quirks.ProviderIDZone = ""; cloud.Zonal {
			g.zones = g.zones[:1]
		}
	}
	return playSeed(t, w, func(common *chaos, options *sim.Options) rules {
		testbed := cloud.New(sim.AccountOptions{Odd: rand.New(rand.NewPCG(seed, 4))}).(sim.Testbed)
		for _, g := range w.groups {
			testbed.AddGroup(sim.ScenarioGroup{
				Name: g.name, Types: g.types, Zones: g.zones, Min: g.least, Max: g.most, Size: g.initial,
				Spot: g.spotPercent == 100, Labels: map[string]string{groupLabel: g.name},
			})
		}
		c := &testbedChaos{chaos: common, levers: testbed}
		options.Account, options.Via = testbed, c.via
		return c
	})
}

func (c *testbedChaos) begin() []act {
	c.levers.SetReadLag(c.lag)
	return []act{
		{10, c.scaleWorkload},
		{3, func(d dice) { c.resizeAsOutsider(pick(d, c.groups...), pick(d, resizes...)) }},
		{2, c.interrupt},
		{4, func(d dice) { c.sellOut(pick(d, c.groups...), !d.oneIn(4)) }},
		{4, c.meddle},
		{2, func(d dice) {
			c.throttled = quota{1 + d.IntN(12), d.oneIn(2)}
			c.logf("throttle %+v", c.throttled)
		}},
		{3, func(d dice) {
			c.lost = quota{pick(d, 1, 1, 2, 8), !d.oneIn(3)}
			c.logf("lose replies %+v", c.lost)
		}},
		{1, c.beginOutage},
		{1, c.kill},
	}
}

func (*testbedChaos) eachSecond() {}

func (c *testbedChaos) calm() {
	c.throttled, c.lost = quota{}, quota{}
	for _, g := range c.groups {
		c.levers.SellOut(g.name, false)
	}
	c.levers.Calm()
}

func (c *testbedChaos) resizeAsOutsider(g *chaosGroup, machines int) {
	from := c.levers.Desired(g.name)
	if to := max(from+machines, 0); to != from && c.levers.Resize(g.name, to) {
		c.logf("OUTSIDER sets %s from %d to %d", g.name, from, to)
		c.noteOutsider(g.name)
	}
}

func (c *testbedChaos) interrupt(d dice) {
	if live := c.live(); len(live) > 0 {
		machine := pick(d, live...)
		c.logf("OUTSIDER interrupts %s of %s", machine.ID, machine.Group)
		c.levers.Interrupt(machine.ID)
		c.noteOutsider(machine.Group)
	}
}

func (c *testbedChaos) sellOut(g *chaosGroup, on bool) {
	c.logf("%s is sold out: %t", g.name, on)
	c.levers.SellOut(g.name, on)
}

func (c *testbedChaos) meddle(d dice) {
	name := pick(d, c.groups...).name
	c.logf("OUTSIDER meddles with %s: %s", name, c.levers.Meddle(name, d.Rand))
	c.noteOutsider(name)
}

// live returns the machines of the given groups, or of all, that nobody has taken.
func (c *testbedChaos) live(groups ...string) []sim.Purchase {
	return slices.DeleteFunc(c.machines(groups...), func(p sim.Purchase) bool { return !p.TerminatingAt.IsZero() })
}

// via adds the latency, and what goes wrong on the way to any cloud.
func (c *testbedChaos) via(cloud http.RoundTripper) http.RoundTripper {
	return transport(func(request *http.Request) (*http.Response, error) {
		time.Sleep(c.latency / 2)
		defer time.Sleep(c.latency / 2)
		// Google lists some things by POST.
		writes := request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/list")

		c.mu.Lock()
		switch {
		case time.Now().Before(c.outageEnd):
			defer c.mu.Unlock()
			return refusal(request, http.StatusServiceUnavailable), nil
		case c.throttled.take(writes):
			defer c.mu.Unlock()
			return refusal(request, http.StatusTooManyRequests), nil
		}
		lost, before := c.lost.take(writes), []int(nil)
		if writes {
			c.stageRace()
			for _, g := range c.groups {
				before = append(before, c.levers.Desired(g.name))
			}
		}
		// An emulator may let a call hang, which must not hold the storm up.
		c.mu.Unlock()
		response, err := cloud.RoundTrip(request)
		c.noteResizes(request, before)
		if lost && err == nil {
			return nil, errors.Join(errors.New("connection reset by peer"), response.Body.Close())
		}
		return response, err
	})
}

func refusal(request *http.Request, status int) *http.Response {
	recorder := httptest.NewRecorder()
	http.Error(recorder, http.StatusText(status), status)
	response := recorder.Result()
	response.Request = request
	return response
}

// stageRace acts at the worst moment: when the cloud has received a write, and has yet to apply it.
func (c *testbedChaos) stageRace() {
	d := c.races
	if d.Rand == nil {
		return
	}
	for _, g := range c.groups {
		if len(c.live(g.name)) < c.levers.Desired(g.name) && d.oneIn(4) {
			c.logf("RACE: %s launches late", g.name)
			c.outcome.counts["late launches staged"]++
			c.sellOut(g, false)
			c.levers.Reconcile(g.name)
		}
	}
	if d.oneIn(40) {
		c.resizeAsOutsider(pick(d, c.groups...), pick(d, resizes...))
	}
	if d.oneIn(20) {
		c.kill(d)
	}
}

func (c *testbedChaos) noteResizes(request *http.Request, before []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for n, from := range before {
		g := c.groups[n]
		if to := c.levers.Desired(g.name); to != from {
			blind := time.Since(c.lastOutsider[g.name]) <= oldestRead+c.latency+c.lag
			c.resizes = append(c.resizes, resize{time.Now(), g, from, to, blind})
			c.outcome.counts["resizes by the autoscaler"]++
			c.logf("WRITE %s: %s %s: desired %d -> %d, blind %t", g.name, request.Method, request.URL.Path, from, to, blind)
		}
	}
}

// judgeLoss excuses a loss only if no read could have shown what made the write behind it harmful.
func (c *testbedChaos) judgeLoss(p sim.Purchase) {
	if p.Cause != sim.TerminatedByAPI && p.Cause != sim.ScaledInByAPI {
		c.outcome.counts["nodes taken by outsiders"]++
		return
	}
	var culprit resize
	for _, r := range c.resizes {
		if r.group.name == p.Group && r.after < r.before && !r.at.After(p.TerminatingAt) {
			culprit = r
		}
	}
	switch {
	case p.Cause == sim.ScaledInByAPI && culprit.blind:
		c.outcome.counts["nodes lost through an outsider's write that no read could show"]++
	case p.Cause == sim.ScaledInByAPI && culprit.group != nil && culprit.at.Sub(p.LaunchedAt) <= c.latency+c.lag:
		// The machine itself crossed the withdrawal of its request, and joined before the cloud took it back.
		c.outcome.counts["nodes lost through their own launch, which no read could show"]++
	default:
		c.violate(noNodeLost, "%s", c.describeLoss(p))
	}
}

func (c *testbedChaos) judgeWrites() {
	for _, r := range c.resizes {
		switch g := r.group; {
		case r.after <= max(g.most, r.before) && r.after >= min(g.least, r.before):
		case r.blind:
			c.outcome.counts["limits passed through an outsider's write that no read could show"]++
		default:
			c.violate(limitsHold, "a write at %.1f took %s to %d, outside %d to %d machines", r.at.Sub(c.began).Seconds(), g.name, r.after, g.least, g.most)
		}
	}
}

func (c *testbedChaos) hasRoom(g *chaosGroup) bool { return len(c.live(g.name)) < g.most }

func (c *testbedChaos) leftBehind() string {
	for _, g := range c.groups {
		if detail := c.surplus(g); detail != "" {
			return detail
		}
		if cloud, keeps := c.levers.(interface{ Leftovers(string) []string }); keeps && len(cloud.Leftovers(g.name)) > 0 {
			return fmt.Sprintf("%s has %v", g.name, cloud.Leftovers(g.name))
		}
	}
	return c.markedNode()
}

func (c *testbedChaos) surplus(g *chaosGroup) string {
	if machines, desired := len(c.machines(g.name)), c.levers.Desired(g.name); max(machines, desired) > g.least {
		return fmt.Sprintf("%s has %d machines and desires %d; its minimum is %d", g.name, machines, desired, g.least)
	}
	return ""
}
