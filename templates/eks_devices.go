package templates

import (
	"math"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

const (
	nvidiaGPU      apiv1.ResourceName = "nvidia.com/gpu"
	amdGPU         apiv1.ResourceName = "amd.com/gpu"
	habanaGaudi    apiv1.ResourceName = "habana.ai/gaudi"
	neuronDevice   apiv1.ResourceName = "aws.amazon.com/neuron"
	neuronCore     apiv1.ResourceName = "aws.amazon.com/neuroncore"
	efa            apiv1.ResourceName = "vpc.amazonaws.com/efa"
	podENI         apiv1.ResourceName = "vpc.amazonaws.com/pod-eni"
	windowsAddress apiv1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"

	ebsDriver = "ebs.csi.aws.com"
)

// devices are the resources that a plugin or controller adds some time after a node registers.
var devices = []apiv1.ResourceName{nvidiaGPU, amdGPU, habanaGaudi, neuronDevice, neuronCore, efa, podENI, windowsAddress}

var vendorResources = map[Vendor]apiv1.ResourceName{NVIDIA: nvidiaGPU, AMD: amdGPU, Habana: habanaGaudi, Neuron: neuronDevice}

func (g *group) addDevices(m *member) {
	counts := map[apiv1.ResourceName]int64{efa: m.EFAs}
	for _, accelerator := range m.Machine.Accelerators {
		counts[vendorResources[accelerator.Vendor]] += accelerator.Count
		if accelerator.Vendor == Neuron {
			counts[neuronCore] += accelerator.Count * accelerator.Cores
		}
	}
	counts[efa] = min(counts[efa], m.Machine.MaxEFAs)
	if m.family == userdata.Windows {
		// Windows uses the first interface only.
		counts[windowsAddress] = m.Machine.IPsPerENI - 1
		if g.facts.PrefixDelegation && m.Machine.Nitro && g.tags.PrefixDelegation != nil {
			// Windows has a switch of its own for prefixes, so what the Linux CNI does says nothing about it.
			counts[windowsAddress] *= addressesPerPrefix
		}
	} else if g.facts.PodENIs {
		counts[podENI] = m.Machine.BranchENIs
	}
	for _, name := range devices {
		if count := counts[name]; count > 0 {
			m.set(name, count, count, Estimate)
		}
	}

	if counts[efa] > 0 && m.isEKSLinux() {
		// The EFA driver sets aside 220 MiB a CPU. One node had a page more than that.
		pages := 220 * miB * m.cpus()
		m.set(apiv1.ResourceHugePagesPrefix+"2Mi", pages, pages, Estimate)
		m.hugePages = pages + 2*miB
	}
}

func (m *member) nvidia() *Accelerator {
	for i, accelerator := range m.Machine.Accelerators {
		if accelerator.Vendor == NVIDIA && accelerator.Count > 0 {
			return &m.Machine.Accelerators[i]
		}
	}
	return nil
}

func (g *group) csiNode(node *apiv1.Node, members []*member) *storagev1.CSINode {
	drivers := g.tags.CSIDrivers
	// The driver's Windows DaemonSet is optional.
	if drivers == nil && g.facts.EBSCSIDriver && node.Labels[apiv1.LabelOSStable] == "linux" {
		drivers = []string{ebsDriver}
	}
	if len(drivers) == 0 {
		return nil
	}
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	for _, name := range drivers {
		driver := storagev1.CSINodeDriver{Name: name, NodeID: node.Name}
		limit := g.tags.VolumeLimit
		if name == ebsDriver {
			driver.TopologyKeys = []string{apiv1.LabelOSStable, labelEBSZone, apiv1.LabelTopologyZone}
			if limit == 0 {
				limit = volumeLimit(members)
			}
		} else if slices.Contains(drivers, ebsDriver) {
			limit = 0
		}
		if limit > 0 {
			driver.Allocatable = &storagev1.VolumeNodeResources{Count: &limit}
		}
		csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, driver)
	}
	return csiNode
}

// volumeLimit is how many EBS volumes pods can attach, even when the CNI has attached every interface.
func volumeLimit(members []*member) int32 {
	lowest := int64(math.MaxInt32)
	for _, m := range members {
		limit := m.Machine.MaxVolumes
		shared := m.Machine.SharedVolumeLimit && m.Machine.Nitro
		if limit == 0 {
			// The most common limit, and among the lowest.
			limit, shared = 27, true
		}
		if shared {
			limit -= max(m.Machine.ENIs-1, 0)
		}
		disks := max(len(m.Disks), 1)
		if m.family == userdata.Bottlerocket {
			disks = max(disks, 2)
		}
		lowest = min(lowest, limit-int64(disks))
	}
	return int32(max(lowest, 1))
}
