package expander

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/resourcequotas"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	coreerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
)

// orchestrator buys a plan by running the core's scale-up once for each of its groups, so that the core's limits,
// quotas, back-off and balancing bind every part. The first run also shows which groups can grow, and for which pods.
type orchestrator struct {
	scaleup.Orchestrator
	price *priceFilter
	// needsEstimates is true when another expander in the chain reads the core's estimates.
	needsEstimates bool
	core           *corecontext.AutoscalingContext
	seating        *seating
	promises       *promises
}

func installPlans(core *coreoptions.AutoscalerOptions, price *priceFilter, names []string) {
	hooks := core.Processors
	o := &orchestrator{Orchestrator: core.ScaleUpOrchestrator, price: price}
	o.seating = &seating{PodListProcessor: hooks.PodListProcessor, bought: map[string][]seats{}}
	o.promises = &promises{PodListProcessor: o.seating}
	o.needsEstimates = slices.ContainsFunc(names, func(name string) bool {
		return name != coreexpander.PriceBasedExpanderName && name != coreexpander.PriorityBasedExpanderName &&
			name != coreexpander.RandomExpanderName
	})
	core.ScaleUpOrchestrator = o
	core.EstimatorBuilder = surveying(core.EstimatorBuilder)
	core.ExpanderStrategy = roundStrategy{core.ExpanderStrategy}
	hooks.PodListProcessor = o.promises
	installAwaited(core)
	hooks.NodeGroupListProcessor = partGroups{hooks.NodeGroupListProcessor}
	hooks.NodeGroupSetProcessor = partBalancer{hooks.NodeGroupSetProcessor}
}

func (o *orchestrator) Initialize(
	core *corecontext.AutoscalingContext, hooks *processors.AutoscalingProcessors,
	registry *clusterstate.ClusterStateRegistry, build estimator.EstimatorBuilder, taintConfig taints.TaintConfig,
	quotas *resourcequotas.TrackerFactory,
) {
	o.core, o.promises.registry = core, registry
	o.Orchestrator.Initialize(core, hooks, registry, build, taintConfig, quotas)
}

func (o *orchestrator) ScaleUp(
	ctx context.Context, pods []*apiv1.Pod, nodes []*apiv1.Node, daemonSets []*appsv1.DaemonSet,
	templates map[string]*framework.NodeInfo, allOrNothing bool,
) (*status.ScaleUpStatus, coreerrors.AutoscalerError) {
	// The core judges such a request by the pods of each estimate.
	if allOrNothing {
		return o.Orchestrator.ScaleUp(ctx, pods, nodes, daemonSets, templates, allOrNothing)
	}
	r := &round{orchestrator: o, nodes: len(nodes), offers: map[string]offer{}}
	// A request that must be met whole cannot be bought in parts, any of which may fail.
	r.planless = slices.ContainsFunc(pods, zonal.Indivisible) || slices.ContainsFunc(pods, measure.ClaimsDevices)
	ctx = context.WithValue(ctx, roundKey{}, r)
	whole, err := o.Orchestrator.ScaleUp(ctx, pods, nodes, daemonSets, templates, false)
	if err != nil || !whole.WasSuccessful() || len(r.parts) == 0 {
		return whole, err
	}

	o.seating.note(r.buying, whole.ScaleUpInfos)
	nodes = withBought(slices.Clone(nodes), whole, templates)
	for i := range r.parts[1:] {
		r.buying = &r.parts[i+1]
		result, err := o.Orchestrator.ScaleUp(ctx, r.buying.Pods, nodes, daemonSets, templates, false)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot buy a part of the plan", "nodeGroupId", r.buying.NodeGroup.Id())
			whole.FailedResizeNodeGroups = append(whole.FailedResizeNodeGroups, result.FailedResizeNodeGroups...)
		} else if result.WasSuccessful() {
			o.seating.note(r.buying, result.ScaleUpInfos)
			nodes = withBought(nodes, result, templates)
			whole.ScaleUpInfos = append(whole.ScaleUpInfos, result.ScaleUpInfos...)
			whole.PodsTriggeredScaleUp = slices.Concat(whole.PodsTriggeredScaleUp, result.PodsTriggeredScaleUp)
		}
	}
	served := sets.New(whole.PodsTriggeredScaleUp...)
	whole.PodsAwaitEvaluation = slices.DeleteFunc(whole.PodsAwaitEvaluation, served.Has)
	o.promises.make(whole)
	return whole, nil
}

// withBought adds a scale-up to the nodes that count against the cluster's limits.
func withBought(nodes []*apiv1.Node, result *status.ScaleUpStatus, templates map[string]*framework.NodeInfo) []*apiv1.Node {
	for _, step := range result.ScaleUpInfos {
		// A template may carry its sample's provider ID, by which it would be counted as that machine.
		node := *templates[step.Group.Id()].Node()
		node.Spec.ProviderID = ""
		nodes = append(nodes, slices.Repeat([]*apiv1.Node{&node}, step.NewSize-step.CurrentSize)...)
	}
	return nodes
}
