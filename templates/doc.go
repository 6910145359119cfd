// Package templates turns a backend's description of a group into the node that the group would add.
//
// A template errs on the low side: too small a node costs a second scale-up, whereas too large a one buys
// machines that the pending pod does not fit. Estimates give way to what real nodes report, and both give way to
// tags. The package makes no cloud calls. What is particular to AWS is in the files named eks*.go; a backend of
// another cloud brings its own figures, in Candidate.Stock.
package templates
