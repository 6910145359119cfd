package awsemu

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

func init() { handle("ec2:DescribeInstanceTypes", (*Emulator).describeInstanceTypes) }

// builtinTypes is shared by every emulator, and never changed.
var builtinTypes = sync.OnceValue(func() map[string]*ec2types.InstanceTypeInfo {
	types := map[string]*ec2types.InstanceTypeInfo{}
	for _, m := range catalogue.Builtin().All() {
		types[m.Name] = new(TypeInfo(m))
	}
	return types
})

func offeredTypes(options Options) map[string]*ec2types.InstanceTypeInfo {
	if len(options.Types) == 0 && len(options.ExtraTypes) == 0 {
		return builtinTypes()
	}
	types := maps.Clone(builtinTypes())
	maps.DeleteFunc(types, func(name string, _ *ec2types.InstanceTypeInfo) bool { return !selects(options.Types, name) })
	for _, info := range options.ExtraTypes {
		types[string(info.InstanceType)] = &info
	}
	return types
}

// InstanceType finds an instance type. What its fields point to is shared and must not be changed.
func (e *Emulator) InstanceType(name string) (ec2types.InstanceTypeInfo, bool) {
	return deref(e.types[name]), e.types[name] != nil
}

var gpuMakers = map[templates.Vendor]string{templates.NVIDIA: "NVIDIA", templates.AMD: "AMD", templates.Habana: "Habana"}

// TypeInfo describes a machine as EC2 does, for Options.ExtraTypes.
func TypeInfo(m templates.Machine) ec2types.InstanceTypeInfo {
	n := func(value int64) *int32 { return new(int32(value)) }
	family, size, _ := strings.Cut(m.Name, ".")
	arch := ec2types.ArchitectureTypeX8664
	if m.Arch == "arm64" {
		arch = ec2types.ArchitectureTypeArm64
	}
	if strings.HasPrefix(family, "mac") {
		arch += "_mac"
	}
	info := ec2types.InstanceTypeInfo{
		InstanceType: ec2types.InstanceType(m.Name), BareMetal: new(strings.HasPrefix(size, "metal")),
		BurstablePerformanceSupported: new(series(m.Name) == "t"),
		CurrentGeneration:             new(!slices.Contains(previousGeneration, family)),
		ProcessorInfo:                 &ec2types.ProcessorInfo{SupportedArchitectures: []ec2types.ArchitectureType{arch}, Manufacturer: new(cpuMaker(m))},
		SupportedVirtualizationTypes:  []ec2types.VirtualizationType{ec2types.VirtualizationTypeHvm},
		VCpuInfo:                      &ec2types.VCpuInfo{DefaultVCpus: n(m.CPUs)},
		MemoryInfo:                    &ec2types.MemoryInfo{SizeInMiB: &m.MemoryMiB},
		InstanceStorageSupported:      new(m.LocalDiskGB > 0),
		NetworkInfo: &ec2types.NetworkInfo{
			MaximumNetworkInterfaces: n(m.ENIs), Ipv4AddressesPerInterface: n(m.IPsPerENI), EfaSupported: new(m.MaxEFAs > 0),
			DefaultNetworkCardIndex: n(0), NetworkCards: []ec2types.NetworkCardInfo{{NetworkCardIndex: n(0), MaximumNetworkInterfaces: n(m.ENIs)}},
		},
	}
	switch {
	case *info.BareMetal:
	case m.Nitro:
		info.Hypervisor = ec2types.InstanceTypeHypervisorNitro
	default:
		info.Hypervisor = ec2types.InstanceTypeHypervisorXen
	}
	// The catalogue has only the default card. Each further EFA needs a card of its own, and these are taken to be alike.
	for card := int64(1); card < m.MaxEFAs; card++ {
		info.NetworkInfo.NetworkCards = append(info.NetworkInfo.NetworkCards, ec2types.NetworkCardInfo{NetworkCardIndex: n(card), MaximumNetworkInterfaces: n(m.ENIs)})
		*info.NetworkInfo.MaximumNetworkInterfaces += int32(m.ENIs)
	}
	if m.MaxEFAs > 0 {
		info.NetworkInfo.EfaInfo = &ec2types.EfaInfo{MaximumEfaInterfaces: n(m.MaxEFAs)}
	}
	if m.LocalDiskGB > 0 {
		disk := ec2types.DiskInfo{Count: n(m.LocalDisks), SizeInGB: new(m.LocalDiskGB / max(m.LocalDisks, 1)), Type: ec2types.DiskTypeSsd}
		if s := series(m.Name); s == "d" || s == "h" {
			disk.Type = ec2types.DiskTypeHdd
		}
		info.InstanceStorageInfo = &ec2types.InstanceStorageInfo{TotalSizeInGB: &m.LocalDiskGB, Disks: []ec2types.DiskInfo{disk}}
	}
	if m.MaxVolumes > 0 {
		info.EbsInfo = &ec2types.EbsInfo{MaximumEbsAttachments: n(m.MaxVolumes), AttachmentLimitType: ec2types.AttachmentLimitTypeDedicated}
		if m.SharedVolumeLimit {
			info.EbsInfo.AttachmentLimitType = ec2types.AttachmentLimitTypeShared
		}
	}
	for _, a := range m.Accelerators {
		if a.Vendor == templates.Neuron {
			info.NeuronInfo = &ec2types.NeuronInfo{NeuronDevices: append(deref(info.NeuronInfo).NeuronDevices, ec2types.NeuronDeviceInfo{
				Name: &a.Model, Count: n(a.Count), CoreInfo: &ec2types.NeuronDeviceCoreInfo{Count: n(a.Cores)},
				MemoryInfo: &ec2types.NeuronDeviceMemoryInfo{SizeInMiB: n(a.MemoryMiB)},
			})}
			continue
		}
		gpu := ec2types.GpuDeviceInfo{
			Name: &a.Model, Manufacturer: new(gpuMakers[a.Vendor]), Count: n(a.Count), LogicalGpuCount: n(a.Count),
			MemoryInfo: &ec2types.GpuDeviceMemoryInfo{SizeInMiB: n(a.MemoryMiB)},
		}
		if strings.HasSuffix(family, "f") { // a fraction of a GPU
			gpu.Count = n(0)
		}
		info.GpuInfo = &ec2types.GpuInfo{Gpus: append(deref(info.GpuInfo).Gpus, gpu)}
	}
	return info
}

