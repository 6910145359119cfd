package packing

import "slices"

// mostPadding is how many times as much as the cheapest that holds its pods a new node of a change may cost.
const mostPadding = 2.1

// Prospect is pods that may come, and would wait for a node if there were no room. Prospects seldom come together,
// so the same room serves them all.
type Prospect struct {
	Size []int64
	// Hosts and Kinds say where they may run.
	Hosts, Kinds []bool
	// Worth has, for each number of pods from none, what room for so many is worth. More add nothing.
	Worth []float64
}

// room counts the pods that fit, as far as they are worth anything.
func (p *Prospect) room(admitted bool, free []int64) int {
	if !admitted {
		return 0
	}
	return min(times(p.Size, free), len(p.Worth))
}

// worthOf is what prospects give for room, which counts the pods of each.
func worthOf(prospects []Prospect, room []int) (worth float64) {
	for i, p := range prospects {
		worth += p.Worth[min(room[i], len(p.Worth)-1)]
	}
	return worth
}

// Pad gives a plan's nodes larger kinds, where the room that this leaves is worth more than it costs.
func (p Problem) Pad(plan Plan, prospects []Prospect) Plan {
	if len(prospects) == 0 {
		return plan
	}
	left, room := p.stock(), make([]int, len(prospects))
	// count adds a node with so much load to the plan, or takes it off.
	count := func(kind int, load []int64, sign int) {
		free := slices.Clone(p.Kinds[kind].Capacity)
		add(free, load, -1)
		for i := range prospects {
			room[i] += sign * prospects[i].room(prospects[i].Kinds[kind], free)
		}
		left[kind], plan.Cost = left[kind]-sign, plan.Cost+float64(sign)*p.Kinds[kind].Price
	}
	plan.Nodes, plan.Cost = slices.Clone(plan.Nodes), 0
	for _, node := range plan.Nodes {
		count(node.Kind, p.load(node.Pods), 1)
	}
	for i, node := range plan.Nodes {
		load, best := p.load(node.Pods), worthOf(prospects, room)-plan.Cost
		count(node.Kind, load, -1)
		for kind, k := range p.Kinds {
			// What the plan has left free is its margin for the scheduler, and stays.
			if left[kind] > 0 && fits(p.Kinds[node.Kind].Capacity, k.Capacity) && p.holds(kind, node.Pods, load) {
				count(kind, load, 1)
				if net := worthOf(prospects, room) - plan.Cost; net > best+epsilon {
					plan.Nodes[i].Kind, best = kind, net
				}
				count(kind, load, -1)
			}
		}
		count(plan.Nodes[i].Kind, load, 1)
	}
	return plan
}

// roomWorth is what the prospects give for the room that a layout's bins leave.
func (r *repacker) roomWorth(bins []*bin) float64 {
	if len(r.Prospects) == 0 {
		return 0
	}
	room := make([]int, len(r.Prospects))
	for i, b := range bins {
		if b.room == nil && !b.gone {
			b.room = make([]int, len(room))
			for j := range r.Prospects {
				p := &r.Prospects[j]
				b.room[j] = p.room(i < len(r.Hosts) && p.Hosts[i] || i >= len(r.Hosts) && p.Kinds[b.kind], b.free)
			}
			r.steps.spend(4 * len(room))
		}
		for j, n := range b.room {
			room[j] += n
		}
	}
	r.steps.spend(len(bins) * len(room) / 4)
	return worthOf(r.Prospects, room)
}

// kindFor returns the cheapest kind that holds a new node's guests or, where room is worth something, now and then another.
func (r *repacker) kindFor(guests []int) int {
	cheapest := r.cheapestHolding(guests, r.left)
	if len(r.Prospects) == 0 || r.rng.IntN(2) == 0 {
		return cheapest
	}
	load := r.load(guests)
	for range kindTries {
		kind := r.rng.IntN(len(r.Kinds))
		if r.left[kind] > 0 && r.Kinds[kind].Price <= mostPadding*r.Kinds[cheapest].Price && r.holds(kind, guests, load) {
			return kind
		}
	}
	return cheapest
}
