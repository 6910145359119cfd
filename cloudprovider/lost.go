package cloudprovider

import (
	"context"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// followLostNodes has a group read at once when one of its Nodes goes unasked, as after a spot interruption.
// The core would otherwise buy a machine for its pods, beside the replacement that no listing has shown yet.
func followLostNodes(ctx context.Context, factory informers.SharedInformerFactory, m *manager.Manager) {
	_, err := factory.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(deleted any) {
		// A deletion that the watch has missed is old enough to be listed.
		if node, seen := deleted.(*apiv1.Node); seen {
			m.Doubt(node.Spec.ProviderID)
		}
	}})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot follow the nodes, so a lost one may be replaced twice")
	}
}
