package ocean

import (
	"fmt"
	"math"

	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Ocean's defaults for a cluster.
const (
	defaultMaxNodes     = 1000
	defaultMaxCPUs      = 1000
	defaultMaxMemoryGiB = 4000
)

// usage is an amount of each thing that a cluster limits.
type usage struct{ nodes, cpus, memoryGiB float64 }

func (u *usage) add(each usage, n int) {
	u.nodes += each.nodes * float64(n)
	u.cpus += each.cpus * float64(n)
	u.memoryGiB += each.memoryGiB * float64(n)
}

// largest is the most that one machine of the launch spec can use, as Ocean picks the type.
func (l *ledger) largest() usage {
	most := usage{nodes: 1}
	if p := l.description.Purchase; p != nil {
		for _, shape := range p.Types {
			most.cpus, most.memoryGiB = max(most.cpus, shape.CPUs), max(most.memoryGiB, shape.MemoryGiB)
		}
	}
	return most
}

func (c *cluster) sizeOf(n node) usage {
	if m, ok := catalogue.Builtin().Lookup(n.InstanceType); ok {
		return usage{1, float64(m.CPUs), float64(m.MemoryMiB) / 1024}
	}
	size := c.ledger(n.LaunchSpecID).largest()
	return usage{1, max(size.cpus, math.Ceil(n.AllocatableMilliCPU/1000)), max(size.memoryGiB, math.Ceil(n.AllocatableMemoryInMiB/1024))}
}

// bounds are the sizes between which a launch spec may move now. Whether Spot enforces any limit on these calls is
// not known, so all are enforced here.
type bounds struct {
	// own is from the launch spec and --nodes. Limits is that, narrowed by what the rest of the cluster leaves.
	manager.Limits
	own manager.Limits
	// live counts the nodes, and room how many more may be launched beside those in doubt.
	live, room int
	// clusterFull names the cluster's limit that leaves no room, if one does.
	clusterFull string
}

// census is what the launch specs of a cluster have between them.
type census struct {
	// live counts each one's nodes. spare is how many of them all may go.
	live  map[string]int
	spare int
	// used includes the machines in doubt.
	used usage
}

func (c *cluster) census() census {
	all := census{live: map[string]int{}}
	for _, n := range c.current {
		if !c.isDetached(n) {
			all.used.add(c.sizeOf(n), 1)
			all.live[n.LaunchSpecID]++
		}
	}
	all.spare = max(int(all.used.nodes-c.config.Capacity.Minimum), 0)
	for _, l := range c.ledgers {
		all.used.add(l.largest(), l.possible())
	}
	return all
}

func (c *cluster) bounds(spec *launchSpec, all census) bounds {
	b, used := bounds{live: all.live[spec.ID]}, all.used
	maxNodes, caps := ptr.Deref(c.config.Capacity.Maximum, defaultMaxNodes), c.config.AutoScaler.ResourceLimits
	b.own.Min = int(ptr.Deref(spec.ResourceLimits.MinInstanceCount, 0))
	b.own.Max = max(int(ptr.Deref(spec.ResourceLimits.MaxInstanceCount, maxNodes)), b.own.Min)
	if named, ok := c.named[spec.ID]; ok {
		b.own = named.Within(b.own)
	}

	l := c.ledger(spec.ID)
	size, each := b.live+l.possible(), l.largest()
	b.room, b.Max = max(b.own.Max-size, 0), b.own.Max
	for _, limit := range []struct {
		name             string
		most, used, each float64
	}{
		{"nodes", maxNodes, used.nodes, each.nodes},
		{"vCPUs", ptr.Deref(caps.MaxVCPU, defaultMaxCPUs), used.cpus, each.cpus},
		{"GiB of memory", ptr.Deref(caps.MaxMemoryGiB, defaultMaxMemoryGiB), used.memoryGiB, each.memoryGiB},
	} {
		if fit := math.Floor(max(limit.most-limit.used, 0) / limit.each); limit.each > 0 && fit < float64(b.room) {
			b.room, b.Max = int(fit), size+int(fit)
			if b.room == 0 {
				b.clusterFull = fmt.Sprintf("the Ocean cluster allows %g %s", limit.most, limit.name)
			}
		}
	}
	b.Min = min(max(b.own.Min, b.live-all.spare), b.Max)
	return b
}
