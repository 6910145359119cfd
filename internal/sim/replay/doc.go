// Package replay brings recorded facts to the simulator: a [Trace] of the pods that a cluster ran, and a spot
// [Market]. Both plimsoll simulate and the cost benchmark use it, and docs/simulate.md has the formats.
package replay
