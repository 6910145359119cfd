package packing

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

var (
	// quickTrials is the number of rehearsals that guide the search. It soon
	// finds choices that are lucky in those, so a winner must pass allTrials.
	quickTrials = 4
	allTrials   = 18
	// heat is the share of the cost by which the search at first goes uphill.
	heat = 0.01
	// mostSlack is the most spare volume that a proposal aims for.
	mostSlack = 0.15
)

// choice is a set of nodes to buy, by kind, and of hosts to remove. Both are sorted.
type choice struct {
	buy, remove []int
}

// goal is what differs between a purchase and a consolidation.
type goal interface {
	// fixedCost is the cost of a choice if every pod finds a place. It is
	// infinite for one that is not allowed.
	fixedCost(choice) float64
	// vary changes the hosts to remove, and returns the volume that new nodes must have.
	vary(*choice, *rand.Rand) []int64
	// rehearse plays one trial and returns the pods left without a node, or nil.
	rehearse(c choice, trial int) []int
	// acceptable says whether a choice that failed so many of allTrials may win.
	acceptable(failures int) bool
}

// search is simulated annealing over choices.
type search struct {
	Problem
	goal
	// regret weighs the price of nodes that would have to be bought afterwards.
	regret float64
	trials int
	stock  []int
	shares []float64
	// offered lists the kinds in stock, cheapest first.
	offered []int
	rng     *rand.Rand
	steps   *budget
	// stranded is what the latest failed rehearsal left.
	stranded []int
}

func newSearch(p Problem, g goal, stock []int, trials int, regret float64, steps *budget) *search {
	s := &search{Problem: p, goal: g, trials: trials, regret: regret, stock: stock, shares: p.shares(), rng: rand.New(rand.NewPCG(1, 2)), steps: steps}
	for kind, n := range stock {
		if n > 0 {
			s.offered = append(s.offered, kind)
		}
	}
	slices.SortStableFunc(s.offered, func(a, b int) int { return cmp.Compare(p.Kinds[a].Price, p.Kinds[b].Price) })
	return s
}

// run returns the best acceptable choice that it meets, or else start. scale is
// the size of the bill at stake.
func (s *search) run(start choice, scale float64, proposals int) choice {
	best, current := start, start
	lowest, _ := s.cost(start, s.trials, math.Inf(1))
	cost, _ := s.cost(start, quickTrials, math.Inf(1))
	stranded := s.stranded
	steps := float64(*s.steps)
	for i := 0; i < proposals && !s.steps.spent(); i++ {
		left := min(1-float64(i)/float64(proposals), float64(*s.steps)/steps)
		limit := cost + heat*scale*left*s.rng.ExpFloat64()
		next := s.propose(current, stranded)
		if slices.Equal(next.buy, current.buy) && slices.Equal(next.remove, current.remove) {
			continue
		}
		c, _ := s.cost(next, quickTrials, limit)
		if c >= limit {
			continue
		}
		if c < lowest-epsilon {
			sure, failures := s.cost(next, s.trials, limit)
			if sure >= limit {
				continue
			}
			if c = sure; sure < lowest-epsilon && s.acceptable(failures) {
				best, lowest = next, sure
			}
		}
		current, cost, stranded = next, c, s.stranded
	}
	return best
}

// cost is the expected cost of a choice. It stops early once that reaches limit.
func (s *search) cost(c choice, trials int, limit float64) (cost float64, failures int) {
	cost, s.stranded = s.fixedCost(c), nil
	for trial := 0; trial < trials && cost < limit; trial++ {
		if left := s.rehearse(c, trial); left != nil {
			failures++
			s.stranded = left
			cost += s.regret * s.rescue(left) / float64(trials)
		}
	}
	return cost, failures
}

// rescue is roughly the price of nodes for pods that were left out.
func (s *search) rescue(pods []int) float64 {
	var worth float64
	for class, n := range pods {
		worth += float64(n) * s.shares[class]
	}
	s.steps.spend(len(pods) + len(s.offered))
	if kind := s.cheapestHolding(pods, s.stock); kind >= 0 {
		return min(s.Kinds[kind].Price, s.Kinds[s.offered[0]].Price+1.5*worth)
	}
	return 1.5*worth + epsilon
}

// propose changes a choice a little, then tops it up to the volume that its
// pods need, as most choices would otherwise be hopeless or far too dear.
func (s *search) propose(from choice, stranded []int) choice {
	c := choice{buy: slices.Clone(from.buy), remove: slices.Clone(from.remove)}
	short := s.vary(&c, s.rng)
	s.steps.spend(60 + 2*len(c.buy) + len(s.offered))
	if len(s.offered) == 0 {
		return c
	}
	for range s.rng.IntN(4) {
		if len(c.buy) > 0 {
			i := s.rng.IntN(len(c.buy))
			c.buy = slices.Delete(c.buy, i, i+1)
		}
	}
	if stranded != nil && s.rng.IntN(4) == 0 {
		if kind := s.cheapestHolding(stranded, s.stock); kind >= 0 {
			s.take(&c, kind)
		}
	}
	for _, kind := range c.buy {
		add(short, s.Kinds[kind].Capacity, -1)
	}
	for tries := 0; tries < 6 && slices.Max(short) > 0; tries++ {
		enough := slices.IndexFunc(s.offered, func(kind int) bool { return fits(short, s.Kinds[kind].Capacity) })
		pick := enough
		switch {
		case enough < 0:
			pick = len(s.offered) - 1 - s.rng.IntN(1+s.rng.IntN(len(s.offered)))
		case s.rng.IntN(2) == 0:
			pick = s.rng.IntN(min(enough+3, len(s.offered)))
		}
		if kind := s.offered[pick]; s.take(&c, kind) {
			add(short, s.Kinds[kind].Capacity, -1)
		}
	}
	slices.Sort(c.buy)
	return c
}

// take adds a node to a choice, if its kind has one left.
func (s *search) take(c *choice, kind int) bool {
	taken := 0
	for _, k := range c.buy {
		if k == kind {
			taken++
		}
	}
	if taken < s.stock[kind] {
		c.buy = append(c.buy, kind)
	}
	return taken < s.stock[kind]
}

// padded is a volume with a random share of slack, more often small than large.
func padded(volume []int64, rng *rand.Rand) []int64 {
	slack, padded := mostSlack*rng.Float64()*rng.Float64(), slices.Clone(volume)
	for r, v := range volume {
		padded[r] += int64(slack * float64(v))
	}
	return padded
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
