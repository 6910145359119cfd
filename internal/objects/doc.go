// Package objects reads what the autoscaler watches in a cluster, from its API server or from the saved output of
// kubectl get. It never writes.
package objects
