package consolidate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	downstatus "sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// After so many loops in a row in which the pods do not fit their places, an action is planned afresh, and ends.
const replanLoops, misfitLoops = 2, 3

const misfit = "the other nodes' pods no longer fit"

// action is a proposal under way. Its methods take a nil action for none.
type action struct {
	*proposal
	// waiting has the nodes that have yet to be drained, and begun those whose deletion the core has started.
	waiting []string
	begun   []leaver
	// known has the machines that the growing groups had before, and fresh the nodes that have joined them since.
	known map[string]map[string]bool
	fresh []string
	// ready is true once all new nodes are, and calm while the last loop saw no drain.
	ready, calm bool
	// released has the nodes that the planner sees in this loop, and seats the pods of the last to be released.
	released []host
	seats    map[types.NamespacedName]seat
	misfits  int
	deadline time.Time
}

type leaver struct {
	node   *apiv1.Node
	saving float64
}

func (a *action) removes(name string) bool { return a != nil && slices.Contains(a.waiting, name) }

func (a *action) lifts(group string) bool {
	return a != nil && slices.ContainsFunc(a.released, func(h host) bool { return h.view.ID == group })
}

func (a *action) bought(group string, node *apiv1.Node) bool {
	known, grows := a.known[group]
	return grows && !known[manager.Key(node.Spec.ProviderID)]
}

// begin buys the new nodes.
func (c *consolidator) begin(ctx context.Context, p *proposal, nodes []*framework.NodeInfo) {
	a := &action{proposal: p, known: map[string]map[string]bool{}, deadline: time.Now().Add(c.wait)}
	for _, h := range p.remove {
		a.waiting = append(a.waiting, h.name())
	}
	for _, o := range p.buy {
		a.known[o.view.ID] = map[string]bool{}
		for _, instance := range o.view.Instances {
			a.known[o.view.ID][manager.Key(instance.ProviderID)] = true
		}
		if limit, err := c.config.GetMaxNodeProvisionTime(ctx, o.group); err == nil && time.Until(a.deadline) < limit {
			a.deadline = time.Now().Add(limit)
		}
	}
	c.action = a
	c.announceStart(ctx)
	if err := c.buy(ctx, p.buy, nodes); err != nil {
		c.end(ctx, err.Error())
	}
}

func (c *consolidator) buy(ctx context.Context, offers []offer, nodes []*framework.NodeInfo) error {
	quota, err := c.quota(ctx, nodes)
	if err != nil {
		return err
	}
	for _, o := range offers {
		if result, err := quota.ConsumeQuota(ctx, c.core, o.group, o.template.Node(), 1); err != nil || result.Exceeded() {
			return errors.Join(errors.New("the new nodes together would exceed a quota"), err)
		}
	}
	defer c.registry.Recalculate(ctx)
	for len(offers) > 0 {
		o, count := offers[0], 1
		for count < len(offers) && offers[count].template == o.template {
			count++
		}
		offers = offers[count:]
		before, _ := o.group.TargetSize(ctx)
		if err := o.group.IncreaseSize(zonal.NewContext(ctx, o.pinned), count); err != nil {
			c.notifier.RegisterFailedScaleUp(ctx, o.group, count, cloudprovider.InstanceErrorInfo{
				ErrorClass: cloudprovider.OtherErrorClass, ErrorCode: "cloudProviderError", ErrorMessage: err.Error(),
			}, time.Now())
			return fmt.Errorf("growing group %s: %w", o.view.ID, err)
		}
		if after, _ := o.group.TargetSize(ctx); after <= before {
			return fmt.Errorf("group %s did not grow", o.view.ID)
		}
		// Without this the core knows of no upcoming node, and has no timeout or back-off for it.
		c.notifier.RegisterScaleUp(ctx, o.group, count, time.Now())
	}
	return nil
}