var previousGeneration = []string{"a1", "c1", "c3", "c4", "g2", "g3", "g3s", "i2", "m1", "m2", "m3", "m4", "p2", "p3", "r3", "r4", "t1"}

// series is the letters before a type's generation.
func series(name string) string {
	return name[:max(strings.IndexAny(name, "0123456789"), 0)]
}

// cpuMaker goes by the letter after the generation, as the catalogue does not say.
func cpuMaker(m templates.Machine) string {
	switch options := strings.TrimLeft(m.Name[len(series(m.Name)):], "0123456789"); {
	case m.Arch == "arm64":
		return "AWS"
	case strings.HasPrefix(options, "a"):
		return "AMD"
	}
	return "Intel"
}

func vCPUs(info *ec2types.InstanceTypeInfo) int64 {
	return int64(deref(deref(info.VCpuInfo).DefaultVCpus))
}

func memoryMiB(info *ec2types.InstanceTypeInfo) int64 { return deref(deref(info.MemoryInfo).SizeInMiB) }

func supports(info *ec2types.InstanceTypeInfo, arch string) bool {
	return slices.Contains(deref(info.ProcessorInfo).SupportedArchitectures, ec2types.ArchitectureType(arch))
}

func architecture(info *ec2types.InstanceTypeInfo) (last ec2types.ArchitectureType) {
	for _, arch := range deref(info.ProcessorInfo).SupportedArchitectures {
		last = arch
	}
	return last
}

func defaultCardInterfaces(network *ec2types.NetworkInfo) int32 {
	for _, card := range network.NetworkCards {
		if deref(card.NetworkCardIndex) == deref(network.DefaultNetworkCardIndex) {
			return deref(card.MaximumNetworkInterfaces)
		}
	}
	return deref(network.MaximumNetworkInterfaces)
}

