package cloudprovider

import (
	"fmt"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/drain"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// pinned is a drainability rule for the pods that a cloud's own scaler would not have evicted. It comes before the
// core's rules, so that it holds even for a pod that is annotated as safe to evict.
type pinned struct {
	manager *manager.Manager
	labels  []string
}

func (pinned) Name() string { return "Pinned" }

func (r pinned) Drainable(ctx *drainability.DrainContext, pod *apiv1.Pod, node *framework.NodeInfo) drainability.Status {
	reason := r.reason(pod, node)
	// These pods do not make a node occupied.
	if reason == "" || podutils.IsDaemonSetPod(pod) || podutils.IsMirrorPod(pod) || drain.IsPodTerminal(pod) ||
		drain.IsPodLongTerminating(pod, ctx.Timestamp) {
		return drainability.NewUndefinedStatus()
	}
	return drainability.NewBlockedStatus(drain.NotSafeToEvictAnnotation, fmt.Errorf("pod %s is not evicted, as %s", pod.Name, reason))
}

func (r pinned) reason(pod *apiv1.Pod, node *framework.NodeInfo) string {
	for _, label := range r.labels {
		if strings.EqualFold(pod.Labels[label], "true") {
			return "it has the label " + label
		}
	}
	if node != nil && node.Node() != nil {
		if view, _ := r.manager.Snapshot().Lookup(node.Node().Spec.ProviderID); view != nil && view.KeepsOccupied {
			return "group " + view.ID + " gives up only empty nodes"
		}
	}
	return ""
}
