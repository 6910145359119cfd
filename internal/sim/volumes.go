package sim

import (
	apiv1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
)

const storageClassName = "zonal"

func storageClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: storageClassName},
		Provisioner:       kubelet.CSIDriver,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

// volume returns a pod's volume, and makes its claim the first time.
func (c *cluster) volume(controller *controller, podName string) apiv1.Volume {
	claim := controller.claims[podName]
	if claim == nil {
		claim = &apiv1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "data-" + podName, Namespace: metav1.NamespaceDefault},
			Spec: apiv1.PersistentVolumeClaimSpec{
				StorageClassName: new(storageClassName),
				AccessModes:      []apiv1.PersistentVolumeAccessMode{apiv1.ReadWriteOnce},
			},
		}
		controller.claims[podName] = claim
		c.must(c.store.save(claim))
		if controller.VolumeZone != "" {
			c.provision(claim, controller.VolumeZone)
		}
	}
	return apiv1.Volume{Name: "data", VolumeSource: apiv1.VolumeSource{
		PersistentVolumeClaim: &apiv1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
	}}
}

// provision binds a claim to a new volume in the zone, unless it has one.
func (c *cluster) provision(claim *apiv1.PersistentVolumeClaim, zone string) {
	if claim.Spec.VolumeName != "" {
		return
	}
	inZone := apiv1.NodeSelectorRequirement{Key: apiv1.LabelTopologyZone, Operator: apiv1.NodeSelectorOpIn, Values: []string{zone}}
	c.must(c.store.save(&apiv1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name},
		Spec: apiv1.PersistentVolumeSpec{
			StorageClassName: storageClassName,
			ClaimRef:         &apiv1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: apiv1.PersistentVolumeSource{
				CSI: &apiv1.CSIPersistentVolumeSource{Driver: kubelet.CSIDriver, VolumeHandle: claim.Name},
			},
			NodeAffinity: &apiv1.VolumeNodeAffinity{Required: &apiv1.NodeSelector{
				NodeSelectorTerms: []apiv1.NodeSelectorTerm{{MatchExpressions: []apiv1.NodeSelectorRequirement{inZone}}},
			}},
		},
	}))
	claim.Annotations = map[string]string{storagehelpers.AnnBindCompleted: "yes"}
	claim.Spec.VolumeName, claim.Status.Phase = claim.Name, apiv1.ClaimBound
	c.must(c.store.save(claim))
}
