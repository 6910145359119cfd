package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/packing"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	// searchSteps is about a fifth of a second of one core. Small clusters end sooner.
	searchSteps = 20_000_000
	// searchTime bounds a search on a starved core. It is less than the core waits for more pods before any scale-up.
	searchTime = time.Second
	// searchAttempts allows for changes that the scheduler's filters refuse.
	searchAttempts = 3
	// Each pod moved must save billToll of what all the pods in the picture cost. As a share of what the average pod
	// costs, that is kept between leastToll and mostToll.
	billToll            = 0.002
	leastToll, mostToll = 0.1, 0.5
	// changingToll is leastToll where work keeps changing, as a saving does not last there.
	changingToll = 0.35
	// gatherSaving is the share of their nodes' price for which replicas give up the spread that they have by default.
	gatherSaving = 0.25
	// jobToll is how many pods one of a Job counts for, as it loses its work.
	jobToll = 4
)

// proposal is a confirmed change.
type proposal struct {
	// remove is in the order of draining. buy has an entry for each new node.
	remove []host
	buy    []offer
	// spare has the empty nodes that the change does without. The core removes them in its own time.
	spare []string
	// places calls each new node by its name in planned.
	places  places
	planned []string
	scatter bool
	// price is that of the nodes to remove, and saving what is left of it after paying for the new ones.
	price, saving float64
}

func (p *proposal) String() string {
	var old, bought []string
	pods := 0
	for _, h := range p.remove {
		old, pods = append(old, h.name()), pods+len(h.moving)
	}
	for _, o := range p.buy {
		bought = append(bought, o.view.ID)
	}
	what := "remove " + strings.Join(old, ", ")
	if len(bought) > 0 {
		what += " for new nodes in " + strings.Join(bought, ", ")
	}
	return fmt.Sprintf("%s: moves %d pods and saves %.4f of %.4f an hour", what, pods, p.saving, p.price)
}

// search returns the best change that is worth making now, or nil.
func (c *consolidator) search(ctx context.Context, nodes []*framework.NodeInfo) (*proposal, error) {
	movable, err := c.movable(ctx)
	if err != nil || len(movable) == 0 {
		return nil, err
	}
	offers, err := c.offers(ctx, nodes)
	if err != nil {
		return nil, err
	}
	scatter := !fitsOneNode(nodes, offers)
	found, err := c.best(ctx, draw(movable, nodes, offers, scatter), c.MinSaving, searchSteps, nodes)
	if found == nil && err == nil && scatter {
		found, err = c.best(ctx, draw(movable, nodes, offers, false), max(c.MinSaving, gatherSaving), searchSteps/4, nodes)
	}
	if found != nil {
		c.skipped = 0
	} else if c.skipped > 0 {
		// The rest of a large cluster has yet to be searched.
		c.pace.seen = demand{}
	}
	return found, err
}

// best returns the best change in a picture that the scheduler's filters accept, or nil.
func (c *consolidator) best(ctx context.Context, p *picture, minSaving float64, steps int, nodes []*framework.NodeInfo) (*proposal, error) {
	c.appraise(p)
	p.Deadline = c.searchEnds
	p.Prospects = c.Room.Prospects(p.scene(nodes, c.unneeded))
	p.MinSaving, p.Allows = minSaving, func(remove, buy []int) bool { return c.allows(p, remove, buy, len(nodes)) }
	for attempt := 1; attempt <= searchAttempts; attempt++ {
		found, refused, err := c.confirmed(ctx, p, p.Consolidate(steps/attempt))
		if refused == "" {
			return found, err
		}
		p.Hosts[slices.IndexFunc(p.movable, func(h host) bool { return h.name() == refused })].Fixed = true
		c.setBack(refused)
	}
	return nil, nil
}

