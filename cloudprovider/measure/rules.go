package measure

import (
	"encoding/json"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// SizeAlone reports whether a pod that fits an empty node minds nothing about its neighbours but their size.
func SizeAlone(pod *apiv1.Pod) bool {
	return len(selectorsOf(pod)) == 0 && !usesHostPort(pod) && !ClaimsDevices(pod) && !MayAttach(pod)
}

// Admission returns a test of a node's labels and hard taints against a pod.
func Admission(pod *apiv1.Pod) func(*apiv1.Node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	return func(node *apiv1.Node) bool {
		_, repelled := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations,
			func(t *apiv1.Taint) bool { return t.Effect != apiv1.TaintEffectPreferNoSchedule }, true)
		matches, err := affinity.Match(node)
		return !repelled && matches && err == nil
	}
}

// Terms returns a pod with only what says which nodes another pod may or likes to run on, and a key for that.
func Terms(pod *apiv1.Pod) (terms *apiv1.Pod, key string) {
	terms = &apiv1.Pod{Spec: apiv1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}}
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.NodeAffinity != nil {
		terms.Spec.Affinity = &apiv1.Affinity{NodeAffinity: pod.Spec.Affinity.NodeAffinity}
	}
	text, _ := json.Marshal(terms.Spec) // Plain data always marshals.
	return terms, string(text)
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
