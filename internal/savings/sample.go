package savings

import (
	"cmp"
	"math"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// settled is the world once every node is old enough to be removed, and no machine is awaited.
func settled(w dryrun.World) dryrun.World {
	nodes := w.Objects.Nodes()
	for i, node := range nodes {
		nodes[i] = new(*node)
		nodes[i].CreationTimestamp = metav1.Time{}
	}
	w.Objects = objects.With(w.Objects, objects.Nodes, nodes).Complete()
	return w.WithOnlyNodes()
}

// sample is a cluster of about size nodes that is like the whole: it takes nodes at even steps from a list ordered
// by type, group, zone and load, and scales the limits to match. A cluster that is no larger comes back as it is.
func sample(w dryrun.World, size int) dryrun.World {
	all := w.Objects.Nodes()
	if size <= 0 || len(all) <= size {
		return w
	}
	groupOf, load := map[string]string{}, map[string]int{}
	for _, group := range w.Groups {
		for _, instance := range group.Instances {
			groupOf[manager.Key(instance.ProviderID)] = group.ID
		}
	}
	pods := w.Objects.Pods()
	for _, pod := range pods {
		load[pod.Spec.NodeName]++
	}
	slices.SortFunc(all, func(a, b *apiv1.Node) int {
		return cmp.Or(
			cmp.Compare(a.Labels[apiv1.LabelInstanceTypeStable], b.Labels[apiv1.LabelInstanceTypeStable]),
			cmp.Compare(groupOf[manager.Key(a.Spec.ProviderID)], groupOf[manager.Key(b.Spec.ProviderID)]),
			cmp.Compare(a.Labels[apiv1.LabelTopologyZone], b.Labels[apiv1.LabelTopologyZone]),
			cmp.Compare(load[a.Name], load[b.Name]), cmp.Compare(a.Name, b.Name))
	})
	nodes, taken := make([]*apiv1.Node, size), map[string]bool{}
	for i := range nodes {
		// The place within each step moves by the golden ratio, so that it falls in with no pattern in the list.
		from, to := i*len(all)/size, (i+1)*len(all)/size
		_, offset := math.Modf(float64(i) * math.Phi)
		nodes[i] = all[from+int(offset*float64(to-from))]
		taken[nodes[i].Name] = true
	}
	pods = slices.DeleteFunc(pods, func(pod *apiv1.Pod) bool { return !taken[pod.Spec.NodeName] })
	for i, pod := range pods {
		pods[i] = withoutSkew(pod)
	}

	part, share := w, float64(size)/float64(len(all))
	part.Objects = objects.With(objects.With(w.Objects, objects.Nodes, nodes), objects.Pods, pods)
	part = part.WithOnlyNodes()
	part.Core.MaxNodesTotal = int(math.Ceil(float64(w.Core.MaxNodesTotal) * share))
	part.Core.MaxCoresTotal = int64(float64(w.Core.MaxCoresTotal) * share)
	part.Core.MaxMemoryTotal = int64(float64(w.Core.MaxMemoryTotal) * share)
	var room, least float64
	for i, whole := range w.Groups {
		g, had := &part.Groups[i], dryrun.Size(whole)
		has := dryrun.Size(*g)
		g.Max = has + carry(&room, float64(whole.Max-had)*share)
		g.Min = min(has, carry(&least, float64(min(whole.Min, had)*has)/float64(max(had, 1))))
	}
	return part
}

// carry rounds so that the sum of the results stays close to that of the amounts.
func carry(rest *float64, amount float64) int {
	whole := max(math.Round(*rest+amount), 0)
	*rest += amount - whole
	return int(whole)
}

// withoutSkew lifts a pod's limit on skew between zones. A sample's zones are uneven by chance, and consolidation
// keeps such a pod in its zone in any case.
func withoutSkew(pod *apiv1.Pod) *apiv1.Pod {
	if len(pod.Spec.TopologySpreadConstraints) == 0 {
		return pod
	}
	pod = new(*pod)
	pod.Spec.TopologySpreadConstraints = slices.Clone(pod.Spec.TopologySpreadConstraints)
	for i, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.TopologyKey == apiv1.LabelTopologyZone {
			pod.Spec.TopologySpreadConstraints[i].MaxSkew = math.MaxInt16
		}
	}
	return pod
}
