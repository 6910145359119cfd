// Package oceanemu emulates one Spot account's Ocean clusters on AWS, over HTTP or in memory.
//
// It follows Spot's published API. Whatever that leaves open is a switch in [Quirks], and error codes that Spot does
// not publish start with EMULATED_. Settings are kept in the SDK's own types, so their names on the wire are not ours.
// Labels and taints reach a node only through its user data.
//
// It starts no goroutine: time passes whenever it is asked something, so it works inside a synctest bubble.
package oceanemu
