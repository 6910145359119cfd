// Package speed holds the benchmarks of docs/performance.md. Each runs the real core and provider, built as production
// builds them, on a fake API server and on every emulated cloud.
//
// The slow runs are chosen by the variable SPEED: "large" adds the sizes that are ten times the target's,
// "stock" adds the core without our hooks, and "week" adds a week of virtual time.
package speed
