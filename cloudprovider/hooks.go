package cloudprovider

import (
	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/expander"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/level"
)

// install puts our hooks into the core. Processors are wrapped, not replaced, as they hold optional features.
func (p *Provider) install(core *coreoptions.AutoscalerOptions, _ informers.SharedInformerFactory) {
	registerMetrics()
	processors := core.Processors
	processors.ActionableClusterProcessor = &loopStart{ActionableClusterProcessor: processors.ActionableClusterProcessor, provider: p}
	p.reporters = append(p.reporters, level.Install(processors, p.manager))

	if err := expander.Install(p.ctx, core, expander.Options{Cost: p.cost}); err != nil {
		// The core then builds the chain itself, and refuses to start for the same reason.
		klog.FromContext(p.ctx).Error(err, "Cannot build the expanders")
	}
}
