// Package asg is the backend for AWS Auto Scaling groups.
//
// The API makes it easy to lose a node. Desired capacity is an absolute figure with no compare-and-set, lowering
// it lets AWS choose a victim, reads may lag behind writes, and a repeated termination may lower it twice. So
// every write starts from a fresh read, corrected by a ledger of our own recent writes, and none is repeated
// blindly. docs/reliability.md has the rules and their limits.
package asg
