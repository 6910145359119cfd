package gke

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"strconv"
	"strings"

	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"
	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// GPULabel holds the model of a node's GPUs.
const GPULabel = "cloud.google.com/gke-accelerator"

const (
	labelPool        = "cloud.google.com/gke-nodepool"
	labelSpot        = "cloud.google.com/gke-spot"
	labelPreemptible = "cloud.google.com/gke-preemptible"
	labelFamily      = "cloud.google.com/machine-family"
	labelVolumeZone  = "topology.gke.io/zone"

	localSSD    = "local-ssd"
	localSSDGiB = 375
)

var effects = map[string]apiv1.TaintEffect{
	"NO_SCHEDULE": apiv1.TaintEffectNoSchedule, "PREFER_NO_SCHEDULE": apiv1.TaintEffectPreferNoSchedule, "NO_EXECUTE": apiv1.TaintEffectNoExecute,
}

// description is what a group launches. Without spec and purchase, a finding says why.
type description struct {
	spec     *templates.Spec
	purchase *pricing.Purchase
	findings []finding.Finding
}

// describe keeps the group's description unless it has changed, so that the manager can tell at a glance.
func (b *Backend) describe(g *group) {
	if d := b.description(g); !reflect.DeepEqual(d, g.description) {
		g.description = d
	}
}

func (b *Backend) description(g *group) description {
	unreadable := func(what, permission string, err error) description {
		return description{findings: []finding.Finding{{
			Group: g.id, Code: CodeUnreadable, Severity: finding.Error,
			Cause:  fmt.Sprintf("%s cannot be read, so the group cannot grow from zero: %s", what, reason(err)),
			Remedy: "check that it exists, and grant " + permission,
		}}}
	}
	template := b.templates[g.template()]
	if template == nil {
		return description{} // The group itself is unreadable.
	}
	if template.err != nil {
		return unreadable("the instance template "+g.template().name, "compute.instanceTemplates.get", template.err)
	}

	t, config := template.value, cmp.Or(g.pool.Config, &container.NodeConfig{})
	spec := &templates.Spec{
		Group: g.id, Region: b.Cluster.Region(), Revision: g.template().name,
		Zones:  []templates.Zone{{Name: g.zone, VolumeKey: labelVolumeZone}},
		Labels: map[string]string{labelPool: g.pool.Name}, Tags: map[string]string{},
		Managed: &templates.Managed{Labels: config.Labels},
	}
	for _, taint := range config.Taints {
		if effect, known := effects[taint.Effect]; known {
			spec.Managed.Taints = append(spec.Managed.Taints, apiv1.Taint{Key: taint.Key, Value: taint.Value, Effect: effect})
		}
	}
	for name, amount := range t.env.Resources {
		spec.Tags[tags.ResourcePrefix+name] = amount
	}
	purchase := &pricing.Purchase{
		Zones: []string{g.zone}, OnDemandStrategy: pricing.Ranked, SpotStrategy: pricing.Ranked,
		Windows: t.env.OS == "windows" || strings.HasPrefix(strings.ToUpper(config.ImageType), "WINDOWS"),
	}
	switch scheduling := cmp.Or(t.Scheduling, &compute.Scheduling{}); {
	case scheduling.ProvisioningModel == "SPOT":
		purchase.SpotPercent, spec.Labels[labelSpot] = 100, "true"
	case scheduling.Preemptible:
		purchase.SpotPercent, spec.Labels[labelPreemptible] = 100, "true"
	}
	if len(g.work) > 0 {
		purchase.FeePerCPU = b.DataprocFee
	}

	for i, c := range g.choices(t) {
		machineType := b.types[g.typeKey(c)]
		if machineType.err != nil {
			return unreadable("the machine type "+g.typeKey(c), "compute.machineTypes.get", machineType.err)
		}
		m := machine{launchTemplate: t, choice: c, MachineType: machineType.value, pool: g.pool, config: config, windows: purchase.Windows}
		spec.Candidates, purchase.Types = append(spec.Candidates, m.candidate()), append(purchase.Types, m.shape())
		if i == 0 {
			purchase.Volumes = m.volumes()
		}
	}
	return description{spec: spec, purchase: purchase}
}

// machine is one of a group's types as the group boots it.
type machine struct {
	launchTemplate *launchTemplate
	choice
	*compute.MachineType
	pool    *container.NodePool
	config  *container.NodeConfig
	windows bool
}

