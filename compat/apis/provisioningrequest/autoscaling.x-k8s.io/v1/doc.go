// Package v1 holds the ProvisioningRequest types of autoscaling.x-k8s.io/v1.
//
// +k8s:deepcopy-gen=package
// +groupName=autoscaling.x-k8s.io
package v1
