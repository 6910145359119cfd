package catalogue

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// Fetch reads the named instance types, or all of the region's, and lays them over the built-in copy. BranchENIs,
// which EC2 does not publish, keep their built-in values.
func Fetch(ctx context.Context, client ec2.DescribeInstanceTypesAPIClient, names ...string) (*Catalogue, error) {
	input := &ec2.DescribeInstanceTypesInput{MaxResults: aws.Int32(100)}
	if len(names) > 0 {
		// Unlike the InstanceTypes parameter, a filter does not fail the call over one unknown name.
		input.Filters = []ec2types.Filter{{Name: aws.String("instance-type"), Values: names}}
	}
	machines := maps.Clone(Builtin().machines)
	pages := ec2.NewDescribeInstanceTypesPaginator(client, input)
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("describing instance types: %w", err)
		}
		for _, info := range page.InstanceTypes {
			m := machine(info)
			if m.Arch == "" || m.CPUs == 0 || m.MemoryMiB == 0 {
				continue
			}
			m.BranchENIs = machines[m.Name].BranchENIs
			machines[m.Name] = m
		}
	}
	return &Catalogue{machines: machines}, nil
}

// Arch translates an EC2 architecture to a kubernetes.io/arch value. It is empty for one that runs no kubelet.
func Arch(architecture string) string {
	switch strings.TrimSuffix(architecture, "_mac") {
	case "x86_64":
		return "amd64"
	case "arm64":
		return "arm64"
	}
	return ""
}

func machine(info ec2types.InstanceTypeInfo) templates.Machine {
	network, store, ebs := orZero(info.NetworkInfo), orZero(info.InstanceStorageInfo), orZero(info.EbsInfo)
	m := templates.Machine{
		Name:         string(info.InstanceType),
		CPUs:         count(orZero(info.VCpuInfo).DefaultVCpus),
		MemoryMiB:    aws.ToInt64(orZero(info.MemoryInfo).SizeInMiB),
		Accelerators: accelerators(info),
		LocalDiskGB:  aws.ToInt64(store.TotalSizeInGB),
		ENIs:         count(network.MaximumNetworkInterfaces),
		IPsPerENI:    count(network.Ipv4AddressesPerInterface),
		MaxEFAs:      count(orZero(network.EfaInfo).MaximumEfaInterfaces),
		// Bare metal has no hypervisor, and is built on Nitro all the same.
		Nitro:             info.Hypervisor == ec2types.InstanceTypeHypervisorNitro || aws.ToBool(info.BareMetal),
		MaxVolumes:        count(ebs.MaximumEbsAttachments),
		SharedVolumeLimit: ebs.AttachmentLimitType == ec2types.AttachmentLimitTypeShared,
	}
	for _, architecture := range orZero(info.ProcessorInfo).SupportedArchitectures {
		m.Arch = cmp.Or(m.Arch, Arch(string(architecture)))
	}
	for _, disk := range store.Disks {
		m.LocalDisks += count(disk.Count)
	}
	// The VPC CNI uses the default card alone.
	for _, card := range network.NetworkCards {
		if count(card.NetworkCardIndex) == count(network.DefaultNetworkCardIndex) {
			m.ENIs = cmp.Or(count(card.MaximumNetworkInterfaces), m.ENIs)
		}
	}
	return m
}

func accelerators(info ec2types.InstanceTypeInfo) []templates.Accelerator {
	var all []templates.Accelerator
	for _, gpu := range orZero(info.GpuInfo).Gpus {
		all = append(all, templates.Accelerator{
			Vendor: templates.Vendor(strings.ToLower(aws.ToString(gpu.Manufacturer))),
			Model:  aws.ToString(gpu.Name),
			// A fractional GPU has a Count of zero, and shows as one device.
			Count:     cmp.Or(count(gpu.Count), count(gpu.LogicalGpuCount), 1),
			MemoryMiB: count(orZero(gpu.MemoryInfo).SizeInMiB),
		})
	}
	for _, device := range orZero(info.NeuronInfo).NeuronDevices {
		all = append(all, templates.Accelerator{
			Vendor:    templates.Neuron,
			Model:     aws.ToString(device.Name),
			Count:     count(device.Count),
			Cores:     count(orZero(device.CoreInfo).Count),
			MemoryMiB: count(orZero(device.MemoryInfo).SizeInMiB),
		})
	}
	return all
}

func count(n *int32) int64 { return int64(aws.ToInt32(n)) }

func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }
