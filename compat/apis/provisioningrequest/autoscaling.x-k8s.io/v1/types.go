package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Condition types of a request.
const (
	Accepted       = "Accepted"
	Provisioned    = "Provisioned"
	Failed         = "Failed"
	BookingExpired = "BookingExpired"
)

// The provisioning classes that the core implements.
const (
	ProvisioningClassCheckCapacity           = "check-capacity.autoscaling.x-k8s.io"
	ProvisioningClassBestEffortAtomicScaleUp = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
)

// Annotations by which a pod names the request that it uses up, and that request's class.
const (
	ProvisioningRequestPodAnnotationKey = "autoscaling.x-k8s.io/consume-provisioning-request"
	ProvisioningClassPodAnnotationKey   = "autoscaling.x-k8s.io/provisioning-class-name"
)

// ProvisioningRequest asks for room for a batch of pods before they are created.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type ProvisioningRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ProvisioningRequestSpec   `json:"spec"`
	Status ProvisioningRequestStatus `json:"status,omitempty"`
}

// ProvisioningRequestList is a page of requests.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type ProvisioningRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ProvisioningRequest `json:"items"`
}

// ProvisioningRequestSpec lists the pods and the class that handles them. It cannot be edited.
type ProvisioningRequestSpec struct {
	PodSets               []PodSet             `json:"podSets"`
	ProvisioningClassName string               `json:"provisioningClassName"`
	Parameters            map[string]Parameter `json:"parameters,omitempty"`
}

// ProvisioningRequestStatus is the autoscaler's answer so far.
type ProvisioningRequestStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions               []metav1.Condition `json:"conditions,omitempty"`
	ProvisioningClassDetails map[string]Detail  `json:"provisioningClassDetails,omitempty"`
}

// PodSet is a number of pods made from one template.
type PodSet struct {
	PodTemplateRef Reference `json:"podTemplateRef"`
	Count          int32     `json:"count"`
}

// Reference names an object in the request's namespace.
type Reference struct {
	Name string `json:"name"`
}

// Parameter is a setting passed to the provisioning class.
type Parameter string

// Detail is a value that the provisioning class reports back.
type Detail string
