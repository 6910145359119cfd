package consolidate

import (
	"context"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	downstatus "sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/observers/nodegroupchange"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroupconfig"
	"sigs.k8s.io/cluster-autoscaler/pkg/resourcequotas"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/options"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
)

// mostVettings is the number of loops for which the core's own drains wait for a search.
const mostVettings = 6

// consolidator decides when to look for an action, and sees one through.
type consolidator struct {
	Options
	rules         rules.Rules
	deleteOptions options.NodeDeleteOptions
	// config is the core's own, without our lifting.
	config nodegroupconfig.NodeGroupConfigProcessor
	// wait is the unit of all our waits: the core's unneeded time, or three scans.
	wait time.Duration

	core     *cacontext.AutoscalingContext
	notifier *nodegroupchange.NodeGroupChangeObserversList
	registry *clusterstate.ClusterStateRegistry
	quotas   *resourcequotas.TrackerFactory

	// candidates are the nodes that group minimums and cool-downs let go, and unneeded those with a running timer.
	candidates []*apiv1.Node
	unneeded   map[string]bool

	pace     pace
	setbacks setbacks
	spot     spotWatch
	action   *action
	usher    *usher
	// vetting is set when the core wants to drain a node of its own choice. A search comes first, as it may know a
	// way that moves those pods only once. The core goes ahead once vettings reaches mostVettings.
	vetting  bool
	vettings int
	// searchEnds is the deadline of a search on the loop. A forecast has none.
	searchEnds time.Time
	// skipped is how many nodes the next search passes over, in a cluster too large to search at once.
	skipped int
	// reported is the dry run's last proposal.
	reported string
}

// step runs at the end of each loop.
func (c *consolidator) step(ctx context.Context, result *downstatus.ScaleDownStatus) {
	vetting := c.vetting
	if c.vetting = false; vetting {
		c.vettings++
	}
	nodes, err := c.core.ClusterSnapshot.ListNodeInfos()
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot list the nodes to consolidate")
		return
	}
	c.spot.observe(c, nodes, result.ScaledDownNodes)
	c.pace.observe(nodes, c.wait)
	c.Room.Update()
	if c.action != nil {
		c.advance(ctx, nodes, result)
		return
	}
	// Empty nodes that are going at the same time are soon out of the way, and so are pods.
	if vetting = vetting && !c.deleting() && !c.pace.falling(); vetting {
		c.vettings = mostVettings
	}
	idle := result.Result == downstatus.ScaleDownNoNodeDeleted && !c.deleting() && !c.growing(ctx)
	if !idle || !c.Hours.include(time.Now()) || !vetting && !c.pace.due(c.wait) {
		return
	}
	c.pace.searched()
	c.searchEnds = time.Now().Add(searchTime)
	p, err := c.search(ctx, nodes)
	switch {
	case err != nil:
		klog.FromContext(ctx).Error(err, "Cannot look for a consolidation")
	case c.DryRun:
		c.report(ctx, p)
	case p != nil:
		c.vettings = 0
		c.begin(ctx, p, nodes)
	}
}

// holds returns the test for the ripe nodes that must wait.
func (c *consolidator) holds(ripe []simulator.NodeToBeRemoved) func(simulator.NodeToBeRemoved) bool {
	a := c.action
	ownDrain := func(r simulator.NodeToBeRemoved) bool {
		return len(r.PodsToReschedule) > 0 && !a.removes(r.Node.Name) && kubeutil.IsNodeReadyAndSchedulable(r.Node)
	}
	drains := 0
	for _, r := range ripe {
		if ownDrain(r) {
			drains++
		}
	}
	// A scale-down larger than any action is not ours to slow.
	hold := drains <= c.MaxNodes
	if a == nil {
		if drains == 0 {
			c.vettings = 0
		}
		c.vetting = hold && drains > 0 && c.vettings < mostVettings
		hold = c.vetting
	}
	return func(r simulator.NodeToBeRemoved) bool {
		// While a group's unneeded time is lifted, its other nodes only seem ripe.
		return hold && ownDrain(r) || a.lifts(c.groupOf(r.Node)) && !a.removes(r.Node.Name)
	}
}

func (c *consolidator) deleting() bool {
	empty, drained := c.core.ScaleDownActuator.CheckStatus().DeletionsInProgress()
	return len(empty)+len(drained) > 0
}

func (c *consolidator) growing(ctx context.Context) bool {
	upcoming, _ := c.registry.GetUpcomingNodes(ctx)
	return len(upcoming) > 0
}

func (c *consolidator) groupOf(node *apiv1.Node) string {
	if view, _ := c.Manager.Snapshot().Lookup(node.Spec.ProviderID); view != nil {
		return view.ID
	}
	return ""
}

// isUpcoming is true of the core's stand-in for a node that is on its way.
func isUpcoming(node *framework.NodeInfo) bool {
	return node.Node().Annotations[cost.GroupAnnotation] != ""
}
