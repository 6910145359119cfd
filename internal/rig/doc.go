// Package rig runs any autoscaler binary as a process against a real Kubernetes control plane.
//
// etcd, kube-apiserver, kube-scheduler and kube-controller-manager are Go tools of this module, so Go alone runs
// them. Only the kubelet is played. Everything listens on loopback, and every child process dies with its parent.
//
// A [ControlPlane] takes seconds to start, so tests share one. Each makes a [Cluster] on it, with a namespace, nodes
// and autoscalers of its own, and they can run in parallel: to one autoscaler, the others' nodes are foreign.
package rig
