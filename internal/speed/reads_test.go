package speed

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	apiv1 "k8s.io/api/core/v1"
)

// read makes each of the calls that the core makes for every node.
func (w *world) read(node *apiv1.Node, now time.Time) {
	group, err := w.provider.NodeGroupForNode(w.ctx, node)
	if group == nil {
		w.Fatalf("node %s is in no group: %v", node.Name, err)
	}
	exists, existsErr := w.provider.HasInstance(w.ctx, node)
	size, sizeErr := group.TargetSize(w.ctx)
	price, priceErr := w.provider.Cost().NodePrice(w.ctx, node, now, now.Add(time.Hour))
	if err := errors.Join(existsErr, sizeErr, priceErr); err != nil || !exists || size == 0 || price <= 0 {
		w.Fatalf("node %s exists: %t, in a group of %d, for %g: %v", node.Name, exists, size, price, err)
	}
}

func TestReadsAllocateNothingAndCallNobody(t *testing.T) {
	for name, cloud := range clouds {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, cloud, busyGroups(20), func(w *world) {
				w.start()
				nodes := w.nodes()
				synctest.Wait()
				calls := w.calls.Load()
				if allocations := testing.AllocsPerRun(100, func() { w.read(&nodes[0], time.Now()) }); allocations > 0 || w.calls.Load() > calls {
					w.Errorf("the reads made %g allocations and %d calls", allocations, w.calls.Load()-calls)
				}
			})
		})
	}
}

// BenchmarkReads times NodeGroupForNode, HasInstance, TargetSize and NodePrice together, among 5,000 nodes.
func BenchmarkReads(b *testing.B) {
	const reads = 200_000
	onEachCloudAt(b, scaled(5000), func(b *testing.B, cloud newAccount, size int) {
		for b.Loop() {
			inVirtualTime(b, cloud, busyGroups(size), func(w *world) {
				w.start()
				nodes, now, next := w.nodes(), time.Now(), 0
				synctest.Wait()
				runtime.GC()
				cpu := cpuTime()
				b.ReportMetric(testing.AllocsPerRun(reads, func() { w.read(&nodes[next%len(nodes)], now); next++ }), "allocs/read")
				b.ReportMetric(float64(cpuTime()-cpu)/reads, "cpu-ns/read")
			})
		}
	})
}
