// Package gkeemu emulates one GKE cluster, its instance groups in Compute Engine, and the region's Dataproc clusters.
// It speaks the three REST APIs at one address, in memory or on loopback, and moves by the clock when looked at.
//
// It follows Google's API reference, and was never compared with the real service. Reads of instance groups and lists
// of instances lag by wire.Faults.SetReadLag. A read of one instance is taken to be current.
package gkeemu
