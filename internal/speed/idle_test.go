package speed

import (
	"bytes"
	"runtime"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	apiv1 "k8s.io/api/core/v1"
)

const (
	scanInterval = 10 * time.Second
	// idleLoops make a minute, in which all that is done now and then is done once.
	idleLoops = 6
)

// idleFlags make consolidation search after a minute, in place of ten, and find nothing that is worth doing.
var idleFlags = []string{"--balance-similar-node-groups", "--consolidation", "--consolidation-min-saving=0.99", "--scale-down-unneeded-time=1m"}

// BenchmarkIdle profiles a minute of loops at 5,000 nodes, 150,000 pods and 500 groups, and weighs our heap.
func BenchmarkIdle(b *testing.B) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	onEachCloudAt(b, scaled(5000), func(b *testing.B, cloud newAccount, nodes int) {
		for b.Loop() {
			// The profiler cannot be started or stopped from within a bubble.
			var data bytes.Buffer
			if err := pprof.StartCPUProfile(&data); err != nil {
				b.Fatalf("%v: use -artifacts in place of -cpuprofile", err)
			}
			inVirtualTime(b, cloud, busyGroups(nodes), func(w *world) { idle(b, w, nodes) })
			pprof.StopCPUProfile()
			reportShares(b, data.Bytes())
		}
	})
}

func idle(b *testing.B, w *world, nodes int) {
	w.fillNodes()
	runtime.MemProfileRate = 128 << 10
	w.start(idleFlags...)
	w.loop()
	for range idleLoops {
		time.Sleep(scanInterval)
		synctest.Wait()
		inLoop(w.loop)
	}
	if machines, _ := w.requested(); machines != nodes || w.writes() > 0 {
		w.Errorf("the cluster was not idle: it has %d machines after %d writes", machines, w.writes())
	}
	b.ReportMetric(ownHeap(b, "heap.pprof"), "own-MiB")
}

func reportShares(b *testing.B, data []byte) {
	const nanoseconds = 1
	var loops, own, search float64
	for _, sample := range samples(b, "cpu.pprof", data) {
		if len(sample.Label["in"]) == 0 {
			continue
		}
		ms, stack := float64(sample.Value[nanoseconds])/1e6, stackOf(sample)
		if loops += ms; stack.ours() {
			own += ms
		}
		if stack.has("consolidate.(*consolidator).search") {
			search += ms
		}
	}
	// By default nine minutes in ten have no search.
	loops, own = loops-0.9*search, own-0.9*search
	b.ReportMetric(loops/idleLoops, "loop-cpu-ms")
	b.ReportMetric(100*own/loops, "own-%")
	b.ReportMetric(search, "search-cpu-ms")
}

// BenchmarkWeek weighs our heap after a day and after a week, in which every machine is replaced every hour.
func BenchmarkWeek(b *testing.B) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 16 << 10
	var sizes []int
	if chosen("week") {
		if sizes = []int{30}; chosen("large") {
			sizes = append(sizes, 500, 5000)
		}
	}
	onEachCloudAt(b, sizes, func(b *testing.B, cloud newAccount, nodes int) {
		for b.Loop() {
			inVirtualTime(b, cloud, busyGroups(nodes), func(w *world) {
				w.start("--consolidation", "--scale-down-unneeded-time=24h")
				for hour := 1; hour <= 7*24; hour++ {
					if w.replaceMachines(); w.forget != nil {
						w.forget()
					}
					if hour == 24 {
						b.ReportMetric(ownHeap(b, "day.pprof"), "day-MiB")
					}
				}
				b.ReportMetric(ownHeap(b, "week.pprof"), "week-MiB")
			})
		}
	})
}

// replaceMachines takes an hour, with a loop every quarter.
func (w *world) replaceMachines() {
	byGroup := map[string][]*apiv1.Node{}
	for _, node := range w.nodes() {
		group, err := w.provider.NodeGroupForNode(w.ctx, &node)
		if w.must(err); group == nil {
			w.Fatalf("node %s is in no group", node.Name)
		}
		byGroup[group.Id()] = append(byGroup[group.Id()], &node)
	}
	for _, group := range w.provider.NodeGroups(w.ctx) {
		w.must(group.DeleteNodes(w.ctx, byGroup[group.Id()]))
		w.must(group.IncreaseSize(w.ctx, len(byGroup[group.Id()])))
	}
	for range 4 {
		time.Sleep(15 * time.Minute)
		w.syncNodes()
		synctest.Wait()
		w.loop()
	}
}
