package zonal

import (
	"fmt"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/equivalence"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// tie is a set of equal pods that fit a group's new node in some of its zones, but not in all.
type tie struct {
	pods []*apiv1.Pod
	fits []bool
	// spread is true when the pods would fit another zone, but for their spread.
	spread bool
}

// zoneMinded returns, in sets of equals, the pods to which a node's zone may matter. Most have nothing of the kind,
// and cost no simulation.
func zoneMinded(pods []*apiv1.Pod) []*equivalence.PodGroup {
	return equivalence.BuildPodGroups(slices.DeleteFunc(slices.Clone(pods), func(pod *apiv1.Pod) bool {
		return !MindsZone(pod)
	}))
}

// MindsZone reports whether a node's zone may decide if the pod fits it.
func MindsZone(pod *apiv1.Pod) bool { return selectsZone(pod) || spreadsOverZones(pod) }

func selectsZone(pod *apiv1.Pod) bool {
	for key := range pod.Spec.NodeSelector {
		if isZoneLabel(key) {
			return true
		}
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v apiv1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	}) {
		return true
	}
	affinity := pod.Spec.Affinity
	if affinity == nil {
		return false
	}
	if affinity.PodAffinity != nil && anyByZone(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) {
		return true
	}
	if affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	return slices.ContainsFunc(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms,
		func(term apiv1.NodeSelectorTerm) bool {
			return slices.ContainsFunc(term.MatchExpressions, func(r apiv1.NodeSelectorRequirement) bool { return isZoneLabel(r.Key) })
		})
}

func spreadsOverZones(pod *apiv1.Pod) bool {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil &&
		anyByZone(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) {
		return true
	}
	return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c apiv1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == apiv1.DoNotSchedule && isZoneLabel(c.TopologyKey)
	})
}

func anyByZone(terms []apiv1.PodAffinityTerm) bool {
	return slices.ContainsFunc(terms, func(term apiv1.PodAffinityTerm) bool { return isZoneLabel(term.TopologyKey) })
}

// findTies asks the scheduler in which of the zones each set of pods fits the template.
func findTies(
	cluster clustersnapshot.ClusterSnapshot, template *framework.NodeInfo, zones []templates.Zone,
	candidates []*equivalence.PodGroup,
) ([]tie, error) {
	ties := make([]tie, len(candidates))
	for i, candidate := range candidates {
		ties[i] = tie{pods: candidate.Pods, fits: make([]bool, len(zones))}
	}
	for i, zone := range zones {
		var err error
		if ties, err = tryZone(cluster, InZone(template, zone), i, ties); err != nil {
			return nil, fmt.Errorf("trying zone %s: %w", zone.Name, err)
		}
	}
	return slices.DeleteFunc(ties, func(t tie) bool {
		return !slices.Contains(t.fits, true) || !slices.Contains(t.fits, false)
	}), nil
}

// tryZone fills in one zone of the ties, and drops those that it shows to fit in none.
func tryZone(cluster clustersnapshot.ClusterSnapshot, node *framework.NodeInfo, zone int, ties []tie) ([]tie, error) {
	if len(ties) == 0 {
		return nil, nil
	}
	cluster.Fork()
	defer cluster.Revert()
	if err := cluster.AddNodeInfo(node); err != nil {
		return nil, err
	}
	kept := ties[:0]
	for _, t := range ties {
		refusal := cluster.CheckPredicates(t.pods[0], node.Node().Name)
		if refusal == nil {
			t.fits[zone] = true
		} else {
			switch refusal.FailingPredicateName() {
			case names.PodTopologySpread, names.InterPodAffinity:
				// The scheduler tries these after the filters for selectors and volumes.
				t.spread = spreadsOverZones(t.pods[0])
			case names.NodeResourcesFit, names.TaintToleration:
				continue
			}
		}
		kept = append(kept, t)
	}
	return kept, nil
}
