package templates_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

func TestKubeletArithmetic(t *testing.T) {
	prefixes, custom := tag(tags.PrefixDelegation, "true"), tag(tags.CustomNetworking, "true")
	// heldMiB is the memory between capacity and allocatable.
	type sizes struct{ MilliCPUs, Pods, HeldMiB int64 }
	for name, c := range map[string]struct {
		spec *templates.Spec
		want sizes
	}{
		"stock":                  {group("m5.large"), sizes{1930, 29, 674}},
		"one CPU":                {group("m6g.medium"), sizes{940, 8, 443}},
		"several network cards":  {group("p4d.24xlarge"), sizes{95690, 737, 8462}},
		"CPU options":            {group("m5.4xlarge", each(func(c *templates.Candidate) { c.CPUs = 5 })), sizes{4918, 234, 2929}},
		"managed":                {group("m5.4xlarge", managed), sizes{15890, 110, 2929}},
		"managed, large":         {group("m5.24xlarge", managed), sizes{95690, 250, 8462}},
		"managed, image unknown": {group("m5.large", managed, image(userdata.Unknown)), sizes{1930, 29, 674}},
		"managed, prefixes":      {group("m5.large", managed, prefixes), sizes{1930, 110, 674}},
		"managed, IPv6":          {group("t3.micro", managed, tag(tags.IPv6, "true")), sizes{1930, 34, 399}},
		"managed, not Nitro":     {group("m4.large", managed, prefixes), sizes{1930, 20, 575}},
		"managed, custom":        {group("m5.large", managed, custom), sizes{1930, 20, 674}},
		"managed, as written":    {group("m5.large", managed, kubelet("config: {maxPods: 17}")), sizes{1930, 17, 674}},
		"prefixes alone":         {group("m5.large", prefixes), sizes{1930, 29, 674}},
		"prefixes, calculator":   {group("m5.large", prefixes, bootstrap(`--use-max-pods false --kubelet-extra-args "--max-pods=$(x)"`)), sizes{1930, 110, 674}},
		"calculator":             {group("m5.large", bootstrap(`--use-max-pods false --kubelet-extra-args "$X"`)), sizes{1930, 29, 674}},
		"no ENI limit":           {group("m5.large", bootstrap("--use-max-pods false")), sizes{1930, 110, 674}},
		"expression":             {group("m5.large", kubelet("maxPodsExpression: (default_enis - 1) * (ips_per_eni - 1) + 2")), sizes{1930, 20, 575}},
		"expression, capped":     {group("m5.large", managed, kubelet("maxPodsExpression: max_pods * 10")), sizes{1930, 110, 3545}},
		"expression fails":       {group("m5.large", kubelet("maxPodsExpression: max_pods / 0")), sizes{1930, 29, 674}},
		"expression gives 0":     {group("m5.large", kubelet("maxPodsExpression: max_pods - 29")), sizes{1930, 29, 674}},
		"pods per core":          {group("m5.large", kubelet("config: {podsPerCore: 5}")), sizes{1930, 10, 674}},
		"a drop-in merges":       {group("m5.large", kubelet("config: {kubeReserved: {memory: 1Gi}, systemReserved: {cpu: 30m}}")), sizes{1900, 29, 1124}},
		"a flag replaces":        {group("m5.large", kubelet(`flags: ["--kube-reserved=memory=1Gi", "--eviction-hard=nodefs.available<5%"]`)), sizes{2000, 29, 1024}},
		"eviction off":           {group("m5.large", kubelet("config: {evictionHard: {memory.available: 100%}}")), sizes{1930, 29, 574}},
		"reserved CPUs":          {group("m5.xlarge", kubelet("config: {reservedSystemCPUs: 0-1}")), sizes{2000, 58, 993}},
		"EFA huge pages":         {group("p4de.24xlarge", each(func(c *templates.Candidate) { c.EFAs = 4 })), sizes{95690, 737, 8462 + 21122}},
		"Bottlerocket":           {group("m5.large", boot("settings.kubernetes.max-pods = 110")), sizes{1930, 110, 1565}},
		"Bottlerocket, tagged":   {group("m5.large", image(userdata.Bottlerocket), tag(tags.ResourcePrefix+"pods", "110")), sizes{1930, 110, 1565}},
		"Windows":                {group("m5.large", image(userdata.Windows)), sizes{1930, 110, 1965}},
		"kOps":                   {group("m5.large", image(userdata.AL2), boot("#!/bin/bash\nNODEUP_URL_AMD64=x")), sizes{2000, 110, 100}},
		"not EKS":                {group("m5.large", image(userdata.Unknown)), sizes{2000, 110, 100}},
		"EKS by tag":             {group("m5.large", image(userdata.Unknown), tag(tags.OSFamily, "AL2")), sizes{1930, 29, 674}},
	} {
		status := build(c.spec).Node.Status
		held := status.Capacity.Memory().Value() - status.Allocatable.Memory().Value()
		if diff := cmp.Diff(c.want, sizes{status.Allocatable.Cpu().MilliValue(), status.Allocatable.Pods().Value(), held >> 20}); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestResources(t *testing.T) {
	const storage = apiv1.ResourceEphemeralStorage
	for name, c := range map[string]struct {
		spec     *templates.Spec
		resource apiv1.ResourceName
		// The amount lies between these, or is exactly the first.
		least, most string
	}{
		"AL2023's default disk":    {group("m5.large"), storage, "18181869946", ""},
		"AL2's default disk":       {group("m5.large", image(userdata.AL2)), storage, "18242267924", ""},
		"a second disk":            {group("m5.large", disk("/dev/xvdb", 500)), storage, "18181869946", ""},
		"Bottlerocket's data disk": {group("m5.large", image(userdata.Bottlerocket), disk("/dev/xvdb", 100)), storage, "87Gi", "88Gi"},
		"Bottlerocket's root disk": {group("m5.large", image(userdata.Bottlerocket), disk("/dev/xvda", 100)), storage, "16Gi", "17Gi"},
		"Windows's disk":           {group("m5.large", image(userdata.Windows), disk("/dev/sda1", 100)), storage, "80Gi", "89Gi"},
		"an unknown image's disk":  {group("m5.large", image(userdata.Unknown)), storage, "0", ""},
		"an unused instance store": {group("g5.2xlarge"), storage, "18181869946", ""},
		"RAID 0":                   {group("g5.2xlarge", bootstrap("--local-disks raid0")), storage, "402G", "403607335062"},
		"RAID 10":                  {group("m5d.24xlarge", bootstrap("--local-disks raid10")), storage, "1600G", "1620G"},
		"RAID without disks":       {group("m5.large", bootstrap("--local-disks raid0")), storage, "18242267924", ""},
		"AMD":                      {group("g4ad.xlarge"), "amd.com/gpu", "1", ""},
		"Habana":                   {group("dl1.24xlarge"), "habana.ai/gaudi", "8", ""},
		"Neuron cores":             {group("trn1.32xlarge"), "aws.amazon.com/neuroncore", "32", ""},
		"EFA not attached":         {group("p4d.24xlarge"), "vpc.amazonaws.com/efa", "0", ""},
		"EFA":                      {group("p4d.24xlarge", each(func(c *templates.Candidate) { c.EFAs = 32 })), "vpc.amazonaws.com/efa", "4", ""},
		"pod ENIs off":             {group("m5.large"), "vpc.amazonaws.com/pod-eni", "0", ""},
		"pod ENIs":                 {group("m5.large", tag(tags.PodENIs, "true")), "vpc.amazonaws.com/pod-eni", "9", ""},
		"Windows prefixes":         {group("m5.large", image(userdata.Windows), tag(tags.PrefixDelegation, "true")), "vpc.amazonaws.com/PrivateIPv4Address", "144", ""},
		"a tag is allocatable":     {group("m5.large", tag(tags.ResourcePrefix+"memory", "7Gi")), "memory", "7Gi", ""},
		"a tag adds a resource":    {group("m5.large c5.large", tag(tags.ResourcePrefix+"a.io/b", "3")), "a.io/b", "3", ""},
	} {
		if c.most == "" {
			c.most = c.least
		}
		status := build(c.spec).Node.Status
		got := status.Allocatable[c.resource]
		if got.Cmp(resource.MustParse(c.least)) < 0 || got.Cmp(resource.MustParse(c.most)) > 0 || got.Cmp(status.Capacity[c.resource]) > 0 {
			t.Errorf("%s: %s is %s of %v, want %s to %s", name, c.resource, &got, status.Capacity, c.least, c.most)
		}
	}
}

// The figures are the MiB that a real kubelet did not see, for the tightest case in each class of hardware.
func TestMemoryIsJustUnderRealNodes(t *testing.T) {
	for name, hidden := range map[string]int64{
		"t3.medium": 256, "t4g.small": 197, "c6a.48xlarge": 14440, "c5.large": 405, "c5.9xlarge": 3521, "a1.4xlarge": 1770,
		"g6.xlarge": 1018, "g6.4xlarge": 3626, "vt1.3xlarge": 2064,
	} {
		spec := group(name)
		actual := spec.Candidates[0].Machine.MemoryMiB - hidden
		if got := build(spec).Node.Status.Capacity.Memory().Value() >> 20; got > actual || got < actual*95/100 {
			t.Errorf("%s: %d MiB, and a real node has %d", name, got, actual)
		}
	}
}

func withFacts(facts templates.ClusterFacts, spec *templates.Spec) *templates.Template {
	builder := templates.NewBuilder(templates.Options{})
	builder.SetCluster(facts)
	return builder.Build(spec)
}

func TestCSINode(t *testing.T) {
	const ebs = "ebs.csi.aws.com"
	installed := templates.ClusterFacts{EBSCSIDriver: true}
	for name, c := range map[string]struct {
		template *templates.Template
		want     map[string]int32
	}{
		"never assumed":   {build(group("m5.large")), nil},
		"a shared limit":  {withFacts(installed, group("m5.large")), map[string]int32{ebs: 24}},
		"a limit its own": {withFacts(installed, group("m7i.large", image(userdata.Bottlerocket))), map[string]int32{ebs: 30}},
		"mixed":           {withFacts(installed, group("m7i.large m5.large")), map[string]int32{ebs: 24}},
		"Windows":         {withFacts(installed, group("m5.large", image(userdata.Windows))), nil},
		"turned off":      {withFacts(installed, group("m5.large", tag(tags.CSIDriver, tags.None))), nil},
		"tagged":          {build(group("m5.large", tag(tags.CSIDriver, ebs+" efs.csi.aws.com"), tag(tags.VolumeLimit, "5"))), map[string]int32{ebs: 5, "efs.csi.aws.com": 0}},
	} {
		var got map[string]int32
		if csiNode := c.template.CSINode; csiNode != nil {
			got = map[string]int32{}
			for _, driver := range csiNode.Spec.Drivers {
				got[driver.Name] = 0
				if driver.Allocatable != nil {
					got[driver.Name] = *driver.Allocatable.Count
				}
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestResourceSlices(t *testing.T) {
	installed := templates.ClusterFacts{NVIDIADRADriver: true}
	type offer struct {
		Plugin, Claimable int
		Product           string
	}
	for name, c := range map[string]struct {
		template *templates.Template
		want     offer
	}{
		"never assumed":  {build(group("g6.xlarge")), offer{Plugin: 1}},
		"installed":      {withFacts(installed, group("g6.12xlarge")), offer{0, 4, "NVIDIA L4"}},
		"tagged":         {build(group("g6.xlarge", tag(tags.DRADriver, tags.NVIDIADRADriver))), offer{0, 1, "NVIDIA L4"}},
		"mixed":          {withFacts(installed, group("g6.12xlarge g5.xlarge")), offer{Claimable: 1}},
		"not all GPUs":   {withFacts(installed, group("g6.xlarge m5.xlarge")), offer{}},
		"turned off":     {withFacts(installed, group("g6.xlarge", tag(tags.DRADriver, tags.None))), offer{Plugin: 1}},
		"a resource tag": {withFacts(installed, group("g6.xlarge", tag(tags.ResourcePrefix+"nvidia.com/gpu", "4"))), offer{Plugin: 4}},
	} {
		got := offer{Plugin: int(fit(c.template, "nvidia.com/gpu", "1"))}
		for _, slice := range c.template.Slices {
			got.Claimable += len(slice.Spec.Devices)
			if product := slice.Spec.Devices[0].Attributes["productName"].StringValue; product != nil {
				got.Product = *product
			}
			if *slice.Spec.NodeName != c.template.Node.Name || slice.Spec.Pool.ResourceSliceCount != int64(len(c.template.Slices)) {
				t.Errorf("%s: the allocator would ignore %+v", name, slice.Spec)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
