package gkeemu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"
	apiv1 "k8s.io/api/core/v1"
)

// Pool is a node pool to create.
type Pool struct {
	Name string
	// MachineType defaults to n2-standard-4. Fallbacks are ranked after it.
	MachineType string
	Fallbacks   []string
	// Zones defaults to the first. Each gets Size running machines.
	Zones             []string
	Size              int
	Spot, Preemptible bool
	Labels            map[string]string
	Taints            []apiv1.Taint
	// DiskGiB defaults to 100, and MaxPods to 110.
	DiskGiB, MaxPods int64
	// LocalSSDs are attached. With EphemeralSSDs they hold the kubelet's directory.
	LocalSSDs     int64
	EphemeralSSDs bool
	// GPUs of the model GPU are attached.
	GPU  string
	GPUs int64
	// Autoscaling turns GKE's own autoscaler on, for 1 to 10 nodes. It is only a setting: nothing acts on it.
	Autoscaling bool
	// EditTemplate changes each instance template as it is made.
	EditTemplate func(*compute.InstanceProperties)
}

type pool struct {
	Pool
	listed container.NodePool
	migs   []*mig
	// failure is the code with which every launch fails.
	failure string
}

// mig is a managed instance group. Its target size is the number of members that are not being deleted.
type mig struct {
	*pool
	name, base, zone, template string
	members                    []*member
}

var effectNames = map[apiv1.TaintEffect]string{
	apiv1.TaintEffectNoSchedule: "NO_SCHEDULE", apiv1.TaintEffectPreferNoSchedule: "PREFER_NO_SCHEDULE", apiv1.TaintEffectNoExecute: "NO_EXECUTE",
}

// AddPool creates a pool.
func (e *Emulator) AddPool(spec Pool) {
	defer e.lock()()
	spec.MachineType, spec.DiskGiB, spec.MaxPods = cmp.Or(spec.MachineType, "n2-standard-4"), cmp.Or(spec.DiskGiB, 100), cmp.Or(spec.MaxPods, 110)
	if len(spec.Zones) == 0 {
		spec.Zones = Zones[:1]
	}
	p := &pool{Pool: spec, listed: container.NodePool{
		Name: spec.Name, Status: "RUNNING", Locations: spec.Zones, MaxPodsConstraint: &container.MaxPodsConstraint{MaxPodsPerNode: spec.MaxPods},
		Config: &container.NodeConfig{
			MachineType: spec.MachineType, ImageType: "COS_CONTAINERD", DiskSizeGb: spec.DiskGiB, DiskType: "pd-balanced",
			Spot: spec.Spot, Preemptible: spec.Preemptible, Labels: spec.Labels,
		},
	}}
	for _, taint := range spec.Taints {
		p.listed.Config.Taints = append(p.listed.Config.Taints, &container.NodeTaint{Key: taint.Key, Value: taint.Value, Effect: effectNames[taint.Effect]})
	}
	if spec.EphemeralSSDs {
		p.listed.Config.EphemeralStorageLocalSsdConfig = &container.EphemeralStorageLocalSsdConfig{LocalSsdCount: spec.LocalSSDs}
	}
	if spec.GPUs > 0 {
		p.listed.Config.Accelerators = []*container.AcceleratorConfig{{AcceleratorType: spec.GPU, AcceleratorCount: spec.GPUs}}
	}
	if spec.Autoscaling {
		p.listed.Autoscaling = &container.NodePoolAutoscaling{Enabled: true, MinNodeCount: 1, MaxNodeCount: 10}
	}
	e.pools = append(e.pools, p)
	for _, zone := range spec.Zones {
		m := e.addMIG(p, zone)
		for range spec.Size {
			first := e.ask(m, e.newName(m))
			e.launch(first, spec.MachineType, time.Now())
			// Reads that lag show the pool as it was made.
			first.askedAt, first.stagedAt, first.runningAt = time.Time{}, time.Time{}, time.Time{}
		}
	}
}

