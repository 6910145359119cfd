package objects

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apiv1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is any of the API's built-in objects.
type Object interface {
	runtime.Object
	metav1.Object
}

// Kind is a kind of object that the core reads.
type Kind schema.GroupVersionKind

// The kinds that callers name.
var (
	Nodes                  = Kind(apiv1.SchemeGroupVersion.WithKind("Node"))
	Pods                   = Kind(apiv1.SchemeGroupVersion.WithKind("Pod"))
	Claims                 = Kind(apiv1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
	Volumes                = Kind(apiv1.SchemeGroupVersion.WithKind("PersistentVolume"))
	ConfigMaps             = Kind(apiv1.SchemeGroupVersion.WithKind("ConfigMap"))
	ReplicationControllers = Kind(apiv1.SchemeGroupVersion.WithKind("ReplicationController"))
	DaemonSets             = Kind(appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
	ReplicaSets            = Kind(appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
	StatefulSets           = Kind(appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
	Jobs                   = Kind(batchv1.SchemeGroupVersion.WithKind("Job"))
	Budgets                = Kind(policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"))
	CSINodes               = Kind(storagev1.SchemeGroupVersion.WithKind("CSINode"))
	ResourceClaims         = Kind(resourcev1.SchemeGroupVersion.WithKind("ResourceClaim"))
)

// Each of these lists holds the one before it.
var (
	// ForTemplates are the kinds that shape a group's template.
	ForTemplates = []Kind{
		Nodes, DaemonSets, CSINodes, Kind(storagev1.SchemeGroupVersion.WithKind("CSIDriver")),
		Kind(resourcev1.SchemeGroupVersion.WithKind("DeviceClass")), Kind(resourcev1.SchemeGroupVersion.WithKind("ResourceSlice")),
	}
	// ForScheduling are those that decide where a pod fits.
	ForScheduling = slices.Concat(ForTemplates, []Kind{
		Pods, Claims, Volumes, ResourceClaims, Kind(apiv1.SchemeGroupVersion.WithKind("Namespace")),
		Kind(storagev1.SchemeGroupVersion.WithKind("StorageClass")), Kind(storagev1.SchemeGroupVersion.WithKind("CSIStorageCapacity")),
	})
	// ForDraining are those that decide whether a node can be emptied.
	ForDraining = slices.Concat(ForScheduling, []Kind{Budgets, ReplicaSets, StatefulSets, Jobs, ReplicationControllers})
)

// Resource is the kind's name in URLs.
func (k Kind) Resource() schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind(k))
	return plural
}

// Set is a cluster at one moment. Its objects and slices are shared between copies, so none is changed in place.
type Set map[Kind][]Object

// All returns a set's objects of one kind, which must be that of T.
func All[T Object](s Set, kind Kind) []T {
	all := make([]T, len(s[kind]))
	for i, object := range s[kind] {
		all[i] = object.(T)
	}
	return all
}

// With returns a set with other objects of one kind.
func With[T Object](s Set, kind Kind, all []T) Set {
	changed := Set{}
	maps.Copy(changed, s)
	changed[kind] = make([]Object, len(all))
	for i, object := range all {
		changed[kind][i] = object
	}
	return changed
}

// Nodes returns the nodes.
func (s Set) Nodes() []*apiv1.Node { return All[*apiv1.Node](s, Nodes) }

// Pods returns the pods.
func (s Set) Pods() []*apiv1.Pod { return All[*apiv1.Pod](s, Pods) }

// Region is the first region that a node's label names, or empty.
func (s Set) Region() string {
	for _, node := range s[Nodes] {
		if region := node.GetLabels()[apiv1.LabelTopologyRegion]; region != "" {
			return region
		}
	}
	return ""
}
