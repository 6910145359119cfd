package objects

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// trimmer drops the bulk that the core does not read, and has the pods of one owner share what is left. Memory is
// what a large cluster's time goes into. It is safe for concurrent use.
type trimmer struct {
	mu     sync.Mutex
	models map[types.UID]*apiv1.Pod
}

func (t *trimmer) trim(object Object) Object {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), apiv1.LastAppliedConfigAnnotation)
	switch o := object.(type) {
	case *apiv1.Node:
		o.Status.Images = nil
	case *apiv1.Pod:
		trimPod(o)
		t.share(o)
	case *appsv1.ReplicaSet:
		o.Spec.Template = apiv1.PodTemplateSpec{}
	case *batchv1.Job:
		o.Spec.Template = apiv1.PodTemplateSpec{}
	}
	return object
}

var (
	ready = []apiv1.PodCondition{{Type: apiv1.PodReady, Status: apiv1.ConditionTrue}}
	// The scheduler takes the larger of a pod's requests and those in its status. Without any there, it adds the
	// containers up twice more.
	noRequests = &apiv1.ResourceRequirements{Requests: apiv1.ResourceList{}}
)

func trimPod(pod *apiv1.Pod) {
	for _, containers := range [][]apiv1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, c := range containers {
			containers[i] = apiv1.Container{Name: c.Name, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		}
	}
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v apiv1.Volume) bool {
		return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil
	})
	if len(pod.Spec.Volumes) == 0 {
		pod.Spec.Volumes = nil
	}
	has := func(kind apiv1.PodConditionType) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c apiv1.PodCondition) bool { return c.Type == kind && c.Status == apiv1.ConditionTrue })
	}
	// During a resize, the room that a pod takes is in its status.
	if has(apiv1.PodReady) && !has(apiv1.PodResizePending) && !has(apiv1.PodResizeInProgress) {
		pod.Status.Conditions, pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = ready, nil, nil
		pod.Status.AllocatedResources, pod.Status.Resources = noRequests.Requests, noRequests
	}
}

func (t *trimmer) share(pod *apiv1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return
	}
	t.mu.Lock()
	model := t.models[owner.UID]
	if model == nil {
		if t.models == nil {
			t.models = map[types.UID]*apiv1.Pod{}
		}
		t.models[owner.UID] = pod
	}
	t.mu.Unlock()
	if model == nil {
		return
	}
	if maps.Equal(pod.Labels, model.Labels) {
		pod.Labels = model.Labels
	}
	if slices.EqualFunc(pod.Spec.Containers, model.Spec.Containers, sameContainer) {
		pod.Spec.Containers = model.Spec.Containers
	}
	if reflect.DeepEqual(pod.Spec.Tolerations, model.Spec.Tolerations) {
		pod.Spec.Tolerations = model.Spec.Tolerations
	}
}

// sameContainer compares trimmed ones. Quantities that are equal and spelt apart only miss being shared.
func sameContainer(a, b apiv1.Container) bool {
	return a.Name == b.Name && a.RestartPolicy == b.RestartPolicy && slices.Equal(a.Ports, b.Ports) && slices.Equal(a.Resources.Claims, b.Resources.Claims) &&
		maps.Equal(a.Resources.Requests, b.Resources.Requests) && maps.Equal(a.Resources.Limits, b.Resources.Limits)
}
