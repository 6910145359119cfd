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

// choice is a set of nodes to buy, by kind, and of hosts to remove. Both are sorted.
type choice struct {
	buy, remove []int
}

// goal is what differs between a purchase and a consolidation.
type goal interface {
	// fixedCost is the cost of a choice if every pod finds a place. It is
	// infinite for one that is not allowed.
	fixedCost(choice) float64
	// vary changes the hosts to remove.
	vary(*choice, *rand.Rand)
	// task is what a choice leaves to place, and where.
	task(choice) task
	// trials is the number of rehearsals that a choice needs to win.
	trials(choice) int
	// rehearse plays one trial and returns the pods left without a node, or nil.
	rehearse(c choice, trial int) []int
}

// search is simulated annealing over choices.
type search struct {
	Problem
	goal
	// mayFail is the number of its rehearsals that a winner may fail.
	mayFail int
	// regret weighs the price of nodes that would have to be bought afterwards.
	regret float64
	stock  []int
	steps  *budget

	worth []float64
	// offered lists the kinds in stock, cheapest first.
	offered []int
	rng     *rand.Rand
}

// verdict is what rehearsals say of a choice.
type verdict struct {
	choice
	cost     float64
	failures int
	// stranded is what the last failure left.
	stranded []int
}

// run returns the best choice that it meets, or else start. stake is the size
// of the bill, and proposals the most that are worth making.
func (s *search) run(start choice, stake float64, proposals int) choice {
	s.worth, s.rng = s.shares(), rand.New(rand.NewPCG(1, 2))
	for kind, n := range s.stock {
		if n > 0 {
			s.offered = append(s.offered, kind)
		}
	}
	slices.SortStableFunc(s.offered, func(a, b int) int { return cmp.Compare(s.Kinds[a].Price, s.Kinds[b].Price) })

	best := s.judge(start, s.trials(start), math.Inf(1))
	current := best
	consider := func(c choice, limit float64) {
		v := s.judge(c, quickTrials, limit)
		if v.cost < min(limit, best.cost-epsilon) {
			if v = s.judge(c, s.trials(c), limit); v.cost < min(limit, best.cost-epsilon) && v.failures <= s.mayFail {
				best = v
			}
		}
		if v.cost < limit {
			current = v
		}
	}
	// Rehearsals are too dear to find the way from afar.
	for _, grain := range grains {
		consider(s.sketch(start, grain, stake, proposals/len(grains)), current.cost)
	}
	steps := float64(*s.steps)
	for i := 0; i < proposals && !s.steps.spent(); i++ {
		left := min(1-float64(i)/float64(proposals), float64(*s.steps)/steps)
		next := s.propose(current.choice, current.stranded, grains[len(grains)-1]*s.rng.Float64()*s.rng.Float64(), s.rng.IntN(2) == 0)
		if !slices.Equal(next.buy, current.buy) || !slices.Equal(next.remove, current.remove) {
			consider(next, current.cost+heat*stake*left*s.rng.ExpFloat64())
		}
	}
	return best.choice
}

// sketch anneals by arithmetic alone, with a small part of the steps.
func (s *search) sketch(start choice, grain, stake float64, proposals int) choice {
	best, current := start, start
	lowest, cost := math.Inf(1), math.Inf(1)
	began, allowed := *s.steps, float64(*s.steps)/float64(3*len(grains))
	for i := range proposals {
		left := min(1-float64(i)/float64(proposals), 1-float64(began-*s.steps)/allowed)
		if !(left > 0) {
			break
		}
		next := s.propose(current, nil, grain, true)
		c := s.fixedCost(next) + 3*stake*max(0, 1-s.covered(s.task(next), next.buy, grain))
		if c < cost+sketchHeat*stake*left*left*s.rng.ExpFloat64() {
			current, cost = next, c
		}
		if c < lowest {
			best, lowest = next, c
		}
	}
	return best
}

// judge rehearses a choice. It stops early once the expected cost reaches limit.
func (s *search) judge(c choice, trials int, limit float64) verdict {
	v := verdict{choice: c, cost: s.fixedCost(c)}
	for trial := 0; trial < trials && v.cost < limit; trial++ {
		left := s.rehearse(c, trial)
		if left == nil {
			continue
		}
		v.failures, v.stranded = v.failures+1, left
		if v.failures > s.mayFail && trial >= quickTrials {
			// It cannot win, so the trials so far will do as an estimate.
			v.cost += s.regret * s.rescue(left) / float64(trial+1)
			break
		}
		v.cost += s.regret * s.rescue(left) / float64(trials)
	}
	return v
}

// rescue is roughly the price of nodes for pods that were left out.
func (s *search) rescue(pods []int) float64 {
	var worth float64
	for class, n := range pods {
		worth += float64(n) * s.worth[class]
	}
	s.steps.spend(len(pods) + len(s.offered))
	if kind := s.cheapestHolding(pods, s.stock); kind >= 0 {
		return min(s.Kinds[kind].Price, s.Kinds[s.offered[0]].Price+1.5*worth)
	}
	return 1.5*worth + epsilon
}

// admitted says, for each kind, which classes may run on it.
func (p Problem) admitted() [][]bool {
	admits := make([][]bool, len(p.Kinds))
	for kind := range admits {
		admits[kind] = make([]bool, len(p.Classes))
		for class := range p.Classes {
			admits[kind][class] = p.room(class, kind) > 0
		}
	}
	return admits
}

// strand notes a pod that found no node.
func strand(left []int, class, classes int) []int {
	if left == nil {
		left = make([]int, classes)
	}
	left[class]++
	return left
}