// advance follows the action at the end of a loop.
func (c *consolidator) advance(ctx context.Context, nodes []*framework.NodeInfo, result *downstatus.ScaleDownStatus) {
	a := c.action
	a.released = nil
	for _, d := range result.ScaledDownNodes {
		if a.removes(d.Node.Name) {
			a.waiting = slices.DeleteFunc(a.waiting, func(name string) bool { return name == d.Node.Name })
			a.begun = append(a.begun, leaver{d.Node, c.Cost.Saving(d.Node)})
			podsMoved.Add(float64(len(d.EvictedPods)))
		}
	}
	if result.Result == downstatus.ScaleDownNotTried {
		a.calm = false
		if time.Now().After(a.deadline) {
			c.end(ctx, "the core has stopped scaling down")
		}
		return
	}
	if !a.ready {
		a.fresh = nil
	}
	var present []string
	for _, info := range nodes {
		node := info.Node()
		if a.removes(node.Name) {
			present = append(present, node.Name)
		} else if !a.ready && !isUpcoming(info) && takesPods(node) && a.bought(c.groupOf(node), node) {
			a.fresh = append(a.fresh, node.Name)
		}
	}
	a.waiting = slices.DeleteFunc(a.waiting, func(name string) bool { return !slices.Contains(present, name) })

	draining := c.deleting()
	if draining && a.ready {
		c.extend()
	}
	// The loop after a drain may not yet see the pods that replace the evicted ones.
	a.calm = !draining
	if why := c.obstacle(ctx, draining); why != "" || len(a.waiting) == 0 && !draining {
		c.end(ctx, why)
	}
}

// extend gives the next drain time to sit out a cool-down.
func (c *consolidator) extend() {
	c.action.deadline = time.Now().Add(c.wait + c.core.ScaleDownDelayAfterDelete + c.core.ScaleDownDelayAfterAdd)
}

// obstacle says why the action cannot go on, if it cannot, and notes when its new nodes are ready.
func (c *consolidator) obstacle(ctx context.Context, draining bool) string {
	a := c.action
	if !a.ready {
		for _, o := range a.buy {
			if !c.canGrow(ctx, o.group) {
				c.setBack(o.view.ID)
				return "group " + o.view.ID + " cannot deliver"
			}
		}
		if len(a.fresh) >= len(a.buy) {
			// The cloud chooses the type and the market in many groups.
			if spent := c.spent(a.fresh); len(a.buy) > 0 && a.price-spent < a.saving/2 {
				for _, o := range a.buy {
					c.setBack(o.view.ID)
				}
				return fmt.Sprintf("the new nodes cost %.4f an hour, more than expected", spent)
			}
			c.assign()
			a.ready = true
			c.extend()
		}
	}
	switch {
	case draining && a.ready || len(a.waiting) == 0:
		return ""
	case !c.Hours.include(time.Now()):
		return "the allowed hours are over"
	case a.misfits >= misfitLoops:
		return misfit
	case time.Now().Before(a.deadline):
		return ""
	case a.ready:
		return "no further node could be drained in time"
	default:
		return "the new nodes were not ready in time"
	}
}

// assign gives the planned nodes' pods to the nodes that have come, by group and, where it can, by zone.
func (c *consolidator) assign() {
	a := c.action
	fresh, planned := slices.Clone(a.fresh), slices.Clone(a.planned)
	for _, anyZone := range []bool{false, true} {
		for i, o := range a.buy {
			at := slices.IndexFunc(fresh, func(name string) bool {
				info, err := c.core.ClusterSnapshot.GetNodeInfo(name)
				return err == nil && c.groupOf(info.Node()) == o.view.ID && (anyZone || zoneOf(info) == o.zone)
			})
			if at >= 0 && planned[i] != "" {
				a.places.rename(planned[i], fresh[at])
				fresh, planned[i] = slices.Delete(fresh, at, at+1), ""
			}
		}
	}
}

func (c *consolidator) spent(names []string) (perHour float64) {
	for _, name := range names {
		if info, err := c.core.ClusterSnapshot.GetNodeInfo(name); err == nil {
			perHour += c.Cost.Saving(info.Node())
		}
	}
	return perHour
}

// end closes the action. why is empty if it ran its course.
func (c *consolidator) end(ctx context.Context, why string) {
	a := c.action
	var saved float64
	removed := 0
	for _, l := range a.begun {
		if view, instance := c.Manager.Snapshot().Lookup(l.node.Spec.ProviderID); view == nil || instance.State == manager.Deleting {
			saved, removed = saved+l.saving, removed+1
		} else {
			c.setBack(l.node.Name)
		}
	}
	if why == "" && removed < len(a.begun) {
		why = "a drain failed"
	} else if why == "" && removed < len(a.remove) {
		why = misfit
	}
	if removed == 0 {
		// The new nodes are spares that the core removes. Trying the same again would only buy more.
		for _, name := range a.waiting {
			c.setBack(name)
		}
	} else {
		saved -= c.spent(a.fresh)
		// What is left of an action that was cut short has waited long enough.
		c.pace.again = why != "" || len(a.remove) == c.MaxNodes
	}
	c.announceEnd(ctx, why, removed, saved)
	c.action = nil
}
