package consolidate

import (
	"fmt"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
)

// rule is a quick test of where a class may run. The scheduler's own filters confirm each result that is used.
// Steering overrides the scheduler's preferences, so a rule has to keep them.
type rule struct {
	allows func(*apiv1.Node) bool
	// zone keeps pods to which zones matter in the one that they are in, where volumes and spread are sure to hold.
	zone string
	// likes is the pod's preferred node affinity, and liked the score of the node that it is on.
	likes *nodeaffinity.PreferredSchedulingTerms
	liked int64
}

func (r rule) admits(node *apiv1.Node, zone string) bool {
	return (r.zone == "" || r.zone == zone) && (r.liked <= 0 || r.likes.Score(node) >= r.liked) && r.allows(node)
}

// key tells apart the rules of one owner's pods.
func (r rule) key() string { return fmt.Sprint(r.zone, " ", r.liked) }

// spread is how the pods of one owner lie.
type spread struct {
	pods, mostOnNode int
	zones            sets.Set[string]
	// held has the zones that are sure to keep a pod.
	held sets.Set[string]
}

// spreads is by owner.
type spreads map[types.UID]*spread

func survey(movable []host, all []*framework.NodeInfo) spreads {
	s, moves := spreads{}, sets.New[string]()
	for _, h := range movable {
		moves.Insert(h.name())
		for _, pod := range h.moving {
			if s[measure.Owner(pod)] == nil {
				s[measure.Owner(pod)] = &spread{zones: sets.New[string](), held: sets.New[string]()}
			}
		}
	}
	here := map[*spread]int{}
	for _, node := range all {
		clear(here)
		for _, pod := range node.GetPods() {
			if owner := s[measure.Owner(pod.GetPod())]; owner != nil {
				here[owner]++
			}
		}
		for owner, n := range here {
			owner.pods, owner.mostOnNode = owner.pods+n, max(owner.mostOnNode, n)
			if owner.zones.Insert(zoneOf(node)); !moves.Has(node.Node().Name) {
				owner.held.Insert(zoneOf(node))
			}
		}
	}
	return s
}

// ruleOf returns a pod's rule, and the most pods of its owner that may share a node, or 0. If scatter is set, a
// workload that the scheduler spreads by default stays in two zones, and gets at most two thirds on one node.
func (s spreads) ruleOf(pod *apiv1.Pod, h host, scatter bool) (r rule, perNode int) {
	owner, zone := s[measure.Owner(pod)], zoneOf(h.NodeInfo)
	if scatter {
		perNode = max(owner.mostOnNode, 2*owner.pods/3)
		if len(owner.zones) > 1 && len(owner.held) < 2 && !owner.held.Has(zone) {
			r.zone, owner.held[zone] = zone, sets.Empty{}
		}
	}
	if prefersSpread(pod, apiv1.LabelHostname) {
		perNode = owner.mostOnNode
	}
	if zonal.MindsZone(pod) || prefersSpread(pod, apiv1.LabelTopologyZone) {
		r.zone = zone
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		var err error
		if r.likes, err = nodeaffinity.NewPreferredSchedulingTerms(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution); err == nil {
			r.liked = r.likes.Score(h.Node())
		}
	}
	return r, perNode
}

func prefersSpread(pod *apiv1.Pod, topology string) bool {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil && slices.ContainsFunc(
		affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution,
		func(term apiv1.WeightedPodAffinityTerm) bool { return term.PodAffinityTerm.TopologyKey == topology }) {
		return true
	}
	return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c apiv1.TopologySpreadConstraint) bool { return c.TopologyKey == topology })
}

// fitsOneNode reports whether one of the nodes or offers has room for all that the nodes run. There is then nothing
// to scatter pods over.
func fitsOneNode(all []*framework.NodeInfo, offers []offer) bool {
	var milliCPU, memory int64
	for _, node := range all {
		milliCPU, memory = milliCPU+node.Requested.MilliCPU, memory+node.Requested.Memory
	}
	holds := func(node *framework.NodeInfo) bool {
		return milliCPU <= node.Allocatable.MilliCPU && memory <= node.Allocatable.Memory
	}
	return slices.ContainsFunc(all, holds) || slices.ContainsFunc(offers, func(o offer) bool { return holds(o.template) })
}

func zoneOf(node *framework.NodeInfo) string { return node.Node().Labels[apiv1.LabelTopologyZone] }
