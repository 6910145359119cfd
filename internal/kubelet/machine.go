package kubelet

import (
	"time"

	apiv1 "k8s.io/api/core/v1"
)

// OS is the operating system of a machine's image.
type OS string

// The operating systems. The zero value behaves as AL2023.
const (
	AL2023       OS = "al2023"
	AL2          OS = "al2"
	Bottlerocket OS = "bottlerocket"
	Windows      OS = "windows"
	// Plain is Linux with the kubelet's own defaults: nothing reserved, and 110 pods.
	Plain OS = "plain"
)

// Machine is a running machine of any cloud.
type Machine struct {
	// Name becomes the name of the node.
	Name       string
	ProviderID string
	Group      string
	Started    time.Time
	// Stopping keeps a machine that has yet to register from doing so.
	Stopping bool

	Type                 string
	Region, Zone, ZoneID string
	// Arch is the value of the kubernetes.io/arch label. Empty means amd64.
	Arch string
	CPUs int64
	// MemoryMiB is the advertised size, of which the kubelet sees less.
	MemoryMiB int64
	// MemoryBytes and DiskBytes, if set, are the capacities that the kubelet reports.
	MemoryBytes, DiskBytes int64
	// ENIs and IPsPerENI bound the number of pods. Zero means no such bound.
	ENIs, IPsPerENI int64
	// Devices are the extended resources that device plugins would advertise.
	Devices map[apiv1.ResourceName]int64
	// VolumeLimit is how many volumes the CSI driver can attach. Zero means that no driver runs.
	VolumeLimit int32

	OS OS
	// UserData is decoded from base64, and may be gzipped.
	UserData []byte
	// DiskGiB is the size of the volume that holds the kubelet's directory. Zero means 20.
	DiskGiB int64

	// Labels and Taints are those that a managed service applies.
	Labels map[string]string
	Taints []apiv1.Taint
	// KubeReserved and MaxPods are that service's settings for the kubelet. With OS Plain nothing else is reserved.
	KubeReserved map[string]string
	MaxPods      int64
	// CapsPods is true when that service also caps the number of pods.
	CapsPods bool
}

// Quirks make a group's machines differ from what their cloud says about them.
type Quirks struct {
	// NeverJoins keeps the machines from registering.
	NeverJoins bool
	// ProviderIDZone, if set, replaces the zone in the provider ID.
	ProviderIDZone string
	// SameMemory makes all machines of a type report the same memory, for comparisons that need equal nodes.
	SameMemory bool
	// Labels and Taints are added, as by a script that nothing else can read.
	Labels map[string]string
	Taints []apiv1.Taint
}
