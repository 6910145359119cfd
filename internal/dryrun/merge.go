package dryrun

import (
	"slices"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	coreutils "sigs.k8s.io/cluster-autoscaler/pkg/core/utils"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
)

// mergeBystanders makes one pod of all those on a node that the workloads can meet only as used room. For a pod with
// spread or affinity, each try of each group looks at every pod in the cluster.
func (w World) mergeBystanders(workloads []objects.Workload) World {
	var selectors []labels.Selector
	for _, workload := range workloads {
		selectors = append(selectors, selectorsOf(workload.Pod)...)
	}
	var kept []*apiv1.Pod
	bystanders, count := map[string][]*apiv1.Pod{}, map[string]int64{}
	for _, pod := range w.Objects.Pods() {
		count[pod.Spec.NodeName]++
		if takesOnlyRoom(pod) && !coreutils.IsExpendablePod(pod, w.Core.ExpendablePodsPriorityCutoff) &&
			!slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) }) {
			bystanders[pod.Spec.NodeName] = append(bystanders[pod.Spec.NodeName], pod)
		} else {
			kept = append(kept, pod)
		}
	}
	scratch := apiv1.ResourceList{}
	for _, node := range w.Objects.Nodes() {
		sum := apiv1.ResourceList{}
		for _, pod := range bystanders[node.Name] {
			for name, amount := range requestsOf(pod, scratch) {
				total := sum[name]
				total.Add(amount)
				sum[name] = total
			}
		}
		// Merging frees places in the node's limit on pods, which must make no difference.
		if len(bystanders[node.Name]) < 2 || count[node.Name]+mostNewcomers(node, sum, workloads) > valueOf(node.Status.Allocatable, apiv1.ResourcePods) {
			kept = append(kept, bystanders[node.Name]...)
			continue
		}
		kept = append(kept, &apiv1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "others-on-" + node.Name, UID: types.UID("others-on-" + node.Name)},
			Spec:       apiv1.PodSpec{NodeName: node.Name, Containers: []apiv1.Container{{Resources: apiv1.ResourceRequirements{Requests: sum}}}},
		})
	}
	w.Objects = objects.With(w.Objects, objects.Pods, kept)
	return w
}

func selectorsOf(pod *apiv1.Pod) []labels.Selector {
	var given []*metav1.LabelSelector
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		given = append(given, constraint.LabelSelector)
	}
	for _, term := range affinityTerms(pod) {
		given = append(given, term.LabelSelector)
	}
	var selectors []labels.Selector
	for _, one := range given {
		// The scheduler refuses a pod whose selector is broken.
		if selector, err := metav1.LabelSelectorAsSelector(one); err == nil {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

func affinityTerms(pod *apiv1.Pod) []apiv1.PodAffinityTerm {
	return slices.Concat(fwk.GetPodAffinityTerms(pod.Spec.Affinity), fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity))
}

func takesOnlyRoom(pod *apiv1.Pod) bool {
	hasHostPort := func(c apiv1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p apiv1.ContainerPort) bool { return p.HostPort != 0 })
	}
	attaches := func(v apiv1.Volume) bool { return v.EmptyDir == nil && v.HostPath == nil }
	// A status that was kept may show a resize.
	return IsRunning(pod) && !podutils.IsDaemonSetPod(pod) && !podutils.IsMirrorPod(pod) && len(pod.Status.ContainerStatuses) == 0 &&
		len(pod.Spec.ResourceClaims) == 0 && len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) == 0 && !slices.ContainsFunc(pod.Spec.Volumes, attaches) &&
		!slices.ContainsFunc(pod.Spec.Containers, hasHostPort) && !slices.ContainsFunc(pod.Spec.InitContainers, hasHostPort)
}

// requestsOf may return scratch, or the pod's own list.
func requestsOf(pod *apiv1.Pod, scratch apiv1.ResourceList) apiv1.ResourceList {
	if spec := &pod.Spec; len(spec.Containers) == 1 && len(spec.InitContainers)+len(spec.Overhead) == 0 && spec.Resources == nil {
		return spec.Containers[0].Resources.Requests
	}
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{Reuse: scratch})
}

// mostNewcomers is at least as many of the workloads' pods as fit beside what is used.
func mostNewcomers(node *apiv1.Node, used apiv1.ResourceList, workloads []objects.Workload) (total int64) {
	for _, workload := range workloads {
		n, requests := int64(workload.Replicas), requestsOf(workload.Pod, nil)
		for name := range requests {
			if each := valueOf(requests, name); each > 0 {
				n = min(n, max(valueOf(node.Status.Allocatable, name)-valueOf(used, name), 0)/each)
			}
		}
		total += n
	}
	return total
}