func (e *Emulator) addMIG(p *pool, zone string) *mig {
	base := fmt.Sprintf("gke-%s-%.16s-%08x", ClusterName, p.Name, e.dice.Uint32())
	m := &mig{pool: p, name: base + "-grp", base: base, zone: zone, template: base}
	p.migs, e.migs[zone+"/"+m.name] = append(p.migs, m), m
	p.listed.InstanceGroupUrls = append(p.listed.InstanceGroupUrls, m.url())
	e.templates[m.template] = &compute.InstanceTemplate{Name: m.template, Properties: p.properties()}
	return m
}

func (m *mig) url() string {
	return projectURL + "/zones/" + m.zone + "/instanceGroupManagers/" + m.name
}

func (m *mig) templateURL() string {
	// GKE's newer templates are regional.
	if m.zone == Zones[0] {
		return projectURL + "/regions/" + Region + "/instanceTemplates/" + m.template
	}
	return projectURL + "/global/instanceTemplates/" + m.template
}

func (e *Emulator) dropMIG(m *mig) {
	for _, member := range m.members {
		e.end(member, Outsider)
	}
	delete(e.migs, m.zone+"/"+m.name)
	delete(e.templates, m.template)
	m.migs = slices.DeleteFunc(slices.Clone(m.migs), func(other *mig) bool { return other == m })
	m.listed.InstanceGroupUrls = slices.DeleteFunc(m.listed.InstanceGroupUrls, func(url string) bool { return url == m.url() })
}

// DeletePool deletes a pool and its machines.
func (e *Emulator) DeletePool(name string) {
	defer e.lock()()
	p := e.pool(name)
	for _, m := range p.migs {
		e.dropMIG(m)
	}
	e.pools = slices.DeleteFunc(e.pools, func(other *pool) bool { return other == p })
}

// EditPool changes what GKE says of a pool.
func (e *Emulator) EditPool(name string, edit func(*container.NodePool)) {
	defer e.lock()()
	edit(&e.pool(name).listed)
}

// SetAutoscaling turns GKE's own autoscaling on or off for a pool.
func (e *Emulator) SetAutoscaling(name string, on bool) {
	e.EditPool(name, func(p *container.NodePool) {
		p.Autoscaling = &container.NodePoolAutoscaling{Enabled: on, MaxNodeCount: 10}
	})
}

// StartBlueGreen gives each zone of a pool a second instance group, of the same size.
func (e *Emulator) StartBlueGreen(name string) {
	defer e.lock()()
	for _, blue := range e.pool(name).migs {
		e.resize(e.addMIG(blue.pool, blue.zone), len(blue.wanted()))
	}
}

// FinishBlueGreen deletes the older instance groups.
func (e *Emulator) FinishBlueGreen(name string) {
	defer e.lock()()
	p := e.pool(name)
	for _, blue := range p.migs[:len(p.Zones)] {
		e.dropMIG(blue)
	}
}

// NodeLabels are those that the kubelet of a machine of the pool is told to register.
func (p *Pool) NodeLabels() map[string]string {
	labels := map[string]string{"cloud.google.com/gke-nodepool": p.Name, "cloud.google.com/gke-os-distribution": "cos"}
	maps.Copy(labels, p.Labels)
	if p.Spot {
		labels["cloud.google.com/gke-spot"] = "true"
	}
	if p.Preemptible {
		labels["cloud.google.com/gke-preemptible"] = "true"
	}
	if model, count := p.Accelerators(p.MachineType); count > 0 {
		labels["cloud.google.com/gke-accelerator"] = model
	}
	return labels
}

// Accelerators are the GPUs that a machine of the pool has, bundled or attached.
func (p *Pool) Accelerators(machineType string) (model string, count int64) {
	if t := MachineType(machineType); t != nil && len(t.Accelerators) > 0 {
		return t.Accelerators[0].GuestAcceleratorType, t.Accelerators[0].GuestAcceleratorCount
	}
	return p.GPU, p.GPUs
}

