package nodeinfo

import (
	"maps"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// hardwarePrefixes start the labels and resources that agents derive from the machine that they find.
var hardwarePrefixes = []string{"feature.node.kubernetes.io/", "nvidia.com/", "amd.com/", "vpc.amazonaws.com/"}

func describesHardware(name string) bool {
	return slices.ContainsFunc(hardwarePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// promise is what the sample says of a group's next node, cut down to what holds for any machine that may launch.
func (s *sample) promise(view *manager.View) *framework.NodeInfo {
	source := *s.source
	source.Spec.Taints = s.taints
	node := fresh(&source, view.ID)
	info := framework.NewNodeInfo(nil, s.slices, s.pods...).SetCSINode(s.csiNode)

	if template := view.Template; template.Node != nil {
		maps.DeleteFunc(node.Labels, func(key, _ string) bool { return s.varies(key, view) })
		reconcile(node.Status.Capacity, template.Node.Status.Capacity, template)
		reconcile(node.Status.Allocatable, template.Node.Status.Allocatable, template)
		if template.Mixed {
			info.CSINode = leastVolumes(s.csiNode, template.CSINode)
			if !sameAccelerators(view.Spec.Candidates) {
				info.LocalResourceSlices = template.Slices
			}
		}
	}
	info.SetNode(node)
	return info
}

// varies reports whether the group's next node may lack one of the sample's labels.
func (s *sample) varies(key string, view *manager.View) bool {
	template := view.Template
	if _, declared := template.Node.Labels[key]; declared {
		return false
	}
	if p := view.Purchase; p != nil && p.MixesMarkets() && cost.IsMarketLabel(key) {
		return true
	}
	return slices.Contains(template.VaryingLabels, key) || template.Mixed && (s.unshared[key] || describesHardware(key))
}

// reconcile corrects a sample's resources by the template's.
func reconcile(sampled, planned apiv1.ResourceList, template *templates.Template) {
	for name, amount := range planned {
		// Machines of one type differ a little in memory, and the template knows the least that any has had.
		bounds := template.Mixed || name == apiv1.ResourceMemory && template.Sources[name] == templates.Learned
		if have, found := sampled[name]; !found || bounds && amount.Cmp(have) < 0 {
			sampled[name] = amount
		}
	}
	if !template.Mixed {
		return
	}
	for name := range sampled {
		if _, shared := planned[name]; !shared && (cost.IsAccelerator(name) || describesHardware(string(name))) {
			delete(sampled, name)
		}
	}
}

// leastVolumes lowers the sample's attach limits to the template's.
func leastVolumes(sampled, planned *storagev1.CSINode) *storagev1.CSINode {
	if sampled == nil || planned == nil {
		return sampled
	}
	result := sampled.DeepCopy()
	for _, driver := range result.Spec.Drivers {
		for _, other := range planned.Spec.Drivers {
			if other.Name == driver.Name && hasLimit(driver) && hasLimit(other) {
				*driver.Allocatable.Count = min(*driver.Allocatable.Count, *other.Allocatable.Count)
			}
		}
	}
	return result
}

func hasLimit(driver storagev1.CSINodeDriver) bool {
	return driver.Allocatable != nil && driver.Allocatable.Count != nil
}

func sameAccelerators(candidates []templates.Candidate) bool {
	return !slices.ContainsFunc(candidates, func(c templates.Candidate) bool {
		return !slices.Equal(c.Machine.Accelerators, candidates[0].Machine.Accelerators)
	})
}
