package packing

import (
	"math"
	"math/rand/v2"
)

// slot is a node in a rehearsal.
type slot struct {
	free []int64
	// perUnit is the share of the node that one unit of the first two resources is.
	perUnit [2]float64
	pods    []int
	admits  []bool
}

// scheduler mimics kube-scheduler's default scoring: least allocated, balanced
// allocation and, at twice their weight, the default topology spread.
type scheduler struct {
	classes []Class
	slots   []slot
	// running is the number of pods of each class that have a node.
	running  []int
	ties     rand.PCG
	feasible []int
	steps    *budget
}

// reset empties the scheduler and keeps its memory.
func (s *scheduler) reset(seed uint64) {
	s.slots = s.slots[:0]
	s.running = append(s.running[:0], make([]int, len(s.classes))...)
	s.ties.Seed(seed, 0)
}

// open adds an empty node.
func (s *scheduler) open(capacity []int64, admits []bool) {
	if len(s.slots) == cap(s.slots) {
		s.slots = append(s.slots, slot{})
	} else {
		s.slots = s.slots[:len(s.slots)+1]
	}
	n := &s.slots[len(s.slots)-1]
	n.free, n.admits = append(n.free[:0], capacity...), admits
	n.pods = append(n.pods[:0], make([]int, len(s.classes))...)
	for r := range min(2, len(capacity)) {
		n.perUnit[r] = 1 / float64(max(capacity[r], 1))
	}
	s.steps.spend(4 + len(s.classes)/8)
}

func (s *scheduler) takes(n *slot, class int) bool {
	c := &s.classes[class]
	return fits(c.Size, n.free) && (n.admits == nil || n.admits[class]) && (c.PerNode == 0 || n.pods[class] < c.PerNode)
}

func (s *scheduler) bind(n *slot, class int) {
	add(n.free, s.classes[class].Size, -1)
	n.pods[class]++
	s.running[class]++
}

// place binds a pod to its best node and returns that, or -1 if it fits none.
func (s *scheduler) place(class int) int {
	s.feasible = s.feasible[:0]
	fewest, most := plenty, 0
	for i := range s.slots {
		if n := &s.slots[i]; s.takes(n, class) {
			s.feasible = append(s.feasible, i)
			fewest, most = min(fewest, n.pods[class]), max(most, n.pods[class])
		}
	}
	s.steps.spend(2 + len(s.slots) + 2*len(s.feasible))
	if len(s.feasible) == 0 {
		return -1
	}
	c := &s.classes[class]
	var perSibling float64
	if c.Spreads && most > fewest {
		// The penalty is scaled by the worst node's, which includes the pods
		// in its zone and the default skews.
		weight := math.Log(float64(len(s.feasible) + 2))
		perSibling = 200 * weight / (float64(most)*weight + float64(s.running[class])*math.Log(3) + 6)
	}
	best, highest, noise := -1, math.Inf(-1), s.ties.Uint64()
	for _, i := range s.feasible {
		n := &s.slots[i]
		var before, after [2]float64
		for r := range min(2, len(c.Size)) {
			before[r] = float64(n.free[r]) * n.perUnit[r]
			after[r] = before[r] - float64(c.Size[r])*n.perUnit[r]
		}
		// Real scores are rounded, and ties are broken at random.
		noise = noise*6364136223846793005 + 1
		score := 50*(after[0]+after[1]) + 25*(math.Abs(before[0]-before[1])-math.Abs(after[0]-after[1])) -
			perSibling*float64(n.pods[class]) + float64(noise>>56)/128
		if score > highest {
			best, highest = i, score
		}
	}
	s.bind(&s.slots[best], class)
	return best
}
