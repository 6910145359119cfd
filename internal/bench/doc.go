// Package bench measures what autoscalers cost. Its command is internal/bench/cost, and docs/performance.md has
// the method and the results.
//
// A [Case] is a seeded workload that settles at a peak and at the trough after it, where its bill is compared with
// a lower bound. It runs in the simulator or on a real control plane, where Karpenter can take part. [Days] is work
// that comes and goes over days, in the simulator.
package bench
