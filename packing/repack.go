package packing

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// kindTries is the number of kinds that are filled to choose one new node.
const kindTries = 4

// bin is a host or a new node, with the pods that would move to it.
type bin struct {
	// kind is a new node's.
	kind   int
	gone   bool
	free   []int64
	guests []int
	// room is by prospect, and nil until it is needed.
	room []int
	// step is the one that made it. Layouts share their older bins.
	step int
}

// layout is a change in the making.
type layout struct {
	// bins has the hosts, and then the new nodes in the order of buy.
	bins        []*bin
	remove, buy []int
	// cost is what the change adds to the bill, tolls included.
	cost float64
}

// repacker makes one layout from another.
type repacker struct {
	Cluster
	rng     *rand.Rand
	steps   budget
	movable []int
	// worth is by class, and admits by kind and class.
	worth  []float64
	admits [][]bool

	step int
	bins []*bin
	// loose counts the pods without a place, and waiting lists their classes.
	loose, waiting []int
	// left is the stock that the bins leave.
	left []int
}

func (r *repacker) prepare() {
	// Where nothing can be bought, the hosts say what a pod is worth.
	scale := Problem{Kinds: slices.Clone(r.Kinds), Classes: slices.Clone(r.Classes)}
	for class := range scale.Classes {
		scale.Classes[class].Admits = nil
	}
	for _, host := range r.movable {
		capacity := r.load(r.Hosts[host].Pods)
		add(capacity, r.Hosts[host].Free, 1)
		scale.Kinds = append(scale.Kinds, Kind{Capacity: capacity, Price: r.Hosts[host].Price})
	}
	r.worth, r.admits = scale.shares(), r.admitted()
}

// vary returns a neighbour of a layout, or false if some of its pods find no place.
func (r *repacker) vary(from layout) (layout, bool) {
	r.step++
	r.bins = slices.Clone(from.bins)
	r.steps.spend(60 + 2*len(r.bins) + len(r.Classes) + len(r.Kinds))
	r.unpack()

	r.waiting, r.left = r.waiting[:0], r.stock()
	for class, n := range r.loose {
		if n > 0 {
			r.waiting = append(r.waiting, class)
		}
	}
	hosts := len(r.Hosts)
	for _, i := range r.rng.Perm(hosts) {
		r.fill(i)
	}
	r.bins = append(r.bins[:hosts], slices.DeleteFunc(r.bins[hosts:], func(b *bin) bool { return !some(b.guests) })...)
	for _, i := range r.rng.Perm(len(r.bins) - hosts) {
		r.left[r.bins[hosts+i].kind]--
		r.fill(hosts + i)
	}
	for some(r.loose) {
		if !r.open() {
			return layout{}, false
		}
	}
	return r.finish(), true
}

// unpack removes or restores a few hosts, and takes the guests off a few bins.
func (r *repacker) unpack() {
	clear(r.loose)
	hosts := len(r.Hosts)
	toggles := r.rng.IntN(6) - 2
	if len(r.bins) == hosts {
		toggles = max(toggles, 1)
	}
	for range toggles {
		host := r.movable[r.rng.IntN(len(r.movable))]
		r.turnOut(host, 1)
		b, sign := r.edit(host), -1
		if b.gone = !b.gone; b.gone {
			sign = 1
		}
		for class, n := range r.Hosts[host].Pods {
			r.loose[class] += sign * n
		}
	}
	for range min(r.rng.IntN(3), len(r.bins)-hosts) {
		r.turnOut(hosts+r.rng.IntN(len(r.bins)-hosts), 1)
	}
	for range r.rng.IntN(5) {
		r.turnOut(r.rng.IntN(len(r.bins)), 0.3+r.rng.Float64())
	}
	// A restored host takes its pods back, from the new nodes first.
	first := r.rng.IntN(hosts)
	for class := range r.loose {
		for i := len(r.bins) - 1; r.loose[class] < 0; i-- {
			at := i
			if i < hosts {
				at = (i + first) % hosts
			}
			if n := min(r.bins[at].guests[class], -r.loose[class]); n > 0 {
				r.put(at, class, -n)
			}
		}
	}
}

// edit returns a bin that no other layout shares.
func (r *repacker) edit(i int) *bin {
	if b := r.bins[i]; b.step != r.step {
		r.bins[i] = &bin{kind: b.kind, gone: b.gone, free: slices.Clone(b.free), guests: slices.Clone(b.guests), step: r.step}
		r.steps.spend(25 + len(b.guests)/4)
	}
	return r.bins[i]
}

