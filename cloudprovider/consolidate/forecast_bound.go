package consolidate

import (
	"context"
	"fmt"
	"math"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/packing"
)

const (
	// boundSteps is about a second of one core.
	boundSteps = 200_000_000
	// boundClasses is the most classes for which those steps come close to the optimum.
	boundClasses = 80
)

// LowerBound is the least that the groups' nodes could cost, commitments apart, if their pods were packed afresh
// on any number of the nodes that run or can be bought. Of the rules it keeps requests, node affinity and taints.
//
// Every step that makes the problem smaller also makes it easier, so the result stays a bound.
func (f *Forecast) LowerBound(ctx context.Context) (float64, error) {
	c := f.c
	infos, err := f.refresh(ctx)
	if err != nil {
		return 0, err
	}
	offers, err := c.offers(ctx, infos)
	if err != nil {
		return 0, err
	}
	var pods []*apiv1.Pod
	podsOf := map[*framework.NodeInfo][]*apiv1.Pod{}
	for _, info := range infos {
		for _, pod := range info.Pods() {
			if c.groupOf(info.Node()) != "" && measure.NeedsPlace(pod.Pod) {
				pods, podsOf[info] = append(pods, pod.Pod), append(podsOf[info], pod.Pod)
			}
		}
	}
	if len(pods) == 0 {
		return 0, nil
	}
	r := &repacking{axes: measure.AxesOf(pods), homeOf: map[string]int{}, ruleOf: map[string]int{}, owned: map[types.UID]int{}, lotOf: map[string]int{}}
	for _, info := range infos {
		node, group := info.Node(), c.groupOf(info.Node())
		kind := packing.Kind{Capacity: r.axes.Free(info)}
		if group == "" {
			// It is paid for whatever happens, and its room is free.
			r.addHome(node, "", home{Kind: kind, pooled: true})
			continue
		}
		var rules []int
		for _, pod := range podsOf[info] {
			rules = append(rules, r.addPod(pod, kind.Capacity))
		}
		kind.Price = c.Cost.Saving(node)
		if kind.Price < c.Cost.Running(node).PerHour/2 {
			kind.Limit = 1
		}
		r.addHome(node, group, home{Kind: kind, rules: rules})
	}
	for _, o := range offers {
		room := o.view.MaxSize() - o.view.Target
		kind, all := packing.Kind{Capacity: r.axes.Free(o.template), Price: o.perHour}, c.Cost.Next(o.view.ID, room, o.pinned)
		if prepaid := int(math.Ceil(all.Prepaid)); prepaid > 0 {
			r.addHome(o.template.Node(), o.view.ID, home{Kind: packing.Kind{Capacity: kind.Capacity, Limit: prepaid}})
			if room -= prepaid; room <= 0 {
				continue
			}
			kind.Price = math.Inf(1)
		}
		kind.Price = min(kind.Price, all.PerHour/float64(room))
		r.addHome(o.template.Node(), o.view.ID, home{Kind: kind})
	}
	return r.problem().LowerBound(boundSteps).Cost, nil
}

// repacking gathers pods into lots and nodes into homes.
type repacking struct {
	axes   measure.Axes
	homes  []home
	homeOf map[string]int
	rules  []rule
	ruleOf map[string]int
	owned  map[types.UID]int
	lots   []lot
	lotOf  map[string]int
}

// lot is the pods of one size and rule.
type lot struct {
	size        []int64
	rule, count int
}

// home is nodes that are alike, with the most room and the lowest price of any.
type home struct {
	packing.Kind
	node *apiv1.Node
	// rules are those of the pods that run there.
	rules []int
	// pooled nodes cost nothing, and count as one with the room of all.
	pooled bool
}

func (h *home) absorb(other home) {
	for i, amount := range other.Capacity {
		if h.pooled {
			amount += h.Capacity[i]
		}
		h.Capacity[i] = max(h.Capacity[i], amount)
	}
	h.Price, h.Limit, h.rules = min(h.Price, other.Price), h.Limit+other.Limit, append(h.rules, other.rules...)
}

// gather adds a home to the one with the same key, and returns the place of that.
func gather(homes *[]home, places map[string]int, key string, h home) int {
	key = fmt.Sprint(key, h.pooled, h.Limit > 0)
	at, found := places[key]
	if found {
		(*homes)[at].absorb(h)
		return at
	}
	h.Capacity, places[key] = slices.Clone(h.Capacity), len(*homes)
	*homes = append(*homes, h)
	return places[key]
}

