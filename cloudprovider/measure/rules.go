package measure

import (
	"slices"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// SizeAlone reports whether a pod that fits an empty node minds nothing about its neighbours but their size.
func SizeAlone(pod *apiv1.Pod) bool {
	return len(selectorsOf(pod)) == 0 && !usesHostPort(pod) && !ClaimsDevices(pod) && !MayAttach(pod)
}

// MayAttach reports whether a pod has a volume that may count against its node's limit.
func MayAttach(pod *apiv1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v apiv1.Volume) bool {
		return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil && v.EmptyDir == nil && v.HostPath == nil
	})
}

// Unruled returns a test for the pods that are SizeAlone, and that no hard rule of the given pods selects. Where
// vectors say that such a pod fits, the scheduler's filters have nothing to add.
func Unruled(pods []*apiv1.Pod) func(*apiv1.Pod) bool {
	selectors := map[string]labels.Selector{}
	for _, pod := range pods {
		for _, written := range selectorsOf(pod) {
			// The scheduler refuses a pod whose selector cannot be read, and a nil one selects nothing.
			if selector, err := metav1.LabelSelectorAsSelector(written); err == nil && written != nil {
				selectors[selector.String()] = selector
			}
		}
	}
	return func(pod *apiv1.Pod) bool {
		for _, selector := range selectors {
			if selector.Matches(labels.Set(pod.Labels)) {
				return false
			}
		}
		return SizeAlone(pod)
	}
}

// selectorsOf has the selector of each hard rule about other pods.
func selectorsOf(pod *apiv1.Pod) (selectors []*metav1.LabelSelector) {
	var terms []apiv1.PodAffinityTerm
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		terms = a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		terms = slices.Concat(terms, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	for _, term := range terms {
		selectors = append(selectors, term.LabelSelector)
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == apiv1.DoNotSchedule {
			selectors = append(selectors, c.LabelSelector)
		}
	}
	return selectors
}
