package packing

import (
	"math"
	"slices"
)

// Plan is a set of filled nodes.
type Plan struct {
	Nodes []Node
	// Cost is the sum of their prices.
	Cost float64
	// Left counts, by class, the pods that found no place.
	Left []int
}

// Cover packs the pods on nodes that cost little. It buys what the linear
// relaxation wants most, solves again for the pods that remain, and at each
// turn tries a greedy finish. With no steps it is that greedy packing alone.
func (p Problem) Cover(steps int) Plan {
	wanted, left := p.placeable()
	work := budget(steps)
	d := draft{Problem: p, wanted: wanted, stock: p.usefulStock()}
	shares := p.shares()
	best := d.finish(shares, &work)
	var known []Node
	for some(d.wanted) && !work.spent() {
		r := p.relax(slices.Clone(d.wanted), slices.Clone(d.stock), known)
		// Later turns start from this one's fillings and need far less.
		turn := work / 2
		work -= turn
		for again := true; again; {
			again = r.generate(0, &turn) && !turn.spent()
		}
		work += turn
		r.lp.solve(&work)
		known = d.round(r)
		if len(known) == 0 {
			break
		}
		if other := d.finish(shares, &work); other.beats(best) {
			best = other
		}
	}
	for class, n := range best.wanted {
		left[class] += n
	}
	return Plan{Nodes: best.nodes, Cost: best.cost, Left: left}
}

// shares values each pod at the part of a node that it takes, by its largest
// resource, on the kind where that costs least.
func (p Problem) shares() []float64 {
	shares := make([]float64, len(p.Classes))
	for class, c := range p.Classes {
		lowest := math.Inf(1)
		for kind, k := range p.Kinds {
			if p.room(class, kind) == 0 {
				continue
			}
			part := 1e-6
			if c.PerNode > 0 {
				part = 1 / float64(c.PerNode)
			}
			for r, s := range c.Size {
				if s > 0 {
					part = max(part, float64(s)/float64(k.Capacity[r]))
				}
			}
			lowest = min(lowest, part*(k.Price+epsilon))
		}
		if !math.IsInf(lowest, 1) {
			shares[class] = lowest
		}
	}
	return shares
}

// draft is a packing in the making.
type draft struct {
	Problem
	nodes         []Node
	cost          float64
	wanted, stock []int
}

func (d *draft) beats(other *draft) bool {
	if a, b := total(d.wanted), total(other.wanted); a != b {
		return a < b
	}
	return d.cost < other.cost-epsilon
}

// buy adds a node with those of its pods that are still wanted, if any are.
func (d *draft) buy(node Node) bool {
	node.Pods = clip(node.Pods, d.wanted)
	if !some(node.Pods) || d.stock[node.Kind] == 0 {
		return false
	}
	for class, n := range node.Pods {
		d.wanted[class] -= n
	}
	d.stock[node.Kind]--
	d.cost += d.Kinds[node.Kind].Price
	d.nodes = append(d.nodes, node)
	return true
}

// round buys the whole nodes of a fractional solution or, if it has none, the
// node that is nearest to whole. It returns the fillings that the solution used.
func (d *draft) round(r *relaxation) (used []Node) {
	var nearest *Node
	most, bought := epsilon, false
	for row, j := range r.lp.basis {
		node, x := r.lp.columns[j].node, r.lp.x[row]
		if node == nil {
			continue
		}
		used = append(used, *node)
		for range int(x + 1e-6) {
			bought = d.buy(*node) || bought
		}
		if x > most {
			nearest, most = node, x
		}
	}
	if !bought && (nearest == nil || !d.buy(*nearest)) {
		return nil
	}
	return used
}

// finish completes a copy of the draft with the nodes that hold the most value
// for their price, and stops where one last node for all the rest is cheapest.
func (d *draft) finish(values []float64, steps *budget) *draft {
	d = d.clone()
	var best *draft
	for some(d.wanted) {
		if kind := d.cheapestHolding(d.wanted, d.stock); kind >= 0 {
			closed := d.clone()
			closed.buy(Node{Kind: kind, Pods: d.wanted})
			if best == nil || closed.beats(best) {
				best = closed
			}
		}
		var pick Node
		var yield float64
		for kind, k := range d.Kinds {
			if d.stock[kind] == 0 {
				continue
			}
			sack := d.knapsack(kind, d.wanted, values, steps)
			sack.greedy()
			if y := sack.value / (k.Price + epsilon); y > yield {
				pick, yield = Node{Kind: kind, Pods: sack.best}, y
			}
		}
		if yield == 0 {
			break
		}
		for again := true; again; {
			again = d.buy(pick) && within(pick.Pods, d.wanted)
		}
	}
	if best == nil || d.beats(best) {
		return d
	}
	return best
}

func (d *draft) clone() *draft {
	return &draft{Problem: d.Problem, nodes: slices.Clone(d.nodes), cost: d.cost, wanted: slices.Clone(d.wanted), stock: slices.Clone(d.stock)}
}

// cheapestHolding is the cheapest kind in stock of which one node takes all the
// pods, or -1.
func (p Problem) cheapestHolding(pods, stock []int) int {
	best, load := -1, p.load(pods)
	for kind, k := range p.Kinds {
		if stock[kind] > 0 && (best < 0 || k.Price < p.Kinds[best].Price) && p.holds(kind, pods, load) {
			best = kind
		}
	}
	return best
}
