package consolidate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/packing"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	// searchSteps is about a fifth of a second of one core. Small clusters end sooner.
	searchSteps = 40_000_000
	// searchAttempts allows for changes that the scheduler's filters refuse.
	searchAttempts = 3
	// toll is the saving that each pod moved must bring, as a share of what the average pod costs.
	toll = 0.2
	// jobToll is how many pods one of a Job counts for, as it loses its work.
	jobToll = 4
)

// proposal is a confirmed change.
type proposal struct {
	// remove is in the order of draining. buy has an entry for each new node.
	remove []host
	buy    []offer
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
	p := draw(movable, nodes, offers)
	c.appraise(p)
	p.Allows = func(remove, buy []int) bool { return c.allows(p, remove, buy, len(nodes)) }
	for attempt := 1; attempt <= searchAttempts; attempt++ {
		change := p.Consolidate(searchSteps / attempt)
		// Empty nodes are in the picture so that keeping one has its price. The core removes them in its own time.
		if !slices.ContainsFunc(change.Remove, func(i int) bool { return len(movable[i].moving) > 0 }) {
			break
		}
		refused, err := p.confirm(ctx, c.core.ClusterSnapshot, change)
		if err != nil {
			return nil, err
		}
		if refused < 0 {
			c.skipped = 0
			return c.propose(p, change), nil
		}
		p.Hosts[refused].Fixed = true
		c.setBack(movable[refused].name())
	}
	// The rest of a large cluster has yet to be searched.
	if c.skipped > 0 {
		c.pace.seen = demand{}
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
			used, pods = used+price*c.requestedWorth(h.NodeInfo)/worth, pods+float64(len(h.moving))
		}
	}
	for i, o := range p.offers {
		if purchase := o.view.Purchase; purchase != nil && purchase.NextMarket(o.view.Target) == pricing.Spot {
			spot = append(spot, spotPrice{&p.Kinds[i].Price, c.Cost.Value(o.template.Node().Status.Capacity), false})
		}
	}
	flatten(spot)
	for i, h := range p.movable {
		// Where dear pods raise the average, the cheap ones on a small node must still be able to move.
		each := min(used/max(pods, 1), p.Hosts[i].Price/float64(max(len(h.moving), 1)))
		for _, pod := range h.moving {
			p.Hosts[i].Toll += toll * each * weight(pod)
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
	var price, spent float64
	occupied := make([]host, 0, len(remove))
	for _, i := range remove {
		if h := p.movable[i]; len(h.moving) > 0 {
			occupied, price = append(occupied, h), price+p.Hosts[i].Price
		}
	}
	for _, kind := range buy {
		spent += p.Kinds[kind].Price
	}
	if len(occupied) > c.MaxNodes || price-spent < c.MinSaving*price {
		return false
	}
	for _, kind := range buy {
		o, count := p.offers[kind], 0
		for _, other := range buy {
			if p.offers[other].view == o.view {
				count++
			}
		}
		// Growing a group can start its cool-down and change which of its zones may shrink.
		if count > o.room || slices.ContainsFunc(occupied, func(h host) bool { return h.view.ID == o.view.ID }) {
			return false
		}
	}
	return canSpare(occupied)
}

func (c *consolidator) propose(p *picture, change packing.Change) *proposal {
	var result proposal
	for _, i := range change.Remove {
		if h := p.movable[i]; len(h.moving) > 0 {
			result.remove, result.price = append(result.remove, h), result.price+c.Cost.Saving(h.Node())
		}
	}
	result.saving = result.price
	for _, kind := range change.Buy {
		result.buy, result.saving = append(result.buy, p.offers[kind]), result.saving-p.offers[kind].perHour
	}
	return &result
}
