// Command cluster-autoscaler is the unmodified Kubernetes Cluster Autoscaler core with Plimsoll's provider built in.
// It takes upstream's flags and serves upstream's endpoints, so it can replace upstream's image.
package main
