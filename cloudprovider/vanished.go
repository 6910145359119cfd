package cloudprovider

import (
	"context"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
)

// vanishedDrains hides a node that has gone in the middle of its drain, as after a spot interruption, from the core's
// pod list processors. One of them dereferences nil when it meets such a node, which ends the process.
type vanishedDrains struct{ pods.PodListProcessor }

func (v vanishedDrains) Process(ctx context.Context, core *cacontext.AutoscalingContext, pending []*apiv1.Pod) ([]*apiv1.Pod, error) {
	narrowed := *core
	narrowed.ScaleDownActuator = presentActuator{core.ScaleDownActuator, core}
	if _, drained := core.ScaleDownActuator.CheckStatus().DeletionsInProgress(); len(drained) > 0 {
		narrowed.ClusterSnapshot = copiedDrains{core.ClusterSnapshot, drained}
	}
	return v.PodListProcessor.Process(ctx, &narrowed, pending)
}

// copiedDrains hands out copies of the pods that are being drained. The core treats them as pending, and then writes
// to their containers while its actuator reads them.
type copiedDrains struct {
	clustersnapshot.ClusterSnapshot
	drained []string
}

func (c copiedDrains) GetNodeInfo(name string) (*framework.NodeInfo, error) {
	info, err := c.ClusterSnapshot.GetNodeInfo(name)
	if err == nil && slices.Contains(c.drained, name) {
		info = info.DeepCopy()
	}
	return info, err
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
