apiVersion: v2
name: plimsoll
description: The Kubernetes Cluster Autoscaler, with a cloud provider that buys nodes by price.
type: application
version: 0.1.0
# The core always watches resource.k8s.io/v1, which came with 1.34.
kubeVersion: ">=1.34.0-0"
keywords: [cluster-autoscaler, autoscaling, cost]
annotations:
  licenses: Apache-2.0
