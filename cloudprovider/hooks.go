package cloudprovider

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/consolidate"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/dearest"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/expander"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/level"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/nodeinfo"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/room"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// install puts our hooks into the core. Processors that hold optional features are wrapped, not replaced.
func (p *Provider) install(core *coreoptions.AutoscalerOptions, factory informers.SharedInformerFactory) {
	registerMetrics()
	keepStatusEvents(p.ctx, core)
	core.ClusterSnapshot = warmCSINodes{core.ClusterSnapshot}
	processors := core.Processors
	processors.ActionableClusterProcessor = &loopStart{ActionableClusterProcessor: processors.ActionableClusterProcessor, provider: p}
	processors.PodListProcessor = vanishedDrains{processors.PodListProcessor}
	p.unjoined.core = core
	core.StartupTaints = slices.Concat(core.StartupTaints, startupTaints(p.Snapshot()))
	keepNodes(p.ctx, core, factory, p.manager)
	followLostNodes(p.ctx, factory, p.manager)
	// Level rearranges the candidates that are sorted by price, and has the last word on the nodes to delete.
	dearest.SortCandidates(core, p.cost)
	p.reporters = append(p.reporters, level.Install(processors, p.manager))
	dearest.SortDeletions(core, p.cost)
	// The sorters of empty nodes share the old list, and must not see it shift.
	core.DrainabilityRules = slices.Insert(slices.Clip(core.DrainabilityRules), 0, rules.Rule(pinned{p.manager, p.opts.PinningLabels}))

	keeper, err := p.opts.Consolidation.NewKeeper(factory.Core().V1().Pods().Informer(),
		room.Options{Cost: p.cost, PriorityCutoff: core.ExpendablePodsPriorityCutoff})
	if err != nil {
		klog.FromContext(p.ctx).Error(err, "Cannot keep room for new pods")
	}
	buying := expander.Options{Cost: p.cost}
	if !p.opts.Consolidation.DryRun {
		buying.Room = keeper
	}

	// The order matters: nodeinfo replaces two processors that the others wrap, and each zonal pass buys a plan.
	nodeinfo.Install(core, nodeinfo.Options{Manager: p.manager, Cost: p.cost})
	if err := expander.Install(p.ctx, core, buying); err != nil {
		// The core then builds the chain itself, and refuses to start for the same reason.
		klog.FromContext(p.ctx).Error(err, "Cannot build the expanders")
	}
	p.reporters = append(p.reporters, zonal.Install(core, zonal.Options{Manager: p.manager}))
	processors.PodListProcessor = arriving{processors.PodListProcessor, p.manager}
	p.gathering.install(core)
	consolidate.Install(p.ctx, core, consolidate.Options{Settings: p.opts.Consolidation, Manager: p.manager, Cost: p.cost, Room: keeper})
}

// startupTaints are those that groups declare. The core has one list for all nodes, so a key that any group has for
// good is left out: its nodes would never count as ready.
func startupTaints(snapshot *manager.Snapshot) []string {
	declared, lasting := sets.New[string](), sets.New[string]()
	for _, view := range snapshot.Groups() {
		if declared.Insert(view.StartupTaints...); view.Template.Node != nil {
			for _, taint := range view.Template.Node.Spec.Taints {
				lasting.Insert(taint.Key)
			}
		}
	}
	return sets.List(declared.Difference(lasting))
}
