package userdata

import (
	"slices"

	apiv1 "k8s.io/api/core/v1"
)

// Family is a kind of node image, which decides how the kubelet is set up.
type Family string

// The families whose rules Plimsoll knows. AL2 stands for every image that boots through bootstrap.sh.
const (
	Unknown      Family = ""
	AL2          Family = "AL2"
	AL2023       Family = "AL2023"
	Bottlerocket Family = "Bottlerocket"
	Windows      Family = "Windows"
	KOps         Family = "kOps"
	GKE          Family = "GKE"
)

// Settings is what user data says about a node. A zero field leaves the image's default in force.
type Settings struct {
	Family Family
	Labels map[string]string
	Taints []apiv1.Taint

	MaxPods     int64
	PodsPerCore int64
	// MaxPodsExpression is nodeadm's CEL formula for the pod limit.
	MaxPodsExpression string
	// NoENILimit is set by bootstrap.sh's --use-max-pods false.
	NoENILimit bool

	// KubeReserved and SystemReserved map cpu, memory and ephemeral-storage to quantities.
	KubeReserved   Overrides
	SystemReserved Overrides
	// EvictionHard maps memory.available and nodefs.available to quantities or percentages.
	EvictionHard Overrides
	// MergeEviction keeps the kubelet's default for a signal that EvictionHard leaves out.
	MergeEviction bool
	// ReservedCPUs counts whole CPUs set aside, which replace both CPU reservations.
	ReservedCPUs int64

	// LocalStorage is set when the kubelet's directory is on the instance store.
	LocalStorage RAID

	// Gaps lists what could not be read.
	Gaps []Gap
}

// Overrides changes one of the kubelet's maps.
type Overrides struct {
	Values map[string]string
	// Replace drops the image's defaults, instead of changing them key by key.
	Replace bool
}

// RAID is the way in which instance-store disks are joined.
type RAID string

// The layouts that the EKS images offer.
const (
	RAID0  RAID = "raid0"
	RAID10 RAID = "raid10"
)

// Gap is a setting whose value is unknown. Both fields are constants of this package, never text from the input.
type Gap struct {
	Setting Setting
	Reason  Reason
}

// Setting names something that user data can set.
type Setting string

// The settings that a Gap can name.
const (
	Everything        Setting = "the kubelet's settings"
	KubeletFlags      Setting = "the kubelet's flags"
	KubeletConfig     Setting = "the kubelet's configuration"
	NodeLabels        Setting = "node-labels"
	NodeTaints        Setting = "register-with-taints"
	MaxPods           Setting = "max-pods"
	MaxPodsExpression Setting = "maxPodsExpression"
	PodsPerCore       Setting = "pods-per-core"
	KubeReserved      Setting = "kube-reserved"
	SystemReserved    Setting = "system-reserved"
	EvictionHard      Setting = "eviction-hard"
	ReservedCPUs      Setting = "reserved-cpus"
	LocalDisks        Setting = "local-disks"
)

// Reason says why a setting is unknown.
type Reason string

// The reasons for a Gap.
const (
	Computed  Reason = "it is worked out at boot, from a variable, a command or a condition"
	Invalid   Reason = "its value is not valid"
	Malformed Reason = "part of the user data does not parse"
	TooLarge  Reason = "the user data unpacks to more than 1 MiB, has a script of more than 128 KiB, or is nested too deeply"
)

// Lacks reports whether the setting is among the gaps.
func (s *Settings) Lacks(setting Setting) bool {
	return slices.ContainsFunc(s.Gaps, func(g Gap) bool { return g.Setting == setting })
}

func (s *Settings) gap(setting Setting, reason Reason) {
	if gap := (Gap{setting, reason}); !slices.Contains(s.Gaps, gap) {
		s.Gaps = append(s.Gaps, gap)
	}
}
