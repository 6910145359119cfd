package packing

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// quickTrials is the number of rehearsals that guide the search. It soon
	// finds choices that are lucky in those, so a winner must pass many more.
	quickTrials = 3
	// heat is the share of the bill by which the search at first goes uphill.
	heat = 0.004
	// sketchHeat is that for sketches, which start far from their end.
	sketchHeat = 0.02
)

// grains are the numbers of average pods' worth that sketches leave unused on each node.
var grains = [...]float64{0, 0.3, 0.6, 1, 1.6}

// verdict is what rehearsals say of the kinds to buy.
type verdict struct {
	buy      []int
	cost     float64
	failures int
	// stranded is what the last failure left.
	stranded []int
}

// anneal returns the best kinds to buy that it meets, or else start. stake is
// the size of the bill, and proposals the most that are worth making.
func (b *purchase) anneal(start []int, stake float64, proposals int) []int {
	b.worth, b.rng = b.shares(), rand.New(rand.NewPCG(1, 2))
	for kind, n := range b.stock {
		if n > 0 {
			b.offered = append(b.offered, kind)
		}
	}
	slices.SortStableFunc(b.offered, func(x, y int) int { return cmp.Compare(b.Kinds[x].Price, b.Kinds[y].Price) })

	best := b.judge(start, buyTrials, math.Inf(1))
	current := best
	consider := func(buy []int, limit float64) {
		v := b.judge(buy, quickTrials, limit)
		if v.cost < min(limit, best.cost-epsilon) {
			if v = b.judge(buy, buyTrials, limit); v.cost < min(limit, best.cost-epsilon) && v.failures < buyTrials {
				best = v
			}
		}
		if v.cost < limit {
			current = v
		}
	}
	// Rehearsals are too dear to find the way from afar.
	for _, grain := range grains {
		consider(b.sketch(start, grain, stake, proposals/len(grains)), current.cost)
	}
	steps := float64(*b.steps)
	for i := 0; i < proposals && !b.steps.spent(); i++ {
		left := min(1-float64(i)/float64(proposals), float64(*b.steps)/steps)
		next := b.propose(current.buy, current.stranded, grains[len(grains)-1]*b.rng.Float64()*b.rng.Float64(), b.rng.IntN(2) == 0)
		if !slices.Equal(next, current.buy) {
			consider(next, current.cost+heat*stake*left*b.rng.ExpFloat64())
		}
	}
	return best.buy
}

// sketch anneals by arithmetic alone, with a small part of the steps.
func (b *purchase) sketch(start []int, grain, stake float64, proposals int) []int {
	best, current := start, start
	lowest, cost := math.Inf(1), math.Inf(1)
	began, allowed := *b.steps, float64(*b.steps)/float64(3*len(grains))
	for i := range proposals {
		left := min(1-float64(i)/float64(proposals), 1-float64(began-*b.steps)/allowed)
		if !(left > 0) {
			break
		}
		next := b.propose(current, nil, grain, true)
		c := b.price(next) + 3*stake*max(0, 1-b.covered(next, grain))
		if c < cost+sketchHeat*stake*left*left*b.rng.ExpFloat64() {
			current, cost = next, c
		}
		if c < lowest {
			best, lowest = next, c
		}
	}
	return best
}

// judge rehearses a purchase. It stops early once the expected cost reaches limit.
func (b *purchase) judge(buy []int, trials int, limit float64) verdict {
	v := verdict{buy: buy, cost: b.price(buy)}
	for trial := 0; trial < trials && v.cost < limit; trial++ {
		if left := b.rehearse(buy, trial); left != nil {
			v.failures, v.stranded = v.failures+1, left
			v.cost += waitRegret * b.rescue(left) / float64(trials)
		}
	}
	return v
}

// rescue is roughly the price of nodes for pods that were left out.
func (b *purchase) rescue(pods []int) float64 {
	var worth float64
	for class, n := range pods {
		worth += float64(n) * b.worth[class]
	}
	b.steps.spend(len(pods) + len(b.offered))
	if kind := b.cheapestHolding(pods, b.stock); kind >= 0 {
		return min(b.Kinds[kind].Price, b.Kinds[b.offered[0]].Price+1.5*worth)
	}
	return 1.5*worth + epsilon
}
