package packing

import (
	"cmp"
	"math"
	"slices"
)

// tolerance is the relative gain below which a search does not look further.
const tolerance = 1e-4

// item is a class as the knapsack sees it.
type item struct {
	class, most int
	size        []int64
	value       float64
	// weight is the size with all resources blended into one.
	weight float64
}

// knapsack finds the most valuable way to fill one node.
type knapsack struct {
	capacity []int64
	items    []item
	steps    *budget

	// blend is the weight of one unit of each resource. Any blend turns the
	// node into a knapsack of one dimension that holds at least as much.
	blend []float64
	// densest[i][r] is the most value per unit of resource r from item i on.
	densest [][]float64

	best  []int
	value float64
}

// knapsack prepares to fill a node of a kind from the wanted pods.
func (p Problem) knapsack(kind int, wanted []int, values []float64, steps *budget) *knapsack {
	k := &knapsack{capacity: p.Kinds[kind].Capacity, steps: steps, best: make([]int, len(wanted)), items: make([]item, 0, len(wanted))}
	for class, n := range wanted {
		if n == 0 || values[class] <= 0 {
			continue
		}
		if most := min(n, p.room(class, kind)); most > 0 {
			k.items = append(k.items, item{class: class, most: most, size: p.Classes[class].Size, value: values[class]})
		}
	}
	steps.spend(4*len(wanted) + 50)
	return k
}

// greedy fills the node with whatever is worth most for its share of the room
// that is left, which keeps the resources in balance.
func (k *knapsack) greedy() {
	free := slices.Clone(k.capacity)
	for {
		var pick *item
		var density float64
		for i := range k.items {
			it := &k.items[i]
			if k.best[it.class] == it.most || !fits(it.size, free) {
				continue
			}
			share := 1e-12
			for r, s := range it.size {
				if s > 0 {
					part := float64(s) / float64(free[r])
					share += part * part
				}
			}
			if d := it.value * it.value / share; d > density {
				pick, density = it, d
			}
		}
		k.steps.spend(3 * len(k.items))
		if pick == nil {
			return
		}
		n := min(pick.most-k.best[pick.class], 1+times(pick.size, free)/8)
		add(free, pick.size, -n)
		k.best[pick.class] += n
		k.value += float64(n) * pick.value
	}
}

// search improves on the best filling by branch and bound, within the given
// steps, and ignores fillings worth less than floor. It returns a value that
// no filling exceeds.
func (k *knapsack) search(floor float64, steps int) float64 {
	ceiling := k.chooseBlend(floor)
	if ceiling <= floor {
		return ceiling
	}
	k.densest = make([][]float64, len(k.items)+1)
	k.densest[len(k.items)] = make([]float64, len(k.capacity))
	for i, it := range slices.Backward(k.items) {
		k.densest[i] = slices.Clone(k.densest[i+1])
		for r, s := range it.size {
			k.densest[i][r] = max(k.densest[i][r], it.value/float64(s))
		}
	}
	left := budget(steps)
	k.branch(0, slices.Clone(k.capacity), make([]int, len(k.best)), 0, floor, &left)
	k.steps.spend(steps - int(left))
	if left.spent() {
		return ceiling
	}
	return min(ceiling, max(floor, k.value)*(1+tolerance))
}

func (k *knapsack) branch(i int, free []int64, taken []int, value, floor float64, left *budget) {
	if value > k.value {
		k.value = value
		copy(k.best, taken)
	}
	if i == len(k.items) || left.spent() {
		return
	}
	left.spend(12)
	enough := max(floor, k.value)*(1+tolerance) - value
	for r, f := range free {
		if float64(f)*k.densest[i][r] <= enough {
			return
		}
	}
	if k.fractional(i, free, nil) <= enough {
		return
	}
	it := &k.items[i]
	for n := min(it.most, times(it.size, free)); n >= 0; n-- {
		add(free, it.size, -n)
		taken[it.class] = n
		k.branch(i+1, free, taken, value+float64(n)*it.value, floor, left)
		add(free, it.size, n)
	}
}

// fractional is the value of the items from i on, if pods could be cut and only
// their blended weight counted. It adds what they take to used, if not nil.
func (k *knapsack) fractional(i int, free []int64, used []float64) (value float64) {
	var room float64
	for r, f := range free {
		room += k.blend[r] * float64(max(f, 0))
	}
	for ; i < len(k.items); i++ {
		it := &k.items[i]
		if !fits(it.size, free) {
			continue
		}
		n := float64(it.most)
		full := n*it.weight > room
		if full {
			n = room / it.weight
		}
		value += n * it.value
		room -= n * it.weight
		for r := range used {
			used[r] += n * float64(it.size[r])
		}
		if full {
			break
		}
	}
	return value
}

// chooseBlend looks for the blend with the lowest fractional value, by making
// overfilled resources heavier, and returns that value.
func (k *knapsack) chooseBlend(floor float64) float64 {
	blend, used := make([]float64, len(k.capacity)), make([]float64, len(k.capacity))
	for r, c := range k.capacity {
		blend[r] = 1 / float64(max(c, 1))
	}
	lowest, best := math.Inf(1), slices.Clone(blend)
	for rate := 2.0; rate > 0.05; rate *= 0.7 {
		k.setBlend(blend)
		clear(used)
		if value := k.fractional(0, k.capacity, used); value < lowest {
			lowest = value
			copy(best, blend)
		}
		if lowest <= floor {
			return lowest
		}
		for r, c := range k.capacity {
			over := used[r]/float64(max(c, 1)) - 1
			blend[r] *= math.Exp(rate * max(-1, min(1, 2*over)))
		}
	}
	k.setBlend(best)
	return lowest
}

func (k *knapsack) setBlend(blend []float64) {
	k.blend = blend
	for i := range k.items {
		it := &k.items[i]
		it.weight = 0
		for r, s := range it.size {
			it.weight += blend[r] * float64(s)
		}
	}
	slices.SortFunc(k.items, func(a, b item) int { return cmp.Compare(a.weight*b.value, b.weight*a.value) })
	k.steps.spend(20 * len(k.items))
}
