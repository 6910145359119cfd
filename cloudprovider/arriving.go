package cloudprovider

import (
	"context"
	"fmt"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// arrivesWithin is longer than a sound machine takes to become a ready node.
const arrivesWithin = 3 * time.Minute

// arriving adds stand-ins for the machines that did come of a launch that fell short. The core counts no node of a
// backed-off group as upcoming, and would buy them all again elsewhere.
type arriving struct {
	pods.PodListProcessor
	manager *manager.Manager
}

func (a arriving) Process(ctx context.Context, core *cacontext.AutoscalingContext, pending []*apiv1.Pod) ([]*apiv1.Pod, error) {
	short := slices.DeleteFunc(slices.Clone(a.manager.Snapshot().Groups()), func(view *manager.View) bool {
		return time.Since(view.ShortAt) >= arrivesWithin
	})
	if len(short) > 0 && len(pending) > 0 {
		if err := addArriving(ctx, core, short); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot count the machines of a short launch as upcoming")
		}
	}
	return a.PodListProcessor.Process(ctx, core, pending)
}

func addArriving(ctx context.Context, core *cacontext.AutoscalingContext, short []*manager.View) error {
	nodes, err := core.ClusterSnapshot.ListNodeInfos()
	if err != nil {
		return err
	}
	counted, arrived := sets.New[string](), sets.New[string]()
	for _, info := range nodes {
		node := info.Node()
		if group, isStandIn := node.Annotations[cost.GroupAnnotation]; isStandIn {
			counted.Insert(group)
		} else if readiness, _ := kubeutil.GetNodeReadiness(node); readiness.Ready || time.Since(node.CreationTimestamp.Time) >= arrivesWithin {
			arrived.Insert(manager.Key(node.Spec.ProviderID))
		}
	}
	for _, view := range short {
		template, found := core.TemplateNodeInfoRegistry.GetNodeInfo(view.ID)
		if !found || counted.Has(view.ID) {
			continue
		}
		for i, instance := range view.Instances {
			if instance.Placeholder || instance.State == manager.Deleting || arrived.Has(manager.Key(instance.ProviderID)) {
				continue
			}
			var standIn *framework.NodeInfo
			if standIn, err = simulator.SanitizedNodeInfo(ctx, template, fmt.Sprint("arriving-", i)); err == nil {
				err = core.ClusterSnapshot.AddNodeInfo(standIn)
			}
			if err != nil {
				return fmt.Errorf("adding a node of group %s: %w", view.ID, err)
			}
		}
	}
	return nil
}
