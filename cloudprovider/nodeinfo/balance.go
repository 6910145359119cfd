package nodeinfo

import (
	"cmp"
	"context"
	"math"
	"slices"

	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroupset"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	coreerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
)

const (
	// PriceTolerance is how much dearer than the cheapest of them any group that shares a scale-up may be.
	PriceTolerance = 0.10
	// steadyNodes is the number of nodes over which groups are compared before the size of a scale-up is known.
	// The very next node says little about a group that mixes markets.
	steadyNodes = 20
)

// groupLabels name a group or its launch template, and say nothing of its nodes. The core's list lacks them.
var groupLabels = []string{
	"eks.amazonaws.com/sourceLaunchTemplateId",
	"eks.amazonaws.com/sourceLaunchTemplateVersion",
	"eks.amazonaws.com/nodegroup-image",
	"nodegroup-name",
	"cloud.google.com/gke-nodepool",
}

// balancer is the core's balancing, among groups that are alike in price too.
type balancer struct {
	nodegroupset.BalancingNodeGroupSetProcessor
	provider *provider
	// alike has a comparator for each label by which a cloud's volume driver names zones.
	alike   map[string]nodegroupset.NodeInfoComparator
	compare func(ignored ...string) nodegroupset.NodeInfoComparator
}

func newBalancer(p *provider, core *coreoptions.AutoscalerOptions) *balancer {
	b, only := &balancer{provider: p, alike: map[string]nodegroupset.NodeInfoComparator{}}, core.BalancingLabels
	b.compare = func(ignored ...string) nodegroupset.NodeInfoComparator {
		if len(only) > 0 {
			return nodegroupset.CreateLabelNodeInfoComparator(only)
		}
		return nodegroupset.CreateAwsNodeInfoComparator(slices.Concat(ignored, groupLabels, core.BalancingExtraIgnoredLabels), core.NodeGroupSetRatios)
	}
	b.Comparator = b.similar
	return b
}

func (b *balancer) similar(first, second *framework.NodeInfo) bool {
	x, y := b.priced(first), b.priced(second)
	if x == nil || y == nil || !withinTolerance(x.price, y.price) {
		return false
	}
	var volumeKey string
	if zones := x.builtFrom.template.Zones; len(zones) > 0 {
		volumeKey = zones[0].VolumeKey
	}
	if b.alike[volumeKey] == nil {
		b.alike[volumeKey] = b.compare(volumeKey)
	}
	alike := b.alike[volumeKey]
	if alike(first, second) {
		return true
	}
	// A real node never quite matches an estimate, so a group with a sample meets one without on configuration.
	return (x.sample == nil) != (y.sample == nil) && x.planned() != nil && y.planned() != nil && alike(x.planned(), y.planned())
}

// priced returns the record of a template's group. The core compares every pair, so prices are kept for the loop.
func (b *balancer) priced(template *framework.NodeInfo) *record {
	group := template.Node().Annotations[cost.GroupAnnotation]
	r := b.provider.records[group]
	if r != nil && r.price == 0 {
		r.price = b.provider.Cost.Next(group, steadyNodes, "").PerHour
	}
	return r
}

func withinTolerance(a, b float64) bool {
	return max(a, b) <= min(a, b)*(1+PriceTolerance)
}

// BalanceScaleUpBetweenGroups splits a scale-up between the first group, which the expander chose, and those
// others whose prices for this many nodes are all within the tolerance of one another.
func (b *balancer) BalanceScaleUpBetweenGroups(
	ctx context.Context, core *corecontext.AutoscalingContext, groups []cloudprovider.NodeGroup, nodes int,
) ([]nodegroupset.ScaleUpInfo, coreerrors.AutoscalerError) {
	if len(groups) > 1 {
		groups = b.closeInPrice(groups, nodes)
	}
	return b.BalancingNodeGroupSetProcessor.BalanceScaleUpBetweenGroups(ctx, core, groups, nodes)
}

func (b *balancer) closeInPrice(groups []cloudprovider.NodeGroup, nodes int) []cloudprovider.NodeGroup {
	prices := make(map[string]float64, len(groups))
	for _, group := range groups {
		prices[group.Id()] = b.provider.Cost.Next(group.Id(), nodes, "").PerHour
	}
	chosen := prices[groups[0].Id()]
	others := slices.SortedStableFunc(slices.Values(groups[1:]), func(x, y cloudprovider.NodeGroup) int {
		return cmp.Compare(math.Abs(prices[x.Id()]-chosen), math.Abs(prices[y.Id()]-chosen))
	})
	kept := []cloudprovider.NodeGroup{groups[0]}
	lowest, highest := chosen, chosen
	for _, group := range others {
		if price := prices[group.Id()]; withinTolerance(min(lowest, price), max(highest, price)) {
			kept, lowest, highest = append(kept, group), min(lowest, price), max(highest, price)
		}
	}
	return kept
}
