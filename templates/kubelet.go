package templates

import (
	"strings"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/templates/internal/valid"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// Amounts are int64s: thousandths for CPU, and whole units for all else.
const (
	kiB = 1 << 10
	miB = 1 << 20
	giB = 1 << 30
)

// defaultMaxPods is the kubelet's own limit.
const defaultMaxPods = 110

// reservable are the resources of which the kubelet holds some back.
var reservable = []apiv1.ResourceName{apiv1.ResourceCPU, apiv1.ResourceMemory, apiv1.ResourceEphemeralStorage}

var signals = map[apiv1.ResourceName]string{
	apiv1.ResourceMemory:           userdata.SignalMemory,
	apiv1.ResourceEphemeralStorage: userdata.SignalDisk,
}

// kubeletDefaults are an image's settings before user data changes them, keyed like userdata.Overrides.
type kubeletDefaults struct {
	reserved, eviction map[string]string
}

// reserve sets a resource's capacity, and works out what the kubelet leaves of it.
func (m *member) reserve(name apiv1.ResourceName, capacity int64) {
	source := Estimate
	held := func(overrides userdata.Overrides, defaults map[string]string, key string) int64 {
		text, overridden := overrides.Values[key]
		if overridden || overrides.Replace && defaults[key] != "" {
			source = UserData
		} else {
			text = defaults[key]
		}
		if share, isShare := userdata.Share(text); isShare && share < 1 { // 100% turns a threshold off
			return int64(float64(capacity) * float64(share))
		}
		if size, ok := valid.Quantity(text); ok {
			return amount(name, size)
		}
		return 0
	}

	eviction := m.Boot.EvictionHard
	eviction.Replace = eviction.Replace && !m.Boot.MergeEviction
	left := capacity -
		held(m.Boot.KubeReserved, m.stock.reserved, string(name)) -
		held(m.Boot.SystemReserved, nil, string(name)) -
		held(eviction, m.stock.eviction, signals[name])
	switch {
	case name == apiv1.ResourceCPU && m.Boot.ReservedCPUs > 0:
		left, source = capacity-m.Boot.ReservedCPUs*1000, UserData
	case name == apiv1.ResourceMemory:
		left -= m.hugePages
	}
	m.set(name, capacity, left, source)
}

func isHugePages(name apiv1.ResourceName) bool {
	return strings.HasPrefix(string(name), apiv1.ResourceHugePagesPrefix)
}

func amount(name apiv1.ResourceName, q resource.Quantity) int64 {
	if name == apiv1.ResourceCPU {
		return q.MilliValue()
	}
	return q.Value()
}

func quantity(name apiv1.ResourceName, amount int64) resource.Quantity {
	switch {
	case name == apiv1.ResourceCPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case name == apiv1.ResourceMemory, name == apiv1.ResourceEphemeralStorage, isHugePages(name):
		return *resource.NewQuantity(amount, resource.BinarySI)
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}
