package cost

import (
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/gpu"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	bytesPerGiB = 1 << 30

	neuronDevice = "aws.amazon.com/neuron"
	neuronCore   = "aws.amazon.com/neuroncore"
	// coresPerNeuron holds for Inferentia2 and Trainium.
	coresPerNeuron = 2

	// A MIG profile, such as 3g.20gb, starts with the number of sevenths of a GPU that it takes.
	migPrefix    = "nvidia.com/mig-"
	slicesPerGPU = 7
)

// marketLabels are those by which the common provisioners say how a node was bought.
var marketLabels = [...]string{
	"eks.amazonaws.com/capacityType",
	"karpenter.sh/capacity-type",
	"node.kubernetes.io/lifecycle",
	"node-lifecycle",
	"lifecycle",
}

// MachineOf is what a node says about itself.
func MachineOf(node *apiv1.Node) pricing.Machine {
	machine := pricing.Machine{
		Shape:   shapeOf(node.Status.Capacity),
		Zone:    node.Labels[apiv1.LabelTopologyZone],
		Market:  marketOf(node.Labels),
		Windows: isWindows(node),
	}
	machine.Shape.Type = node.Labels[apiv1.LabelInstanceTypeStable]
	return machine
}

func isWindows(node *apiv1.Node) bool {
	return node.Labels[apiv1.LabelOSStable] == string(apiv1.Windows)
}

// IsMarketLabel reports whether a label says how a node was bought.
func IsMarketLabel(key string) bool {
	return slices.Contains(marketLabels[:], key) || strings.HasSuffix(key, "/node-lifecycle")
}

func marketOf(labels map[string]string) pricing.Market {
	for _, key := range marketLabels {
		switch labels[key] {
		case "SPOT", "spot", "Spot", "Ec2Spot":
			return pricing.Spot
		case "ON_DEMAND", "on-demand", "OnDemand", "normal":
			return pricing.OnDemand
		}
	}
	return ""
}

func shapeOf(resources apiv1.ResourceList) pricing.Shape {
	cpu, memory := resources[apiv1.ResourceCPU], resources[apiv1.ResourceMemory]
	return pricing.Shape{
		CPUs:         cpu.AsApproximateFloat64(),
		MemoryGiB:    memory.AsApproximateFloat64() / bytesPerGiB,
		Accelerators: Accelerators(resources),
	}
}

// Accelerators counts the devices among resources, and parts of devices as fractions.
func Accelerators(resources apiv1.ResourceList) float64 {
	var devices, cores float64
	for name, quantity := range resources {
		amount := quantity.AsApproximateFloat64() * deviceShare(name)
		if name == neuronCore {
			cores = amount
		} else {
			devices += amount
		}
	}
	// A Neuron node offers the same hardware both as devices and as cores.
	if devices == 0 {
		return cores
	}
	return devices
}

// IsAccelerator reports whether a resource is an accelerator, or part of one.
func IsAccelerator(name apiv1.ResourceName) bool {
	return deviceShare(name) > 0
}

func deviceShare(name apiv1.ResourceName) float64 {
	switch name {
	case gpu.ResourceNvidiaGPU, gpu.ResourceAMDGPU, gpu.ResourceIntelGaudi, gpu.ResourceIntelGPU, neuronDevice:
		return 1
	case neuronCore:
		return 1.0 / coresPerNeuron
	}
	if profile, found := strings.CutPrefix(string(name), migPrefix); found && profile >= "1" && profile < "8" {
		return float64(profile[0]-'0') / slicesPerGPU
	}
	return 0
}
