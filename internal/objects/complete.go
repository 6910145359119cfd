package objects

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/drain"
)

// Complete makes up for what a file leaves out, or what changed between two listings, where the core would
// otherwise stop or take every pod for an orphan.
func (s Set) Complete() Set {
	s = With(s, Pods, s.Pods())
	s.addCSINodes()
	s.pinUnknownClaims()
	for _, kind := range []Kind{DaemonSets, ReplicaSets, StatefulSets, Jobs, ReplicationControllers} {
		if _, listed := s[kind]; !listed {
			s[kind] = s.owners(kind)
		}
	}
	return s
}

// Names returns the names of a kind's objects.
func (s Set) Names(kind Kind) sets.Set[types.NamespacedName] {
	names := make(sets.Set[types.NamespacedName], len(s[kind]))
	for _, object := range s[kind] {
		names.Insert(types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()})
	}
	return names
}

func (s Set) addCSINodes() {
	known := s.Names(CSINodes)
	s[CSINodes] = slices.Clip(s[CSINodes])
	for _, node := range s[Nodes] {
		if !known.Has(types.NamespacedName{Name: node.GetName()}) {
			s[CSINodes] = append(s[CSINodes], &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.GetName()}})
		}
	}
}

// pinUnknownClaims keeps a running pod whose devices are unknown where it is.
func (s Set) pinUnknownClaims() {
	known := s.Names(ResourceClaims)
	for i, pod := range s.Pods() {
		unknown := slices.ContainsFunc(pod.Spec.ResourceClaims, func(claim apiv1.PodResourceClaim) bool {
			name, _, _ := resourceclaim.Name(pod, &claim)
			return name == nil || !known.Has(types.NamespacedName{Namespace: pod.Namespace, Name: *name})
		})
		if unknown && pod.Spec.NodeName != "" {
			pod = pod.DeepCopy()
			pod.Spec.ResourceClaims = nil
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, drain.PodSafeToEvictKey, "false")
			s[Pods][i] = pod
		}
	}
}

// owners makes the controllers of one kind from their pods.
func (s Set) owners(kind Kind) []Object {
	owned := map[string][]*apiv1.Pod{}
	for _, pod := range s.Pods() {
		if ref := metav1.GetControllerOfNoCopy(pod); ref != nil && ref.Kind == kind.Kind {
			owned[pod.Namespace+"/"+ref.Name] = append(owned[pod.Namespace+"/"+ref.Name], pod)
		}
	}
	var owners []Object
	for _, key := range slices.Sorted(maps.Keys(owned)) {
		pods := owned[key]
		blank, _ := scheme.Scheme.New(schema.GroupVersionKind(kind)) // The scheme has all our kinds.
		owner, ref := blank.(Object), metav1.GetControllerOfNoCopy(pods[0])
		owner.SetNamespace(pods[0].Namespace)
		owner.SetName(ref.Name)
		owner.SetUID(ref.UID)
		switch o := owner.(type) {
		case *appsv1.ReplicaSet:
			o.Spec.Replicas = new(int32(len(pods)))
		case *appsv1.DaemonSet:
			// A pod's affinity names its node, in place of the DaemonSet's own. One that runs on most nodes is taken to
			// run on any, and the others on no new kind of node.
			spec := pods[0].Spec
			spec.NodeName = ""
			if 2*len(pods) >= len(s[Nodes]) {
				spec.Affinity = nil
			}
			o.Spec.Template = apiv1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pods[0].Labels}, Spec: spec}
		}
		owners = append(owners, owner)
	}
	return owners
}
