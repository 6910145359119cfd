// Package v1beta1 holds the CapacityQuota types of autoscaling.x-k8s.io/v1beta1.
//
// +k8s:deepcopy-gen=package
// +groupName=autoscaling.x-k8s.io
package v1beta1
