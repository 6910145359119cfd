package templates

import (
	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// Spec is what a backend knows about the nodes that a group launches. It is never changed once returned.
type Spec struct {
	Group  string
	Region string
	Zones  []Zone
	// Candidates are the machines that may launch, best ranked first.
	Candidates []Candidate
	// Labels are set by the cloud itself. Tags override them.
	Labels map[string]string
	// Tags are all of the group's tags, those that mean nothing to a template included.
	Tags map[string]string
	// Managed is set for a group that a managed Kubernetes service runs.
	Managed *Managed
	// Revision changes whenever the launch configuration does.
	Revision string
}

// Zone is an availability zone. ID is empty where it is not known.
type Zone struct {
	Name string
	ID   string
	// VolumeKey is the label by which the cloud's volume driver names the zone. Empty means the EBS driver's.
	VolumeKey string
}

// Managed holds what a managed Kubernetes service applies to a group's nodes.
type Managed struct {
	// Labels override tags.
	Labels map[string]string
	Taints []apiv1.Taint
	// CapsPods is true when the service chooses the pod limit, as EKS does unless the image is custom.
	CapsPods bool
}

// Candidate is one machine type together with the way in which the group would boot it.
type Candidate struct {
	Machine Machine
	Image   Image
	// Boot holds the settings found in the user data. The user data itself is never kept.
	Boot userdata.Settings
	// Disks maps device names, such as /dev/xvda, to sizes in GiB.
	Disks map[string]int64
	// CPUs replaces Machine.CPUs when CPU options are set.
	CPUs int64
	// EFAs counts the Elastic Fabric Adapters that the launch configuration attaches.
	EFAs int64
	// Stock replaces the rules of EC2 and of the EKS images, which apply when it is nil.
	Stock *Stock `json:",omitempty"`
}

// Stock is a backend's own estimate of a node, before Candidate.Boot changes it. It should err on the low side.
type Stock struct {
	// MemoryBytes and FilesystemBytes are capacities as the kubelet sees them. The second is zero when unknown.
	MemoryBytes, FilesystemBytes int64
	// MaxPods is zero for the kubelet's own limit.
	MaxPods int64
	// Reserved maps cpu, memory and ephemeral-storage to the quantities that the image holds back.
	Reserved map[string]string
}

// Image is a boot image. Any field may be empty.
type Image struct {
	ID string
	// Family is what the image's own name or type says. When it is unknown, the user data decides.
	Family userdata.Family
	// RootDevice is a key of Candidate.Disks.
	RootDevice string
	// WindowsBuild is the value of the node.kubernetes.io/windows-build label.
	WindowsBuild string
	// KubernetesMinor is 34 for an image that ships a 1.34 kubelet.
	KubernetesMinor int
}

// Machine is a machine type as its cloud describes it.
type Machine struct {
	Name string
	// Arch is the value of the kubernetes.io/arch label.
	Arch         string
	CPUs         int64
	MemoryMiB    int64
	Accelerators []Accelerator
	// LocalDiskGB is the total instance store, in decimal gigabytes, spread over LocalDisks devices.
	LocalDiskGB int64
	LocalDisks  int64
	// ENIs counts the network interfaces of the default network card.
	ENIs      int64
	IPsPerENI int64
	MaxEFAs   int64
	// BranchENIs is how many pods can have a security group of their own.
	BranchENIs int64
	Nitro      bool
	// MaxVolumes is the limit on attached block volumes; zero when unknown. With SharedVolumeLimit, network
	// interfaces beyond the first count against it too. Local disks are already taken off.
	MaxVolumes        int64
	SharedVolumeLimit bool
}

// Vendor is the maker of an accelerator.
type Vendor string

// The vendors whose device plugins Plimsoll knows.
const (
	NVIDIA Vendor = "nvidia"
	AMD    Vendor = "amd"
	Habana Vendor = "habana"
	Neuron Vendor = "neuron"
)

// Accelerator is a set of equal devices in one machine.
type Accelerator struct {
	Vendor Vendor
	Model  string
	Count  int64
	// Cores and MemoryMiB are per device.
	Cores     int64
	MemoryMiB int64
}
