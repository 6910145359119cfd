// Package gke is the backend for the node pools of a GKE cluster, chosen by name or by their role in a Dataproc
// virtual cluster. Each zone of a pool is one group, POOL/ZONE, and is one managed instance group.
//
// It never sets a size. Every write names its machines: createInstances cannot lower a group, and deleteInstances
// leaves Compute Engine no choice of victim. Each write carries a request ID, so it is safe to repeat.
package gke
