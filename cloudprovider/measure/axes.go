package measure

import (
	"slices"

	apiv1 "k8s.io/api/core/v1"
	schedulerframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"
)

// Axes names the resources of a vector.
type Axes []apiv1.ResourceName

// AxesOf returns CPU, memory and pod slots, then whatever else the pods ask for.
func AxesOf(pods []*apiv1.Pod) Axes {
	axes := Axes{apiv1.ResourceCPU, apiv1.ResourceMemory, apiv1.ResourcePods}
	common := len(axes)
	for _, pod := range pods {
		for name := range podutils.PodRequests(pod) {
			if !slices.Contains(axes, name) {
				axes = append(axes, name)
			}
		}
	}
	slices.Sort(axes[common:])
	return axes
}

// Size is what a pod takes of a node.
func (a Axes) Size(pod *apiv1.Pod) []int64 {
	return a.vector(schedulerframework.NewResource(podutils.PodRequests(pod)), 1)
}

// Free is what a node has left.
func (a Axes) Free(node *framework.NodeInfo) []int64 {
	free := a.vector(node.Allocatable, node.Allocatable.AllowedPodNumber)
	for i, used := range a.vector(node.Requested, len(node.GetPods())) {
		free[i] = max(free[i]-used, 0)
	}
	return free
}

// Allocatable is what a node has in all.
func (a Axes) Allocatable(node *framework.NodeInfo) []int64 {
	return a.vector(node.Allocatable, node.Allocatable.AllowedPodNumber)
}

func (a Axes) vector(r *schedulerframework.Resource, pods int) []int64 {
	v := make([]int64, len(a))
	for i, name := range a {
		switch name {
		case apiv1.ResourceCPU:
			v[i] = r.MilliCPU
		case apiv1.ResourceMemory:
			v[i] = r.Memory
		case apiv1.ResourcePods:
			v[i] = int64(pods)
		case apiv1.ResourceEphemeralStorage:
			v[i] = r.EphemeralStorage
		default:
			v[i] = r.ScalarResources[name]
		}
	}
	return v
}
