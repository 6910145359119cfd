package cloudprovider

import (
	"slices"

	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/expander"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/level"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/nodeinfo"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
)

// install puts our hooks into the core. Processors that hold optional features are wrapped, not replaced.
func (p *Provider) install(core *coreoptions.AutoscalerOptions, _ informers.SharedInformerFactory) {
	registerMetrics()
	keepStatusEvents(p.ctx, core)
	processors := core.Processors
	processors.ActionableClusterProcessor = &loopStart{ActionableClusterProcessor: processors.ActionableClusterProcessor, provider: p}
	processors.PodListProcessor = vanishedDrains{processors.PodListProcessor}
	p.unjoined.core = core
	p.reporters = append(p.reporters, level.Install(processors, p.manager))
	core.DrainabilityRules = slices.Insert(core.DrainabilityRules, 0, rules.Rule(pinned{p.manager, p.opts.PinningLabels}))

	// The order matters: nodeinfo replaces two processors that zonal wraps.
	nodeinfo.Install(core, nodeinfo.Options{Manager: p.manager, Cost: p.cost})
	p.reporters = append(p.reporters, zonal.Install(core, zonal.Options{Manager: p.manager}))

	if err := expander.Install(p.ctx, core, expander.Options{Cost: p.cost}); err != nil {
		// The core then builds the chain itself, and refuses to start for the same reason.
		klog.FromContext(p.ctx).Error(err, "Cannot build the expanders")
	}
}
