package templates

import (
	"cmp"
	"maps"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// shape is a node's resources, and where they came from.
type shape struct {
	capacity, allocatable apiv1.ResourceList
	sources               map[apiv1.ResourceName]Source
}

func newShape() shape {
	return shape{apiv1.ResourceList{}, apiv1.ResourceList{}, map[apiv1.ResourceName]Source{}}
}

func (s shape) set(name apiv1.ResourceName, capacity, allocatable int64, source Source) {
	s.capacity[name], s.allocatable[name], s.sources[name] = quantity(name, capacity), quantity(name, max(allocatable, 0)), source
}

func (s shape) remove(name apiv1.ResourceName) {
	delete(s.capacity, name)
	delete(s.allocatable, name)
	delete(s.sources, name)
}

// tag sets what is allocatable. Capacity keeps room for the reservations, so that it stays like a real node's.
func (s shape) tag(name apiv1.ResourceName, allocatable resource.Quantity) {
	if capacity := s.capacity[name]; !slices.Contains(reservable, name) || capacity.Cmp(allocatable) < 0 {
		s.capacity[name] = allocatable
	}
	s.allocatable[name], s.sources[name] = allocatable, Tag
}

// member is the node that one candidate would become.
type member struct {
	*Candidate
	shape
	family userdata.Family
	stock  kubeletDefaults
	// hugePages is the memory that the image turns into huge pages.
	hugePages int64
	labels    map[string]string
	taints    []apiv1.Taint
	// claimed is set when the GPUs are offered through DRA.
	claimed *Accelerator
}

func (m *member) cpus() int64 { return cmp.Or(m.CPUs, m.Machine.CPUs) }

func (g *group) estimate(candidate *Candidate) *member {
	m := &member{Candidate: candidate, shape: newShape(), family: g.family(candidate)}
	pods := g.podLimit(m)
	m.set(apiv1.ResourcePods, pods.limit, pods.limit, pods.source)
	g.addDevices(m)
	m.stock = stockKubelet(m, pods.reservedFor)
	var memory, filesystem int64
	if m.Stock != nil {
		memory, filesystem, m.stock.reserved = m.Stock.MemoryBytes, m.Stock.FilesystemBytes, m.Stock.Reserved
	} else {
		memory, filesystem = memoryBytes(&m.Machine), filesystemBytes(m)
	}
	m.reserve(apiv1.ResourceCPU, m.cpus()*1000)
	m.reserve(apiv1.ResourceMemory, memory)
	if filesystem > 0 {
		m.reserve(apiv1.ResourceEphemeralStorage, filesystem)
	}
	m.labels, m.taints = g.labels(m), g.taints(m)
	return m
}

func (g *group) labels(m *member) map[string]string {
	os := "linux"
	if m.family == userdata.Windows {
		os = "windows"
	}
	builtIn := map[string]string{
		apiv1.LabelOSStable: os, "beta.kubernetes.io/os": os,
		apiv1.LabelArchStable: m.Machine.Arch, "beta.kubernetes.io/arch": m.Machine.Arch,
		apiv1.LabelInstanceTypeStable: m.Machine.Name, apiv1.LabelInstanceType: m.Machine.Name,
		apiv1.LabelTopologyRegion: g.Region, apiv1.LabelFailureDomainBetaRegion: g.Region,
		apiv1.LabelWindowsBuild: m.Image.WindowsBuild,
	}
	maps.DeleteFunc(builtIn, func(_, value string) bool { return value == "" })

	labels := map[string]string{}
	for _, layer := range []map[string]string{imageLabels(m), m.Boot.Labels, builtIn, g.Labels, g.tags.Labels, g.managed().Labels} {
		maps.Copy(labels, layer)
	}
	return labels
}

func (g *group) taints(m *member) []apiv1.Taint {
	return union(m.Boot.Taints, g.tags.Taints, g.managed().Taints)
}

func (s *Spec) managed() Managed {
	if s.Managed == nil {
		return Managed{}
	}
	return *s.Managed
}

// union joins lists of taints. A node has one taint for a key and an effect, so the last one given wins.
func union(lists ...[]apiv1.Taint) []apiv1.Taint {
	taints := slices.Concat(lists...)
	slices.Reverse(taints)
	slices.SortStableFunc(taints, compareTaints)
	return slices.CompactFunc(taints, func(a, b apiv1.Taint) bool { return compareTaints(a, b) == 0 })
}

func compareTaints(a, b apiv1.Taint) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect))
}

// common is what a pod can count on, whichever member launches.
type common struct {
	shape
	labels  map[string]string
	varying []string
	taints  []apiv1.Taint
}

func least(members []*member) *common {
	c := &common{shape: newShape(), labels: maps.Clone(members[0].labels)}
	maps.Copy(c.capacity, members[0].capacity)
	maps.Copy(c.allocatable, members[0].allocatable)
	maps.Copy(c.sources, members[0].sources)
	keys := map[string]bool{}
	for _, m := range members {
		for name, lowest := range c.allocatable {
			allocatable, has := m.allocatable[name]
			if !has {
				c.remove(name)
				continue
			}
			if allocatable.Cmp(lowest) < 0 {
				c.allocatable[name], c.sources[name] = allocatable, m.sources[name]
			}
			if capacity := m.capacity[name]; capacity.Cmp(c.capacity[name]) < 0 {
				c.capacity[name] = capacity
			}
		}
		maps.DeleteFunc(c.labels, func(key, value string) bool {
			other, has := m.labels[key]
			return !has || other != value
		})
		for key := range m.labels {
			keys[key] = true
		}
		// Where members give one taint different values, a pod has to tolerate each.
		for _, taint := range m.taints {
			if !slices.Contains(c.taints, taint) {
				c.taints = append(c.taints, taint)
			}
		}
	}
	slices.SortStableFunc(c.taints, compareTaints)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if _, shared := c.labels[key]; !shared {
			c.varying = append(c.varying, key)
		}
	}
	return c
}
