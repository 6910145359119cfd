package speed

import (
	"context"
	"path"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	apiv1 "k8s.io/api/core/v1"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

const (
	usualLatency = 50 * time.Millisecond
	// stockPatience is the CPU time that the stock core is given. With spread it would take many minutes.
	stockPatience = 100 * time.Second
)

// burst is a way in which pods come to an empty cluster.
type burst struct {
	name       string
	spread     bool
	spansZones bool
	flags      []string
	// hasTarget is true for those that are compared with the stock core, and run on every cloud and at ten times the size.
	hasTarget bool
}

var bursts = []burst{
	{name: "plain", hasTarget: true},
	{name: "spread", spread: true, hasTarget: true},
	{name: "balanced", spread: true, flags: []string{"--balance-similar-node-groups"}},
	{name: "multizone", spread: true, spansZones: true},
	// Too few nodes are allowed for a plan, so the core's estimates decide.
	{name: "capped", flags: []string{"--max-nodes-total=3"}},
}

// BenchmarkBurst times 3,000 pods and 216 empty groups, from start until 99% of the CPUs have been requested.
func BenchmarkBurst(b *testing.B) {
	onEachCloud(b, func(b *testing.B, cloud newAccount) {
		for _, kind := range bursts {
			sizes := scaled(3000)
			if !kind.hasTarget {
				if sizes = sizes[:2]; path.Base(b.Name()) != wiring.DefaultProvider {
					continue
				}
			}
			b.Run(kind.name, func(b *testing.B) {
				atSizes(b, sizes, func(b *testing.B, pods int) {
					for b.Loop() {
						kind.compare(b, cloud, pods)
					}
				})
			})
		}
	})
}

func (kind burst) compare(b *testing.B, cloud newAccount, pods int) {
	own := kind.run(b, cloud, pods, 0)
	b.ReportMetric(own.wall.Seconds(), "s")
	b.ReportMetric(own.cpu.Seconds(), "cpu-s")
	b.ReportMetric(float64(own.loops), "loops")
	b.ReportMetric(float64(own.cpus), "CPUs-bought")
	if kind.hasTarget && pods == 3000 && chosen("stock") {
		stock := kind.run(b, cloud, pods, stockPatience)
		b.ReportMetric(stock.wall.Seconds(), "stock-s")
		b.ReportMetric(stock.cpu.Seconds(), "stock-cpu-s")
		b.ReportMetric(float64(stock.cpus), "stock-CPUs-bought")
		b.ReportMetric(stock.wall.Seconds()/own.wall.Seconds(), "times-as-fast")
	}
}

// progress is what has been requested at the end of a loop.
type progress struct {
	wall, cpu   time.Duration
	loops, cpus int
}

// run loops until nothing more is bought, and returns the first loop that reached 99% of that. With a budget of
// CPU time it runs the stock core, and the result is a lower bound if that runs out.
func (kind burst) run(b *testing.B, cloud newAccount, pods int, budget time.Duration) progress {
	groups := emptyGroups(pods * 216 / 3000)
	for i := range groups {
		if kind.spansZones {
			groups[i].zone = everyZone
		}
	}
	w := newWorld(b, cloud, groups)
	defer w.stop()
	w.deploy(pendingPods(pods, kind.spread))
	w.setLatency(usualLatency)
	runtime.GC()

	began, cpuBefore, flags := time.Now(), cpuTime(), kind.flags
	if budget > 0 {
		flags = append(slices.Clip(flags), "--expander=least-waste")
		w.insteadOfHooks = func(core *coreoptions.AutoscalerOptions) { giveUpAt(core, cpuBefore+budget) }
	}
	w.start(flags...)
	var history []progress
	for len(history) < 2 || history[len(history)-1].cpus > history[len(history)-2].cpus {
		w.loop()
		_, cpus := w.requested()
		history = append(history, progress{time.Since(began), cpuTime() - cpuBefore, len(history) + 1, cpus})
	}
	total := history[len(history)-1].cpus
	if total == 0 && budget == 0 {
		b.Fatalf("nothing was bought: %v", w.provider.Findings())
	}
	return history[slices.IndexFunc(history, func(p progress) bool { return 100*p.cpus >= 99*total })]
}

// cpuTime is that of the whole process, emulators included.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// giveUpAt makes the core skip all packing once the process has used so much CPU time.
func giveUpAt(core *coreoptions.AutoscalerOptions, limit time.Duration) {
	build := core.EstimatorBuilder
	core.EstimatorBuilder = func(cluster clustersnapshot.ClusterSnapshot, limits estimator.EstimationContext) estimator.Estimator {
		if cpuTime() > limit {
			return noEstimate{}
		}
		return build(cluster, limits)
	}
}

type noEstimate struct{}

func (noEstimate) Estimate(context.Context, []estimator.PodEquivalenceGroup, *framework.NodeInfo, ca.NodeGroup) (int, []*apiv1.Pod) {
	return 0, nil
}
