package expander

import (
	"context"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	schedulerframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
)

// tails holds, by group, the pods on the last node of the latest estimate. Only the core's loop uses it.
//
// That node is often nearly empty. Leaving it out of every estimate would make a large type look cheaper than it is
// where no smaller one can take over, so the estimator only takes note and the price filter decides.
type tails map[string]tail

type tail struct {
	// nodes is the size of the whole estimate.
	nodes int
	pods  []*apiv1.Pod
}

func (t tails) recording(build estimator.EstimatorBuilder) estimator.EstimatorBuilder {
	return func(cluster clustersnapshot.ClusterSnapshot, limits estimator.EstimationContext) estimator.Estimator {
		placed := &placements{ClusterSnapshot: cluster, pods: map[string][]*apiv1.Pod{}}
		return tailRecorder{build(placed, limits), placed, t}
	}
}

type tailRecorder struct {
	estimator.Estimator
	placed *placements
	tails  tails
}

func (r tailRecorder) Estimate(
	ctx context.Context, pending []estimator.PodEquivalenceGroup, template *framework.NodeInfo, group cloudprovider.NodeGroup,
) (int, []*apiv1.Pod) {
	nodes, pods := r.Estimator.Estimate(ctx, pending, template, group)
	delete(r.tails, group.Id())
	// The core's fast path counts nodes on which it places nothing.
	if nodes > 1 && len(r.placed.pods) == nodes && !slices.ContainsFunc(pods, zonal.Indivisible) {
		r.tails[group.Id()] = tail{nodes, r.placed.pods[r.placed.last]}
	}
	return nodes, pods
}

// offer is one node of an option.
type offer struct {
	perHour  float64
	template *framework.NodeInfo
	pods     []*apiv1.Pod
}

// cheapestHome is the price of the first of the offers that costs less than limit and could run the tail's pods.
func (t tail) cheapestHome(offers []offer, limit float64) (perHour float64, found bool) {
	var needed schedulerframework.Resource
	for _, pod := range t.pods {
		needed.Add(podutils.PodRequests(pod))
	}
	for _, o := range offers {
		if o.perHour >= limit {
			break
		}
		if hasRoom(o.template, &needed, len(t.pods)) &&
			!slices.ContainsFunc(t.pods, func(pod *apiv1.Pod) bool { return !slices.Contains(o.pods, pod) }) {
			return o.perHour, true
		}
	}
	return 0, false
}

func hasRoom(node *framework.NodeInfo, needed *schedulerframework.Resource, pods int) bool {
	all, used := node.Allocatable, node.Requested
	for name, amount := range needed.ScalarResources {
		if amount > all.ScalarResources[name]-used.ScalarResources[name] {
			return false
		}
	}
	return needed.MilliCPU <= all.MilliCPU-used.MilliCPU && needed.Memory <= all.Memory-used.Memory &&
		needed.EphemeralStorage <= all.EphemeralStorage-used.EphemeralStorage &&
		pods <= all.AllowedPodNumber-len(node.GetPods())
}

// placements notes where the core's estimator puts each pod, which it does not tell.
type placements struct {
	clustersnapshot.ClusterSnapshot
	pods map[string][]*apiv1.Pod
	// last is the latest node to have been given its first pod.
	last string
}

func (p *placements) SchedulePod(pod *apiv1.Pod, node string) clustersnapshot.SchedulingError {
	err := p.ClusterSnapshot.SchedulePod(pod, node)
	if err == nil {
		p.note(pod, node)
	}
	return err
}

func (p *placements) SchedulePodOnAnyNodeMatching(
	pod *apiv1.Pod, opts clustersnapshot.SchedulingOptions,
) (string, clustersnapshot.SchedulingError) {
	node, err := p.ClusterSnapshot.SchedulePodOnAnyNodeMatching(pod, opts)
	if err == nil {
		p.note(pod, node)
	}
	return node, err
}

func (p *placements) note(pod *apiv1.Pod, node string) {
	if len(p.pods[node]) == 0 {
		p.last = node
	}
	p.pods[node] = append(p.pods[node], pod)
}
