package consolidate

import (
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
)

const (
	// dip is the fall in requests after which a search waits, as they may come back.
	dip = 0.05
	// patience is the number of waits after which a search runs whatever the requests have done.
	patience = 3
)

// pace times the searches, which are too dear to run in every loop.
type pace struct {
	// history has the cluster's requests over the last wait, oldest first.
	history []sample
	last    time.Time
	// seen is the cluster at the last search, and again is set when that search is out of date in some other way.
	seen  demand
	again bool
}

type demand struct{ nodes, milliCPU, memory int64 }

type sample struct {
	demand
	at time.Time
}

func (p *pace) observe(nodes []*framework.NodeInfo, wait time.Duration) {
	now := sample{at: time.Now(), demand: demand{nodes: int64(len(nodes))}}
	for _, node := range nodes {
		now.milliCPU += node.Requested.MilliCPU
		now.memory += node.Requested.Memory
	}
	if p.last.IsZero() {
		p.last = now.at
	}
	p.history = append(slices.DeleteFunc(p.history, func(s sample) bool { return now.at.Sub(s.at) >= wait }), now)
}

func (d demand) below(other demand, share float64) bool {
	return float64(d.milliCPU) < (1-share)*float64(other.milliCPU) || float64(d.memory) < (1-share)*float64(other.memory)
}

// falling reports whether requests have fallen since the last loop.
func (p *pace) falling() bool {
	n := len(p.history)
	return n > 1 && p.history[n-1].below(p.history[n-2].demand, dip/5)
}

func (p *pace) due(wait time.Duration) bool {
	now, since := p.history[len(p.history)-1], time.Since(p.last)
	dipped := slices.ContainsFunc(p.history, func(s sample) bool { return now.below(s.demand, dip) })
	return p.again || since >= patience*wait || since >= wait && now.demand != p.seen && !dipped
}

func (p *pace) searched() {
	p.last, p.seen, p.again = time.Now(), p.history[len(p.history)-1].demand, false
}

// setbacks remembers the nodes and groups to leave alone for a while, by name.
type setbacks map[string]setback

type setback struct {
	until time.Time
	lasts time.Duration
}

// note starts a setback. One that follows soon after the last lasts twice as long.
func (s setbacks) note(name string, least time.Duration) {
	maps.DeleteFunc(s, func(_ string, old setback) bool { return time.Since(old.until) > old.lasts })
	if !s.has(name) {
		lasts := min(max(least, 2*s[name].lasts), 32*least)
		s[name] = setback{until: time.Now().Add(lasts), lasts: lasts}
	}
}

func (s setbacks) has(name string) bool { return time.Now().Before(s[name].until) }

// setBack leaves a node or group alone for six waits, which is an hour by default.
func (c *consolidator) setBack(name string) { c.setbacks.note(name, 6*c.wait) }
