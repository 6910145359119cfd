package v1beta1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CapacityBuffer asks for spare room in the cluster, counted in copies of one pod.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type CapacityBuffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CapacityBufferSpec   `json:"spec"`
	Status CapacityBufferStatus `json:"status,omitempty"`
}

// CapacityBufferList is a page of buffers.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type CapacityBufferList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CapacityBuffer `json:"items"`
}

// CapacityBufferSpec names the pod, through one of the two references, and how many copies to keep room for.
type CapacityBufferSpec struct {
	ProvisioningStrategy *string         `json:"provisioningStrategy,omitempty"`
	PodTemplateRef       *LocalObjectRef `json:"podTemplateRef,omitempty"`
	ScalableRef          *ScalableRef    `json:"scalableRef,omitempty"`
	Replicas             *int32          `json:"replicas,omitempty"`
	// Percentage is a share of the replicas that ScalableRef has now.
	Percentage *int32 `json:"percentage,omitempty"`
	// Limits caps the summed requests of all copies.
	Limits *ResourceList `json:"limits,omitempty"`
}

// CapacityBufferStatus is the spec as resolved into one pod template and a count.
type CapacityBufferStatus struct {
	PodTemplateRef        *LocalObjectRef `json:"podTemplateRef,omitempty"`
	Replicas              *int32          `json:"replicas,omitempty"`
	PodTemplateGeneration *int64          `json:"podTemplateGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions           []metav1.Condition `json:"conditions,omitempty"`
	ProvisioningStrategy *string            `json:"provisioningStrategy,omitempty"`
}

// LocalObjectRef names an object in the buffer's namespace.
type LocalObjectRef struct {
	Name string `json:"name"`
}

// ScalableRef names a workload in the buffer's namespace that has a scale subresource.
type ScalableRef struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// ResourceName is a resource that pods request, such as cpu.
type ResourceName string

// ResourceList gives an amount for each resource.
type ResourceList map[ResourceName]resource.Quantity
