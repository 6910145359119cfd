package kubelet

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	apiv1 "k8s.io/api/core/v1"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

var gpuResources = map[string]apiv1.ResourceName{"NVIDIA": "nvidia.com/gpu", "AMD": "amd.com/gpu", "Habana": "habana.ai/gaudi"}

// AWSMachines returns the machines of all the emulator's instances, bar those in warm pools.
func AWSMachines(cloud *awsemu.Emulator) []Machine {
	var machines []Machine
	for _, instance := range cloud.Instances() {
		if !instance.Warm() {
			machines = append(machines, FromAWS(cloud, instance))
		}
	}
	return machines
}

// FromAWS describes one of the emulator's instances, and names its node by its ID.
// A managed group's labels, taints and pod limit reach it as on EKS: through its user data.
func FromAWS(cloud *awsemu.Emulator, instance awsemu.Instance) Machine {
	m := Machine{
		Name: instance.ID, ProviderID: instance.ProviderID, Group: instance.Group,
		Started: instance.LaunchedAt, Stopping: !instance.TerminatingAt.IsZero(),
		Region: cloud.Region(), Zone: instance.Zone, ZoneID: instance.ZoneID,
		OS: awsOS(&instance), UserData: []byte(instance.UserData), DiskGiB: instance.Disks["/dev/xvda"],
	}
	info, _ := cloud.InstanceType(instance.Type)
	m.SetEC2Type(info)
	m.Arch, m.CPUs = instance.Arch, instance.CPUs
	if instance.EFAs > 0 {
		m.Devices["vpc.amazonaws.com/efa"] = instance.EFAs
	}
	switch m.OS {
	case Bottlerocket:
		m.DiskGiB = instance.Disks["/dev/xvdb"]
	case Windows:
		m.DiskGiB = instance.Disks["/dev/sda1"]
	}
	return m
}

func awsOS(instance *awsemu.Instance) OS {
	switch name := instance.ImageName; {
	case instance.Windows:
		return Windows
	case strings.HasPrefix(name, "bottlerocket"), strings.Contains(instance.UserData, "settings.kubernetes"):
		return Bottlerocket
	case strings.Contains(name, "al2023"), strings.Contains(instance.UserData, "NodeConfig"):
		return AL2023
	case strings.HasPrefix(name, "amazon-eks"), strings.Contains(instance.UserData, "/etc/eks/bootstrap.sh"):
		return AL2
	default:
		return Plain
	}
}

// SetEC2Type fills in the hardware from what DescribeInstanceTypes says.
func (m *Machine) SetEC2Type(info ec2types.InstanceTypeInfo) {
	m.Type, m.Devices, m.VolumeLimit = string(info.InstanceType), map[apiv1.ResourceName]int64{}, 25
	if info.VCpuInfo != nil && info.MemoryInfo != nil {
		m.CPUs, m.MemoryMiB = count(info.VCpuInfo.DefaultVCpus), aws.ToInt64(info.MemoryInfo.SizeInMiB)
	}
	if network := info.NetworkInfo; network != nil {
		m.ENIs, m.IPsPerENI = count(network.MaximumNetworkInterfaces), count(network.Ipv4AddressesPerInterface)
		for _, card := range network.NetworkCards {
			if count(card.NetworkCardIndex) == count(network.DefaultNetworkCardIndex) {
				m.ENIs = count(card.MaximumNetworkInterfaces)
			}
		}
	}
	if ebs := info.EbsInfo; ebs != nil && ebs.AttachmentLimitType == ec2types.AttachmentLimitTypeDedicated {
		m.VolumeLimit = aws.ToInt32(ebs.MaximumEbsAttachments) - 1
	}
	if info.GpuInfo != nil {
		for _, gpu := range info.GpuInfo.Gpus {
			m.Devices[gpuResources[aws.ToString(gpu.Manufacturer)]] += max(count(gpu.Count), count(gpu.LogicalGpuCount))
		}
	}
	if info.NeuronInfo != nil {
		for _, device := range info.NeuronInfo.NeuronDevices {
			m.Devices["aws.amazon.com/neuron"] += count(device.Count)
			if device.CoreInfo != nil {
				m.Devices["aws.amazon.com/neuroncore"] += count(device.Count) * count(device.CoreInfo.Count)
			}
		}
	}
}

func count(n *int32) int64 { return int64(aws.ToInt32(n)) }
