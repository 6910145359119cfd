// Package consolidate removes nodes whose pods fit elsewhere, and replaces nodes by cheaper ones.
//
// It evicts nothing itself. It buys the new nodes, waits until they are Ready, and then shows the old ones to the
// core's planner, a few at a time, as candidates that are under the utilisation threshold and have been unneeded for
// long enough. The planner's own simulation and drain rules have the last word, and the core's actuator drains.
// The usher only orders that drain's evictions, and moves soft taints between them, so that pods land as planned.
//
// All state is in memory, and all code but the usher runs on the core's loop. After a restart a new node is an
// ordinary spare that the core removes, and the first loop has the soft taints taken off.
package consolidate
