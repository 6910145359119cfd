package tags

// Prefix starts every node-template tag.
const Prefix = "k8s.io/cluster-autoscaler/node-template/"

// The node-template tags. A name follows each prefix. The comment on each tag becomes its row in docs/reference.
const (
	// LabelPrefix gives new nodes a label, whose value may be empty.
	LabelPrefix = Prefix + "label/"
	// TaintPrefix gives new nodes a taint. The effect may stand alone.
	TaintPrefix = Prefix + "taint/"
	// ResourcePrefix states how much of a resource is allocatable. Nothing is taken off.
	ResourcePrefix = Prefix + "resources/"
	// OptionPrefix overrides one of the core's flags for the group.
	OptionPrefix = Prefix + "autoscaling-options/"
	// CSIDriver names the CSI drivers of new nodes.
	CSIDriver = Prefix + "csi-driver"
)

// Plimsoll's own tags, for what no cloud API shows.
const (
	ownPrefix = "plimsoll/"

	// OSFamily names the family of a custom image.
	OSFamily = ownPrefix + "os-family"
	// PrefixDelegation says whether the VPC CNI delegates prefixes. On Windows, only the tag turns it on.
	PrefixDelegation = ownPrefix + "prefix-delegation"
	// CustomNetworking says whether the VPC CNI uses custom networking.
	CustomNetworking = ownPrefix + "custom-networking"
	// IPv6 says whether pods get IPv6 addresses.
	IPv6 = ownPrefix + "ipv6"
	// PodENIs says whether nodes offer security groups for pods.
	PodENIs = ownPrefix + "pod-enis"
	// DRADriver names the DRA driver that offers the nodes' GPUs.
	DRADriver = ownPrefix + "dra-driver"
	// VolumeLimit states the attachable volumes: for the EBS driver if it is listed, and otherwise for each driver.
	VolumeLimit = ownPrefix + "volume-limit"
	// Consolidation keeps the group out of consolidation when it is false.
	Consolidation = ownPrefix + "consolidation"
)

// Tags that other packages read and check.
const (
	// PricePerHour states the whole hourly price of one node, such as 0.085. It wins over a discount, wherever each is set.
	PricePerHour = ownPrefix + "price-per-hour"
	// Discount takes a share off a node's price, such as 15% or 0.15.
	Discount = ownPrefix + "discount"
	// ScaleInProtection is written by Plimsoll while it protects instances from scale-in. Leave it alone.
	ScaleInProtection = ownPrefix + "scale-in-protection"
)

// Values of the CSIDriver and DRADriver tags.
const (
	// None turns off a driver that the rest of the cluster has.
	None = "none"
	// NVIDIADRADriver is the only DRA driver whose devices Plimsoll can describe.
	NVIDIADRADriver = "gpu.nvidia.com"
)