func (r *repacker) put(i, class, n int) {
	b := r.edit(i)
	b.guests[class] += n
	r.loose[class] -= n
	add(b.free, r.Classes[class].Size, -n)
}

// turnOut sets a share of a bin's guests loose.
func (r *repacker) turnOut(i int, share float64) {
	for class, n := range r.bins[i].guests {
		if n > 0 {
			r.put(i, class, -min(n, int(float64(n)*share+r.rng.Float64())))
		}
	}
}

func (r *repacker) takes(i, class int) bool {
	b, c := r.bins[i], &r.Classes[class]
	if !fits(c.Size, b.free) {
		return false
	}
	if i >= len(r.Hosts) {
		return r.admits[b.kind][class] && (c.PerNode == 0 || b.guests[class] < c.PerNode)
	}
	h := &r.Hosts[i]
	return (h.Admits == nil || h.Admits[class]) && (c.PerNode == 0 || b.guests[class]+h.Pods[class] < c.PerNode)
}

// fill gives a bin the loose pods that are worth most for their share of its room, with a lean to large ones.
func (r *repacker) fill(i int) {
	noise := r.rng.Float64() / 2
	for !r.bins[i].gone {
		pick, best, free := -1, -1.0, r.bins[i].free
		for _, class := range r.waiting {
			if r.loose[class] == 0 || !r.takes(i, class) {
				continue
			}
			share := epsilon
			for resource, s := range r.Classes[class].Size {
				if s > 0 {
					share = max(share, float64(s)/float64(free[resource]))
				}
			}
			if density := r.worth[class] / share * (2 + math.Sqrt(share)) * (1 + noise*r.rng.Float64()); density > best {
				pick, best = class, density
			}
			r.steps.spend(3)
		}
		if r.steps.spend(2 + len(r.waiting)); pick < 0 {
			return
		}
		r.put(i, pick, 1)
	}
}

// open adds the new node that holds most for its price, of the cheapest that would take all loose pods and a few
// kinds at random.
func (r *repacker) open() bool {
	if len(r.Kinds) == 0 {
		return false
	}
	i, last := len(r.bins), r.cheapestHolding(r.loose, r.left)
	r.steps.spend(2 * len(r.Kinds))
	r.bins = append(r.bins, nil)
	var best *bin
	yield := -1.0
	for try := range kindTries {
		kind := last
		if try > 0 || last < 0 {
			kind = r.rng.IntN(len(r.Kinds))
		}
		if r.left[kind] == 0 || last >= 0 && r.Kinds[kind].Price > r.Kinds[last].Price {
			continue
		}
		b := &bin{kind: kind, free: slices.Clone(r.Kinds[kind].Capacity), guests: make([]int, len(r.Classes)), step: r.step}
		r.bins[i] = b
		r.fill(i)
		var worth float64
		for class, n := range b.guests {
			r.loose[class] += n
			worth += float64(n) * r.worth[class]
		}
		r.steps.spend(25 + len(r.Classes))
		if y := worth / (r.Kinds[kind].Price + epsilon); y > yield && some(b.guests) {
			best, yield = b, y
		}
	}
	if best == nil {
		return false
	}
	r.bins[i] = best
	r.left[best.kind]--
	for class, n := range best.guests {
		r.loose[class] -= n
	}
	return true
}

// finish gives each new node that has changed the cheapest kind that holds its pods, and adds up.
func (r *repacker) finish() layout {
	l, hosts := layout{bins: r.bins}, len(r.Hosts)
	for host, b := range r.bins[:hosts] {
		if b.gone {
			l.remove, l.cost = append(l.remove, host), l.cost+r.Hosts[host].Toll-r.Hosts[host].Price
		}
	}
	for _, b := range r.bins[hosts:] {
		if b.step == r.step {
			r.left[b.kind]++
			add(b.free, r.Kinds[b.kind].Capacity, -1)
			b.kind = r.kindFor(b.guests)
			add(b.free, r.Kinds[b.kind].Capacity, 1)
			r.left[b.kind]--
			r.steps.spend(2*len(r.Kinds) + len(r.Classes))
		}
	}
	slices.SortStableFunc(r.bins[hosts:], func(a, b *bin) int { return cmp.Compare(a.kind, b.kind) })
	for _, b := range r.bins[hosts:] {
		l.buy, l.cost = append(l.buy, b.kind), l.cost+overlap*r.Kinds[b.kind].Price
	}
	l.cost -= r.roomWorth(l.bins)
	return l
}
