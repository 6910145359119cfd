package level

import (
	"cmp"
	"context"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodes"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// order decides which of two nodes is emptied into the other, as the planner keeps each removal that it finds.
type order struct {
	nodes.ScaleDownNodeProcessor
	manager *manager.Manager
}

func (o order) GetScaleDownCandidates(ctx context.Context, core *cacontext.AutoscalingContext, all []*apiv1.Node,
) ([]*apiv1.Node, caerrors.AutoscalerError) {
	candidates, err := o.ScaleDownNodeProcessor.GetScaleDownCandidates(ctx, core, all)
	if err != nil {
		return nil, err
	}
	return fullestFirst(o.manager.Snapshot(), candidates, func(n *apiv1.Node) *apiv1.Node { return n }), nil
}

// fullestFirst arranges each rebalanced group's nodes as if they were removed one by one from its fullest zone.
// They only swap places among themselves, and keep their order within a zone, so the core's own order survives.
func fullestFirst[T *apiv1.Node | removal](snapshot *manager.Snapshot, list []T, nodeOf func(T) *apiv1.Node) []T {
	type entry struct {
		place int
		// zoneSize is the size of its zone now, and atTurn once those before it have gone.
		zoneSize, atTurn int
	}
	type group struct {
		sizes, taken map[string]int
		entries      []entry
	}
	groups := map[string]*group{}
	for place, item := range list {
		view, instance := snapshot.Lookup(nodeOf(item).Spec.ProviderID)
		if view == nil || !view.Rebalances {
			continue
		}
		g := groups[view.ID]
		if g == nil {
			g = &group{sizes: view.ZoneSizes(), taken: map[string]int{}}
			groups[view.ID] = g
		}
		zone := instance.Pool.Zone
		g.entries = append(g.entries, entry{place, g.sizes[zone], g.sizes[zone] - g.taken[zone]})
		g.taken[zone]++
	}

	arranged := slices.Clone(list)
	for _, g := range groups {
		sorted := slices.SortedStableFunc(slices.Values(g.entries), func(a, b entry) int {
			return cmp.Or(cmp.Compare(b.atTurn, a.atTurn), cmp.Compare(b.zoneSize, a.zoneSize))
		})
		for i, e := range sorted {
			arranged[g.entries[i].place] = list[e.place]
		}
	}
	return arranged
}
