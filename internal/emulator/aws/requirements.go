package awsemu

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func init() {
	handle("ec2:GetInstanceTypesFromInstanceRequirements", (*Emulator).getInstanceTypesFromInstanceRequirements)
}

func (e *Emulator) getInstanceTypesFromInstanceRequirements(in *ec2.GetInstanceTypesFromInstanceRequirementsInput) (*ec2.GetInstanceTypesFromInstanceRequirementsOutput, error) {
	r := deref(in.InstanceRequirements)
	switch {
	case len(in.ArchitectureTypes) == 0 || len(in.VirtualizationTypes) == 0 || r.VCpuCount == nil || r.MemoryMiB == nil:
		return nil, refuse("MissingParameter", "The request must contain ArchitectureTypes, VirtualizationTypes, VCpuCount and MemoryMiB.")
	case len(r.AllowedInstanceTypes) > 0 && len(r.ExcludedInstanceTypes) > 0:
		return nil, refuse("InvalidParameterCombination", "Specify either AllowedInstanceTypes or ExcludedInstanceTypes, but not both.")
	}
	var names []string
	if slices.Contains(in.VirtualizationTypes, ec2types.VirtualizationTypeHvm) {
		names = e.typesMeeting(&r, in.ArchitectureTypes)
	}
	names, next, err := paginate(e, names, in.MaxResults, in.NextToken, ec2Pages(1, 1000))
	out := &ec2.GetInstanceTypesFromInstanceRequirementsOutput{NextToken: next}
	for _, name := range names {
		out.InstanceTypes = append(out.InstanceTypes, ec2types.InstanceTypeInfoFromInstanceRequirements{InstanceType: &name})
	}
	return out, err
}

func (e *Emulator) typesMeeting(r *ec2types.InstanceRequirementsRequest, architectures []ec2types.ArchitectureType) (names []string) {
	for name, info := range e.types {
		if slices.ContainsFunc(architectures, func(a ec2types.ArchitectureType) bool { return supports(info, string(a)) }) &&
			meetsSize(info, r) && meetsKind(info, r) && meetsStorage(info, r) && meetsAccelerators(info, r) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// meetsSize leaves out bandwidth and baseline performance, which the catalogue does not have.
func meetsSize(info *ec2types.InstanceTypeInfo, r *ec2types.InstanceRequirementsRequest) bool {
	cpus, memory, ratio, interfaces := deref(r.VCpuCount), deref(r.MemoryMiB), deref(r.MemoryGiBPerVCpu), deref(r.NetworkInterfaceCount)
	return within(int32(vCPUs(info)), cpus.Min, cpus.Max) && within(int32(memoryMiB(info)), memory.Min, memory.Max) &&
		within(float64(memoryMiB(info))/1024/float64(vCPUs(info)), ratio.Min, ratio.Max) &&
		within(deref(deref(info.NetworkInfo).MaximumNetworkInterfaces), interfaces.Min, interfaces.Max)
}

func meetsKind(info *ec2types.InstanceTypeInfo, r *ec2types.InstanceRequirementsRequest) bool {
	name, generation := string(info.InstanceType), ec2types.InstanceGenerationCurrent
	if isFalse(info.CurrentGeneration) {
		generation = ec2types.InstanceGenerationPrevious
	}
	maker := strings.Replace(strings.ToLower(deref(deref(info.ProcessorInfo).Manufacturer)), "aws", "amazon-web-services", 1)
	return admits(cmp.Or(r.BareMetal, "excluded"), deref(info.BareMetal)) &&
		admits(cmp.Or(r.BurstablePerformance, "excluded"), deref(info.BurstablePerformanceSupported)) &&
		selects(r.InstanceGenerations, generation) && selects(r.CpuManufacturers, ec2types.CpuManufacturer(maker)) &&
		(len(r.AllowedInstanceTypes) == 0 || matchesAny(r.AllowedInstanceTypes, name)) && !matchesAny(r.ExcludedInstanceTypes, name)
}

func meetsStorage(info *ec2types.InstanceTypeInfo, r *ec2types.InstanceRequirementsRequest) bool {
	store, total := deref(info.InstanceStorageInfo), deref(r.TotalLocalStorageGB)
	return admits(r.LocalStorage, info.InstanceStorageInfo != nil) && within(float64(deref(store.TotalSizeInGB)), total.Min, total.Max) &&
		!slices.ContainsFunc(store.Disks, func(d ec2types.DiskInfo) bool {
			return !selects(r.LocalStorageTypes, ec2types.LocalStorageType(d.Type))
		})
}

func meetsAccelerators(info *ec2types.InstanceTypeInfo, r *ec2types.InstanceRequirementsRequest) bool {
	var count, memory int32
	for _, a := range accelerators(info) {
		if !selects(r.AcceleratorTypes, a.kind) || !selects(r.AcceleratorManufacturers, a.maker) || !selects(r.AcceleratorNames, a.name) {
			return false
		}
		count, memory = count+a.count, memory+a.count*a.memoryMiB
	}
	needsOne := len(r.AcceleratorTypes)+len(r.AcceleratorManufacturers)+len(r.AcceleratorNames) > 0
	counts, memories := deref(r.AcceleratorCount), deref(r.AcceleratorTotalMemoryMiB)
	return (count > 0 || !needsOne) && within(count, counts.Min, counts.Max) && within(memory, memories.Min, memories.Max)
}

func within[T cmp.Ordered](value T, least, most *T) bool {
	return (least == nil || value >= *least) && (most == nil || value <= *most)
}

// admits applies a choice of included, required or excluded to a trait.
func admits[T ~string](choice T, has bool) bool {
	return (choice != "required" || has) && (choice != "excluded" || !has)
}
