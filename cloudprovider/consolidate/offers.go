package consolidate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/resourcequotas"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// offer is a way to buy new nodes.
type offer struct {
	group    cloudprovider.NodeGroup
	view     *manager.View
	template *framework.NodeInfo
	// pinned is the zone to ask for, if any, and zone the one that the node is sure to be in, if any.
	pinned, zone string
	perHour      float64
	// limit is the number of nodes at that price, and room the number that the group and the quotas allow.
	limit, room int
}

// offers lists the groups that may grow now, in each zone that they can choose.
func (c *consolidator) offers(ctx context.Context, nodes []*framework.NodeInfo) ([]offer, error) {
	quota, err := c.quota(ctx, nodes)
	if err != nil {
		return nil, err
	}
	var offers []offer
	snapshot, templates := c.Manager.Snapshot(), c.core.TemplateNodeInfoRegistry.GetNodeInfos()
	for _, group := range c.core.CloudProvider.NodeGroups(ctx) {
		o := offer{group: group, view: snapshot.Group(group.Id()), template: templates[group.Id()]}
		if o.view == nil || o.template == nil || o.view.Target >= o.view.MaxSize() || !takesPart(o.view) || o.view.KeepsOccupied ||
			c.setbacks.has(o.view.ID) || !c.canGrow(ctx, group) {
			continue
		}
		allowed, err := quota.CheckQuota(ctx, c.core, group, o.template.Node(), min(c.MaxNodes, o.view.MaxSize()-o.view.Target))
		if err != nil {
			return nil, fmt.Errorf("checking the quota of group %s: %w", group.Id(), err)
		}
		o.room, o.limit = allowed.AllowedDelta, allowed.AllowedDelta
		for _, o := range o.byZone() {
			if c.price(&o); o.limit > 0 {
				offers = append(offers, o)
			}
		}
	}
	return offers, nil
}

func (c *consolidator) canGrow(ctx context.Context, group cloudprovider.NodeGroup) bool {
	return c.registry.NodeGroupScaleUpSafety(ctx, group, time.Now()).SafeToScale
}

func (c *consolidator) quota(ctx context.Context, infos []*framework.NodeInfo) (*resourcequotas.Tracker, error) {
	nodes := make([]*apiv1.Node, len(infos))
	for i, info := range infos {
		nodes[i] = info.Node()
	}
	quota, err := c.quotas.NewMaxQuotasTracker(ctx, c.core, nodes)
	if err != nil {
		return nil, fmt.Errorf("reading the quotas: %w", err)
	}
	return quota, nil
}

func (o offer) byZone() []offer {
	zones := o.view.Template.Zones
	if len(zones) <= 1 {
		o.zone = o.template.Node().Labels[apiv1.LabelTopologyZone]
	}
	if len(zones) <= 1 || !o.view.ChoosesZone {
		return []offer{o}
	}
	var offers []offer
	sizes := o.view.ZoneSizes()
	for _, zone := range zones {
		pinned := o
		pinned.pinned, pinned.zone, pinned.template = zone.Name, zone.Name, zonal.InZone(o.template, zone)
		if o.view.Rebalances {
			// One more in an emptiest zone is all that leaves the group level.
			pinned.limit = min(o.limit, 1+slices.Min(slices.Collect(maps.Values(sizes)))-sizes[zone.Name])
		}
		offers = append(offers, pinned)
	}
	return offers
}

// price sets the price of the next node, and lowers the limit to the nodes that cost no more than that.
func (c *consolidator) price(o *offer) {
	o.perHour = c.Cost.Next(o.view.ID, 1, o.pinned).PerHour
	for ; o.limit > 0; o.limit /= 2 {
		if quote := c.Cost.Next(o.view.ID, o.limit, o.pinned); !quote.SoldOut && quote.PerHour <= 1.01*float64(o.limit)*o.perHour {
			return
		}
	}
}
