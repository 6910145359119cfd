package dearest

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodes"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/scaledowncandidates/emptycandidates"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
)

// candidates orders the nodes that the planner tries: empty ones, then those that were unneeded in the last loop,
// then the rest by price. The unneeded keep their order, as a node that is displaced for one loop loses its timer,
// and drifting prices could then stop scale-down for good.
type candidates struct {
	nodes.ScaleDownNodeProcessor
	cost  *cost.Model
	empty *emptycandidates.EmptySorting
	// places has the last loop's order, and unneeded the places of the nodes that it found unneeded.
	places, unneeded map[string]int
}

// SortCandidates orders the nodes that the core considers for removal.
func SortCandidates(core *coreoptions.AutoscalerOptions, model *cost.Model) {
	c := &candidates{
		ScaleDownNodeProcessor: core.Processors.ScaleDownNodeProcessor, cost: model,
		empty: emptycandidates.NewEmptySortingProcessor(
			emptycandidates.NewNodeInfoGetter(core.ClusterSnapshot), core.DeleteOptions, core.DrainabilityRules),
	}
	core.Processors.ScaleDownNodeProcessor = c
	core.Processors.ScaleDownCandidatesNotifier.Register(c)
}

func (c *candidates) UpdateScaleDownCandidates(_ context.Context, unneeded []*scaledown.UnneededNode, _ time.Time) {
	c.unneeded = make(map[string]int, len(unneeded))
	for _, u := range unneeded {
		c.unneeded[u.Node.Name] = c.places[u.Node.Name]
	}
}

func (c *candidates) GetScaleDownCandidates(ctx context.Context, core *cacontext.AutoscalingContext, all []*apiv1.Node,
) ([]*apiv1.Node, caerrors.AutoscalerError) {
	list, err := c.ScaleDownNodeProcessor.GetScaleDownCandidates(ctx, core, all)
	if err != nil || len(list) == 0 {
		return list, err
	}
	// The core has put the empty nodes first, and has paid for finding out which they are.
	c.empty.ResetState()
	last := list[len(list)-1]
	empty, _ := slices.BinarySearchFunc(list, last, func(node, last *apiv1.Node) int {
		if c.empty.ScaleDownEarlierThan(node, last) {
			return -1
		}
		return 1
	})
	c.sort(list[:empty])
	c.sort(list[empty:])
	c.places = make(map[string]int, len(list))
	for place, node := range list {
		c.places[node.Name] = place
	}
	return list, nil
}

func (c *candidates) sort(list []*apiv1.Node) {
	type entry struct {
		node   *apiv1.Node
		place  int
		saving float64
	}
	entries := make([]entry, len(list))
	for i, node := range list {
		entries[i] = entry{node, math.MaxInt, c.cost.Saving(node)}
		if place, found := c.unneeded[node.Name]; found {
			entries[i].place = place
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(b.saving, a.saving), cmp.Compare(a.node.Name, b.node.Name))
	})
	for i, e := range entries {
		list[i] = e.node
	}
}

// deletions orders the ripe nodes, which come out of a map, as only so many go at a time.
type deletions struct {
	nodes.ScaleDownSetProcessor
	cost *cost.Model
}

// SortDeletions orders the nodes that the core is about to delete.
func SortDeletions(core *coreoptions.AutoscalerOptions, model *cost.Model) {
	core.Processors.ScaleDownSetProcessor = deletions{core.Processors.ScaleDownSetProcessor, model}
}

func (d deletions) FilterUnremovableNodes(ctx context.Context, core *cacontext.AutoscalingContext, scaleDown *nodes.ScaleDownContext,
	ripe []simulator.NodeToBeRemoved,
) ([]simulator.NodeToBeRemoved, []simulator.UnremovableNode) {
	savings := make(map[string]float64, len(ripe))
	for _, r := range ripe {
		// A drain that may run into a disruption budget stays last.
		if !r.IsRisky {
			savings[r.Node.Name] = 1 + d.cost.Saving(r.Node)
		}
	}
	slices.SortFunc(ripe, func(a, b simulator.NodeToBeRemoved) int {
		return cmp.Or(cmp.Compare(savings[b.Node.Name], savings[a.Node.Name]), cmp.Compare(a.Node.Name, b.Node.Name))
	})
	return d.ScaleDownSetProcessor.FilterUnremovableNodes(ctx, core, scaleDown, ripe)
}
