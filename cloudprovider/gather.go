package cloudprovider

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apiv1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
)

// gatherTime is the age that the core wants of one pending pod before it buys.
const gatherTime = 2 * time.Second

// gathering notes that the core has put off a scale-up, in case more pods come.
type gathering struct {
	status.ScaleUpStatusProcessor
	enforcer pods.ScaleUpEnforcer
	putOff   atomic.Bool
	// gathered is true in the loop after one that was put off.
	gathered atomic.Bool
}

// install does nothing without the price expander, whose tight packing leaves more pods waiting for a node.
func (g *gathering) install(core *coreoptions.AutoscalerOptions) {
	if core.FrequentLoopsEnabled && slices.Contains(strings.Split(core.ExpanderNames, ","), coreexpander.PriceBasedExpanderName) {
		g.ScaleUpStatusProcessor, core.Processors.ScaleUpStatusProcessor = core.Processors.ScaleUpStatusProcessor, g
		g.enforcer, core.Processors.ScaleUpEnforcer = core.Processors.ScaleUpEnforcer, g
	}
}

func (g *gathering) Process(ctx context.Context, core *cacontext.AutoscalingContext, result *status.ScaleUpStatus) {
	if result.Result == status.ScaleUpInCooldown {
		g.putOff.Store(true)
	}
	g.ScaleUpStatusProcessor.Process(ctx, core, result)
}

// ShouldForceScaleUp spares pods with GPUs the core's further 30 s. It waits so long for the rest of a burst, which
// a plan reads from the controllers.
func (g *gathering) ShouldForceScaleUp(pending []*apiv1.Pod) bool {
	return g.gathered.Load() && len(pending) > 0 || g.enforcer.ShouldForceScaleUp(pending)
}

// Gather is for the run loop to call before it waits for the core's trigger. If the last loop found the pending
// pods too new, it sleeps until they are not, and reports that the next loop is due. The trigger would wait a whole scan.
func (p *Provider) Gather() bool {
	due := p.gathering.putOff.Swap(false)
	if p.gathering.gathered.Store(due); due {
		time.Sleep(gatherTime)
	}
	return due
}