// KubeReserved is what the pool's kubelets are told to hold back.
func (p *Pool) KubeReserved() map[string]string {
	t := cmp.Or(MachineType(p.MachineType), &compute.MachineType{})
	var milliCPUs, memoryMiB float64
	for core := range t.GuestCpus {
		milliCPUs += []float64{60, 10, 5, 5, 2.5}[min(core, 4)]
	}
	if t.IsSharedCpu {
		milliCPUs = 1060
	}
	left := float64(t.MemoryMb)
	for _, step := range [][2]float64{{4000, 0.25}, {4000, 0.2}, {8000, 0.1}, {112000, 0.06}, {1e9, 0.02}} {
		memoryMiB, left = memoryMiB+min(left, step[0])*step[1], max(left-step[0], 0)
	}
	diskGiB := min(p.DiskGiB/2, p.DiskGiB*35/100+6, 100)
	if p.EphemeralSSDs {
		diskGiB = []int64{50, 50, 75, 100}[min(p.LocalSSDs, 3)]
	}
	return map[string]string{
		"cpu": fmt.Sprintf("%dm", int(milliCPUs)), "memory": fmt.Sprintf("%dMi", int(memoryMiB)), "ephemeral-storage": fmt.Sprintf("%dGi", diskGiB),
	}
}

// KubeletKey is in every kube-env, and must get no further.
const KubeletKey = "c2VjcmV0LWt1YmVsZXQta2V5"

func (p *Pool) kubeEnv() string {
	list := func(values map[string]string) string {
		var items []string
		for _, key := range slices.Sorted(maps.Keys(values)) {
			items = append(items, key+"="+values[key])
		}
		return strings.Join(items, ",")
	}
	var taints []string
	for _, taint := range p.Taints {
		taints = append(taints, taint.ToString())
	}
	arch := "amd64"
	if t := MachineType(p.MachineType); t != nil && t.Architecture == "ARM64" {
		arch = "arm64"
	}
	vars := fmt.Sprintf("kube_reserved=%s;node_labels=%s;node_taints=%s;arch=%s;os=linux;os_distribution=cos;evictionHard=",
		list(p.KubeReserved()), list(p.NodeLabels()), strings.Join(taints, ","), arch)
	if p.EphemeralSSDs {
		vars += fmt.Sprintf(";ephemeral_storage_local_ssd_count=%d", p.LocalSSDs)
	}
	return fmt.Sprintf("ALLOCATE_NODE_CIDRS: \"true\"\nAUTOSCALER_ENV_VARS: %s\nKUBELET_ARGS: --v=2 --cloud-provider=external\n  --max-pods=%d\nKUBELET_KEY: %s\n",
		vars, p.MaxPods, KubeletKey)
}

func (p *Pool) properties() *compute.InstanceProperties {
	properties := &compute.InstanceProperties{
		MachineType: p.MachineType, Scheduling: &compute.Scheduling{Preemptible: p.Spot || p.Preemptible},
		Metadata: &compute.Metadata{Items: []*compute.MetadataItems{{Key: "kube-env", Value: new(p.kubeEnv())}}},
		Disks: []*compute.AttachedDisk{{
			Boot: true, Type: "PERSISTENT", InitializeParams: &compute.AttachedDiskInitializeParams{DiskSizeGb: p.DiskGiB, DiskType: "pd-balanced"},
		}},
	}
	if p.Spot {
		properties.Scheduling.ProvisioningModel = "SPOT"
	}
	for range p.LocalSSDs {
		properties.Disks = append(properties.Disks,
			&compute.AttachedDisk{Type: "SCRATCH", InitializeParams: &compute.AttachedDiskInitializeParams{DiskType: "local-ssd"}})
	}
	if p.GPUs > 0 {
		properties.GuestAccelerators = []*compute.AcceleratorConfig{{AcceleratorType: p.GPU, AcceleratorCount: p.GPUs}}
	}
	if p.EditTemplate != nil {
		p.EditTemplate(properties)
	}
	return properties
}
