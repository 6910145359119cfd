package cloudprovider

import (
	"context"
	"fmt"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/level"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// failedLaunchCode is upstream's error code for every failed launch. Alerts match it.
const failedLaunchCode = "placeholder-cannot-be-fulfilled"

// nodeGroup is a handle, not a copy of state: the core keeps it across loops.
type nodeGroup struct {
	id       string
	manager  *manager.Manager
	unjoined *unjoined
}

// vanished stands in for a group that has gone while the core still holds its handle. An error in its place
// would end the loop for all groups.
var vanished = &manager.View{Template: &templates.Template{}}

func (g nodeGroup) view() *manager.View {
	if view := g.manager.Snapshot().Group(g.id); view != nil {
		return view
	}
	return vanished
}

func (g nodeGroup) Id() string { return g.id } //nolint:revive // The core's interface spells it so.

func (g nodeGroup) Debug(context.Context) string {
	view := g.view()
	return fmt.Sprintf("%s (%d:%d)", g.id, view.Min, view.Max)
}

func (g nodeGroup) MinSize(context.Context) int             { return g.view().MinSize() }
func (g nodeGroup) MaxSize(context.Context) int             { return g.view().MaxSize() }
func (g nodeGroup) TargetSize(context.Context) (int, error) { return g.view().Target, nil }

func (g nodeGroup) IncreaseSize(ctx context.Context, delta int) error {
	return g.manager.Increase(ctx, g.id, manager.Request{Count: delta, Zone: zonal.FromContext(ctx)})
}

func (g nodeGroup) DecreaseTargetSize(_ context.Context, delta int) error {
	if delta >= 0 {
		return fmt.Errorf("decreasing the target of group %s by %d: the change must be negative", g.id, delta)
	}
	g.manager.Withdraw(g.id, -delta)
	return nil
}

func (g nodeGroup) DeleteNodes(ctx context.Context, nodes []*apiv1.Node) error {
	return g.remove(ctx, nodes, false)
}

func (g nodeGroup) ForceDeleteNodes(ctx context.Context, nodes []*apiv1.Node) error {
	return g.remove(ctx, nodes, true)
}

func (g nodeGroup) remove(ctx context.Context, nodes []*apiv1.Node, force bool) error {
	snapshot := g.manager.Snapshot()
	providerIDs := make([]string, 0, len(nodes))
	neverJoined, allBroken := 0, true
	for _, node := range nodes {
		reason, fake := node.Annotations[ca.FakeNodeReasonAnnotation]
		if _, instance := snapshot.Lookup(node.Spec.ProviderID); fake && instance != nil {
			if instance.ProviderID != node.Spec.ProviderID {
				// It is registered. The core's cache holds another spelling of the provider ID than the Node does.
				continue
			}
			if reason == ca.FakeNodeUnregistered && !instance.Placeholder {
				neverJoined++
			}
		}
		allBroken = allBroken && (fake || level.Broken(node))
		providerIDs = append(providerIDs, node.Spec.ProviderID)
	}
	if neverJoined > 0 {
		g.unjoined.note(ctx, g, neverJoined)
	}
	// A broken machine has to go even where the group needs one in its place.
	return g.manager.Remove(ctx, g.id, providerIDs, force || allBroken)
}

var states = map[manager.State]ca.InstanceState{
	manager.Creating: ca.InstanceCreating,
	manager.Running:  ca.InstanceRunning,
	manager.Deleting: ca.InstanceDeleting,
}

func (g nodeGroup) Nodes(context.Context) ([]ca.Instance, error) {
	view := g.view()
	instances := make([]ca.Instance, len(view.Instances))
	statuses := make([]ca.InstanceStatus, len(view.Instances))
	for i, instance := range view.Instances {
		statuses[i] = ca.InstanceStatus{State: states[instance.State], ErrorInfo: errorInfo(instance.Failure)}
		instances[i] = ca.Instance{Id: instance.ProviderID, Status: &statuses[i]}
	}
	return instances, nil
}

func errorInfo(failure *manager.Failure) *ca.InstanceErrorInfo {
	if failure == nil {
		return nil
	}
	class := ca.OutOfResourcesErrorClass
	if failure.Class == manager.Configuration {
		class = ca.OtherErrorClass
	}
	return &ca.InstanceErrorInfo{ErrorClass: class, ErrorCode: failedLaunchCode, ErrorMessage: string(failure.Class) + ": " + failure.Message}
}

// TemplateNodeInfo answers ErrNotImplemented for a group without a template. A finding has already said why, and
// any other error would be logged in every loop.
func (g nodeGroup) TemplateNodeInfo(context.Context) (*framework.NodeInfo, error) {
	template := g.view().Template
	if template.Node == nil {
		return nil, ca.ErrNotImplemented
	}
	info := framework.NewNodeInfo(template.Node, template.Slices).SetCSINode(template.CSINode).DeepCopy()
	metav1.SetMetaDataAnnotation(&info.Node().ObjectMeta, cost.GroupAnnotation, g.id)
	return info, nil
}

// GetOptions starts from the defaults, as the core uses the result whole.
func (g nodeGroup) GetOptions(_ context.Context, o config.NodeGroupAutoscalingOptions) (*config.NodeGroupAutoscalingOptions, error) {
	tagged := &g.view().Template.Options
	o.ScaleDownUtilizationThreshold = ptr.Deref(tagged.ScaleDownUtilizationThreshold, o.ScaleDownUtilizationThreshold)
	o.ScaleDownGpuUtilizationThreshold = ptr.Deref(tagged.ScaleDownGPUUtilizationThreshold, o.ScaleDownGpuUtilizationThreshold)
	o.ScaleDownUnneededTime = ptr.Deref(tagged.ScaleDownUnneededTime, o.ScaleDownUnneededTime)
	o.ScaleDownUnreadyTime = ptr.Deref(tagged.ScaleDownUnreadyTime, o.ScaleDownUnreadyTime)
	o.IgnoreDaemonSetsUtilization = ptr.Deref(tagged.IgnoreDaemonSetsUtilization, o.IgnoreDaemonSetsUtilization)
	o.MaxNodeProvisionTime = ptr.Deref(tagged.MaxNodeProvisionTime, o.MaxNodeProvisionTime)
	o.MaxNodeStartupTime = ptr.Deref(tagged.MaxNodeStartupTime, o.MaxNodeStartupTime)
	return &o, nil
}

// AtomicIncreaseSize is not implemented, as no cloud launches all or nothing. The core falls back on IncreaseSize.
func (nodeGroup) AtomicIncreaseSize(context.Context, int) error { return ca.ErrNotImplemented }

func (nodeGroup) Exist(context.Context) bool                   { return true }
func (nodeGroup) Autoprovisioned(context.Context) bool         { return false }
func (nodeGroup) Create(context.Context) (ca.NodeGroup, error) { return nil, ca.ErrAlreadyExist }
func (nodeGroup) Delete(context.Context) error                 { return ca.ErrNotImplemented }
