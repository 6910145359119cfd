package catalogue

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/go-cmp/cmp"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

func lookup(t *testing.T, c *Catalogue, name string) templates.Machine {
	t.Helper()
	m, ok := c.Lookup(name)
	if !ok {
		t.Fatalf("%s is missing", name)
	}
	return m
}

func TestBuiltinMatchesPublishedFigures(t *testing.T) {
	want := templates.Machine{
		Name: "m5.large", Arch: "amd64", CPUs: 2, MemoryMiB: 8192, ENIs: 3, IPsPerENI: 10, BranchENIs: 9,
		Nitro: true, MaxVolumes: 27, SharedVolumeLimit: true,
	}
	if diff := cmp.Diff(want, lookup(t, Builtin(), "m5.large")); diff != "" {
		t.Error(diff)
	}
	// The pod limits of real nodes. p4d.24xlarge has four network cards, of which one counts.
	for name, pods := range map[string]int64{"t3.medium": 17, "t3.large": 35, "g6.xlarge": 58, "p4d.24xlarge": 737} {
		if m := lookup(t, Builtin(), name); m.ENIs*(m.IPsPerENI-1)+2 != pods {
			t.Errorf("%s: %d ENIs of %d addresses do not give %d pods", name, m.ENIs, m.IPsPerENI, pods)
		}
	}
	for name, arch := range map[string]string{"m6g.large": "arm64", "mac2.metal": "arm64", "mac1.metal": "amd64", "t2.micro": "amd64"} {
		if got := lookup(t, Builtin(), name).Arch; got != arch {
			t.Errorf("%s: arch %q, want %q", name, got, arch)
		}
	}
	for name, want := range map[string]templates.Accelerator{
		"g4ad.xlarge":   {Vendor: templates.AMD, Model: "Radeon Pro V520", Count: 1, MemoryMiB: 8192},
		"g6f.large":     {Vendor: templates.NVIDIA, Model: "L4", Count: 1, MemoryMiB: 2861},
		"dl1.24xlarge":  {Vendor: templates.Habana, Model: "Gaudi HL-205", Count: 8, MemoryMiB: 32768},
		"trn1.32xlarge": {Vendor: templates.Neuron, Model: "Trainium", Count: 16, Cores: 2, MemoryMiB: 32768},
	} {
		if diff := cmp.Diff([]templates.Accelerator{want}, lookup(t, Builtin(), name).Accelerators); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestWriteRoundTrips(t *testing.T) {
	machines := Builtin().All()
	machines[0].Accelerators = []templates.Accelerator{{Vendor: templates.AMD, Model: `a, "b"`, Count: 1}, {Vendor: templates.Neuron, Count: 2}}
	var file strings.Builder
	if err := Write(&file, machines, "a test", time.Date(2026, 5, 4, 0, 0, 0, 0, time.UTC)); err != nil {
		t.Fatal(err)
	}
	if head := "# source: a test\n# date: 2026-05-04\n"; !strings.HasPrefix(file.String(), head) {
		t.Errorf("the file does not start with %q", head)
	}
	c, err := read(strings.NewReader(file.String()))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(machines, c.All()); diff != "" {
		t.Error(diff)
	}
}

func TestShapeCountsAFractionalGPUAsItsShare(t *testing.T) {
	for _, want := range []pricing.Shape{
		{Type: "g6f.large", CPUs: 2, MemoryGiB: 8, Accelerators: 0.125, AcceleratorModel: "L4", LocalDiskGB: 100},
		{Type: "g6.xlarge", CPUs: 4, MemoryGiB: 16, Accelerators: 1, AcceleratorModel: "L4", LocalDiskGB: 250},
		{Type: "t3.nano", CPUs: 2, MemoryGiB: 0.5},
	} {
		if diff := cmp.Diff(want, Shape(lookup(t, Builtin(), want.Type))); diff != "" {
			t.Error(diff)
		}
	}
}

// pages serves one instance type a page, and then its error if it has one.
type pages struct {
	types []ec2types.InstanceTypeInfo
	err   error
}

func (p *pages) DescribeInstanceTypes(context.Context, *ec2.DescribeInstanceTypesInput, ...func(*ec2.Options)) (
	*ec2.DescribeInstanceTypesOutput, error) {
	if len(p.types) == 0 {
		return &ec2.DescribeInstanceTypesOutput{}, p.err
	}
	page := p.types[:1]
	p.types = p.types[1:]
	return &ec2.DescribeInstanceTypesOutput{InstanceTypes: page, NextToken: aws.String(string(page[0].InstanceType))}, nil
}

func TestFetchLaysEC2OverTheBuiltinCopy(t *testing.T) {
	resized := ec2types.InstanceTypeInfo{
		InstanceType:  "m5.large",
		VCpuInfo:      &ec2types.VCpuInfo{DefaultVCpus: aws.Int32(4)},
		MemoryInfo:    &ec2types.MemoryInfo{SizeInMiB: aws.Int64(1 << 22)},
		ProcessorInfo: &ec2types.ProcessorInfo{SupportedArchitectures: []ec2types.ArchitectureType{"i386", "x86_64"}},
	}
	novel := resized
	novel.InstanceType, novel.BareMetal = "z9.metal", aws.Bool(true)
	novel.NetworkInfo = &ec2types.NetworkInfo{
		MaximumNetworkInterfaces: aws.Int32(12), DefaultNetworkCardIndex: aws.Int32(1), Ipv4AddressesPerInterface: aws.Int32(50),
		EfaInfo: &ec2types.EfaInfo{MaximumEfaInterfaces: aws.Int32(2)},
		NetworkCards: []ec2types.NetworkCardInfo{
			{NetworkCardIndex: aws.Int32(1), MaximumNetworkInterfaces: aws.Int32(8)},
			{NetworkCardIndex: aws.Int32(0), MaximumNetworkInterfaces: aws.Int32(4)},
		},
	}
	novel.InstanceStorageInfo = &ec2types.InstanceStorageInfo{TotalSizeInGB: aws.Int64(900), Disks: []ec2types.DiskInfo{{Count: aws.Int32(2)}}}
	novel.GpuInfo = &ec2types.GpuInfo{Gpus: []ec2types.GpuDeviceInfo{{Manufacturer: aws.String("NVIDIA"), Name: aws.String("Z"), Count: aws.Int32(0)}}}
	hollow := ec2types.InstanceTypeInfo{InstanceType: "c5.large"}

	c, err := Fetch(t.Context(), &pages{types: []ec2types.InstanceTypeInfo{resized, novel, hollow}})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []templates.Machine{
		{Name: "m5.large", Arch: "amd64", CPUs: 4, MemoryMiB: 1 << 22, BranchENIs: 9},
		{
			Name: "z9.metal", Arch: "amd64", CPUs: 4, MemoryMiB: 1 << 22, Nitro: true, ENIs: 8, IPsPerENI: 50, MaxEFAs: 2,
			LocalDiskGB: 900, LocalDisks: 2, Accelerators: []templates.Accelerator{{Vendor: templates.NVIDIA, Model: "Z", Count: 1}},
		},
		lookup(t, Builtin(), "c5.large"),
	} {
		if diff := cmp.Diff(want, lookup(t, c, want.Name)); diff != "" {
			t.Error(diff)
		}
	}
	if lookup(t, Builtin(), "m5.large").CPUs != 2 {
		t.Error("Fetch changed the built-in copy")
	}

	broken := errors.New("broken")
	if _, err := Fetch(t.Context(), &pages{types: []ec2types.InstanceTypeInfo{novel}, err: broken}); !errors.Is(err, broken) {
		t.Errorf("a failed second page gave %v", err)
	}
}
