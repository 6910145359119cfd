package expander

import (
	"context"
	"math"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroups"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroupset"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	coreerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
)

// round is the making and buying of one plan. It reaches the hooks below through the context.
type round struct {
	*orchestrator
	// nodes is the size of the cluster.
	nodes  int
	offers map[string]offer
	// planless is true when one group must be chosen for the pods.
	planless bool
	// chosen is true once the price filter has had its say.
	chosen bool
	parts  []part
	buying *part
}

type roundKey struct{}

func roundOf(ctx context.Context) *round {
	r, _ := ctx.Value(roundKey{}).(*round)
	return r
}

// offer is a group that can grow, as the core shows it to the estimator.
type offer struct {
	// pods each fit an empty node of the group.
	pods []estimator.PodEquivalenceGroup
	// room is the most nodes that the cluster's size or a zonal pass allows.
	room     int
	estimate func() (int, []*apiv1.Pod)
}

// part is what a plan buys of one group.
type part struct {
	coreexpander.Option
	// zoned is true when the plan counts on the group's zone.
	zoned bool
	nodes []seats
}

// choose makes the plan from the options that the earlier expanders have left, and returns its first part.
func (r *round) choose(ctx context.Context, options []coreexpander.Option, templates map[string]*framework.NodeInfo) []coreexpander.Option {
	if r.chosen {
		return options
	}
	r.chosen = true
	parts, err := r.plan(ctx, options, templates)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot plan a purchase, so one group is chosen")
	}
	// Near ties between single groups are for the next expander to settle.
	if len(parts) > 1 || len(parts) == 1 && r.price.tolerance < NearTie {
		r.parts, r.buying = parts, &parts[0]
		return []coreexpander.Option{parts[0].Option}
	}
	if !r.needsEstimates {
		options = r.shortlist(ctx, options, templates)
	}
	return r.price.cheapest(ctx, options, templates)
}

// roundStrategy has a plan made even when an earlier expander leaves one option, which ends the core's chain.
type roundStrategy struct{ coreexpander.Strategy }

func (s roundStrategy) BestOption(
	ctx context.Context, options []coreexpander.Option, templates map[string]*framework.NodeInfo,
) *coreexpander.Option {
	r := roundOf(ctx)
	if r != nil && r.buying != nil {
		return &options[0]
	}
	best := s.Strategy.BestOption(ctx, options, templates)
	if r == nil || r.chosen || best == nil {
		return best
	}
	if options = r.choose(ctx, []coreexpander.Option{*best}, templates); len(options) == 0 {
		return nil
	}
	return &options[0]
}

// surveyor stands in for the core's estimator. Packing every pod against every group takes most of a scale-up's
// time, and a plan has no use for the result.
type surveyor struct {
	estimator.Estimator
	limits estimator.EstimationContext
}

func surveying(build estimator.EstimatorBuilder) estimator.EstimatorBuilder {
	return func(cluster clustersnapshot.ClusterSnapshot, limits estimator.EstimationContext) estimator.Estimator {
		return surveyor{build(cluster, limits), limits}
	}
}

func (s surveyor) Estimate(
	ctx context.Context, pods []estimator.PodEquivalenceGroup, template *framework.NodeInfo, group cloudprovider.NodeGroup,
) (int, []*apiv1.Pod) {
	o := offer{pods: pods, room: math.MaxInt32, estimate: func() (int, []*apiv1.Pod) {
		return s.Estimator.Estimate(ctx, pods, template, group)
	}}
	if limit := s.limits.ClusterMaxNodeLimit(); limit != 0 {
		o.room = limit - s.limits.CurrentNodeCount()
	}
	r := roundOf(ctx)
	switch {
	case r == nil:
		return o.estimate()
	case len(pods) == 0 || o.room <= 0 || r.buying != nil && r.buying.NodeGroup.Id() != group.Id():
		return 0, nil
	case r.buying != nil:
		return r.buying.NodeCount, r.buying.Pods
	}
	r.offers[group.Id()] = o
	if r.needsEstimates {
		return o.estimate()
	}
	// Enough to make the group an option. The choice replaces it.
	return 1, pods[0].Pods
}

// partGroups spares the core from trying a part's pods on groups that have nothing to do with it.
type partGroups struct {
	nodegroups.NodeGroupListProcessor
}

func (p partGroups) Process(
	ctx context.Context, core *corecontext.AutoscalingContext, groups []cloudprovider.NodeGroup,
	templates map[string]*framework.NodeInfo, pods []*apiv1.Pod,
) ([]cloudprovider.NodeGroup, map[string]*framework.NodeInfo, error) {
	if r := roundOf(ctx); r != nil && r.buying != nil {
		return append([]cloudprovider.NodeGroup{r.buying.NodeGroup}, r.buying.SimilarNodeGroups...), templates, nil
	}
	return p.NodeGroupListProcessor.Process(ctx, core, groups, templates, pods)
}

// partBalancer keeps nodes that a plan has spread over zones from being moved to other zones.
type partBalancer struct {
	nodegroupset.NodeGroupSetProcessor
}

func (b partBalancer) FindSimilarNodeGroups(
	ctx context.Context, core *corecontext.AutoscalingContext, group cloudprovider.NodeGroup,
	templates map[string]*framework.NodeInfo,
) ([]cloudprovider.NodeGroup, coreerrors.AutoscalerError) {
	if r := roundOf(ctx); r != nil && r.buying != nil && r.buying.zoned {
		return nil, nil
	}
	return b.NodeGroupSetProcessor.FindSimilarNodeGroups(ctx, core, group, templates)
}
