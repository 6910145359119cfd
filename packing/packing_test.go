package packing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// tiny is a random problem that brute force can solve.
func tiny(seed uint64) Problem {
	rng := rand.New(rand.NewPCG(seed, 1))
	var p Problem
	for range 1 + rng.IntN(3) {
		p.Kinds = append(p.Kinds, Kind{Capacity: []int64{4 + rng.Int64N(12), 4 + rng.Int64N(12)}, Price: float64(rng.IntN(20)), Limit: rng.IntN(2) * rng.IntN(4)})
	}
	for range 1 + rng.IntN(3) {
		c := Class{Size: []int64{rng.Int64N(7), rng.Int64N(7)}, Count: rng.IntN(5), PerNode: rng.IntN(2) * rng.IntN(3)}
		for range p.Kinds {
			c.Admits = append(c.Admits, rng.IntN(5) > 0)
		}
		p.Classes = append(p.Classes, c)
	}
	return p
}

// optimum tries every filling of every node.
func optimum(p Problem, wanted, stock []int, memo map[string]float64) float64 {
	if !some(wanted) {
		return 0
	}
	key := fmt.Sprint(wanted, stock)
	if cost, ok := memo[key]; ok {
		return cost
	}
	best := math.Inf(1)
	pods, rest := make([]int, len(wanted)), slices.Clone(wanted)
	var try func(class int)
	try = func(class int) {
		if class < len(wanted) {
			for n := range wanted[class] + 1 {
				pods[class], rest[class] = n, wanted[class]-n
				try(class + 1)
			}
			return
		}
		for kind, k := range p.Kinds {
			if some(pods) && stock[kind] > 0 && legal(p, Node{Kind: kind, Pods: pods}) {
				after := slices.Clone(stock)
				if k.Limit > 0 {
					after[kind]--
				}
				best = min(best, k.Price+optimum(p, rest, after, memo))
			}
		}
	}
	try(0)
	memo[key] = best
	return best
}

func legal(p Problem, node Node) bool {
	free := slices.Clone(p.Kinds[node.Kind].Capacity)
	for class, n := range node.Pods {
		c := p.Classes[class]
		if n > 0 && (c.Admits != nil && !c.Admits[node.Kind] || c.PerNode > 0 && n > c.PerNode) {
			return false
		}
		add(free, c.Size, -n)
	}
	return slices.Min(free) >= 0
}

func checkPlan(t *testing.T, p Problem, plan Plan) {
	t.Helper()
	placed, stock, cost := slices.Clone(plan.Left), p.stock(), 0.0
	for _, node := range plan.Nodes {
		if stock[node.Kind]--; stock[node.Kind] < 0 || !legal(p, node) {
			t.Fatalf("%+v: node %v is not allowed", p, node)
		}
		cost += p.Kinds[node.Kind].Price
		for class, n := range node.Pods {
			placed[class] += n
		}
	}
	for class, c := range p.Classes {
		if placed[class] != c.Count {
			t.Fatalf("%+v: plan %+v accounts for %d pods of class %d", p, plan, placed[class], class)
		}
	}
	if math.Abs(cost-plan.Cost) > 1e-6 {
		t.Fatalf("cost = %v, but the nodes add up to %v", plan.Cost, cost)
	}
}

func TestAgainstBruteForce(t *testing.T) {
	var solvable, optimal int
	for seed := range uint64(1000) {
		p := tiny(seed)
		plan := p.Cover(1e6)
		checkPlan(t, p, plan)
		checkPlan(t, p, p.Cover(0))
		wanted, _ := p.placeable()
		want := optimum(p, wanted, p.stock(), map[string]float64{})
		if math.IsInf(want, 1) {
			continue
		}
		for _, steps := range []int{0, 2000, 3000, 1e6} {
			if b := p.LowerBound(steps); b.Cost > want+1e-6 {
				t.Fatalf("seed %d, %d steps: bound %v is above the optimum %v", seed, steps, b.Cost, want)
			}
		}
		if b := p.LowerBound(1e6); b.Cost < b.Relaxed*0.99-1e-6 {
			t.Errorf("seed %d: bound %v stopped short of %v", seed, b.Cost, b.Relaxed)
		}
		if solvable++; math.Abs(plan.Cost-want) < 1e-6 {
			optimal++
		}
	}
	if optimal*100 < solvable*95 {
		t.Errorf("Cover found the optimum of %d problems in %d, want 95%%", optimal, solvable)
	}
}

func TestBoundKnowsThatPodsCannotBeCut(t *testing.T) {
	// By volume five pods need three nodes, but no two share one.
	p := Problem{Classes: []Class{{Size: []int64{6}, Count: 5}, {Size: []int64{11}, Count: 2}}, Kinds: []Kind{{Capacity: []int64{10}, Price: 1}}}
	if b := p.LowerBound(1e6); math.Abs(b.Cost-5) > 0.01 || !slices.Equal(b.Left, []int{0, 2}) {
		t.Errorf("bound = %+v, want 5 with the two large pods left", b)
	}
}

// market is three families in five sizes, less what the system reserves. The
// resources are millicores, MiB and pods.
func market() (kinds []Kind) {
	for _, family := range []struct {
		gib   int64
		price float64
	}{{2, 0.0425}, {4, 0.048}, {8, 0.063}} {
		for _, cpus := range []int64{2, 4, 8, 16, 32} {
			pods := min(110, 14*cpus+1)
			capacity := []int64{cpus*997 - 165, cpus*family.gib*970 - 11*pods - 555, pods - 1}
			kinds = append(kinds, Kind{Capacity: capacity, Price: family.price * float64(cpus)})
		}
	}
	return kinds
}

// services is a random workload of about so many pods.
func services(seed uint64, classes, pods int) Problem {
	rng := rand.New(rand.NewPCG(seed, 2))
	p := Problem{Kinds: market()}
	for range classes {
		cpu := []int64{100, 250, 250, 500, 500, 750, 1000, 1500, 2000, 3500}[rng.IntN(10)]
		memory := min(30000, cpu*[]int64{1, 1, 2, 2, 3, 4, 4, 6, 8, 12}[rng.IntN(10)])
		p.Classes = append(p.Classes, Class{Size: []int64{cpu, memory, 1}, Count: 1 + rng.IntN(2*pods/classes)})
	}
	return p
}

func TestCoverComesCloseToTheBound(t *testing.T) {
	for seed := range uint64(4) {
		p := services(seed, 12+6*int(seed), 100<<seed)
		bound, plan := p.LowerBound(1e7), p.Cover(1e7)
		checkPlan(t, p, plan)
		t.Logf("bound %.4f to %.4f, cover %.4f on %d nodes", bound.Cost, bound.Relaxed, plan.Cost, len(plan.Nodes))
		if plan.Cost < bound.Cost || plan.Cost > 1.04*bound.Cost || some(plan.Left) {
			t.Errorf("seed %d: cover costs %v and leaves %v; the bound is %v", seed, plan.Cost, plan.Left, bound.Cost)
		}
	}
}

func BenchmarkLowerBound(b *testing.B) {
	p := services(1, 30, 3000)
	for b.Loop() {
		p.LowerBound(1e8)
	}
}

func BenchmarkCover(b *testing.B) {
	p := services(1, 30, 3000)
	for b.Loop() {
		p.Cover(1e7)
	}
}