// appraise gives the movable hosts their prices and tolls.
func (c *consolidator) appraise(p *picture) {
	var spot []spotPrice
	var used, pods float64
	for i, h := range p.movable {
		price, worth := c.Cost.Saving(h.Node()), c.Cost.Value(h.Node().Status.Allocatable)
		p.Hosts[i].Price = price
		if h.instance.Pool.Market == pricing.Spot {
			spot = append(spot, spotPrice{&p.Hosts[i].Price, c.Cost.Value(h.Node().Status.Capacity), true})
		}
		if worth > 0 && len(h.moving) > 0 {
			used, pods = used+price*c.Cost.Requested(h.NodeInfo)/worth, pods+float64(len(h.moving))
		}
	}
	for i, o := range p.offers {
		if purchase := o.view.Purchase; purchase != nil && purchase.NextMarket(o.view.Target) == pricing.Spot {
			spot = append(spot, spotPrice{&p.Kinds[i].Price, c.Cost.Value(o.template.Node().Status.Capacity), false})
		}
	}
	flatten(spot)
	share := min(max(billToll*pods, leastToll), mostToll)
	if c.Room.Changing() {
		share = max(share, changingToll)
	}
	for i, h := range p.movable {
		// Where dear pods raise the average, the cheap ones on a small node must still be able to move.
		each := min(share*used/max(pods, 1), mostToll*p.Hosts[i].Price/float64(max(len(h.moving), 1)))
		for _, pod := range h.moving {
			p.Hosts[i].Toll += each * weight(pod)
		}
	}
}

func weight(pod *apiv1.Pod) float64 {
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "Job" {
		return jobToll
	}
	return 1
}

// allows applies the limits that span several nodes.
func (c *consolidator) allows(p *picture, remove, buy []int, clusterSize int) bool {
	if len(buy) > c.MaxNodes || len(buy) > 0 && c.core.MaxNodesTotal > 0 && clusterSize+len(buy) > c.core.MaxNodesTotal {
		return false
	}
	occupied := p.occupied(remove)
	if len(occupied) > c.MaxNodes {
		return false
	}
	for _, kind := range buy {
		o, count := p.offers[kind], 0
		for _, other := range buy {
			if p.offers[other].view == o.view {
				count++
			}
		}
		// Growing a group that is kept level changes which of its zones may shrink.
		level := o.view.Rebalances && len(o.view.Template.Zones) > 1
		if count > o.room || level && slices.ContainsFunc(occupied, func(h host) bool { return h.view.ID == o.view.ID }) {
			return false
		}
	}
	return canSpare(occupied)
}

// confirmed turns a change into a proposal. It returns none if no pod would move, or if the scheduler's filters
// refuse one, whose node it then names.
func (c *consolidator) confirmed(ctx context.Context, p *picture, change packing.Change) (_ *proposal, refused string, _ error) {
	result, closed := &proposal{remove: p.occupied(change.Remove), scatter: p.scatter}, sets.New[string]()
	if len(result.remove) == 0 {
		return nil, "", nil
	}
	// The nodes that save most for each pod go first, in case the action is cut short.
	gain := func(h host) float64 { return c.Cost.Saving(h.Node()) / float64(len(h.moving)) }
	slices.SortStableFunc(result.remove, func(a, b host) int { return cmp.Compare(gain(b), gain(a)) })
	for _, i := range change.Remove {
		h := p.movable[i]
		if closed.Insert(h.name()); len(h.moving) == 0 {
			result.spare = append(result.spare, h.name())
		} else {
			result.price += c.Cost.Saving(h.Node())
		}
	}
	result.saving = result.price

	cluster := c.core.ClusterSnapshot
	cluster.Fork()
	defer cluster.Revert()
	for i, kind := range change.Buy {
		o := p.offers[kind]
		node, err := measure.AddNode(ctx, cluster, o.template, i)
		if err != nil {
			return nil, "", err
		}
		result.buy, result.planned, result.saving = append(result.buy, o), append(result.planned, node.Name), result.saving-o.perHour
	}
	result.places = p.places(change, result.planned)
	switch at, err := result.places.confirm(ctx, cluster, result.remove, closed); {
	case err != nil:
		return nil, "", err
	case at >= 0:
		return nil, result.remove[at].name(), nil
	}
	return result, "", nil
}
