// Package measure turns pods and nodes into the vectors of package packing, and
// takes its answers back to the core's scheduler simulation to be confirmed.
package measure
