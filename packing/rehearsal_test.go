package packing

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const worldSteps = 3e6

// world is a cluster under the model scheduler, with orders that no search has seen.
type world struct {
	Problem
	scheduler
	kinds       []int
	rng         *rand.Rand
	moves, late int
}

func (w *world) join(kind int) {
	w.open(w.Kinds[kind].Capacity, nil)
	w.kinds = append(w.kinds, kind)
}

func (w *world) bill() (bill float64) {
	for _, kind := range w.kinds {
		bill += w.Kinds[kind].Price
	}
	return bill
}

func (w *world) schedule(pods []int, staggered bool) {
	for round := 0; ; round++ {
		if pods = slices.DeleteFunc(pods, func(class int) bool { return w.place(class) >= 0 }); len(pods) == 0 {
			return
		}
		if round > 0 {
			w.late += len(pods)
		}
		p := Problem{Kinds: w.Kinds, Classes: slices.Clone(w.Classes)}
		for class := range p.Classes {
			p.Classes[class].Count = 0
		}
		for _, class := range pods {
			p.Classes[class].Count++
		}
		nodes := p.Buy(pods, worldSteps).Nodes
		for _, i := range w.rng.Perm(len(nodes)) {
			if w.join(nodes[i].Kind); staggered {
				pods = slices.DeleteFunc(pods, func(class int) bool { return w.place(class) >= 0 })
			}
		}
	}
}

// shrink removes pods as a ReplicaSet does: first from the nodes that had most of them.
func (w *world) shrink(class, keep int) {
	var victims []int
	for _, i := range w.rng.Perm(len(w.slots)) {
		victims = append(victims, slices.Repeat([]int{i}, w.slots[i].pods[class])...)
	}
	w.rng.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	slices.SortStableFunc(victims, func(a, b int) int { return w.slots[b].pods[class] - w.slots[a].pods[class] })
	for _, i := range victims[:len(victims)-keep] {
		w.slots[i].pods[class]--
		w.running[class]--
		add(w.slots[i].free, w.Classes[class].Size, 1)
	}
	w.Classes[class].Count = keep
}

func (w *world) cluster() Cluster {
	c := Cluster{Problem: w.Problem}
	var worth float64
	for class, share := range w.shares() {
		worth += share * float64(w.running[class])
	}
	for i, kind := range w.kinds {
		n, k := w.slots[i], w.Kinds[kind]
		c.Hosts = append(c.Hosts, Host{
			Free: n.free, Pods: n.pods, Price: k.Price,
			Toll: 0.2 * worth * float64(total(n.pods)) / float64(total(w.running)),
		})
	}
	return c
}

func (w *world) settle(t *testing.T) {
	for range 20 {
		change := w.cluster().Consolidate(worldSteps)
		if len(change.Remove) == 0 {
			return
		}
		for _, kind := range change.Buy {
			w.join(kind)
		}
		for _, m := range change.Moves {
			w.running[m.Class]--
			w.bind(&w.slots[m.To], m.Class)
			w.moves++
		}
		for _, host := range slices.Backward(change.Remove) {
			w.slots, w.kinds = slices.Delete(w.slots, host, host+1), slices.Delete(w.kinds, host, host+1)
		}
	}
	t.Error("consolidation does not converge")
}

// queue lists pods by class in one of the orders in which they may be scheduled:
// as given, all mixed, or class by class in any order.
func queue(counts []int, order int) []int {
	rng := rand.New(rand.NewPCG(uint64(order), 1))
	classes := rng.Perm(len(counts))
	pods := make([]int, 0, total(counts))
	for i := range counts {
		class := i
		if order%3 == 2 {
			class = classes[i]
		}
		for range counts[class] {
			pods = append(pods, class)
		}
	}
	if order%3 == 1 {
		rng.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	}
	return pods
}