// accelerator is a set of devices, in the words of instance requirements.
type accelerator struct {
	kind             ec2types.AcceleratorType
	maker            ec2types.AcceleratorManufacturer
	name             ec2types.AcceleratorName
	count, memoryMiB int32
}

func accelerators(info *ec2types.InstanceTypeInfo) (all []accelerator) {
	name := func(s *string) ec2types.AcceleratorName {
		return ec2types.AcceleratorName(strings.ReplaceAll(strings.ToLower(deref(s)), " ", "-"))
	}
	for _, gpu := range deref(info.GpuInfo).Gpus {
		maker := ec2types.AcceleratorManufacturer(strings.ToLower(deref(gpu.Manufacturer)))
		all = append(all, accelerator{"gpu", maker, name(gpu.Name), max(deref(gpu.Count), 1), deref(deref(gpu.MemoryInfo).SizeInMiB)})
	}
	for _, device := range deref(info.NeuronInfo).NeuronDevices {
		all = append(all, accelerator{"inference", "amazon-web-services", name(device.Name), deref(device.Count), deref(deref(device.MemoryInfo).SizeInMiB)})
	}
	return all
}

func (e *Emulator) price(pool Pool) float64 {
	if e.options.Price != nil {
		return e.options.Price(pool)
	}
	if published, ok := e.billing.price(pool); ok {
		return published
	}
	info := new(deref(e.types[pool.Type]))
	price := 0.034*float64(vCPUs(info)) + 0.0035*float64(memoryMiB(info))/1024
	for _, a := range accelerators(info) {
		price += 0.4 * float64(a.count)
	}
	return price
}

func (e *Emulator) describeInstanceTypes(in *ec2.DescribeInstanceTypesInput) (*ec2.DescribeInstanceTypesOutput, error) {
	if len(in.InstanceTypes) > 100 {
		return nil, refuse("InvalidParameterValue", "At most 100 instance types can be named.")
	}
	var names []string
	for _, name := range in.InstanceTypes {
		if e.types[string(name)] == nil {
			return nil, refuse("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
		}
		names = append(names, string(name))
	}
	if len(names) == 0 {
		names = e.listedTypes(in.Filters)
	}
	slices.Sort(names)
	names, err := filtered(slices.Compact(names), in.Filters, func(name string) (bool, attributes) {
		info := new(deref(e.types[name]))
		return e.types[name] != nil, attributes{
			"instance-type": name, "processor-info.supported-architecture": string(architecture(info)),
			"bare-metal": strconv.FormatBool(deref(info.BareMetal)), "current-generation": strconv.FormatBool(deref(info.CurrentGeneration)),
			"hypervisor": string(info.Hypervisor), "supported-virtualization-type": "hvm",
		}
	})
	if err != nil {
		return nil, err
	}
	names, next, err := paginate(e, names, in.MaxResults, in.NextToken, ec2Pages(5, 100))
	out := &ec2.DescribeInstanceTypesOutput{NextToken: next}
	for _, name := range names {
		out.InstanceTypes = append(out.InstanceTypes, *e.types[name])
	}
	return out, err
}

// listedTypes names the types that a listing draws on, perhaps with repeats and unknown names.
func (e *Emulator) listedTypes(filters []ec2types.Filter) (names []string) {
	for _, filter := range filters {
		if deref(filter.Name) == "instance-type" {
			if !strings.ContainsAny(strings.Join(filter.Values, ""), "*?") {
				return slices.Clone(filter.Values)
			}
			return slices.Collect(maps.Keys(e.types))
		}
	}
	if e.options.ListAllTypes || len(e.options.Types) > 0 {
		return slices.Collect(maps.Keys(e.types))
	}
	for _, info := range e.options.ExtraTypes {
		names = append(names, string(info.InstanceType))
	}
	for _, g := range e.groups {
		for _, o := range e.offers(g) {
			names = append(names, o.instanceType)
		}
	}
	return names
}
