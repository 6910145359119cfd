package packing

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// someProspects may run anywhere, and are worth about as much as the kinds of tiny cost.
func someProspects(rng *rand.Rand, hosts, kinds int) (prospects []Prospect) {
	for range rng.IntN(3) {
		each := float64(rng.IntN(8))
		prospects = append(prospects, Prospect{
			Size: []int64{rng.Int64N(4), rng.Int64N(4)}, Worth: []float64{0, each, 2 * each, 2.5 * each},
			Hosts: slices.Repeat([]bool{true}, hosts), Kinds: slices.Repeat([]bool{true}, kinds),
		})
	}
	return prospects
}

func TestPadObeysTheProblemAndShrinksNoNode(t *testing.T) {
	padded := 0
	for seed := range uint64(1000) {
		p := tiny(seed)
		plain := p.Cover(0)
		plan := p.Pad(plain, someProspects(rand.New(rand.NewPCG(seed, 5)), 0, len(p.Kinds)))
		checkPlan(t, p, plain)
		checkPlan(t, p, plan)
		for i, node := range plan.Nodes {
			if was := plain.Nodes[i].Kind; !fits(p.Kinds[was].Capacity, p.Kinds[node.Kind].Capacity) {
				t.Fatalf("seed %d: kind %d became the smaller %d", seed, was, node.Kind)
			} else if was != node.Kind {
				padded++
			}
		}
	}
	if padded < 20 {
		t.Errorf("only %d nodes were padded", padded)
	}
}

func TestRoomIsNoReasonToMovePods(t *testing.T) {
	c := Cluster{
		Problem:   Problem{Classes: []Class{{Size: []int64{1, 1}}}, Kinds: []Kind{{Capacity: []int64{8, 8}, Price: 7}}},
		Hosts:     []Host{{Free: []int64{0, 0}, Pods: []int{4}, Price: 8, Toll: 2}},
		Prospects: []Prospect{{Size: []int64{1, 1}, Hosts: []bool{true}, Kinds: []bool{true}, Worth: []float64{0, 5}}},
	}
	if change := c.Consolidate(1e5); len(change.Remove) > 0 {
		t.Errorf("%+v saves less than its toll", change)
	}
}

func TestRoomIsKeptWhereItIsWorthItsPrice(t *testing.T) {
	// Four pods need half of a large node, and four more would fill it.
	p := Problem{
		Classes: []Class{{Size: []int64{1, 1}, Count: 4}},
		Kinds:   []Kind{{Capacity: []int64{4, 4}, Price: 4}, {Capacity: []int64{8, 8}, Price: 8}},
	}
	four := func(each float64, admitted bool) Prospect {
		return Prospect{
			Size: []int64{1, 1}, Worth: []float64{0, each, 2 * each, 3 * each, 4 * each},
			Hosts: []bool{admitted}, Kinds: []bool{admitted, admitted},
		}
	}
	for name, c := range map[string]struct {
		prospects []Prospect
		kind      int
	}{
		"worth less":                 {[]Prospect{four(0.9, true)}, 0},
		"worth more":                 {[]Prospect{four(1.1, true)}, 1},
		"worth more to two together": {[]Prospect{four(0.6, true), four(0.6, true)}, 1},
		"where the pods may not run": {[]Prospect{four(2, false)}, 0},
	} {
		if plan := p.Pad(p.Cover(0), c.prospects); len(plan.Nodes) != 1 || plan.Nodes[0].Kind != c.kind {
			t.Errorf("%s: bought %+v", name, plan.Nodes)
		}
		dear := Cluster{Problem: p, Prospects: c.prospects, Hosts: []Host{{Free: []int64{4, 4}, Pods: []int{4}, Price: 20}}}
		if change := dear.Consolidate(1e5); !slices.Equal(change.Buy, []int{c.kind}) {
			t.Errorf("%s: a dear node is replaced by %v", name, change.Buy)
		}
		large := Cluster{Problem: p, Prospects: c.prospects, Hosts: []Host{{Free: []int64{4, 4}, Pods: []int{4}, Price: 8}}}
		if change := large.Consolidate(1e5); (len(change.Remove) == 0) != (c.kind == 1) {
			t.Errorf("%s: a half-empty node gets %+v", name, change)
		}
	}
}