func TestAPeakAndItsTroughSettleNearTheBound(t *testing.T) {
	const seeds = 6
	var mean float64
	var pods, moves, late int
	for seed := range uint64(seeds) {
		p := services(seed, 8, 100)
		for class := range p.Classes {
			p.Classes[class].Spreads = true
		}
		w := &world{Problem: p, scheduler: scheduler{classes: p.Classes, steps: new(budget)}, rng: rand.New(rand.NewPCG(seed, 9))}
		w.reset(seed)
		settle := func() {
			w.settle(t)
			mean += w.bill() / w.LowerBound(1e6).Cost / (2 * seeds)
		}
		wanted, _ := p.placeable()
		w.schedule(queue(wanted, int(seed/2)), seed%2 == 0)
		settle()
		for class, n := range wanted {
			w.shrink(class, (2*n+4)/5)
		}
		settle()
		pods, moves, late = pods+total(wanted), moves+w.moves, late+w.late
	}
	t.Logf("%.3f times the bound; of %d pods, %d moved and %d waited twice", mean, pods, moves, late)
	if mean > 1.09 || moves > pods/2 || late > pods/20 {
		t.Error("that is worse than it has been")
	}
}

func TestBuyObeysTheProblem(t *testing.T) {
	for seed := range uint64(300) {
		p := tiny(seed)
		var counts []int
		for _, c := range p.Classes {
			counts = append(counts, c.Count)
		}
		checkPlan(t, p, p.Buy(queue(counts, int(seed)), int(seed%3)*1e5))
	}
}

func TestALargePurchaseObeysTheProblem(t *testing.T) {
	for seed := range uint64(60) {
		p := tiny(seed)
		var counts []int
		for class := range p.Classes {
			p.Classes[class].Count = 97*p.Classes[class].Count + class
			counts = append(counts, p.Classes[class].Count)
		}
		for kind := range p.Kinds {
			p.Kinds[kind].Limit *= 53
		}
		checkPlan(t, p, p.Buy(queue(counts, int(seed)), 3e5))
	}
}

func TestASearchPastItsDeadlineChangesNothing(t *testing.T) {
	c := Cluster{
		Problem: Problem{Classes: []Class{{Size: []int64{1}}}},
		Hosts:   []Host{{Free: []int64{1}, Pods: []int{1}, Price: 1}, {Free: []int64{1}, Pods: []int{1}, Price: 2}},
	}
	if change := c.Consolidate(1e5); !slices.Equal(change.Remove, []int{1}) {
		t.Errorf("without a deadline it removes %v", change.Remove)
	}
	if c.Deadline = time.Unix(1, 0); len(c.Consolidate(1e5).Remove) > 0 {
		t.Error("it went on searching")
	}
}

func TestChangesGiveEveryPodAPlace(t *testing.T) {
	changes := 0
	for seed := range uint64(300) {
		// The hosts are a packing of the pods, one class at a time, and the kinds may be none.
		p, rng := tiny(seed), rand.New(rand.NewPCG(seed, 4))
		c := Cluster{Problem: Problem{Classes: p.Classes, Kinds: p.Kinds[:rng.IntN(len(p.Kinds)+1)]}}
		for class := range p.Classes {
			alone := Problem{Classes: p.Classes[class : class+1], Kinds: p.Kinds}
			for _, node := range alone.Cover(0).Nodes {
				k := p.Kinds[node.Kind]
				h := Host{Free: slices.Clone(k.Capacity), Pods: make([]int, len(p.Classes)), Price: k.Price, Fixed: rng.IntN(4) == 0}
				h.Pods[class] = node.Pods[0]
				add(h.Free, p.Classes[class].Size, -node.Pods[0])
				c.Hosts = append(c.Hosts, h)
			}
		}
		c.Prospects = someProspects(rng, len(c.Hosts), len(c.Kinds))
		change := c.Consolidate(1e5)
		if len(change.Remove) == 0 {
			continue
		}
		changes++
		after := slices.Clone(c.Hosts)
		for _, kind := range change.Buy {
			after = append(after, Host{Free: slices.Clone(p.Kinds[kind].Capacity), Pods: make([]int, len(p.Classes))})
		}
		for _, m := range change.Moves {
			after[m.From].Pods[m.Class]--
			after[m.To].Pods[m.Class]++
			add(after[m.To].Free, p.Classes[m.Class].Size, -1)
			if most := p.Classes[m.Class].PerNode; slices.Min(after[m.To].Free) < 0 || most > 0 && after[m.To].Pods[m.Class] > most {
				t.Fatalf("seed %d: %+v overfills a node", seed, m)
			}
		}
		for _, host := range change.Remove {
			if after[host].Fixed || some(after[host].Pods) || change.Saving <= 0 {
				t.Fatalf("seed %d: %+v removes %+v", seed, change, after[host])
			}
		}
	}
	if changes < 50 {
		t.Errorf("only %d clusters were changed", changes)
	}
}
