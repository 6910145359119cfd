package consolidate

import (
	"cmp"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/room"
	"github.com/plimsoll-autoscaler/plimsoll/packing"
)

const (
	// mostFixed is the number of other nodes that pods may be planned onto, and mostTried the number looked at.
	mostFixed = 40
	mostTried = 400
)

// picture is a part of the cluster in the terms of package packing.
type picture struct {
	packing.Cluster
	// nodes go with Hosts. The movable ones come first.
	nodes   []*framework.NodeInfo
	movable []host
	offers  []offer
	axes    measure.Axes
	// scatter is true if the rules keep replicas apart that have not asked for it.
	scatter bool
	// rules go with Classes, and pods has each movable host's pods by class.
	rules []rule
	pods  []map[int][]*apiv1.Pod
}

// draw describes the movable hosts, the other nodes with the most room for their pods, and the offers.
func draw(movable []host, all []*framework.NodeInfo, offers []offer, scatter bool) *picture {
	p := &picture{movable: movable, offers: offers, scatter: scatter}
	var moving []*apiv1.Pod
	for _, h := range movable {
		moving = append(moving, h.moving...)
	}
	axes := measure.AxesOf(moving)
	p.axes = axes

	owners := survey(movable, all)
	byKey, byOwner := map[string]int{}, map[types.UID][]int{}
	for _, h := range movable {
		pods := map[int][]*apiv1.Pod{}
		for _, pod := range h.moving {
			class, key := axes.Class(pod)
			r, perNode := owners.ruleOf(pod, h, scatter && class.Spreads)
			class.PerNode, key = cmp.Or(class.PerNode, perNode), key+r.key()
			if _, found := byKey[key]; !found {
				byKey[key], r.allows = len(p.Classes), measure.Admission(pod)
				p.Classes, p.rules = append(p.Classes, class), append(p.rules, r)
				byOwner[measure.Owner(pod)] = append(byOwner[measure.Owner(pod)], byKey[key])
			}
			pods[byKey[key]] = append(pods[byKey[key]], pod)
		}
		p.pods = append(p.pods, pods)
	}
	for i, h := range movable {
		described := p.describe(h.NodeInfo, axes)
		for class, pods := range p.pods[i] {
			described.Pods[class] = len(pods)
		}
		p.nodes, p.Hosts = append(p.nodes, h.NodeInfo), append(p.Hosts, described)
	}
	p.addFixed(all, axes, byOwner)

	for _, o := range offers {
		p.Kinds = append(p.Kinds, packing.Kind{Capacity: axes.Free(o.template), Price: o.perHour, Limit: o.limit})
		for class, r := range p.rules {
			p.Classes[class].Admits = append(p.Classes[class].Admits, r.admits(o.template.Node(), o.zone))
		}
	}
	return p
}

func (p *picture) describe(node *framework.NodeInfo, axes measure.Axes) packing.Host {
	h := packing.Host{Free: axes.Free(node), Pods: make([]int, len(p.rules))}
	for _, r := range p.rules {
		h.Admits = append(h.Admits, r.admits(node.Node(), zoneOf(node)))
	}
	return h
}

func (p *picture) addFixed(all []*framework.NodeInfo, axes measure.Axes, byOwner map[types.UID][]int) {
	others := slices.DeleteFunc(slices.Clone(all), func(node *framework.NodeInfo) bool {
		return isUpcoming(node) || !takesPods(node.Node()) ||
			slices.ContainsFunc(p.movable, func(h host) bool { return h.name() == node.Node().Name })
	})
	// A millicore is about as scarce as 4 MiB.
	spare := func(node *framework.NodeInfo) int64 {
		return min(node.Allocatable.MilliCPU-node.Requested.MilliCPU, (node.Allocatable.Memory-node.Requested.Memory)>>22)
	}
	slices.SortFunc(others, func(a, b *framework.NodeInfo) int {
		return cmp.Or(cmp.Compare(spare(b), spare(a)), cmp.Compare(a.Node().Name, b.Node().Name))
	})
	for _, node := range others[:min(len(others), mostTried)] {
		h, useful := p.describe(node, axes), false
		for class := range p.Classes {
			useful = useful || h.Admits[class] && p.Classes[class].Room(h.Free) > 0
		}
		if !useful {
			continue
		}
		for _, pod := range node.GetPods() {
			for _, class := range byOwner[measure.Owner(pod.GetPod())] {
				h.Pods[class]++
			}
		}
		h.Fixed = true
		if p.nodes, p.Hosts = append(p.nodes, node), append(p.Hosts, h); len(p.Hosts) == len(p.movable)+mostFixed {
			return
		}
	}
}

// scene places the picture among all the cluster's nodes.
func (p *picture) scene(all []*framework.NodeInfo, unneeded map[string]bool) room.Scene {
	s := room.Scene{Axes: p.axes, Hosts: p.nodes, Nodes: all, Unneeded: unneeded}
	for _, o := range p.offers {
		s.Kinds = append(s.Kinds, o.template)
	}
	return s
}

// occupied returns those of the movable hosts that have pods to move.
func (p *picture) occupied(indexes []int) []host {
	hosts := make([]host, 0, len(indexes))
	for _, i := range indexes {
		if len(p.movable[i].moving) > 0 {
			hosts = append(hosts, p.movable[i])
		}
	}
	return hosts
}

// places names the node that a change gives to each pod. planned has the names of its new nodes.
func (p *picture) places(change packing.Change, planned []string) places {
	result, dealt := places{}, map[[2]int]int{}
	for _, move := range change.Moves {
		lot := [2]int{move.From, move.Class}
		pod := p.pods[move.From][move.Class][dealt[lot]]
		if dealt[lot]++; move.To < len(p.nodes) {
			result[pod.UID] = p.nodes[move.To].Node().Name
		} else {
			result[pod.UID] = planned[move.To-len(p.nodes)]
		}
	}
	return result
}
