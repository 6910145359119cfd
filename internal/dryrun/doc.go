// Package dryrun runs the real core, with Plimsoll's hooks, on a copy of a cluster and of its groups. Both copies are
// in memory, and the core is given no client that leads anywhere else, so nothing that it does can be a write.
package dryrun
