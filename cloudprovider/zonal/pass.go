package zonal

import (
	"context"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroupset"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	coreerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
)

type podSet = map[*apiv1.Pod]bool

// pass is one call of the core's scale-up. It reaches the hooks below through the context.
type pass struct {
	// zone is empty in the pass for pods that have no route.
	zone string
	pods podSet
	// aims has the groups that stand in zone for this pass. The others are not offered their tied pods.
	aims map[string]aim
	tied map[string]podSet
}

type passKey struct{}

// passOf returns the zero pass, which changes nothing, when no pod is tied.
func passOf(ctx context.Context) pass {
	p, _ := ctx.Value(passKey{}).(pass)
	return p
}

// Planned returns the zone in which the scale-up under way would launch a group's nodes, or "" for any.
func Planned(ctx context.Context, group string) string {
	if p := passOf(ctx); p.aims[group].route == pinned {
		return p.zone
	}
	return ""
}

// passEstimator packs only the pods that a group's new nodes are sure to suit, on no more nodes than are sure to.
type passEstimator struct {
	build   estimator.EstimatorBuilder
	cluster clustersnapshot.ClusterSnapshot
	limits  estimator.EstimationContext
}

func (e passEstimator) Estimate(
	ctx context.Context, pods []estimator.PodEquivalenceGroup, template *framework.NodeInfo, group cloudprovider.NodeGroup,
) (int, []*apiv1.Pod) {
	p, limits := passOf(ctx), e.limits
	if aim, aimed := p.aims[group.Id()]; aimed {
		most := limits.CurrentNodeCount() + aim.room
		if limits.ClusterMaxNodeLimit() == 0 || most < limits.ClusterMaxNodeLimit() {
			limits = estimator.NewEstimationContext(most, limits.SimilarNodeGroups(), limits.CurrentNodeCount())
		}
	} else if tied := p.tied[group.Id()]; len(tied) > 0 {
		pods = slices.DeleteFunc(slices.Clone(pods), func(equal estimator.PodEquivalenceGroup) bool {
			return tied[equal.Exemplar()]
		})
	}
	return e.build(e.cluster, limits).Estimate(ctx, pods, template, group)
}

// passBalancer keeps nodes for tied pods from being handed to a group that may put them elsewhere.
type passBalancer struct {
	nodegroupset.NodeGroupSetProcessor
}

func (b passBalancer) FindSimilarNodeGroups(
	ctx context.Context, core *corecontext.AutoscalingContext, group cloudprovider.NodeGroup,
	templates map[string]*framework.NodeInfo,
) ([]cloudprovider.NodeGroup, coreerrors.AutoscalerError) {
	p := passOf(ctx)
	if _, aimed := p.aims[group.Id()]; aimed {
		return nil, nil
	}
	similar, err := b.NodeGroupSetProcessor.FindSimilarNodeGroups(ctx, core, group, templates)
	return slices.DeleteFunc(similar, func(other cloudprovider.NodeGroup) bool {
		if _, aimed := p.aims[other.Id()]; aimed {
			return true
		}
		for pod := range p.tied[other.Id()] {
			if p.pods[pod] && !p.tied[group.Id()][pod] {
				return true
			}
		}
		return false
	}), err
}

func (b passBalancer) BalanceScaleUpBetweenGroups(
	ctx context.Context, core *corecontext.AutoscalingContext, groups []cloudprovider.NodeGroup, nodes int,
) ([]nodegroupset.ScaleUpInfo, coreerrors.AutoscalerError) {
	plan, err := b.NodeGroupSetProcessor.BalanceScaleUpBetweenGroups(ctx, core, groups, nodes)
	for i, step := range plan {
		if zone := Planned(ctx, step.Group.Id()); zone != "" {
			plan[i].Group = pinnedGroup{step.Group, zone}
		}
	}
	return plan, err
}

// pinnedGroup grows in one zone. The zone cannot be set for a whole pass, which a group elsewhere may win.
type pinnedGroup struct {
	cloudprovider.NodeGroup
	zone string
}

func (g pinnedGroup) IncreaseSize(ctx context.Context, delta int) error {
	return g.NodeGroup.IncreaseSize(NewContext(ctx, g.zone), delta)
}
