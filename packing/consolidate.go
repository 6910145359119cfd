package packing

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// drainRegret weighs pods that a drain would strand. It only guides the
	// search: a change that strands any is never returned.
	drainRegret = 2.0
	// drainTrials is the number of orders in which evicted pods must all find a place.
	drainTrials = 72
)

// Host is a node that runs already.
type Host struct {
	// Capacity is what it would have for pods if it were empty, and Free
	// what it has now.
	Capacity, Free []int64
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
	// Shunned hosts are tainted so that the scheduler fills the others first,
	// as the new nodes of a change must be.
	Shunned bool
}

// Cluster is running nodes, and the kinds that could replace them. The Count
// of its classes is not used.
type Cluster struct {
	Problem
	Hosts []Host
	// Allows, if set, says whether hosts may be removed and kinds bought together.
	Allows func(remove, buy []int) bool
}

// Change replaces some hosts by new nodes, or by none.
type Change struct {
	// Remove lists hosts in the order in which to drain them.
	Remove []int
	// Buy has the kind of each new node.
	Buy []int
	// Saving is the price of the former less that of the latter.
	Saving float64
	// Moves is one way in which the scheduler may place the pods.
	Moves []Move
}

// Move takes one pod from a host to another. The new nodes of a change follow
// the hosts in numbering.
type Move struct {
	Class, From, To int
}

// Consolidate looks for the change that saves most beyond the tolls of the
// hosts that it removes. In every rehearsal of it, all pods find a place. The
// change is empty if none is worth making.
func (c Cluster) Consolidate(steps int) Change {
	work := budget(steps)
	d := c.drain(&work)
	var stake float64
	for i, h := range c.Hosts {
		if !h.Fixed {
			d.movable = append(d.movable, i)
			stake += h.Price
		}
	}
	if len(d.movable) == 0 || len(c.Classes) == 0 {
		return Change{}
	}
	s := search{Problem: c.Problem, goal: d, regret: drainRegret, stock: c.stock(), steps: &work}
	best := s.run(choice{}, stake, 20*len(d.movable)*len(d.movable)*(len(c.Kinds)+4))

	change := Change{Remove: d.inOrder(best.remove), Buy: best.buy}
	for _, host := range best.remove {
		change.Saving += c.Hosts[host].Price
	}
	for _, kind := range best.buy {
		change.Saving -= c.Kinds[kind].Price
	}
	d.moves = &change.Moves
	d.rehearse(best, 0)
	return change
}

// Drain rehearses emptying one host into the others. It returns one way in which
// that may go, or false if any strands a pod.
func (c Cluster) Drain(host int) ([]Move, bool) {
	d := c.drain(new(budget))
	var moves []Move
	d.moves = &moves
	for trial := range drainTrials {
		moves = moves[:0]
		d.stage(choice{remove: []int{host}}, trial)
		if d.evict(host, trial, nil) != nil {
			return nil, false
		}
	}
	return moves, true
}

// drain is the goal of Consolidate.
type drain struct {
	Cluster
	scheduler
	admits  [][]bool
	movable []int
	totals  []int
	// loads and counts add up each host's pods, and bulk is the size of the typical one.
	loads  [][]int64
	counts []int
	bulk   []float64
	// queues holds the order of each host's pods in each trial, once needed.
	queues [][][]int
	// names maps slots to the numbering of Move. moves, if set, records them.
	names []int
	moves *[]Move
}

func (c Cluster) drain(steps *budget) *drain {
	d := &drain{
		Cluster: c, scheduler: scheduler{classes: c.Classes, steps: steps}, admits: c.admitted(),
		totals: make([]int, len(c.Classes)), queues: make([][][]int, len(c.Hosts)),
	}
	var whole [2]float64
	for _, h := range c.Hosts {
		for r := range min(2, len(h.Capacity)) {
			whole[r] += float64(max(h.Capacity[r], 1))
		}
	}
	for _, h := range c.Hosts {
		load := make([]int64, len(h.Free))
		var sum, squares float64
		for class, n := range h.Pods {
			d.totals[class] += n
			add(load, c.Classes[class].Size, n)
			var size float64
			for r := range min(2, len(load)) {
				size = max(size, float64(c.Classes[class].Size[r])/whole[r])
			}
			sum, squares = sum+float64(n)*size, squares+float64(n)*size*size
		}
		d.counts = append(d.counts, total(h.Pods))
		d.loads, d.bulk = append(d.loads, load), append(d.bulk, squares/(sum+epsilon))
	}
	return d
}

