package packing

import (
	"math/rand/v2"
	"slices"
)

const (
	// buyTrials is the number of rehearsals of a plan.
	buyTrials = 16
	// waitRegret makes a node that is bought in a second round count for more
	// than its price, as its pods have then waited twice.
	waitRegret = 1.1
)

// Buy chooses nodes for pending pods. queue has the class of each, in the order
// in which the scheduler has tried them. It starts from Cover, and looks for the nodes that cost
// least once those for the pods that the scheduler would strand are counted.
// The plan shows one way in which the pods fit.
func (p Problem) Buy(queue []int, steps int) Plan {
	cover := p.Cover(steps / 4)
	if len(cover.Nodes) == 0 {
		return cover
	}
	if n := len(cover.Nodes) / sampleNodes; n > 2 {
		// Limits that are no multiple of n may leave out pods that Cover has placed.
		if plan, found := p.buyBySample(queue, n, steps-steps/4); found && total(plan.Left) <= total(cover.Left) {
			return plan
		}
	}
	work := budget(steps - steps/4)
	b := &purchase{Problem: p, admits: p.admitted(), stock: p.usefulStock(), scheduler: scheduler{classes: p.Classes, steps: &work}}
	wanted := make([]int, len(p.Classes))
	queue = slices.DeleteFunc(slices.Clone(queue), func(class int) bool {
		covered := wanted[class] < p.Classes[class].Count-cover.Left[class]
		if covered {
			wanted[class]++
		}
		return !covered
	})
	b.volume, b.pods = p.load(wanted), max(len(queue), 1)
	for trial := range buyTrials {
		b.queues = append(b.queues, requeue(queue, trial))
	}
	var start []int
	for _, node := range cover.Nodes {
		start = append(start, node.Kind)
	}
	slices.Sort(start)
	best := b.anneal(start, cover.Cost, 20*len(p.Kinds)*min(len(queue), 50))
	for trial := range buyTrials {
		if b.rehearse(best, trial) == nil {
			return b.plan(best, cover.Left)
		}
	}
	return cover
}

// purchase is the search for the kinds to buy, which it keeps sorted.
type purchase struct {
	Problem
	scheduler
	admits [][]bool
	stock  []int
	// volume and pods add up the queue, and queues has its order in each trial.
	volume []int64
	pods   int
	queues [][]int

	worth []float64
	// offered lists the kinds in stock, cheapest first.
	offered []int
	rng     *rand.Rand
	// waiting and arrivals are scratch space.
	waiting, arrivals []int
}

func (b *purchase) price(buy []int) (price float64) {
	for _, kind := range buy {
		price += b.Kinds[kind].Price
	}
	return price
}

// rehearse has the nodes join all at once in even trials. In odd ones each is
// filled before the next joins. It returns the pods left without a node, or nil.
func (b *purchase) rehearse(buy []int, trial int) (left []int) {
	b.reset(uint64(trial))
	for _, kind := range buy {
		b.open(b.Kinds[kind].Capacity, b.admits[kind])
	}
	b.waiting = append(b.waiting[:0], b.queues[trial]...)
	if trial%2 == 0 {
		b.waiting = slices.DeleteFunc(b.waiting, func(class int) bool { return b.place(class) >= 0 })
	} else {
		b.arrivals = b.arrivals[:0]
		for i := range buy {
			b.arrivals = slices.Insert(b.arrivals, int(b.ties.Uint64()%uint64(i+1)), i)
		}
		for _, i := range b.arrivals {
			b.steps.spend(len(b.waiting))
			b.waiting = slices.DeleteFunc(b.waiting, func(class int) bool {
				taken := b.takes(&b.slots[i], class)
				if taken {
					b.bind(&b.slots[i], class)
				}
				return taken
			})
		}
	}
	for _, class := range b.waiting {
		if left == nil {
			left = make([]int, len(b.Classes))
		}
		left[class]++
	}
	return left
}

// plan reads the latest rehearsal.
func (b *purchase) plan(buy []int, left []int) Plan {
	plan := Plan{Left: left}
	for i, kind := range buy {
		if pods := b.slots[i].pods; some(pods) {
			plan.Nodes = append(plan.Nodes, Node{Kind: kind, Pods: slices.Clone(pods)})
			plan.Cost += b.Kinds[kind].Price
		}
	}
	return plan
}

// requeue is the order in which pods may be tried once there are nodes. Mostly
// they keep their places, give or take a few, but retries can mix them all.
func requeue(queue []int, trial int) []int {
	rng, queue := rand.New(rand.NewPCG(uint64(trial), 3)), slices.Clone(queue)
	reach := 8
	if trial%8 >= 6 {
		reach = len(queue)
	}
	for run := range slices.Chunk(queue, reach) {
		rng.Shuffle(len(run), func(i, j int) { run[i], run[j] = run[j], run[i] })
	}
	return queue
}
