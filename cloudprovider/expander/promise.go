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
	pods  map[types.UID]bool
	steps []nodegroupset.ScaleUpInfo
	at    time.Time
}

func (p *promises) make(bought *status.ScaleUpStatus) {
	// The cloud may choose other zones than the plan did.
	sure := slices.DeleteFunc(slices.Clone(bought.PodsTriggeredScaleUp), zonal.MindsZone)
	p.open = append(p.open, promise{pods: setOf(sure), steps: bought.ScaleUpInfos, at: time.Now()})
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
	promised := func(pod *apiv1.Pod) bool {
		return slices.ContainsFunc(p.open, func(open promise) bool {
			return open.pods[pod.UID] && slices.ContainsFunc(upcoming, open.includes)
		})
	}
	if leftOver := slices.DeleteFunc(slices.Clone(pending), func(pod *apiv1.Pod) bool { return !promised(pod) }); haveRoom(upcoming, leftOver) {
		return slices.DeleteFunc(pending, promised), nil
	}
	return pending, nil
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

func setOf(pods []*apiv1.Pod) map[types.UID]bool {
	set := make(map[types.UID]bool, len(pods))
	for _, pod := range pods {
		set[pod.UID] = true
	}
	return set
}
