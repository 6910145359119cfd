package cloudprovider

import (
	"context"
	"time"

	apiv1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/actionablecluster"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
)

// loopStart runs before anything else in a loop. It wraps the only processor that the core calls that early with
// both the nodes and its registry of scale-ups.
type loopStart struct {
	actionablecluster.ActionableClusterProcessor
	provider  *Provider
	announcer announcer
	// unasked is each group's View.Unasked as of the last loop.
	unasked map[string]int
}

func (l *loopStart) ShouldAbort(ctx context.Context, core *cacontext.AutoscalingContext, all, ready []*apiv1.Node,
	now time.Time,
) (bool, caerrors.AutoscalerError) {
	l.provider.manager.Respell(all)
	l.registerUnasked(ctx, core, now)
	l.announcer.announce(ctx, core.LogRecorder, l.provider.Findings())
	recordStateAges(l.provider.Snapshot())
	return l.ActionableClusterProcessor.ShouldAbort(ctx, core, all, ready, now)
}

// registerUnasked tells the core about machines that an earlier leader, the cloud or a person has requested.
// It counts only those of its own scale-ups as upcoming, and would buy the others again.
func (l *loopStart) registerUnasked(ctx context.Context, core *cacontext.AutoscalingContext, now time.Time) {
	h := l.provider.current()
	unasked := make(map[string]int, len(h.all))
	for _, view := range h.snapshot.Groups() {
		unasked[view.ID] = view.Unasked
		// Upcoming nodes without a template would make the core fail every scale-up, in every group.
		if n := view.Unasked - l.unasked[view.ID]; n > 0 && view.Template.Node != nil {
			core.ClusterStateRegistry.RegisterScaleUp(ctx, h.byID[view.ID], n, now)
		}
	}
	l.unasked = unasked
}
