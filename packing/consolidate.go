package packing

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// layoutHeat is the share of an average host's price by which the search at first goes uphill.
	layoutHeat = 0.2
	// overlap makes a new node count for more than its price, as it runs beside the old ones for a while.
	overlap = 1.005
)

// Host is a node that runs already.
type Host struct {
	// Free is what it has left.
	Free []int64
	// Pods is the number of its pods of each class. A fixed host may run
	// others too.
	Pods []int
	// Admits says which classes may move here. Nil means all.
	Admits []bool
	// Price is what removing it would save.
	Price float64
	// Toll is the saving that it takes to justify moving its pods.
	Toll float64
	// Fixed hosts stay.
	Fixed bool
}

// Cluster is running nodes, and the kinds that could replace them. The Count
// of its classes is not used.
type Cluster struct {
	Problem
	Hosts []Host
	// Prospects put a price on the room that a change takes or leaves.
	Prospects []Prospect
	// MinSaving is the share of their price that replacing hosts with pods must save.
	MinSaving float64
	// Deadline, if set, ends the search before its steps are spent.
	Deadline time.Time
	// Allows, if set, says whether hosts may be removed and kinds bought together.
	Allows func(remove, buy []int) bool
}

// Change replaces some hosts by new nodes, or by none.
type Change struct {
	// Remove lists hosts, and Buy has the kind of each new node. Both are sorted.
	Remove, Buy []int
	// Saving is the price of the former less that of the latter.
	Saving float64
	// Moves has a place for each pod of the hosts to remove.
	Moves []Move
}

// Move takes one pod from a host to another. The new nodes of a change follow
// the hosts in numbering.
type Move struct {
	Class, From, To int
}

// Consolidate looks for the change that saves most beyond the tolls of the
// hosts that it removes. The change is empty if none is worth making.
//
// It anneals: each step takes a layout partly apart, and packs it again.
func (c Cluster) Consolidate(steps int) Change {
	r := &repacker{Cluster: c, rng: rand.New(rand.NewPCG(1, 2)), loose: make([]int, len(c.Classes))}
	var current layout
	var stake float64
	pods := 0
	for i, h := range c.Hosts {
		current.bins = append(current.bins, &bin{free: h.Free, guests: make([]int, len(c.Classes))})
		if !h.Fixed {
			r.movable, stake, pods = append(r.movable, i), stake+h.Price, pods+total(h.Pods)
		}
	}
	if len(r.movable) == 0 || len(c.Classes) == 0 {
		return Change{}
	}
	r.prepare()
	current.cost = -r.roomWorth(current.bins)
	// A small cluster has few layouts.
	steps = min(steps, 500*len(r.movable)*(pods+4)*(len(c.Kinds)+4))
	heat := layoutHeat * stake / float64(len(r.movable))
	best := current
	for r.steps = budget(steps); !r.steps.spent() && !r.late(); {
		left := float64(r.steps) / float64(steps)
		next, packed := r.vary(current)
		if !packed || next.cost >= current.cost+heat*left*left*r.rng.ExpFloat64() || !r.allowed(next, current) {
			continue
		}
		if current = next; next.cost < best.cost-epsilon && c.savesEnough(next) {
			best = next
		}
	}
	return c.change(best)
}

func (r *repacker) late() bool {
	return r.step%64 == 0 && !r.Deadline.IsZero() && time.Now().After(r.Deadline)
}

func (r *repacker) allowed(next, current layout) bool {
	if r.Allows == nil || len(next.remove) == 0 || slices.Equal(next.remove, current.remove) && slices.Equal(next.buy, current.buy) {
		return true
	}
	r.steps.spend(len(next.remove) * (len(next.remove) + len(next.buy)))
	return r.Allows(next.remove, next.buy)
}

// savesEnough leaves room out. Room may hold a change back, but is no reason to move a pod.
func (c Cluster) savesEnough(l layout) bool {
	var price, tolls, spent float64
	for _, host := range l.remove {
		if some(c.Hosts[host].Pods) {
			price, tolls = price+c.Hosts[host].Price, tolls+c.Hosts[host].Toll
		}
	}
	for _, kind := range l.buy {
		spent += c.Kinds[kind].Price
	}
	return price-spent >= max(c.MinSaving*price, tolls)
}

// change deals each removed host's pods to the places for their class, and so to few different nodes.
func (c Cluster) change(l layout) Change {
	change := Change{Remove: l.remove, Buy: l.buy}
	for _, kind := range l.buy {
		change.Saving -= c.Kinds[kind].Price
	}
	for _, from := range l.remove {
		change.Saving += c.Hosts[from].Price
		for class, n := range c.Hosts[from].Pods {
			for to, b := range l.bins {
				for ; n > 0 && b.guests[class] > 0; n-- {
					b.guests[class]--
					change.Moves = append(change.Moves, Move{Class: class, From: from, To: to})
				}
			}
		}
	}
	return change
}
