package cloudprovider

import (
	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
)

// warmCSINodes fills the core's cache of CSINodes before it searches the nodes for a pod with volumes. The search runs
// in parallel and writes to that map on a miss, without a lock, which can end the process.
type warmCSINodes struct {
	clustersnapshot.ClusterSnapshot
}

func (w warmCSINodes) SchedulePodOnAnyNodeMatching(pod *apiv1.Pod, opts clustersnapshot.SchedulingOptions) (string, clustersnapshot.SchedulingError) {
	if csi := w.CsiSnapshot(); csi != nil && measure.MayAttach(pod) {
		// The search itself reports a failed listing, and a missing CSINode is cached as such.
		nodes, _ := w.ListNodeInfos()
		for _, node := range nodes {
			_, _ = csi.Get(node.Node().Name)
		}
	}
	return w.ClusterSnapshot.SchedulePodOnAnyNodeMatching(pod, opts)
}
