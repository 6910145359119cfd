package gke

import (
	"cmp"
	"fmt"
	"math"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// stock estimates the node. The reservations are GKE's published formula, and count only where kube-env has none.
func (m *machine) stock() *templates.Stock {
	stock := &templates.Stock{
		// The kernel takes a 64th, about 80 MiB and a little more. This is rounded against us.
		MemoryBytes: max(m.MemoryMb-m.MemoryMb/50-100, 0) * mib,
	}
	if m.pool.MaxPodsConstraint != nil {
		stock.MaxPods = m.pool.MaxPodsConstraint.MaxPodsPerNode
	}

	var diskReserveGiB int64
	if ssds := m.ephemeralSSDs(); ssds > 0 {
		stock.FilesystemBytes, diskReserveGiB = ssds*localSSDGiB*gib/50*49, min(25+25*ssds, 100)
	} else if size := m.bootGiB(); size > 0 {
		// Container-Optimized OS takes more of a small disk, and Ubuntu more of a large one.
		stock.FilesystemBytes = max(size*gib-max(size*gib*16/1000+4400*mib, size*gib*31/1000+300*mib), 0)
		diskReserveGiB = min((size+1)/2, (size*35+99)/100+6, 100)
	}
	stock.FilesystemBytes = stock.FilesystemBytes / mib * mib

	milliCPUs := marginal(m.GuestCpus, []band{{1, 60}, {2, 10}, {4, 5}, {math.MaxInt32, 2.5}})
	if m.IsSharedCpu {
		milliCPUs = 1060
	}
	if stock.MaxPods > 110 {
		milliCPUs += 400
	}
	memoryMiB := int64(255)
	if m.MemoryMb > 1024 {
		// The bands are in GiB here, which reserves a little more than GKE's thousands of MiB.
		memoryMiB = marginal(m.MemoryMb, []band{{4 << 10, 0.25}, {8 << 10, 0.2}, {16 << 10, 0.1}, {128 << 10, 0.06}, {math.MaxInt32, 0.02}})
	}
	if m.config.GcfsConfig != nil && m.config.GcfsConfig.Enabled {
		memoryMiB += memoryMiB/25 + 1
	}
	stock.Reserved = map[string]string{
		string(apiv1.ResourceCPU):              fmt.Sprintf("%dm", milliCPUs),
		string(apiv1.ResourceMemory):           fmt.Sprintf("%dMi", memoryMiB),
		string(apiv1.ResourceEphemeralStorage): fmt.Sprintf("%dGi", diskReserveGiB),
	}
	return stock
}

// band is a rate on the part of an amount that lies between the band before and upTo.
type band struct {
	upTo int64
	rate float64
}

func marginal(amount int64, bands []band) int64 {
	sum, from := 0.0, int64(0)
	for _, b := range bands {
		sum, from = sum+float64(max(min(amount, b.upTo)-from, 0))*b.rate, b.upTo
	}
	return int64(math.Ceil(sum))
}

// ephemeralSSDs counts the local SSDs that hold the kubelet's directory. Others leave the node's size alone.
func (m *machine) ephemeralSSDs() int64 {
	count := m.launchTemplate.env.EphemeralSSDs
	if config := m.config.EphemeralStorageLocalSsdConfig; config != nil {
		// For a type with SSDs of its own, a count of zero means all of them.
		count = cmp.Or(count, config.LocalSsdCount, max(m.bundledSSDs()-config.DataCacheCount, 0))
	}
	return count
}

func (m *machine) bootGiB() int64 {
	for _, disk := range m.disks {
		if disk.Boot && disk.InitializeParams != nil && disk.InitializeParams.DiskSizeGb > 0 {
			return disk.InitializeParams.DiskSizeGb
		}
	}
	return m.config.DiskSizeGb
}
