package zonal

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/resourcequotas"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	coreerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// orchestrator runs the core's scale-up in passes, until one of them buys something.
type orchestrator struct {
	scaleup.Orchestrator
	planner *Planner
	core    *corecontext.AutoscalingContext
	// restFirst is set after tied pods were served, so that neither kind of pod keeps the other waiting.
	restFirst bool
}

func (o *orchestrator) Initialize(
	core *corecontext.AutoscalingContext, hooks *processors.AutoscalingProcessors,
	registry *clusterstate.ClusterStateRegistry, build estimator.EstimatorBuilder, taintConfig taints.TaintConfig,
	quotas *resourcequotas.TrackerFactory,
) {
	o.core = core
	wrapped := func(cluster clustersnapshot.ClusterSnapshot, limits estimator.EstimationContext) estimator.Estimator {
		return passEstimator{build, cluster, limits}
	}
	o.Orchestrator.Initialize(core, hooks, registry, wrapped, taintConfig, quotas)
}

func (o *orchestrator) ScaleUp(
	ctx context.Context, pods []*apiv1.Pod, nodes []*apiv1.Node, daemonSets []*appsv1.DaemonSet,
	templates map[string]*framework.NodeInfo, allOrNothing bool,
) (*status.ScaleUpStatus, coreerrors.AutoscalerError) {
	groups := o.survey(ctx, pods, templates)
	if len(groups) == 0 {
		o.planner.report(nil)
		return o.Orchestrator.ScaleUp(ctx, pods, nodes, daemonSets, templates, allOrNothing)
	}
	passes, findings := schedule(groups, pods, allOrNothing, o.restFirst)

	var (
		result   *status.ScaleUpStatus
		unhelped []status.NoScaleUpInfo
	)
	for _, p := range passes {
		shown := maps.Clone(templates)
		for id, aim := range p.aims {
			shown[id] = InZone(templates[id], groups[id].view.Template.Zones[aim.zone])
		}
		offered := slices.DeleteFunc(slices.Clone(pods), func(pod *apiv1.Pod) bool { return !p.pods[pod] })

		var err coreerrors.AutoscalerError
		result, err = o.Orchestrator.ScaleUp(context.WithValue(ctx, passKey{}, p), offered, nodes, daemonSets, shown, allOrNothing)
		// The last pass to be offered a pod has the last word on it.
		unhelped = slices.DeleteFunc(unhelped, func(info status.NoScaleUpInfo) bool { return p.pods[info.Pod] })
		unhelped = append(unhelped, result.PodsRemainUnschedulable...)
		result.PodsRemainUnschedulable = unhelped
		if err != nil {
			return result, err
		}
		if result.WasSuccessful() {
			o.bought(p, groups, result, findings)
			// With --salvo-scale-up, the core makes stand-ins for the new nodes from this map.
			for _, step := range result.ScaleUpInfos {
				templates[step.Group.Id()] = shown[step.Group.Id()]
			}
			return result, nil
		}
	}
	o.planner.report(findings)
	return result, nil
}

// survey finds the groups that can grow and for which some of the pods are tied.
func (o *orchestrator) survey(ctx context.Context, pods []*apiv1.Pod, templates map[string]*framework.NodeInfo) map[string]*tiedGroup {
	candidates := zoneMinded(pods)
	if len(candidates) == 0 {
		return nil
	}
	snapshot := o.planner.manager.Snapshot()
	o.planner.review(snapshot)
	groups := map[string]*tiedGroup{}
	for _, view := range snapshot.Groups() {
		template := templates[view.ID]
		if template == nil || !spansZones(view) {
			continue
		}
		ties, err := findTies(o.core.ClusterSnapshot, template, view.Template.Zones, candidates)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot tell which zones the pending pods fit", "nodeGroupId", view.ID)
		}
		if len(ties) > 0 {
			groups[view.ID] = &tiedGroup{view: view, layout: o.planner.layout(view), ties: ties}
		}
	}
	return groups
}

func (o *orchestrator) bought(p pass, groups map[string]*tiedGroup, result *status.ScaleUpStatus, findings []finding.Finding) {
	o.restFirst = p.zone != ""
	for _, step := range result.ScaleUpInfos {
		id := step.Group.Id()
		if _, open := o.planner.bets[id]; !open && (p.aims[id].route == sure || p.aims[id].route == roundabout) {
			o.planner.bets[id] = groups[id].layout
		}
	}
	// The pods behind a new finding may be those that another group has just served.
	known := o.planner.Findings()
	o.planner.report(slices.DeleteFunc(findings, func(f finding.Finding) bool { return !slices.Contains(known, f) }))
}
