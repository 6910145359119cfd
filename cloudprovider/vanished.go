package cloudprovider

import (
	"context"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
)

// vanishedDrains hides a node that has gone in the middle of its drain, as after a spot interruption, from the core's
// pod list processors. One of them dereferences nil when it meets such a node, which ends the process.
type vanishedDrains struct{ pods.PodListProcessor }

func (v vanishedDrains) Process(ctx context.Context, core *cacontext.AutoscalingContext, pending []*apiv1.Pod) ([]*apiv1.Pod, error) {
	narrowed := *core
	narrowed.ScaleDownActuator = presentActuator{core.ScaleDownActuator, core}
	return v.PodListProcessor.Process(ctx, &narrowed, pending)
}

type presentActuator struct {
	scaledown.Actuator
	core *cacontext.AutoscalingContext
}

func (a presentActuator) CheckStatus() scaledown.ActuationStatus {
	return presentStatus{a.Actuator.CheckStatus(), a.core}
}

type presentStatus struct {
	scaledown.ActuationStatus
	core *cacontext.AutoscalingContext
}

func (s presentStatus) DeletionsInProgress() (empty, drained []string) {
	empty, drained = s.ActuationStatus.DeletionsInProgress()
	return empty, slices.DeleteFunc(slices.Clone(drained), func(name string) bool {
		_, err := s.core.ClusterSnapshot.GetNodeInfo(name)
		return err != nil
	})
}
