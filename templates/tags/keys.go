package tags

// Prefix starts every node-template tag.
const Prefix = "k8s.io/cluster-autoscaler/node-template/"

// The node-template tags. A name follows each prefix.
const (
	LabelPrefix    = Prefix + "label/"
	TaintPrefix    = Prefix + "taint/"
	ResourcePrefix = Prefix + "resources/"
	OptionPrefix   = Prefix + "autoscaling-options/"
	CSIDriver      = Prefix + "csi-driver"
)

// Plimsoll's own tags, for what no cloud API shows.
const (
	ownPrefix = "plimsoll/"

	OSFamily         = ownPrefix + "os-family"
	PrefixDelegation = ownPrefix + "prefix-delegation"
	CustomNetworking = ownPrefix + "custom-networking"
	IPv6             = ownPrefix + "ipv6"
	PodENIs          = ownPrefix + "pod-enis"
	DRADriver        = ownPrefix + "dra-driver"
	VolumeLimit      = ownPrefix + "volume-limit"
	Consolidation    = ownPrefix + "consolidation"
)

// Tags that other packages read and check.
const (
	PricePerHour      = ownPrefix + "price-per-hour"
	Discount          = ownPrefix + "discount"
	ScaleInProtection = ownPrefix + "scale-in-protection"
)

// Values of the CSIDriver and DRADriver tags.
const (
	// None turns off a driver that the rest of the cluster has.
	None = "none"
	// NVIDIADRADriver is the only DRA driver whose devices Plimsoll can describe.
	NVIDIADRADriver = "gpu.nvidia.com"
)
