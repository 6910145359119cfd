package expander

import (
	"context"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroupset"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
)

// promiseLasts is longer than a sound node takes to join.
const promiseLasts = 3 * time.Minute

// promises keeps the core from buying twice. In each loop it packs the pending pods on the upcoming nodes, first
// come first served. That leaves over some pods of a tight plan, although the nodes have room for all.
type promises struct {
	pods.PodListProcessor
	registry *clusterstate.ClusterStateRegistry
	open     []promise
}

// promise is a plan whose nodes are on their way.
type promise struct {
	// pods counts its pods by owner. The core may have planned with stand-ins for pods that did not exist yet.
	pods  map[types.UID]int
	steps []nodegroupset.ScaleUpInfo
	at    time.Time
}

func (p *promises) make(bought *status.ScaleUpStatus) {
	made := promise{pods: map[types.UID]int{}, steps: bought.ScaleUpInfos, at: time.Now()}
	for _, pod := range bought.PodsTriggeredScaleUp {
		// The cloud may choose other zones than the plan did.
		if !zonal.MindsZone(pod) {
			made.pods[measure.Owner(pod)]++
		}
	}
	p.open = append(p.open, made)
}

func (p *promises) Process(ctx context.Context, core *corecontext.AutoscalingContext, pending []*apiv1.Pod) ([]*apiv1.Pod, error) {
	pending, err := p.PodListProcessor.Process(ctx, core, pending)
	p.open = slices.DeleteFunc(p.open, func(open promise) bool {
		return time.Since(open.at) > promiseLasts || slices.ContainsFunc(open.steps, func(step nodegroupset.ScaleUpInfo) bool {
			return !p.registry.NodeGroupScaleUpSafety(ctx, step.Group, time.Now()).SafeToScale
		})
	})
	if err != nil || len(p.open) == 0 || len(pending) == 0 {
		return pending, err
	}
	nodes, err := core.ClusterSnapshot.ListNodeInfos()
	if err != nil {
		return pending, err
	}
	upcoming := slices.DeleteFunc(slices.Clone(nodes), func(node *framework.NodeInfo) bool {
		return node.Node().Annotations[cost.GroupAnnotation] == ""
	})
	owed := p.owed(upcoming)
	var promised, others []*apiv1.Pod
	for _, pod := range pending {
		if owed[measure.Owner(pod)]--; owed[measure.Owner(pod)] >= 0 {
			promised = append(promised, pod)
		} else {
			others = append(others, pod)
		}
	}
	if haveRoom(upcoming, promised) {
		return others, nil
	}
	return pending, nil
}

// owed counts, by owner, the promised pods that the core has not put on an upcoming node.
func (p *promises) owed(upcoming []*framework.NodeInfo) map[types.UID]int {
	owed := map[types.UID]int{}
	for _, open := range p.open {
		if slices.ContainsFunc(upcoming, open.includes) {
			for owner, n := range open.pods {
				owed[owner] += n
			}
		}
	}
	for _, node := range upcoming {
		for _, pod := range node.Pods() {
			owed[measure.Owner(pod.Pod)]--
		}
	}
	return owed
}

func (p promise) includes(upcoming *framework.NodeInfo) bool {
	return slices.ContainsFunc(p.steps, func(step nodegroupset.ScaleUpInfo) bool {
		return step.Group.Id() == upcoming.Node().Annotations[cost.GroupAnnotation]
	})
}

// haveRoom reports whether the nodes together have as much free as the pods ask for. They do not once other pods
// have come, or the scheduler has filled the first nodes badly.
func haveRoom(nodes []*framework.NodeInfo, pods []*apiv1.Pod) bool {
	axes := measure.AxesOf(pods)
	room := make([]int64, len(axes))
	for _, node := range nodes {
		for i, free := range axes.Free(node) {
			room[i] += free
		}
	}
	for _, pod := range pods {
		for i, size := range axes.Size(pod) {
			room[i] -= size
		}
	}
	return slices.Min(room) >= 0
}
