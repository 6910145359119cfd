// Package manager keeps the state of every cloud's groups and applies the size rules, once for all clouds.
//
// Reads come from an immutable [Snapshot], with no lock and no network. A write shows in the next snapshot,
// and a listing that was in flight during the write does not undo it. A group's target size is its live
// instances plus one placeholder for each machine that is still awaited.
//
// A fault belongs to one group or one backend. It becomes a finding, and the rest carry on.
package manager
