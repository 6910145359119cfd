package expander

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/room"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/packing"
)

const (
	// planSteps is about a fifth of a second of one core. Small plans end sooner.
	planSteps = 40_000_000
	// planAttempts allows for plans that the scheduler's filters partly refuse.
	planAttempts = 3
)

// seller is a number of a group's nodes at one price. It is a kind of the packing problem.
type seller struct {
	offer
	option   coreexpander.Option
	template *framework.NodeInfo
	perHour  float64
	limit    int
}

// plan covers the pending pods with the cheapest mix of the options' groups. It returns nothing if the cluster has
// no room for so many nodes, as fewer and larger ones may still do.
func (r *round) plan(ctx context.Context, options []coreexpander.Option, templates map[string]*framework.NodeInfo) ([]part, error) {
	if r.planless {
		return nil, nil
	}
	sellers := r.sellers(ctx, options, templates)
	axes, classes := classify(sellers)
	var problem packing.Problem
	scene := room.Scene{Axes: axes}
	for _, s := range sellers {
		scene.Kinds = append(scene.Kinds, s.template)
		problem.Kinds = append(problem.Kinds, packing.Kind{Capacity: axes.Free(s.template), Price: s.perHour, Limit: s.limit})
	}
	spareAccelerators(problem.Kinds, sellers, classes)
	var err error
	if scene.Nodes, err = r.core.ClusterSnapshot.ListNodeInfos(); err != nil {
		return nil, err
	}
	prospects := r.price.Room.Prospects(scene)
	for attempt := 1; ; attempt++ {
		problem.Classes = nil
		for _, c := range classes {
			problem.Classes = append(problem.Classes, c.Class)
		}
		nodes := problem.Pad(problem.Buy(queue(classes), planSteps/attempt), prospects).Nodes
		if r.core.MaxNodesTotal > 0 && r.nodes+len(nodes) > r.core.MaxNodesTotal {
			return nil, nil
		}
		if most := r.core.MaxNodesPerScaleUp; most > 0 && len(nodes) > most {
			if !postpone(classes, float64(most)/float64(len(nodes))) {
				return nil, nil
			}
			attempt--
			continue
		}
		confirmed, err := r.confirm(ctx, nodes, sellers, classes)
		if err != nil {
			return nil, err
		}
		if attempt == planAttempts || !learn(classes, nodes, confirmed) {
			return partsOf(nodes, confirmed, sellers, classes), nil
		}
	}
}

// postpone leaves all but a little under a share of each class to the next loop, and reports whether that is any pod.
func postpone(classes []*class, share float64) (fewer bool) {
	for _, c := range classes {
		if kept := max(int(0.95*share*float64(c.Count)), 1); kept < c.Count {
			c.Count, fewer = kept, true
		}
	}
	return fewer
}

// sellers prices the options' groups. Nodes that are paid for already are sold apart from the rest.
func (r *round) sellers(ctx context.Context, options []coreexpander.Option, templates map[string]*framework.NodeInfo) []seller {
	var sellers []seller
	for _, option := range options {
		id := option.NodeGroup.Id()
		s := seller{offer: r.offers[id], option: option, template: templates[id]}
		room := min(s.room, roomIn(ctx, option.NodeGroup))
		if room <= 0 {
			continue
		}
		// The price of a group that mixes markets depends on how many are bought.
		likely, zone := min(room, s.likelyNodes()), zonal.Planned(ctx, id)
		quote := r.price.Cost.Next(id, likely, zone)
		if prepaid := int(quote.Prepaid); prepaid > 0 && prepaid < likely {
			first := r.price.Cost.Next(id, prepaid, zone).PerHour
			s.perHour, s.limit = first/float64(prepaid), prepaid
			sellers = append(sellers, s)
			room, likely, quote.PerHour = room-prepaid, likely-prepaid, quote.PerHour-first
		}
		s.perHour, s.limit = max(quote.PerHour, 0)/float64(likely), room
		sellers = append(sellers, s)
	}
	return sellers
}

// likelyNodes is about how many nodes the group would need for all the pods that it can run.
func (s seller) likelyNodes() int {
	axes := measure.AxesOf(nil)
	free, shares := axes.Free(s.template), make([]float64, len(axes))
	for _, equal := range s.pods {
		for i, size := range axes.Size(equal.Exemplar()) {
			shares[i] += float64(len(equal.Pods)) / float64(max(1, free[i]/max(size, 1)))
		}
	}
	return 1 + int(slices.Max(shares)-roundingError)
}

