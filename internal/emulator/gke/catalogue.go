package gkeemu

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	compute "google.golang.org/api/compute/v1"
)

// families holds made-up hourly rates for a vCPU. A GiB costs an eighth of that.
var families = map[string]float64{"e2": 0.022, "n1": 0.032, "n2": 0.031, "n2d": 0.027, "c3": 0.035, "t2a": 0.025, "g2": 0.025}

const (
	gibPerCPURate = 1.0 / 8
	spotShare     = 0.3
	gpuPerHour    = 0.4
	// The rates of disks are for a GiB and month.
	diskRate, ssdRate = 0.1, 0.08
)

var catalogue = sync.OnceValue(func() map[string]*compute.MachineType {
	types := map[string]*compute.MachineType{}
	add := func(name string, cpus, memoryMiB int64) *compute.MachineType {
		types[name] = &compute.MachineType{Name: name, GuestCpus: cpus, MemoryMb: memoryMiB, Architecture: "X86_64"}
		return types[name]
	}
	for _, cpus := range []int64{2, 4, 8, 16, 32, 48, 64, 96} {
		for _, family := range []string{"e2", "n2", "n2d", "c3"} {
			for class, perCPU := range map[string]int64{"highcpu": 1024, "standard": 4096, "highmem": 8192} {
				add(fmt.Sprintf("%s-%s-%d", family, class, cpus), cpus, cpus*perCPU)
			}
		}
		add(fmt.Sprintf("n1-standard-%d", cpus), cpus, cpus*3840)
		add(fmt.Sprintf("t2a-standard-%d", cpus), cpus, cpus*4096).Architecture = "ARM64"
	}
	add("e2-medium", 2, 4096).IsSharedCpu = true
	add("n2-custom-6-12288", 6, 12288)
	add("c3-standard-8-lssd", 8, 32768).BundledLocalSsds = &compute.BundledLocalSsds{PartitionCount: 2}
	add("g2-standard-8", 8, 32768).Accelerators = []*compute.MachineTypeAccelerators{{GuestAcceleratorType: "nvidia-l4", GuestAcceleratorCount: 1}}
	return types
})

// MachineType describes a type, or is nil. The result must not be changed.
func MachineType(name string) *compute.MachineType { return catalogue()[name] }

// MachineTypes lists the types' names.
func MachineTypes() []string { return slices.Sorted(maps.Keys(catalogue())) }

// PerHour is what a machine is charged at, with its disks.
func (i *Instance) PerHour() float64 {
	t := MachineType(i.Type)
	family, _, _ := strings.Cut(i.Type, "-")
	cpus, ssds := float64(t.GuestCpus), i.Pool.LocalSSDs
	if t.IsSharedCpu {
		cpus = 1
	}
	_, gpus := i.Pool.Accelerators(i.Type)
	price := families[family]*(cpus+float64(t.MemoryMb)/1024*gibPerCPURate) + float64(gpus)*gpuPerHour
	if t.BundledLocalSsds != nil {
		price, ssds = price+float64(t.BundledLocalSsds.PartitionCount)*375*ssdRate/730, 0
	}
	if i.Pool.Spot || i.Pool.Preemptible {
		price *= spotShare
	}
	return price + (float64(i.Pool.DiskGiB)*diskRate+float64(ssds)*375*ssdRate)/730
}

// Rates is a rates file that gives the prices of PerHour.
func Rates() []byte {
	rates := map[string]float64{"nvidia-l4": gpuPerHour, "nvidia-tesla-t4": gpuPerHour, "pd-balanced-gib-month": diskRate, "local-ssd-gib-month": ssdRate}
	for family, rate := range families {
		rates[family+"-vcpu"], rates[family+"-gib"] = rate, rate*gibPerCPURate
	}
	text := []byte("Machine type,Price,Market\n")
	for _, item := range slices.Sorted(maps.Keys(rates)) {
		text = fmt.Appendf(text, "%s,%.8f,on-demand\n%[1]s,%.8[3]f,spot\n", item, rates[item], rates[item]*spotShare)
	}
	return text
}
