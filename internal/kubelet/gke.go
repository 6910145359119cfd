package kubelet

import (
	"fmt"
	"strings"

	apiv1 "k8s.io/api/core/v1"

	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
)

// GKEMachines returns the machines of all the emulator's instances.
func GKEMachines(cloud *gkeemu.Emulator) []Machine {
	var machines []Machine
	for _, instance := range cloud.Instances() {
		machines = append(machines, FromGKE(instance))
	}
	return machines
}

// GKENodeName names a machine's node. A recreated machine would reuse its name, which a Fleet could not tell from the
// earlier one's, so it gets a suffix. Its provider ID stays the same, as on GKE.
func GKENodeName(instance gkeemu.Instance) string {
	if instance.Life == 0 {
		return instance.Name
	}
	return fmt.Sprintf("%s-life%d", instance.Name, instance.Life)
}

// FromGKE describes one of the emulator's instances, running Container-Optimized OS.
func FromGKE(instance gkeemu.Instance) Machine {
	pool, hardware := instance.Pool, gkeemu.MachineType(instance.Type)
	nominal := hardware.MemoryMb * mib
	m := Machine{
		Name: GKENodeName(instance), ProviderID: instance.ProviderID, Group: pool.Name,
		Started: instance.LaunchedAt, Stopping: !instance.TerminatingAt.IsZero(),
		Type: instance.Type, Region: gkeemu.Region, Zone: instance.Zone, OS: Plain,
		CPUs: hardware.GuestCpus, MemoryMiB: hardware.MemoryMb,
		MemoryBytes: (nominal - nominal/64 - min(nominal/600, 248*mib) - 84*mib) / (4 * kib) * (4 * kib),
		// A disk of 100 GiB gives the 98831908Ki of Google's documentation.
		DiskBytes: 98831908*kib + (pool.DiskGiB-100)*gib/64*63,
		Labels:    pool.NodeLabels(), Taints: pool.Taints, KubeReserved: pool.KubeReserved(), MaxPods: pool.MaxPods,
	}
	m.Labels["topology.gke.io/zone"] = instance.Zone
	m.Labels["cloud.google.com/machine-family"], _, _ = strings.Cut(instance.Type, "-")
	if hardware.Architecture == "ARM64" {
		m.Arch = "arm64"
	}
	if pool.EphemeralSSDs {
		m.DiskBytes = pool.LocalSSDs * 369 * gib
	}
	if _, count := pool.Accelerators(instance.Type); count > 0 {
		m.Devices = map[apiv1.ResourceName]int64{"nvidia.com/gpu": count}
	}
	return m
}
