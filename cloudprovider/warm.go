package cloudprovider

import (
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
)

// warmCSINodes fills the core's cache of CSINodes before it searches the nodes for a pod with volumes. The search runs
// in parallel and writes to that map on a miss, without a lock, which can end the process.
type warmCSINodes struct {
	clustersnapshot.ClusterSnapshot
}

func (w warmCSINodes) SchedulePodOnAnyNodeMatching(pod *apiv1.Pod, opts clustersnapshot.SchedulingOptions) (string, clustersnapshot.SchedulingError) {
	if csi := w.CsiSnapshot(); csi != nil && slices.ContainsFunc(pod.Spec.Volumes, mayAttach) {
		// The search itself reports a failed listing, and a missing CSINode is cached as such.
		nodes, _ := w.ListNodeInfos()
		for _, node := range nodes {
			_, _ = csi.Get(node.Node().Name)
		}
	}
	return w.ClusterSnapshot.SchedulePodOnAnyNodeMatching(pod, opts)
}

func mayAttach(v apiv1.Volume) bool {
	return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil && v.EmptyDir == nil && v.HostPath == nil
}
