package templates

import (
	"cmp"
	"maps"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// Template is the node that a group would add. It is shared, so copy whatever you change.
type Template struct {
	// Node is in the group's first zone. It is nil, and a finding says why, when nothing can be built.
	Node *apiv1.Node
	// CSINode and Slices are nil unless a tag or ClusterFacts names their driver.
	CSINode *storagev1.CSINode
	Slices  []*resourcev1.ResourceSlice

	Options  tags.Options
	Findings []finding.Finding
	// Fingerprint changes with the launch configuration and with the tags that shape a node. Learning,
	// ClusterFacts, prices and autoscaling options leave it alone.
	Fingerprint string

	Zones []Zone
	// Mixed is true when the group may launch more than one kind of machine.
	Mixed bool
	// VaryingLabels lists the keys that Node lacks because they differ between those kinds. Zone labels are
	// not among them.
	VaryingLabels []string
	// Tagged holds the allocatable amounts that tags set.
	Tagged apiv1.ResourceList
	// Sources says where each of Node's allocatable amounts came from.
	Sources map[apiv1.ResourceName]Source
}

// Source is the origin of a figure.
type Source string

// The sources, each of which overrides those before it.
const (
	Estimate Source = "estimate"
	UserData Source = "user data"
	Learned  Source = "learned"
	Tag      Source = "tag"
)

// ClusterFacts are things that only the cluster shows. A group's tags override them.
//
// The core takes a node for unready while it lacks a driver that its template lists, so set a field only on
// evidence.
type ClusterFacts struct {
	// EBSCSIDriver is true when Linux nodes run the EBS CSI driver.
	EBSCSIDriver bool
	// NVIDIADRADriver is true when NVIDIA GPUs are published as resource slices, not as nvidia.com/gpu.
	NVIDIADRADriver bool
	// PodENIs is true when security groups for pods are on.
	PodENIs bool
	// PrefixDelegation, CustomNetworking and IPv6 are modes of the VPC CNI.
	PrefixDelegation, CustomNetworking, IPv6 bool
}

// InZone returns a copy of Node in the given zone, or nil if the group cannot launch there.
func (t *Template) InZone(zone string) *apiv1.Node {
	index := slices.IndexFunc(t.Zones, func(z Zone) bool { return z.Name == zone })
	if t.Node == nil || index < 0 {
		return nil
	}
	node := t.Node.DeepCopy()
	delete(node.Labels, labelZoneID)
	maps.Copy(node.Labels, ZoneLabels(t.Zones[index]))
	return node
}

const (
	labelZoneID  = "topology.k8s.aws/zone-id"
	labelEBSZone = "topology.ebs.csi.aws.com/zone"
)

// ZoneLabels returns the labels that place a node in a zone. The volume driver's is always among them, as only
// the volumes of that driver select it.
func ZoneLabels(zone Zone) map[string]string {
	labels := map[string]string{
		apiv1.LabelTopologyZone:              zone.Name,
		apiv1.LabelFailureDomainBetaZone:     zone.Name,
		cmp.Or(zone.VolumeKey, labelEBSZone): zone.Name,
	}
	if zone.ID != "" {
		labels[labelZoneID] = zone.ID
	}
	return labels
}
