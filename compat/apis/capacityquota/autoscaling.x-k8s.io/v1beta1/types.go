package v1beta1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Resources that every autoscaler can limit.
const (
	ResourceCPU    ResourceName = "cpu"
	ResourceMemory ResourceName = "memory"
	ResourceNodes  ResourceName = "nodes"
)

// The condition that says whether Status.Used is current, and its reasons.
const (
	ReconciledCondition     = "Reconciled"
	ReconciliationSucceeded = "ReconciliationSucceeded"
	ReconciliationFailed    = "ReconciliationFailed"
)

// CapacityQuota caps the summed capacity of a set of nodes. It has no namespace.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type CapacityQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CapacityQuotaSpec   `json:"spec"`
	Status CapacityQuotaStatus `json:"status,omitempty"`
}

// CapacityQuotaList is a page of quotas.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type CapacityQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CapacityQuota `json:"items"`
}

// CapacityQuotaSpec says which nodes count and how much they may add up to.
type CapacityQuotaSpec struct {
	// Selector picks the nodes. Without one, all of them count.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	Limits   CapacityQuotaLimits   `json:"limits"`
}

// CapacityQuotaLimits holds the caps.
type CapacityQuotaLimits struct {
	Resources ResourceList `json:"resources"`
}

// CapacityQuotaStatus is what the quota controller last saw.
type CapacityQuotaStatus struct {
	Used *CapacityQuotaUsage `json:"used,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
}

// CapacityQuotaUsage holds the selected nodes' total for each capped resource.
type CapacityQuotaUsage struct {
	Resources ResourceList `json:"resources"`
}

// ResourceName is a key of a node's capacity, or ResourceNodes.
type ResourceName string

// ResourceList gives an amount for each resource.
type ResourceList map[ResourceName]resource.Quantity
