package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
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
	// rules go with Classes, and pods has each movable host's pods by class.
	rules []rule
	pods  []map[int][]*apiv1.Pod
	// places has the node that the last confirmation found for each pod.
	places map[types.UID]string
}

// rule is a quick test of where a class may run. The scheduler's own filters confirm each result that is used.
type rule struct {
	pod      *apiv1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	// zone keeps pods to which zones matter in the one that they are in, where volumes and spread are sure to hold.
	zone string
}

func (r rule) admits(node *apiv1.Node, zone string) bool {
	if r.zone != "" && r.zone != zone {
		return false
	}
	_, repelled := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, r.pod.Spec.Tolerations,
		func(t *apiv1.Taint) bool { return t.Effect != apiv1.TaintEffectPreferNoSchedule }, true)
	matches, err := r.affinity.Match(node)
	return !repelled && matches && err == nil
}

func zoneOf(node *framework.NodeInfo) string { return node.Node().Labels[apiv1.LabelTopologyZone] }

// draw describes the movable hosts, the other nodes with the most room for their pods, and the offers.
func draw(movable []host, all []*framework.NodeInfo, offers []offer) *picture {
	p := &picture{movable: movable, offers: offers}
	var moving []*apiv1.Pod
	for _, h := range movable {
		moving = append(moving, h.moving...)
	}
	axes := measure.AxesOf(moving)

	byKey, byOwner := map[string]int{}, map[types.UID][]int{}
	for _, h := range movable {
		pods := map[int][]*apiv1.Pod{}
		for _, pod := range h.moving {
			class, key := axes.Class(pod)
			r := rule{pod: pod}
			if zonal.MindsZone(pod) {
				r.zone = zoneOf(h.NodeInfo)
			}
			key += r.zone
			if _, found := byKey[key]; !found {
				byKey[key], r.affinity = len(p.Classes), nodeaffinity.GetRequiredNodeAffinity(pod)
				p.Classes, p.rules = append(p.Classes, class), append(p.rules, r)
				if owner := metav1.GetControllerOf(pod); owner != nil {
					byOwner[owner.UID] = append(byOwner[owner.UID], byKey[key])
				}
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
	h := packing.Host{Capacity: axes.Allocatable(node), Free: axes.Free(node), Pods: make([]int, len(p.rules)), Shunned: isShunned(node.Node())}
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
	room := func(node *framework.NodeInfo) int64 {
		return min(node.Allocatable.MilliCPU-node.Requested.MilliCPU, (node.Allocatable.Memory-node.Requested.Memory)>>22)
	}
	slices.SortFunc(others, func(a, b *framework.NodeInfo) int {
		return cmp.Or(cmp.Compare(room(b), room(a)), cmp.Compare(a.Node().Name, b.Node().Name))
	})
	for _, node := range others[:min(len(others), mostTried)] {
		h, useful := p.describe(node, axes), false
		for class := range p.Classes {
			useful = useful || h.Admits[class] && p.Classes[class].Room(h.Free) > 0
		}
		if !useful {
			continue
		}
		for _, pod := range node.Pods() {
			if owner := metav1.GetControllerOf(pod.Pod); owner != nil {
				for _, class := range byOwner[owner.UID] {
					h.Pods[class]++
				}
			}
		}
		h.Fixed = true
		if p.nodes, p.Hosts = append(p.nodes, node), append(p.Hosts, h); len(p.Hosts) == len(p.movable)+mostFixed {
			return
		}
	}
}

// confirm plays a change in the core's scheduler simulation, host by host. It returns the first host with a pod
// that is refused, or -1.
func (p *picture) confirm(ctx context.Context, cluster clustersnapshot.ClusterSnapshot, change packing.Change) (int, error) {
	cluster.Fork()
	defer cluster.Revert()
	p.places = map[types.UID]string{}
	var names []string
	for _, node := range p.nodes {
		names = append(names, node.Node().Name)
	}
	for i, kind := range change.Buy {
		node, err := measure.AddNode(ctx, cluster, p.offers[kind].template, i)
		if err != nil {
			return 0, err
		}
		names = append(names, node.Name)
	}
	open := slices.Clone(names)
	for _, from := range change.Remove {
		open = slices.DeleteFunc(open, func(name string) bool { return name == names[from] })
	}
	elsewhere := clustersnapshot.SchedulingOptions{IsNodeAcceptable: func(node *framework.NodeInfo) bool {
		return slices.Contains(open, node.Node().Name)
	}}

	for _, from := range change.Remove {
		var placements []measure.Placement
		dealt := map[int]int{}
		for _, move := range change.Moves {
			if move.From != from {
				continue
			}
			pod := p.pods[from][move.Class][dealt[move.Class]]
			dealt[move.Class]++
			if err := cluster.UnschedulePod(pod.Namespace, pod.Name, names[from]); err != nil {
				return 0, fmt.Errorf("simulating the drain of %s: %w", names[from], err)
			}
			placements = append(placements, measure.Placement{Pod: pod, Node: names[move.To]})
			p.places[pod.UID] = names[move.To]
		}
		// A rule that the picture does not show may only send a pod to another node.
		for _, refused := range measure.Confirm(cluster, placements) {
			node, refusal := cluster.SchedulePodOnAnyNodeMatching(refused.Unbound(), elsewhere)
			if refusal != nil {
				return from, nil //nolint:nilerr // A refusal is an answer.
			}
			p.places[refused.Pod.UID] = node
		}
		if err := cluster.RemoveNodeInfo(ctx, names[from]); err != nil {
			return 0, fmt.Errorf("simulating the removal of %s: %w", names[from], err)
		}
	}
	return -1, nil
}
