package kubelet

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"strconv"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	kib = int64(1) << 10
	mib = int64(1) << 20
	gib = int64(1) << 30

	defaultPods  = 110
	memorySignal = "memory.available"
	diskSignal   = "nodefs.available"
)

// memory is what the kernel leaves of the advertised size: it takes a share and a fixed part, and machines of
// one type differ by up to a hundredth.
func (m *Machine) memory(quirks *Quirks) int64 {
	if m.MemoryBytes > 0 {
		return m.MemoryBytes
	}
	nominal := m.MemoryMiB * mib
	if m.OS == Windows {
		return nominal - 400*kib
	}
	perMille := 27 + int64(crc32.ChecksumIEEE([]byte(m.Name))%11)
	if quirks.SameMemory {
		perMille = 32
	}
	lost := nominal*perMille/1000 + min(200*mib, nominal/25)
	return (nominal - lost) / (4 * kib) * (4 * kib)
}

func (m *Machine) filesystem() int64 {
	if m.DiskBytes > 0 {
		return m.DiskBytes
	}
	volume := cmp.Or(m.DiskGiB, 20) * gib
	switch m.OS {
	case AL2:
		return volume - 12308*kib
	case Bottlerocket:
		return volume / kib * 99 / 100 * kib
	default:
		return volume - 77844*kib
	}
}

// addressablePods is the number of pods that the network interfaces have addresses for.
func (m *Machine) addressablePods() int64 {
	if m.ENIs == 0 || m.OS == Windows || m.OS == Plain {
		return defaultPods
	}
	return m.ENIs*(m.IPsPerENI-1) + 2
}

func (m *Machine) pods(s *settings) int64 {
	switch {
	case s.MaxPods > 0:
		return s.MaxPods
	case m.MaxPods > 0:
		return m.MaxPods
	case m.CapsPods && m.CPUs > 30:
		return min(m.addressablePods(), 250)
	case m.CapsPods:
		return min(m.addressablePods(), defaultPods)
	default:
		return m.addressablePods()
	}
}

// kubeReserved is the image's reservation under whatever the user data changes.
func (m *Machine) kubeReserved(s *settings) map[string]string {
	if s.onlyOwnReserve || m.OS == Plain || m.OS == Windows {
		return s.KubeReserved
	}
	pods := m.addressablePods()
	if m.OS == Bottlerocket {
		pods = m.pods(s)
	}
	milliCPUs := 60 + 10*min(m.CPUs-1, 1) + 5*min(max(m.CPUs-2, 0), 2) + 5*max(m.CPUs-4, 0)/2
	reserved := map[string]string{
		"cpu":               fmt.Sprintf("%dm", milliCPUs),
		"memory":            fmt.Sprintf("%dMi", 255+11*pods),
		"ephemeral-storage": "1Gi",
	}
	maps.Copy(reserved, s.KubeReserved)
	return reserved
}

func (m *Machine) resources(s *settings, quirks *Quirks) (capacity, allocatable apiv1.ResourceList, err error) {
	capacity = apiv1.ResourceList{
		apiv1.ResourceCPU:              *resource.NewQuantity(m.CPUs, resource.DecimalSI),
		apiv1.ResourceMemory:           *resource.NewQuantity(m.memory(quirks), resource.BinarySI),
		apiv1.ResourceEphemeralStorage: *resource.NewQuantity(m.filesystem(), resource.BinarySI),
		apiv1.ResourcePods:             *resource.NewQuantity(m.pods(s), resource.DecimalSI),
	}
	for name, count := range m.Devices {
		capacity[name] = *resource.NewQuantity(count, resource.DecimalSI)
	}
	if m.OS == Windows && m.IPsPerENI > 0 {
		capacity["vpc.amazonaws.com/PrivateIPv4Address"] = *resource.NewQuantity(m.IPsPerENI-1, resource.DecimalSI)
	}

	eviction := map[string]string{
		"memory":            cmp.Or(s.EvictionHard[memorySignal], "100Mi"),
		"ephemeral-storage": cmp.Or(s.EvictionHard[diskSignal], "10%"),
	}
	if m.OS == Windows {
		eviction["memory"] = cmp.Or(s.EvictionHard[memorySignal], "500Mi")
	}
	allocatable = capacity.DeepCopy()
	for _, withheld := range []map[string]string{m.kubeReserved(s), m.KubeReserved, s.SystemReserved, eviction} {
		for name, text := range withheld {
			left, known := allocatable[apiv1.ResourceName(name)]
			if !known {
				continue
			}
			part, err := amount(text, capacity[apiv1.ResourceName(name)])
			if err != nil {
				return nil, nil, fmt.Errorf("withholding %s: %w", name, err)
			}
			left.Sub(part)
			allocatable[apiv1.ResourceName(name)] = left
		}
	}
	return capacity, allocatable, nil
}

// amount reads a quantity or a percentage of whole. The kubelet keeps percentages as float32.
func amount(text string, whole resource.Quantity) (resource.Quantity, error) {
	number, isShare := strings.CutSuffix(text, "%")
	if !isShare {
		return resource.ParseQuantity(text)
	}
	percent, err := strconv.ParseFloat(number, 32)
	if err != nil || percent == 100 {
		return resource.Quantity{}, err
	}
	return *resource.NewQuantity(int64(float64(whole.Value())*float64(float32(percent)/100)), resource.BinarySI), nil
}
