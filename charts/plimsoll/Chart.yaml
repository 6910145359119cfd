apiVersion: v2
name: plimsoll
description: The Kubernetes Cluster Autoscaler, with a cloud provider that buys nodes by price.
type: application
version: 0.1.0
keywords: [cluster-autoscaler, autoscaling, cost]
annotations:
  licenses: Apache-2.0
