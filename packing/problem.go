package packing

import (
	"math"
	"slices"
)

// Class is a set of pods that are interchangeable.
type Class struct {
	// Size is what one pod takes of each resource. The caller chooses the
	// resources; all sizes and capacities of a problem have the same length.
	// The scheduler scores nodes by the first two, as it does by CPU and memory.
	Size []int64
	// Count is the number of pods.
	Count int
	// PerNode is the most that may share a node. Zero means any number.
	PerNode int
	// Admits says, for each kind, whether these pods may run on it. Nil
	// means all kinds.
	Admits []bool
	// Spreads says that the scheduler prefers nodes with fewer of these pods.
	Spreads bool
}

// Kind is a sort of node that can be bought.
type Kind struct {
	// Capacity is what an empty node has left for pods.
	Capacity []int64
	// Price is the cost of one node. It is not negative.
	Price float64
	// Limit is the most nodes that can be had. Zero means any number.
	Limit int
}

// Problem is pods to place and the nodes on offer.
type Problem struct {
	Classes []Class
	Kinds   []Kind
}

// Node is one filled node.
type Node struct {
	// Kind is an index into Problem.Kinds.
	Kind int
	// Pods is the number of pods of each class.
	Pods []int
}

// budget is the number of steps left.
type budget int

func (b *budget) spend(steps int) { *b -= budget(steps) }
func (b *budget) spent() bool     { return *b <= 0 }

// room is how many pods of a class an empty node of a kind takes, if there
// were no end of them.
func (p Problem) room(class, kind int) int {
	c := &p.Classes[class]
	if c.Admits != nil && !c.Admits[kind] {
		return 0
	}
	return c.Room(p.Kinds[kind].Capacity)
}

// Room is how many of the class's pods a node with so much free takes.
func (c *Class) Room(free []int64) int {
	n := times(c.Size, free)
	if c.PerNode > 0 {
		return min(n, c.PerNode)
	}
	return n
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

// holds reports whether one node of a kind takes all the pods, whose sizes add
// up to load.
func (p Problem) holds(kind int, pods []int, load []int64) bool {
	if !fits(load, p.Kinds[kind].Capacity) {
		return false
	}
	for class, n := range pods {
		if n > 0 && n > p.room(class, kind) {
			return false
		}
	}
	return true
}

// load adds up the sizes of pods.
func (p Problem) load(pods []int) []int64 {
	load := make([]int64, len(p.Classes[0].Size))
	for class, n := range pods {
		add(load, p.Classes[class].Size, n)
	}
	return load
}

// placeable splits the pods into those that some kind can hold and the rest.
func (p Problem) placeable() (wanted, left []int) {
	wanted, left = make([]int, len(p.Classes)), make([]int, len(p.Classes))
	for class, c := range p.Classes {
		left[class] = c.Count
		for kind := range p.Kinds {
			if p.room(class, kind) > 0 {
				wanted[class], left[class] = c.Count, 0
				break
			}
		}
	}
	return wanted, left
}

// stock is the number of nodes that can be had of each kind.
func (p Problem) stock() []int {
	stock := make([]int, len(p.Kinds))
	for kind, k := range p.Kinds {
		stock[kind] = k.Limit
		if k.Limit == 0 {
			stock[kind] = plenty
		}
	}
	return stock
}

// usefulStock is stock without the kinds that another beats in every respect
// and will not run out of.
func (p Problem) usefulStock() []int {
	stock, rooms := p.stock(), make([][]int, len(p.Kinds))
	for kind := range p.Kinds {
		rooms[kind] = make([]int, len(p.Classes))
		needed := 0
		for class, c := range p.Classes {
			if room := p.room(class, kind); room > 0 {
				rooms[kind][class] = room
				needed += (c.Count + room - 1) / room
			}
		}
		if stock[kind] >= needed {
			stock[kind] = plenty
		}
	}
	for kind, k := range slices.Backward(p.Kinds) {
		for other, o := range p.Kinds {
			if other != kind && stock[other] == plenty && o.Price <= k.Price && fits(k.Capacity, o.Capacity) &&
				within(rooms[kind], rooms[other]) {
				stock[kind] = 0
				break
			}
		}
	}
	for kind, k := range p.Kinds {
		if stock[kind] > 0 && k.Limit > 0 {
			stock[kind] = k.Limit
		}
	}
	return stock
}

func within(counts, most []int) bool {
	for i, n := range counts {
		if n > most[i] {
			return false
		}
	}
	return true
}

// plenty is a count that is never reached.
const plenty = math.MaxInt32

// times is how often size goes into free.
func times(size, free []int64) int {
	n := int64(plenty)
	for r, s := range size {
		if s > 0 {
			n = min(n, max(free[r], 0)/s)
		}
	}
	return int(n)
}

func fits(size, free []int64) bool {
	for r, s := range size {
		if s > free[r] && s > 0 {
			return false
		}
	}
	return true
}

func add(to, size []int64, n int) {
	for r, s := range size {
		to[r] += s * int64(n)
	}
}

func some(counts []int) bool {
	return slices.ContainsFunc(counts, func(n int) bool { return n > 0 })
}

func total(counts []int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}
