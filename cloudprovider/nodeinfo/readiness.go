package nodeinfo

import (
	"context"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/customresources"
	csisnapshot "sigs.k8s.io/cluster-autoscaler/pkg/simulator/csi/snapshot"
	drasnapshot "sigs.k8s.io/cluster-autoscaler/pkg/simulator/dynamicresources/snapshot"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"
)

// readiness narrows the core's rule that a node is unready while it lacks a CSI or DRA driver of its template.
//
// The rule keeps a second node from being bought while the first one's drivers start. But a template's drivers
// may be a guess, and an unready node is in the end removed. So it is applied only to a new node, and only when a
// real node has shown the drivers or one of the node's DaemonSet pods is still starting.
type readiness struct {
	customresources.CustomResourcesProcessor
	provider *provider
}

func (r *readiness) FilterOutNodesWithUnreadyResources(
	ctx context.Context, core *corecontext.AutoscalingContext, all, ready []*apiv1.Node,
	dra *drasnapshot.Snapshot, csi *csisnapshot.Snapshot,
) ([]*apiv1.Node, []*apiv1.Node) {
	narrowed := *core
	narrowed.CloudProvider = onlyNodes{core.CloudProvider, r.starting(ctx, core, ready)}
	return r.CustomResourcesProcessor.FilterOutNodesWithUnreadyResources(ctx, &narrowed, all, ready, dra, csi)
}

// starting returns the names of the nodes whose drivers may yet come.
func (r *readiness) starting(ctx context.Context, core *corecontext.AutoscalingContext, nodes []*apiv1.Node) map[string]bool {
	snapshot := r.provider.Manager.Snapshot()
	starting, unproven := map[string]bool{}, map[string]bool{}
	for _, node := range nodes {
		if time.Since(node.CreationTimestamp.Time) >= core.NodeGroupDefaults.MaxNodeStartupTime {
			continue
		}
		view, instance := snapshot.Lookup(node.Spec.ProviderID)
		if view == nil || instance.Outdated {
			continue
		}
		if record := r.provider.records[view.ID]; record != nil && record.sample != nil && !view.Template.Mixed {
			starting[node.Name] = true
		} else {
			unproven[node.Name] = true
		}
	}
	if len(unproven) == 0 {
		return starting
	}
	pods, err := core.AllPodLister().List()
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot list pods, so new nodes are not held back for their drivers")
	}
	for _, pod := range pods {
		if unproven[pod.Spec.NodeName] && podutils.IsDaemonSetPod(pod) && !isReady(pod) {
			starting[pod.Spec.NodeName] = true
		}
	}
	return starting
}

func isReady(pod *apiv1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c apiv1.PodCondition) bool {
		return c.Type == apiv1.PodReady && c.Status == apiv1.ConditionTrue
	})
}

// onlyNodes puts all other nodes in no group, which is how the core's driver checks are told to pass them.
type onlyNodes struct {
	cloudprovider.CloudProvider
	names map[string]bool
}

func (o onlyNodes) NodeGroupForNode(ctx context.Context, node *apiv1.Node) (cloudprovider.NodeGroup, error) {
	if !o.names[node.Name] {
		return nil, nil
	}
	return o.CloudProvider.NodeGroupForNode(ctx, node)
}