// inOrder puts the hosts with the largest pods first, so that small pods come
// last and fill the gaps.
func (d *drain) inOrder(hosts []int) []int {
	return slices.SortedStableFunc(slices.Values(hosts), func(a, b int) int { return cmp.Compare(d.bulk[b], d.bulk[a]) })
}

func (d *drain) fixedCost(c choice) (cost float64) {
	if len(c.remove) == 0 && len(c.buy) > 0 || len(c.remove) > 0 && d.Allows != nil && !d.Allows(c.remove, c.buy) {
		return math.Inf(1)
	}
	for _, host := range c.remove {
		cost += d.Hosts[host].Toll - d.Hosts[host].Price
	}
	for _, kind := range c.buy {
		cost += d.Kinds[kind].Price
	}
	return cost
}

// trials asks as much of a lone host as Drain will. Where there are several, the
// last is drained in a state that no rehearsal has foreseen in any case.
func (*drain) trials(c choice) int { return drainTrials / min(max(len(c.remove), 1), 3) }

func (d *drain) vary(c *choice, rng *rand.Rand) {
	for range rng.IntN(4) {
		host := d.movable[rng.IntN(len(d.movable))]
		if i, found := slices.BinarySearch(c.remove, host); found {
			c.remove = slices.Delete(c.remove, i, i+1)
		} else {
			c.remove = slices.Insert(c.remove, i, host)
		}
	}
}

func (d *drain) task(c choice) task {
	t := task{volume: make([]int64, len(d.Hosts[0].Free)), rooms: make([][]int64, 0, len(d.Hosts))}
	for host, h := range d.Hosts {
		if _, removed := slices.BinarySearch(c.remove, host); removed {
			add(t.volume, d.loads[host], 1)
			t.pods += d.counts[host]
		} else {
			t.rooms = append(t.rooms, h.Free)
		}
	}
	d.steps.spend(3 * len(d.Hosts))
	return t
}

func (d *drain) rehearse(c choice, trial int) (left []int) {
	d.stage(c, trial)
	for _, host := range d.inOrder(c.remove) {
		left = d.evict(host, trial, left)
	}
	return left
}

// stage opens the nodes that there will be after a change.
func (d *drain) stage(c choice, trial int) {
	d.reset(uint64(trial))
	copy(d.running, d.totals)
	d.names = d.names[:0]
	for host, h := range d.Hosts {
		if !slices.Contains(c.remove, host) {
			d.open(h.Capacity, h.Free, h.Pods, h.Admits).shunned = h.Shunned
			d.names = append(d.names, host)
		}
	}
	for i, kind := range c.buy {
		d.open(d.Kinds[kind].Capacity, d.Kinds[kind].Capacity, nil, d.admits[kind]).shunned = true
		d.names = append(d.names, len(d.Hosts)+i)
	}
}

func (d *drain) evict(host, trial int, left []int) []int {
	for n := len(d.queues[host]); n <= trial; n++ {
		// Evictions run side by side, so there is no given order.
		d.queues[host] = append(d.queues[host], queue(d.Hosts[host].Pods, 1+n+n/2))
	}
	pods := d.queues[host][trial]
	for _, class := range pods {
		d.running[class]--
	}
	for _, class := range pods {
		if to := d.place(class); to < 0 {
			left = strand(left, class, len(d.Classes))
		} else if d.moves != nil {
			*d.moves = append(*d.moves, Move{Class: class, From: host, To: d.names[to]})
		}
	}
	return left
}
