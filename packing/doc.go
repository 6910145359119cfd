// Package packing finds cheap sets of nodes for pods. It knows nothing of
// Kubernetes or of any cloud: pods and nodes are vectors of resources.
//
// [Problem.LowerBound] is a price that no packing can beat, and
// [Problem.Cover] is a packing that comes close to it.
//
// The Kubernetes scheduler follows no packing: it spreads. So [Problem.Buy]
// judges a set of nodes by rehearsing what that scheduler would do with it, in
// several orders of pods and nodes. [Cluster.Consolidate] gives each pod a
// place, as evictions can be paced so that pods go there.
//
// Both pack tightly. A [Prospect] says what free room is worth, to
// [Cluster.Consolidate] and to [Problem.Pad].
//
// Work is limited by a number of steps, so without a deadline equal input
// gives equal output on any machine. A step is a few
// nanoseconds of arithmetic.
package packing
