package expander

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/packing"
)

// mostClasses bounds a plan's work. The pods beyond it are left for the next loop, which follows at once.
const mostClasses = 150

// class is pending pods that a plan need not tell apart.
type class struct {
	packing.Class
	// pods are in the order of the scheduler's queue.
	pods []*apiv1.Pod
	// zoned is true for one zone's share of pods that must spread.
	zoned bool
}

// classify sorts the pods that the sellers can run into classes, the longest waiting first.
func classify(sellers []seller) (measure.Axes, []*class) {
	admits, equals := map[*apiv1.Pod][]bool{}, map[*apiv1.Pod]estimator.PodEquivalenceGroup{}
	for kind, s := range sellers {
		for _, equal := range s.pods {
			pod := equal.Exemplar()
			if admits[pod] == nil {
				admits[pod], equals[pod] = make([]bool, len(sellers)), equal
			}
			admits[pod][kind] = true
		}
	}
	exemplars := slices.SortedFunc(maps.Keys(admits), inQueue)
	axes := measure.AxesOf(exemplars)

	var classes []*class
	byKey := map[string]*class{}
	for _, pod := range exemplars {
		described, key := axes.Class(pod)
		spreads := measure.MustSpread(pod, apiv1.LabelTopologyZone) || measure.MustSpread(pod, apiv1.LabelHostname)
		// Owners matter only to pods that keep apart, and to a mere preference only while classes are few.
		if described.PerNode == 0 && !spreads && (!described.Spreads || len(classes) > mostClasses/2) {
			described.Spreads, key = false, fmt.Sprint(described.Size)
		}
		key += fmt.Sprint(admits[pod])
		if byKey[key] == nil {
			described.Admits = admits[pod]
			byKey[key] = &class{Class: described}
			classes = append(classes, byKey[key])
		}
		byKey[key].pods = append(byKey[key].pods, equals[pod].Pods...)
	}

	var split []*class
	for _, c := range classes[:min(len(classes), mostClasses)] {
		slices.SortFunc(c.pods, inQueue)
		c.Count = len(c.pods)
		split = append(split, c.byZone(sellers)...)
	}
	return axes, split
}

// byZone deals pods that must spread to the zones that can take them.
func (c *class) byZone(sellers []seller) []*class {
	if !measure.MustSpread(c.pods[0], apiv1.LabelTopologyZone) {
		return []*class{c}
	}
	var shares []*class
	byZone := map[string]*class{}
	for kind, s := range sellers {
		if !c.Admits[kind] {
			continue
		}
		zone := s.template.Node().Labels[apiv1.LabelTopologyZone]
		if byZone[zone] == nil {
			byZone[zone] = &class{Class: c.Class, zoned: true}
			byZone[zone].Admits, byZone[zone].Count = make([]bool, len(sellers)), 0
			shares = append(shares, byZone[zone])
		}
		byZone[zone].Admits[kind] = true
	}
	for i, pod := range c.pods {
		share := shares[i%len(shares)]
		share.pods = append(share.pods, pod)
		share.Count++
	}
	return shares[:min(len(shares), len(c.pods))]
}

// inQueue orders pods as the scheduler does. Within a second, the version shows which it last wrote to first.
func inQueue(a, b *apiv1.Pod) int {
	return cmp.Or(
		cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)),
		cmp.Compare(a.ResourceVersion, b.ResourceVersion),
		cmp.Compare(a.Name, b.Name))
}

// queue has the class of each counted pod, in the scheduler's order.
func queue(classes []*class) []int {
	classOf := map[*apiv1.Pod]int{}
	for i, c := range classes {
		for _, pod := range c.pods[:c.Count] {
			classOf[pod] = i
		}
	}
	var order []int
	for _, pod := range slices.SortedFunc(maps.Keys(classOf), inQueue) {
		order = append(order, classOf[pod])
	}
	return order
}
