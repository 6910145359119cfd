package consolidate

import (
	"context"
	"maps"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
)

// release picks the nodes that the planner may drain in this loop, if any.
func (c *consolidator) release(ctx context.Context) {
	a := c.action
	a.released = nil
	if !a.ready || !a.calm || c.deleting() || !c.Hours.include(time.Now()) {
		return
	}
	hosts, err := c.remaining(ctx)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot choose the next node to consolidate")
	}
	for _, h := range hosts {
		if len(a.released) < c.core.MaxDrainParallelism && canSpare(append(slices.Clip(a.released), h)) {
			a.released = append(a.released, h)
		}
	}
	a.seats = a.places.seats(a.released)
	c.usher.follow(a.seating())
}

// remaining returns the action's nodes that can be drained now, and has a confirmed place for each of their pods.
// The cluster has changed since the proposal, so all is checked again.
func (c *consolidator) remaining(ctx context.Context) ([]host, error) {
	a, cluster := c.action, c.core.ClusterSnapshot
	budgets, err := c.budgets()
	if err != nil {
		return nil, err
	}
	nodes, err := cluster.ListNodeInfos()
	if err != nil {
		return nil, err
	}
	// Pods that the core has put on nodes that are still to come may yet take the room.
	if slices.ContainsFunc(nodes, isUpcoming) {
		return nil, nil
	}
	var hosts []host
	for _, name := range a.waiting {
		info, err := cluster.GetNodeInfo(name)
		if err != nil || !slices.ContainsFunc(c.candidates, func(node *apiv1.Node) bool { return node.Name == name }) {
			continue
		}
		if h, ok := c.drainable(ctx, info, budgets); ok {
			hosts = append(hosts, h)
		}
	}
	closed, planned := sets.New(slices.Concat(a.waiting, a.spare)...), maps.Clone(a.places)
	refused, err := planned.confirm(ctx, cluster, hosts, closed)
	if err != nil {
		return nil, err
	}
	if refused < 0 {
		a.places, a.misfits = planned, 0
		return hosts, nil
	}
	// The misfit may pass, as when a drained pod and its successor both show.
	if a.misfits++; a.misfits < replanLoops {
		return nil, nil
	}
	return c.replan(ctx, hosts, slices.DeleteFunc(slices.Clone(nodes), func(node *framework.NodeInfo) bool {
		name := node.Node().Name
		return closed.Has(name) && !slices.ContainsFunc(hosts, func(h host) bool { return h.name() == name })
	}))
}

// replan packs the hosts' pods afresh on the nodes that there are. The hosts that it cannot empty leave the action.
func (c *consolidator) replan(ctx context.Context, hosts []host, nodes []*framework.NodeInfo) ([]host, error) {
	a := c.action
	p := draw(hosts, nodes, nil, a.scatter)
	c.appraise(p)
	p.Deadline = time.Now().Add(searchTime)
	p.Allows = func(remove, _ []int) bool { return canSpare(p.occupied(remove)) }
	found, _, err := c.confirmed(ctx, p, p.Consolidate(searchSteps/2))
	if found == nil || err != nil {
		return nil, err
	}
	for _, h := range hosts {
		if !slices.ContainsFunc(found.remove, func(r host) bool { return r.name() == h.name() }) {
			a.waiting = slices.DeleteFunc(a.waiting, func(name string) bool { return name == h.name() })
		}
	}
	a.places, a.misfits = found.places, 0
	return found.remove, nil
}

// seating is what the usher is to do for the action, which may be nil.
func (a *action) seating() *seating {
	if a == nil {
		return &seating{}
	}
	s := &seating{shuns: map[string]shun{}, seats: a.seats}
	for _, name := range slices.Concat(slices.Collect(maps.Values(a.places)), a.fresh) {
		s.shuns[name] = reserved
	}
	for _, name := range slices.Concat(a.waiting, a.spare) {
		s.shuns[name] = leaving
	}
	for _, l := range a.begun {
		s.shuns[l.node.Name] = leaving
	}
	return s
}
