package measure

import (
	"fmt"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/packing"
)

// Class describes a pod, with no count and no limit on kinds. Pods of one
// owner share a key if the description cannot tell them apart.
func (a Axes) Class(pod *apiv1.Pod) (class packing.Class, key string) {
	class.Size = a.Size(pod)
	if avoidsItself(pod, apiv1.LabelHostname) || usesHostPort(pod) {
		class.PerNode = 1
	}
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return class, fmt.Sprint(pod.UID, class)
	}
	// The scheduler's default spread covers these kinds, unless the pod has its own.
	class.Spreads = len(pod.Spec.TopologySpreadConstraints) == 0 &&
		slices.Contains([]string{"ReplicaSet", "StatefulSet", "ReplicationController"}, owner.Kind)
	return class, fmt.Sprint(owner.UID, class)
}

// Owner is the UID of a pod's controller, or else its own.
func Owner(pod *apiv1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return pod.UID
}

// NeedsPlace is true of a pod that would run elsewhere if its node went.
func NeedsPlace(pod *apiv1.Pod) bool {
	return !podutils.IsDaemonSetPod(pod) && !podutils.IsMirrorPod(pod) && pod.DeletionTimestamp == nil
}

// MustSpread reports whether a pod has a hard rule that spreads its kind over a topology.
func MustSpread(pod *apiv1.Pod, topology string) bool {
	return avoidsItself(pod, topology) || slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c apiv1.TopologySpreadConstraint) bool {
		return c.TopologyKey == topology && c.WhenUnsatisfiable == apiv1.DoNotSchedule
	})
}

func avoidsItself(pod *apiv1.Pod, topology string) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		func(term apiv1.PodAffinityTerm) bool {
			selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
			return term.TopologyKey == topology && err == nil && selector.Matches(labels.Set(pod.Labels))
		})
}

func usesHostPort(pod *apiv1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c apiv1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p apiv1.ContainerPort) bool { return p.HostPort != 0 })
	})
}

// ClaimsDevices reports whether a pod needs something that no vector shows.
func ClaimsDevices(pod *apiv1.Pod) bool { return len(pod.Spec.ResourceClaims) > 0 }
