package consolidate

import (
	"slices"

	downstatus "sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// spotSpike is how much dearer than the typical pool a spot node must be for its price to count against it.
const spotSpike = 1.25

// spotWatch sets back a group when the cloud takes one of its spot nodes.
type spotWatch struct {
	// groups has the group of each spot node that is not known to be leaving.
	groups map[string]string
	// leaving has the nodes whose deletion the core began in the last loop. Their taint may not show yet.
	leaving []string
}

func (w *spotWatch) observe(c *consolidator, nodes []*framework.NodeInfo, deleted []*downstatus.ScaleDownNode) {
	snapshot, groups := c.Manager.Snapshot(), make(map[string]string, len(w.groups))
	for _, d := range deleted {
		w.leaving = append(w.leaving, d.Node.Name)
	}
	var leaving []string
	for _, info := range nodes {
		node := info.Node()
		delete(w.groups, node.Name)
		view, instance := snapshot.Lookup(node.Spec.ProviderID)
		switch {
		case isUpcoming(info) || taints.HasToBeDeletedTaint(node):
		case slices.Contains(w.leaving, node.Name):
			leaving = append(leaving, node.Name)
		case view != nil && instance.Pool.Market == pricing.Spot:
			groups[node.Name] = view.ID
		}
	}
	for _, group := range w.groups {
		c.setBack(group)
	}
	w.groups, w.leaving = groups, leaving
}

// spotPrice is the price of a spot node or offer, and what its resources are worth.
type spotPrice struct {
	price   *float64
	worth   float64
	running bool
}

// flatten prices spot capacity at the typical pool's discount, so that no pod moves because one pool is a little
// cheaper than another. Such gaps come and go, and the cheapest pool is often the one that is reclaimed most.
// An offer never looks cheaper than it is, nor a node dearer.
func flatten(prices []spotPrice) {
	prices = slices.DeleteFunc(prices, func(p spotPrice) bool { return p.worth <= 0 })
	if len(prices) == 0 {
		return
	}
	rates := make([]float64, len(prices))
	for i, p := range prices {
		rates[i] = *p.price / p.worth
	}
	slices.Sort(rates)
	for _, p := range prices {
		switch typical := rates[len(rates)/2] * p.worth; {
		case !p.running:
			*p.price = max(*p.price, typical)
		case *p.price < spotSpike*typical:
			*p.price = min(*p.price, typical)
		}
	}
}
