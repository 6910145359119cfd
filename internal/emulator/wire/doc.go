// Package wire holds what emulators share whatever their protocol: faults by operation, reads that lag, and a
// transport that reaches a handler in memory.
package wire
