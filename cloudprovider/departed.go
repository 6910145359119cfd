package cloudprovider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodes"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/drain"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const (
	departedEvery = 5 * time.Second
	// askAgainAfter spaces out the questions about a machine that has left its group and still exists.
	askAgainAfter = time.Minute
)

// keepNodes looks after a self-built cluster, where a backend says that it is one: it deletes the Nodes of deleted
// machines, and spares the control plane.
func keepNodes(ctx context.Context, core *coreoptions.AutoscalerOptions, factory informers.SharedInformerFactory, m *manager.Manager) {
	if !m.KeepsNodes() {
		return
	}
	spared := controlPlane{core.Processors.ScaleDownNodeProcessor}
	core.Processors.ScaleDownNodeProcessor = spared
	core.DrainabilityRules = slices.Insert(core.DrainabilityRules, 0, rules.Rule(spared))

	d := &departed{manager: m, client: core.KubeClient, nodes: factory.Core().V1().Nodes().Lister()}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := d.sweep(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot delete the Nodes of deleted machines; retrying")
		}
	}, departedEvery)
}

// departed deletes the Nodes of machines that are gone. A kubelet registers only when it starts, so deleting the Node
// of one that runs would lose it for good.
type departed struct {
	manager *manager.Manager
	client  kubernetes.Interface
	nodes   corelisters.NodeLister
	// known holds, by provider ID, the nodes that have been in a group or asked about, and when that last was asked.
	known map[string]time.Time
}

func (d *departed) sweep(ctx context.Context) error {
	all, err := d.nodes.List(labels.Everything())
	if err != nil {
		return err
	}
	snapshot := d.manager.Snapshot()
	known, suspects := make(map[string]time.Time, len(all)), map[string]*apiv1.Node{}
	for _, node := range all {
		id := node.Spec.ProviderID
		askedAt, ours := d.known[id]
		if view, _ := snapshot.Lookup(id); view != nil {
			known[id] = time.Time{}
			continue
		}
		drained := taints.HasToBeDeletedTaint(node)
		silent := !slices.ContainsFunc(node.Status.Conditions, func(c apiv1.NodeCondition) bool {
			return c.Type == apiv1.NodeReady && c.Status == apiv1.ConditionTrue
		})
		// A node that no group has shown us is taken for ours only if an autoscaler has drained it, as before a restart.
		if !ours && (!drained || !silent || id == "") {
			continue
		}
		if known[id] = askedAt; (drained || silent) && time.Since(askedAt) >= askAgainAfter {
			known[id], suspects[id] = time.Now(), node
		}
	}
	if d.known = known; len(suspects) == 0 {
		return nil
	}

	deleted, err := d.manager.Deleted(ctx, slices.Sorted(maps.Keys(suspects)))
	for _, id := range deleted {
		node := suspects[id]
		// The name may have passed to a new machine.
		failure := d.client.CoreV1().Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
		if failure == nil {
			klog.FromContext(ctx).V(1).Info("Deleted the Node of a deleted machine", "node", node.Name)
		} else if !apierrors.IsNotFound(failure) && !apierrors.IsConflict(failure) {
			err = errors.Join(err, fmt.Errorf("deleting node %s, for which the role must allow delete on nodes: %w", node.Name, failure))
		}
	}
	return err
}

// controlPlane keeps control-plane nodes from being removed: from scale-down as a processor, and from consolidation
// as a drainability rule. They stay in their groups, whose sizes would otherwise never add up.
type controlPlane struct{ nodes.ScaleDownNodeProcessor }

func inControlPlane(node *apiv1.Node) bool {
	_, old := node.Labels["node-role.kubernetes.io/master"]
	_, current := node.Labels["node-role.kubernetes.io/control-plane"]
	return old || current
}

func (c controlPlane) GetScaleDownCandidates(ctx context.Context, core *cacontext.AutoscalingContext, all []*apiv1.Node,
) ([]*apiv1.Node, caerrors.AutoscalerError) {
	candidates, err := c.ScaleDownNodeProcessor.GetScaleDownCandidates(ctx, core, all)
	return slices.DeleteFunc(slices.Clone(candidates), inControlPlane), err
}

func (controlPlane) Name() string { return "ControlPlane" }

func (controlPlane) Drainable(_ *drainability.DrainContext, _ *apiv1.Pod, node *framework.NodeInfo) drainability.Status {
	if node == nil || node.Node() == nil || !inControlPlane(node.Node()) {
		return drainability.NewUndefinedStatus()
	}
	return drainability.NewBlockedStatus(drain.UnmovableKubeSystemPod, errors.New("the node is in the control plane"))
}
