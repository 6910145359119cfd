package speed

import (
	"fmt"
	"runtime"
	"testing"
	"time"
)

// BenchmarkStart times 500 groups and 5,000 nodes, at 50 ms a call, from start until the first loop has ended.
func BenchmarkStart(b *testing.B) {
	onEachCloudAt(b, scaled(500), func(b *testing.B, cloud newAccount, groups int) {
		for b.Loop() {
			w := newWorld(b, cloud, busyGroups(10*groups))
			w.setLatency(usualLatency)
			runtime.GC()
			began, cpuBefore := time.Now(), cpuTime()
			// Otherwise the loop would set about removing these empty nodes.
			w.start("--scale-down-enabled=false")
			w.loop()
			b.ReportMetric(time.Since(began).Seconds(), "s")
			b.ReportMetric((cpuTime() - cpuBefore).Seconds(), "cpu-s")
			b.ReportMetric(float64(w.calls.Load()), "calls")
			unread := 0
			for _, view := range w.provider.Snapshot().Groups() {
				if view.Template.Node == nil {
					unread++
				}
			}
			b.ReportMetric(float64(unread), "groups-unread")
			w.stop()
		}
	})
}

// BenchmarkRest counts the calls that 500 groups cost, prices included, and the CPU time that goes with them.
func BenchmarkRest(b *testing.B) {
	const minutes = 15
	onEachCloudAt(b, scaled(500), func(b *testing.B, cloud newAccount, groups int) {
		for b.Loop() {
			inVirtualTime(b, cloud, busyGroups(10*groups), func(w *world) {
				w.start()
				time.Sleep(2 * time.Minute)
				calls, cpu := w.calls.Load(), cpuTime()
				time.Sleep(minutes * time.Minute)
				b.ReportMetric(float64(w.calls.Load()-calls)/minutes, "calls/min")
				b.ReportMetric((cpuTime()-cpu).Seconds()/minutes, "cpu-s/min")
			})
		}
	})
}

// BenchmarkSlowCloud times a minute's loops by the clock that only waiting moves, while each call takes 5 s.
func BenchmarkSlowCloud(b *testing.B) {
	onEachCloudAt(b, scaled(500), func(b *testing.B, cloud newAccount, groups int) {
		for b.Loop() {
			inVirtualTime(b, cloud, busyGroups(10*groups), func(w *world) {
				w.start("--scale-down-enabled=false")
				w.setLatency(5 * time.Second)
				calls, held := w.calls.Load(), time.Duration(0)
				for range idleLoops {
					time.Sleep(scanInterval)
					began := time.Now()
					w.loop()
					held += time.Since(began)
				}
				b.ReportMetric(held.Seconds(), "held-s")
				b.ReportMetric(float64(w.calls.Load()-calls), "calls")
			})
		}
	})
}

// BenchmarkRemoval counts the writes by which the core removes 100 empty nodes of one group at once.
func BenchmarkRemoval(b *testing.B) {
	onEachCloudAt(b, scaled(100), func(b *testing.B, cloud newAccount, nodes int) {
		for b.Loop() {
			inVirtualTime(b, cloud, []group{{name: "leaving", size: nodes}}, func(w *world) {
				w.setLatency(usualLatency)
				w.start("--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=0s", fmt.Sprint("--max-scale-down-parallelism=", nodes))
				for range idleLoops {
					w.loop()
					time.Sleep(scanInterval)
				}
				// Some clouds take one batch at a time.
				time.Sleep(time.Duration(nodes) * scanInterval)
				if left, _ := w.requested(); left > 0 {
					w.Errorf("%d machines are left", left)
				}
				b.ReportMetric(float64(w.writes()), "writes")
			})
		}
	})
}
