package templates

import (
	"fmt"
	"maps"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// nvidiaModels holds what NVIDIA's driver reports for the cards whose names are sure.
var nvidiaModels = map[string]struct{ product, architecture, capability string }{
	"T4":   {"Tesla T4", "Turing", "7.5.0"},
	"T4g":  {"NVIDIA T4G", "Turing", "7.5.0"},
	"V100": {"", "Volta", "7.0.0"},
	"A10G": {"NVIDIA A10G", "Ampere", "8.6.0"},
	"A100": {"", "Ampere", "8.0.0"},
	"L4":   {"NVIDIA L4", "Ada Lovelace", "8.9.0"},
	"L40S": {"NVIDIA L40S", "Ada Lovelace", "8.9.0"},
	"H100": {"NVIDIA H100 80GB HBM3", "Hopper", "9.0.0"},
	"H200": {"NVIDIA H200", "Hopper", "9.0.0"},
	"B200": {"NVIDIA B200", "Blackwell", "10.0.0"},
}

// preferDRA moves a member's GPUs from nvidia.com/gpu to a resource slice, as a node offers them in one way only.
func (g *group) preferDRA(m *member) {
	_, tagged := g.tags.Resources[nvidiaGPU]
	// A cluster can have both kinds of group, and the wrong slices would make this one's nodes look unready.
	hasPlugin := tagged || m.sources[nvidiaGPU] == Learned
	if g.tags.DRADriver == tags.NVIDIADRADriver || g.tags.DRADriver == "" && g.facts.NVIDIADRADriver && !hasPlugin {
		m.claimed = m.nvidia()
		m.remove(nvidiaGPU)
	}
}

// resourceSlices describes the GPUs that every member has, with the attributes on which they agree.
func resourceSlices(node *apiv1.Node, members []*member) []*resourcev1.ResourceSlice {
	if members[0].claimed == nil {
		return nil
	}
	count, memory, attributes := members[0].claimed.Count, gpuBytes(members[0].claimed), gpuAttributes(members[0].claimed)
	for _, m := range members[1:] {
		if m.claimed == nil {
			return nil
		}
		count, memory = min(count, m.claimed.Count), min(memory, gpuBytes(m.claimed))
		others := gpuAttributes(m.claimed)
		maps.DeleteFunc(attributes, func(name, value string) bool { return others[name] != value })
	}

	slice := &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name + "-" + tags.NVIDIADRADriver},
		Spec: resourcev1.ResourceSliceSpec{
			Driver:   tags.NVIDIADRADriver,
			NodeName: ptr.To(node.Name),
			// The allocator ignores a pool with fewer slices than it declares.
			Pool: resourcev1.ResourcePool{Name: node.Name, Generation: 1, ResourceSliceCount: 1},
		},
	}
	for i := range count {
		device := resourcev1.Device{
			Name:       fmt.Sprintf("gpu-%d", i),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{},
			Capacity:   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: quantity(apiv1.ResourceMemory, memory)}},
		}
		for name, value := range attributes {
			attribute := resourcev1.DeviceAttribute{StringValue: &value}
			if strings.HasPrefix(name, "cuda") {
				attribute = resourcev1.DeviceAttribute{VersionValue: &value}
			}
			device.Attributes[resourcev1.QualifiedName(name)] = attribute
		}
		slice.Spec.Devices = append(slice.Spec.Devices, device)
	}
	return []*resourcev1.ResourceSlice{slice}
}

func gpuAttributes(gpu *Accelerator) map[string]string {
	model := nvidiaModels[gpu.Model]
	attributes := map[string]string{
		"type": "gpu", "productName": model.product, "architecture": model.architecture, "cudaComputeCapability": model.capability,
	}
	maps.DeleteFunc(attributes, func(_, value string) bool { return value == "" })
	return attributes
}

// gpuBytes allows for error correction, which takes up to a sixteenth of the memory that a cloud lists.
func gpuBytes(gpu *Accelerator) int64 {
	return gpu.MemoryMiB * 15 / 16 * miB
}
