package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The CSI driver that runs on machines with a VolumeLimit, and the label by which it ties volumes to zones.
const (
	CSIDriver    = "ebs.csi.aws.com"
	CSIZoneLabel = "topology.ebs.csi.aws.com/zone"
)

// Node is the Ready node that the machine registers as. An error means that its kubelet would not start.
func (m *Machine) Node(quirks Quirks) (*apiv1.Node, error) {
	s, err := readUserData(m.OS, m.UserData)
	if err != nil {
		return nil, fmt.Errorf("booting %s: %w", m.Name, err)
	}
	capacity, allocatable, err := m.resources(&s, &quirks)
	if err != nil {
		return nil, fmt.Errorf("booting %s: %w", m.Name, err)
	}
	labels := m.wellKnownLabels()
	for _, more := range []map[string]string{s.labels, m.Labels, quirks.Labels} {
		maps.Copy(labels, more)
	}
	var taints []apiv1.Taint
	for _, taint := range slices.Concat(quirks.Taints, m.Taints, s.Taints) {
		if !slices.ContainsFunc(taints, func(t apiv1.Taint) bool { return t.MatchTaint(&taint) }) {
			taints = append(taints, taint)
		}
	}
	providerID := m.ProviderID
	if quirks.ProviderIDZone != "" {
		providerID = strings.Replace(providerID, "/"+m.Zone+"/", "/"+quirks.ProviderIDZone+"/", 1)
	}
	now := metav1.Now()
	return &apiv1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: labels},
		Spec:       apiv1.NodeSpec{ProviderID: providerID, Taints: taints},
		Status: apiv1.NodeStatus{
			Capacity:    capacity,
			Allocatable: allocatable,
			Conditions: []apiv1.NodeCondition{{
				Type: apiv1.NodeReady, Status: apiv1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: now, LastTransitionTime: now,
			}},
			NodeInfo: apiv1.NodeSystemInfo{
				OperatingSystem: labels[apiv1.LabelOSStable],
				Architecture:    labels[apiv1.LabelArchStable],
			},
		},
	}, nil
}

func (m *Machine) wellKnownLabels() map[string]string {
	os, arch := "linux", cmp.Or(m.Arch, "amd64")
	if m.OS == Windows {
		os = "windows"
	}
	labels := map[string]string{
		apiv1.LabelHostname:                m.Name,
		apiv1.LabelOSStable:                os,
		"beta.kubernetes.io/os":            os,
		apiv1.LabelArchStable:              arch,
		"beta.kubernetes.io/arch":          arch,
		apiv1.LabelInstanceTypeStable:      m.Type,
		apiv1.LabelInstanceType:            m.Type,
		apiv1.LabelTopologyRegion:          m.Region,
		apiv1.LabelFailureDomainBetaRegion: m.Region,
		apiv1.LabelTopologyZone:            m.Zone,
		apiv1.LabelFailureDomainBetaZone:   m.Zone,
	}
	if m.ZoneID != "" {
		labels["topology.k8s.aws/zone-id"] = m.ZoneID
	}
	if m.VolumeLimit > 0 {
		labels[CSIZoneLabel] = m.Zone
	}
	return labels
}

// CSINode is the object that every kubelet creates beside its node, even with no driver.
func (m *Machine) CSINode() *storagev1.CSINode {
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: m.Name}}
	if m.VolumeLimit > 0 {
		csiNode.Spec.Drivers = []storagev1.CSINodeDriver{{
			Name: CSIDriver, NodeID: m.Name, TopologyKeys: []string{CSIZoneLabel},
			Allocatable: &storagev1.VolumeNodeResources{Count: new(m.VolumeLimit)},
		}}
	}
	return csiNode
}