func (m *machine) candidate() templates.Candidate {
	c := templates.Candidate{
		Machine: templates.Machine{Name: m.machineType, Arch: cmp.Or(m.launchTemplate.env.Arch, "amd64"), CPUs: m.GuestCpus, MemoryMiB: m.MemoryMb},
		Boot:    m.launchTemplate.env.Settings, CPUs: m.visibleCPUs(), Stock: m.stock(),
	}
	if m.Architecture == "ARM64" {
		c.Machine.Arch = "arm64"
	}
	if m.windows {
		c.Image.Family = userdata.Windows
	}
	family, _, _ := strings.Cut(m.machineType, "-")
	if family == "custom" {
		family = "n1"
	}
	c.Boot.Labels = map[string]string{}
	maps.Copy(c.Boot.Labels, m.launchTemplate.env.Labels)
	c.Boot.Labels[labelFamily] = family
	if model, count := m.gpus(); count > 0 {
		c.Boot.Labels[GPULabel] = cmp.Or(c.Boot.Labels[GPULabel], model)
		c.Machine.Accelerators = []templates.Accelerator{{Vendor: templates.NVIDIA, Model: model, Count: count * m.sharesPerGPU()}}
	}
	return c
}

func (m *machine) shape() pricing.Shape {
	model, count := m.gpus()
	return pricing.Shape{
		Type: m.machineType, CPUs: float64(m.GuestCpus), MemoryGiB: float64(m.MemoryMb) / 1024,
		Accelerators: float64(count), AcceleratorModel: model, LocalDiskGB: float64(m.bundledSSDs()*localSSDGiB*gib) / 1e9,
	}
}

// visibleCPUs is zero unless the template hides some from the machine. They are billed all the same.
func (m *machine) visibleCPUs() int64 {
	features := m.launchTemplate.AdvancedMachineFeatures
	if features == nil || features.ThreadsPerCore != 1 && features.VisibleCoreCount == 0 {
		return 0
	}
	return cmp.Or(features.VisibleCoreCount, max(m.GuestCpus/2, 1)) * cmp.Or(features.ThreadsPerCore, 2)
}

// gpus are those that come with the type, or else those that the template attaches.
func (m *machine) gpus() (model string, count int64) {
	for _, bundled := range m.Accelerators {
		model, count = bundled.GuestAcceleratorType, count+bundled.GuestAcceleratorCount
	}
	if count == 0 {
		for _, attached := range m.launchTemplate.GuestAccelerators {
			model, count = path.Base(attached.AcceleratorType), count+attached.AcceleratorCount
		}
	}
	if !strings.HasPrefix(model, "nvidia") {
		return "", 0
	}
	return model, count
}

// sharesPerGPU is how many nvidia.com/gpu one card shows as, once it is partitioned and shared.
func (m *machine) sharesPerGPU() int64 {
	if len(m.config.Accelerators) == 0 {
		return 1
	}
	shares, gpu := int64(1), m.config.Accelerators[0]
	// A size such as 3g.20gb takes so many sevenths of a card. Most 1g sizes give seven, but some only four.
	size, _, _ := strings.Cut(gpu.GpuPartitionSize, "g.")
	if sevenths, err := strconv.ParseInt(size, 10, 8); err == nil && sevenths > 0 {
		shares = max(min(7/sevenths, 4), 1)
	}
	if gpu.GpuSharingConfig != nil {
		shares *= max(gpu.GpuSharingConfig.MaxSharedClientsPerGpu, 1)
	}
	return shares
}

func (m *machine) bundledSSDs() int64 {
	if m.BundledLocalSsds == nil {
		return 0
	}
	return m.BundledLocalSsds.PartitionCount
}

// volumes lists the disks that are billed beside the type.
func (m *machine) volumes() (volumes []pricing.Volume) {
	for _, disk := range m.disks {
		switch params := disk.InitializeParams; {
		case disk.Type == "SCRATCH" && m.bundledSSDs() == 0:
			volumes = append(volumes, pricing.Volume{Type: localSSD, GiB: localSSDGiB})
		case disk.Type != "SCRATCH" && params != nil:
			volumes = append(volumes, pricing.Volume{Type: path.Base(cmp.Or(params.DiskType, "pd-standard")), GiB: params.DiskSizeGb})
		}
	}
	return volumes
}
