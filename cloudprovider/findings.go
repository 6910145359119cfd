package cloudprovider

import (
	"context"
	"slices"
	"sync"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	csrutils "sigs.k8s.io/cluster-autoscaler/pkg/clusterstate/utils"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

var (
	findingsGauge = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: "plimsoll", Name: "findings",
		Help: "Things that the operator should fix. The log and events give each one's cause and remedy.",
	}, []string{"node_group", "code", "severity"})
	stateAgeGauge = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: "plimsoll", Name: "state_age_seconds",
		Help: "Age of the last full listing of a backend's groups. Above 300, they keep their size.",
	}, []string{"backend"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(findingsGauge, stateAgeGauge) })
)

type reporter interface {
	Findings() []finding.Finding
}

// Findings returns all that the operator should fix, sorted.
func (p *Provider) Findings() []finding.Finding {
	all := slices.Clone(p.manager.Snapshot().Findings())
	for _, r := range p.reporters {
		all = append(all, r.Findings()...)
	}
	return finding.Sorted(all)
}

// announcer feeds findings to the log, events and the metric, on change only.
type announcer struct {
	known []finding.Finding
}

func (a *announcer) announce(ctx context.Context, events *csrutils.LogEventRecorder, findings []finding.Finding) {
	if slices.Equal(findings, a.known) {
		return
	}
	logger := klog.FromContext(ctx)
	stale := make(map[finding.Finding]bool, len(a.known))
	for _, f := range a.known {
		stale[f] = true
	}
	findingsGauge.Reset()
	for _, f := range findings {
		findingsGauge.WithLabelValues(f.Group, string(f.Code), string(f.Severity)).Inc()
		if stale[f] {
			delete(stale, f)
			continue
		}
		logger.Info("Finding", "nodeGroupId", f.Group, "code", f.Code, "severity", f.Severity, "cause", f.Cause, "remedy", f.Remedy)
		events.Eventf(apiv1.EventTypeWarning, "PlimsollFinding", "%s", f.String())
	}
	for f := range stale {
		logger.V(1).Info("Finding cleared", "nodeGroupId", f.Group, "code", f.Code)
	}
	a.known = findings
}

func recordStateAges(snapshot *manager.Snapshot) {
	for backend, at := range snapshot.ListedAt() {
		stateAgeGauge.WithLabelValues(backend).Set(time.Since(at).Seconds())
	}
}
