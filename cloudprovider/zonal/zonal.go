package zonal

import (
	"sync/atomic"
	"time"

	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// passedOverFor is how long a zone that the cloud left out is not counted on. Each new try may waste a node.
const passedOverFor = time.Hour

// Options configures Install.
type Options struct {
	Manager *manager.Manager
}

// Planner holds what the hooks share. Only Findings may be called from outside the core's loop.
type Planner struct {
	manager  *manager.Manager
	findings atomic.Pointer[[]finding.Finding]
	// bets holds a group's layout from before a launch that was left to the cloud to place for a tied pod.
	bets       map[string]layout
	passedOver map[groupZone]time.Time
}

type groupZone struct{ group, zone string }

// Install wraps the core's template provider, pod list, balancing and scale-up. The templates must carry
// cost.GroupAnnotation.
func Install(core *coreoptions.AutoscalerOptions, opts Options) *Planner {
	p := &Planner{manager: opts.Manager, bets: map[string]layout{}, passedOver: map[groupZone]time.Time{}}
	p.report(nil)
	processors := core.Processors
	processors.TemplateNodeInfoProvider = &nextZone{processors.TemplateNodeInfoProvider, p}
	processors.PodListProcessor = &upcoming{processors.PodListProcessor, p}
	processors.NodeGroupSetProcessor = passBalancer{processors.NodeGroupSetProcessor}
	core.ScaleUpOrchestrator = &orchestrator{Orchestrator: core.ScaleUpOrchestrator, planner: p}
	return p
}

// Findings names the groups that could run a pending pod if only they could put a node in its zone.
func (p *Planner) Findings() []finding.Finding { return *p.findings.Load() }

func (p *Planner) report(findings []finding.Finding) { p.findings.Store(&findings) }

func spansZones(view *manager.View) bool { return len(view.Template.Zones) > 1 }

func (p *Planner) layout(view *manager.View) layout {
	l := layoutOf(view)
	for i, z := range view.Template.Zones {
		_, l.zones[i].passedOver = p.passedOver[groupZone{view.ID, z.Name}]
	}
	return l
}

// review learns from the launches that have landed. A cloud may skip a zone without a word, as when it lacks the
// type, and a pod that waits for that zone would otherwise buy nodes until the group is full.
func (p *Planner) review(snapshot *manager.Snapshot) {
	for key, at := range p.passedOver {
		if time.Since(at) >= passedOverFor {
			delete(p.passedOver, key)
		}
	}
	for id, before := range p.bets {
		view := snapshot.Group(id)
		if view == nil || len(view.Template.Zones) != len(before.zones) {
			delete(p.bets, id)
			continue
		}
		now := layoutOf(view)
		if now.awaited > 0 {
			continue
		}
		delete(p.bets, id)
		for _, i := range skipped(before, now) {
			p.passedOver[groupZone{id, view.Template.Zones[i].Name}] = time.Now()
		}
	}
}

// skipped returns the open zones that stayed behind while a fuller one grew.
func skipped(before, now layout) []int {
	grewTo := 0
	for i, z := range now.zones {
		if z.size > before.zones[i].size {
			grewTo = max(grewTo, z.size)
		}
	}
	var zones []int
	for i, z := range before.zones {
		if z.open() && max(z.size, now.zones[i].size)+1 < grewTo {
			zones = append(zones, i)
		}
	}
	return zones
}