// spareAccelerators limits each kind with accelerators to the nodes that the pods without another home would fill.
// A plan would otherwise add one as insurance against plain pods taking their places.
func spareAccelerators(kinds []packing.Kind, sellers []seller, classes []*class) {
	plain := make([]bool, len(sellers))
	for kind, s := range sellers {
		plain[kind] = acceleratorsOf(s.template) == 0
	}
	needed := make([]int, len(kinds))
	for _, c := range classes {
		hasPlainHome := false
		for kind, admitted := range c.Admits {
			hasPlainHome = hasPlainHome || admitted && plain[kind]
		}
		for kind, admitted := range c.Admits {
			if admitted && !hasPlainHome {
				room := max(c.Room(kinds[kind].Capacity), 1)
				needed[kind] += (c.Count + room - 1) / room
			}
		}
	}
	for kind, n := range needed {
		if n > 0 {
			kinds[kind].Limit = min(kinds[kind].Limit, n)
		}
	}
}

// filling is the pods on a node, by class.
type filling [][]*apiv1.Pod

// confirm puts the planned pods on the planned nodes in the core's simulation, and returns those that it accepts.
func (r *round) confirm(ctx context.Context, nodes []packing.Node, sellers []seller, classes []*class) ([]filling, error) {
	cluster := r.core.ClusterSnapshot
	cluster.Fork()
	defer cluster.Revert()

	fillings, dealt := make([]filling, len(nodes)), make([]int, len(classes))
	var placements []measure.Placement
	var all []*apiv1.Pod
	for _, c := range classes {
		all = append(all, c.pods...)
	}
	// The filters look at every pod in the snapshot for each that they place.
	unruled := measure.Unruled(all)
	for i, node := range nodes {
		added, err := measure.AddNode(ctx, cluster, sellers[node.Kind].template, i)
		if err != nil {
			return nil, err
		}
		for c, n := range node.Pods {
			pods := slices.Clone(classes[c].pods[dealt[c]:][:n])
			fillings[i], dealt[c] = append(fillings[i], pods), dealt[c]+n
			for _, pod := range pods {
				if !unruled(pod) {
					placements = append(placements, measure.Placement{Pod: pod, Node: added.Name})
				}
			}
		}
	}
	// Zones' shares were dealt in this order, so it keeps their skew low.
	slices.SortFunc(placements, func(a, b measure.Placement) int { return inQueue(a.Pod, b.Pod) })
	refused := map[*apiv1.Pod]bool{}
	for _, p := range measure.Confirm(cluster, placements) {
		refused[p.Pod] = true
	}
	for _, f := range fillings {
		for c := range f {
			f[c] = slices.DeleteFunc(f[c], func(pod *apiv1.Pod) bool { return refused[pod] })
		}
	}
	return fillings, nil
}

// learn narrows the classes of which pods were refused to what was accepted, and reports whether there were any.
func learn(classes []*class, nodes []packing.Node, confirmed []filling) (narrowed bool) {
	for c, class := range classes {
		var planned, accepted, most int
		for i, node := range nodes {
			n := len(confirmed[i][c])
			planned, accepted, most = planned+node.Pods[c], accepted+n, max(most, n)
		}
		if accepted == planned {
			continue
		}
		narrowed = true
		if most > 0 && class.PerNode == 0 && measure.MustSpread(class.pods[0], apiv1.LabelHostname) {
			class.PerNode = most
		} else {
			class.Count = accepted
		}
	}
	return narrowed
}

// partsOf gathers the nodes that have pods by group. The part with the longest waiting pod comes first, as a quota
// may not reach to the last.
func partsOf(nodes []packing.Node, confirmed []filling, sellers []seller, classes []*class) []part {
	var parts []part
	var perHour float64
	for i, node := range nodes {
		pods, s := slices.Concat(confirmed[i]...), sellers[node.Kind]
		if len(pods) == 0 {
			continue
		}
		at := slices.IndexFunc(parts, func(p part) bool { return p.NodeGroup.Id() == s.option.NodeGroup.Id() })
		if at < 0 {
			at = len(parts)
			parts = append(parts, part{Option: coreexpander.Option{NodeGroup: s.option.NodeGroup, SimilarNodeGroups: s.option.SimilarNodeGroups}})
		}
		p := &parts[at]
		p.NodeCount, p.Pods, perHour = p.NodeCount+1, append(p.Pods, pods...), perHour+s.perHour
		taken := seats{}
		for _, pod := range pods {
			taken[measure.Owner(pod)]++
		}
		p.nodes = append(p.nodes, taken)
		for c, class := range classes {
			p.zoned = p.zoned || class.zoned && len(confirmed[i][c]) > 0
		}
	}
	slices.SortFunc(parts, func(a, b part) int {
		return cmp.Or(inQueue(slices.MinFunc(a.Pods, inQueue), slices.MinFunc(b.Pods, inQueue)), cmp.Compare(a.NodeGroup.Id(), b.NodeGroup.Id()))
	})
	if len(parts) > 0 {
		// The core logs the winner's Debug at level 1.
		parts[0].Debug = fmt.Sprintf("Buying for %.4f an hour in all:", perHour)
		for _, p := range parts {
			parts[0].Debug += fmt.Sprintf(" %d of %s for %d pods;", p.NodeCount, p.NodeGroup.Id(), len(p.Pods))
		}
	}
	return parts
}
