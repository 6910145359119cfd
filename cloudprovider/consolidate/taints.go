package consolidate

import (
	"context"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"
)

// The scheduler prefers the nodes with the fewest soft taints. So evicted pods first fill the gaps on the nodes that
// stay, then the new nodes, which have one, and only then land on nodes that are still to be drained, which have
// both. The core's own soft taint will not do: it reaches only nodes that its planner can empty all at once.
// The core leaves taints with this prefix out of its templates.
const (
	consolidatingTaint = taints.StatusTaintPrefix + "plimsoll-consolidating"
	leavingTaint       = taints.StatusTaintPrefix + "plimsoll-leaving"
)

func isShunned(node *apiv1.Node) bool { return taints.HasTaint(node, consolidatingTaint) }

// retaint gives the action's nodes their taints and takes them off all others. A failure is tried again next loop.
func retaint(ctx context.Context, core *cacontext.AutoscalingContext, a *action) {
	nodes, err := core.AllNodeLister().List()
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot list the nodes to taint")
		return
	}
	for _, node := range nodes {
		var missing []apiv1.Taint
		var stale []string
		for _, key := range [...]string{consolidatingTaint, leavingTaint} {
			wanted := a.removes(node.Name) || key == consolidatingTaint && a != nil && slices.Contains(a.fresh, node.Name)
			if has := taints.HasTaint(node, key); wanted && !has {
				missing = append(missing, apiv1.Taint{Key: key, Effect: apiv1.TaintEffectPreferNoSchedule})
			} else if has && !wanted {
				stale = append(stale, key)
			}
		}
		// The core's functions log their own failures.
		switch {
		case len(missing) > 0:
			_, _ = taints.AddTaints(ctx, node, core.ClientSet, missing, false)
		case len(stale) > 0 && !taints.HasToBeDeletedTaint(node) && !a.draining(node.Name):
			_, _ = taints.CleanTaints(ctx, node, core.ClientSet, stale, false)
		}
	}
}

func (a *action) draining(name string) bool {
	return a != nil && slices.ContainsFunc(a.begun, func(l leaver) bool { return l.node.Name == name })
}
