package consolidate

import (
	"context"
	"fmt"
	"sync"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
)

// The reasons of the events, which are about the first node that an action removes.
const (
	EventPossible  = "ConsolidationPossible"
	EventStarted   = "ConsolidationStarted"
	EventFinished  = "ConsolidationFinished"
	EventAbandoned = "ConsolidationAbandoned"
)

var (
	actions = metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: "plimsoll", Name: "consolidations_total", Help: "Consolidations that have ended.",
	}, []string{"result"})
	podsMoved = metrics.NewCounter(&metrics.CounterOpts{
		Namespace: "plimsoll", Name: "consolidation_pods_moved_total", Help: "Pods on the nodes that consolidation has had drained.",
	})
	// A gauge, as an action that is cut short can lose money.
	savings = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: "plimsoll", Name: "consolidation_hourly_saving",
		Help: "Hourly savings: expected and realised are sums over the ended consolidations, and possible is the dry run's latest.",
	}, []string{"kind"})

	registerMetrics = sync.OnceFunc(func() {
		legacyregistry.MustRegister(actions, podsMoved, savings)
		// A series that starts at its first increase would not show that increase.
		for _, result := range []string{"finished", "abandoned"} {
			actions.WithLabelValues(result)
		}
		for _, kind := range []string{"expected", "realised", "possible"} {
			savings.WithLabelValues(kind)
		}
	})
)

// report is all that a dry run does. p is nil if there is nothing to save.
func (c *consolidator) report(ctx context.Context, p *proposal) {
	if p == nil {
		c.reported = ""
		savings.WithLabelValues("possible").Set(0)
		return
	}
	savings.WithLabelValues("possible").Set(p.saving)
	if text := p.String(); text != c.reported {
		c.reported = text
		c.announce(ctx, p, EventPossible, "Consolidation would "+text)
	}
}

func (c *consolidator) announceStart(ctx context.Context) {
	c.announce(ctx, c.action.proposal, EventStarted, "Consolidation will "+c.action.String())
}

func (c *consolidator) announceEnd(ctx context.Context, why string, removed int, saved float64) {
	p := c.action.proposal
	savings.WithLabelValues("expected").Add(p.saving)
	savings.WithLabelValues("realised").Add(saved)
	text := fmt.Sprintf("Consolidation removed %d of %d nodes and saves %.4f an hour, of %.4f expected", removed, len(p.remove), saved, p.saving)
	if why == "" {
		actions.WithLabelValues("finished").Inc()
		c.announce(ctx, p, EventFinished, text)
		return
	}
	actions.WithLabelValues("abandoned").Inc()
	c.announce(ctx, p, EventAbandoned, text+". It stopped, as "+why)
}

func (c *consolidator) announce(ctx context.Context, p *proposal, reason, text string) {
	klog.FromContext(ctx).Info(text)
	c.core.Recorder.Event(p.remove[0].Node(), apiv1.EventTypeNormal, reason, text)
}