func (r *repacking) addHome(node *apiv1.Node, group string, h home) {
	h.node = node
	key := fmt.Sprintln(group, node.Labels[apiv1.LabelInstanceTypeStable], node.Labels[apiv1.LabelTopologyZone], node.Spec.Taints)
	if h.pooled {
		key = node.Name
	}
	gather(&r.homes, r.homeOf, key, h)
}

// addPod counts a pod, gives its room back to free, and returns its rule.
func (r *repacking) addPod(pod *apiv1.Pod, free []int64) int {
	owner := measure.Owner(pod)
	if _, found := r.owned[owner]; !found {
		_, key := measure.Terms(pod)
		if _, found := r.ruleOf[key]; !found {
			r.ruleOf[key], r.rules = len(r.rules), append(r.rules, rule{allows: measure.Admission(pod)})
		}
		r.owned[owner] = r.ruleOf[key]
	}
	l := lot{size: r.axes.Size(pod), rule: r.owned[owner]}
	for i, amount := range l.size {
		free[i] += amount
	}
	key := fmt.Sprint(l.size, l.rule)
	if _, found := r.lotOf[key]; !found {
		r.lotOf[key], r.lots = len(r.lots), append(r.lots, l)
	}
	r.lots[r.lotOf[key]].count++
	return l.rule
}

func (r *repacking) problem() packing.Problem {
	var merged []home
	places, admits := map[string]int{}, make([][]bool, len(r.rules))
	for _, h := range r.homes {
		takes := make([]bool, len(r.rules))
		for _, i := range h.rules {
			takes[i] = true
		}
		for i, rule := range r.rules {
			takes[i] = takes[i] || rule.admits(h.node, "")
		}
		if !slices.Contains(takes, true) {
			continue
		}
		key := fmt.Sprint(takes)
		if !h.pooled {
			key += fmt.Sprint(onGrid(h.Capacity, 1.05), math.Floor(math.Log(h.Price)/math.Log(1.01)))
		}
		if before := len(merged); gather(&merged, places, key, h) == before {
			for i := range admits {
				admits[i] = append(admits[i], takes[i])
			}
		}
	}
	var p packing.Problem
	for _, h := range merged {
		if h.pooled {
			h.Limit = 1
		}
		p.Kinds = append(p.Kinds, h.Kind)
	}
	for ratio := 1.001; len(p.Classes) == 0 || len(p.Classes) > boundClasses; ratio *= max(ratio, 1.05) {
		p.Classes = r.classes(ratio, admits)
	}
	return p
}

// onGrid is the same for amounts that are close, where ratio is the most by which they may differ.
func onGrid(amounts []int64, ratio float64) []int {
	cells := make([]int, len(amounts))
	for i, amount := range amounts {
		cells[i] = int(math.Log1p(float64(amount)) / math.Log(ratio))
	}
	return cells
}

// classes gives the pods that are close in size the smallest of them. The CPU and memory that this takes off come
// back as fine grains, which go anywhere, so that the volume stays the same.
func (r *repacking) classes(ratio float64, admits [][]bool) []packing.Class {
	var classes []packing.Class
	places, names := map[string]int{}, make([]string, len(admits))
	// Where the rules alone make too many classes, they are pooled too.
	if ratio < 1e3 {
		for i := range admits {
			names[i] = fmt.Sprint(admits[i])
		}
	}
	grains, lost := [...]int64{50, 64 << 20}, [2]int64{}
	for _, l := range r.lots {
		key := fmt.Sprint(onGrid(l.size, ratio)) + names[l.rule]
		if _, found := places[key]; !found {
			places[key] = len(classes)
			classes = append(classes, packing.Class{Size: slices.Clone(l.size), Admits: slices.Clone(admits[l.rule])})
		}
		class := &classes[places[key]]
		class.Count += l.count
		for i, amount := range l.size {
			class.Size[i] = min(class.Size[i], amount)
		}
		for kind, admitted := range admits[l.rule] {
			class.Admits[kind] = class.Admits[kind] || admitted
		}
		for i := range lost {
			lost[i] += l.size[i] * int64(l.count)
		}
	}
	for i, grain := range grains {
		for _, class := range classes {
			lost[i] -= class.Size[i] * int64(class.Count)
		}
		if fine := (packing.Class{Size: make([]int64, len(r.axes)), Count: int(lost[i] / grain)}); fine.Count > 0 {
			fine.Size[i] = grain
			classes = append(classes, fine)
		}
	}
	return classes
}
