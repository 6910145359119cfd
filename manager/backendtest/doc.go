// Package backendtest is the conformance suite that every manager.Backend passes.
//
// It runs in virtual time, so the backend must reach its emulator in memory.
package backendtest
