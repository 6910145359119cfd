package cloudprovider

import (
	"context"
	"time"

	apiv1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/actionablecluster"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"
)

// loopStart runs before anything else in a loop. It wraps the only processor that the core calls that early with
// both the nodes and its registry of scale-ups.
type loopStart struct {
	actionablecluster.ActionableClusterProcessor
	provider  *Provider
	announcer announcer
	// unasked is each group's View.Unasked as of the last loop.
	unasked map[string]int
	// began is the time of the first loop. waitingSince is zero unless every loop since then has found inherited taints.
	began, waitingSince time.Time
	// removed has, by node, the time of the taint under which its machine was reported gone.
	removed map[string]time.Time
}

// longestWait keeps a taint that cannot be removed from stopping the autoscaler. It is no number of loops, as those
// can follow each other at once.
const longestWait = 20 * time.Second

func (l *loopStart) ShouldAbort(ctx context.Context, core *cacontext.AutoscalingContext, all, ready []*apiv1.Node,
	now time.Time,
) (bool, caerrors.AutoscalerError) {
	l.provider.manager.Respell(all)
	l.registerUnasked(ctx, core, now)
	l.announcer.announce(ctx, core.LogRecorder, l.provider.Findings())
	recordStateAges(l.provider.Snapshot())
	if l.releaseInherited(ctx, core, all) {
		return true, nil
	}
	return l.ActionableClusterProcessor.ShouldAbort(ctx, core, all, ready, now)
}

// releaseInherited frees the nodes that an earlier leader had marked for deletion. The core tries that only once,
// and only for the groups known by then. It also frees those whose machine was taken for removed and has turned out
// to run. It reports whether the loop should wait for the change to show, since it would buy machines for pods that
// fit those nodes.
func (l *loopStart) releaseInherited(ctx context.Context, core *cacontext.AutoscalingContext, nodes []*apiv1.Node) bool {
	first := l.began.IsZero()
	if first {
		l.began = time.Now().Truncate(time.Second) // as in a taint
	}
	snapshot := l.provider.Snapshot()
	var inherited []*apiv1.Node
	uncordoning, removed := false, map[string]time.Time{}
	for _, node := range nodes {
		// The node controller takes the cordon's own taint off a moment after the cordon.
		if (first || !l.waitingSince.IsZero()) && !node.Spec.Unschedulable && taints.HasTaint(node, apiv1.TaintNodeUnschedulable) {
			uncordoning = true
		}
		at, _ := taints.GetToBeDeletedTime(node)
		if at == nil {
			continue
		}
		gone, wasGone := snapshot.Gone(node.Spec.ProviderID), at.Equal(l.removed[node.Name])
		if gone || wasGone {
			removed[node.Name] = *at
		}
		if view, _ := snapshot.Lookup(node.Spec.ProviderID); view != nil && !gone && (first || wasGone || at.Before(l.began)) {
			inherited = append(inherited, node)
		}
	}
	l.removed = removed
	if len(inherited) == 0 && !uncordoning {
		l.waitingSince = time.Time{}
		return false
	}
	// Just before the first loop the core has done the same.
	if !first {
		taints.CleanAllToBeDeleted(ctx, inherited, core.ClientSet, core.Recorder, core.CordonNodeBeforeTerminate)
	}
	if l.waitingSince.IsZero() {
		l.waitingSince = time.Now()
	}
	return time.Since(l.waitingSince) < longestWait
}

// registerUnasked tells the core about machines that an earlier leader, the cloud or a person has requested.
// It counts only those of its own scale-ups as upcoming, and would buy the others again.
func (l *loopStart) registerUnasked(ctx context.Context, core *cacontext.AutoscalingContext, now time.Time) {
	views, groups := l.provider.Snapshot().Groups(), l.provider.handles.Load().byID
	unasked := make(map[string]int, len(views))
	for _, view := range views {
		unasked[view.ID] = view.Unasked
		// Upcoming nodes without a template would make the core fail every scale-up, in every group.
		if n := view.Unasked - l.unasked[view.ID]; n > 0 && view.Template.Node != nil && groups[view.ID] != nil {
			core.ClusterStateRegistry.RegisterScaleUp(ctx, groups[view.ID], n, now)
		}
	}
	l.unasked = unasked
}
