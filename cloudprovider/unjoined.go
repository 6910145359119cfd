package cloudprovider

import (
	"context"
	"maps"
	"sync"
	"time"

	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// unjoinedShownFor outlasts the core's longest back-off and the next attempt.
const unjoinedShownFor = time.Hour

// unjoined backs a group off when a machine of its is removed for never having become a node.
//
// The core backs off only when a scale-up times out. It buys each such machine again at once, and every purchase
// moves the deadline, so two of them out of step would keep their pods from a sound group for ever.
type unjoined struct {
	// core is nil until the hooks are installed.
	core *coreoptions.AutoscalerOptions

	mu   sync.Mutex
	last map[string]time.Time
}

func (u *unjoined) note(ctx context.Context, group ca.NodeGroup, machines int) {
	now := time.Now()
	u.mu.Lock()
	u.last[group.Id()] = now
	u.mu.Unlock()
	if u.core == nil || u.core.Backoff.BackoffStatus(group, nil, now).IsBackedOff {
		return
	}
	u.core.Processors.ScaleStateNotifier.RegisterFailedScaleUp(ctx, group, machines, ca.InstanceErrorInfo{
		ErrorClass: ca.OtherErrorClass, ErrorCode: "timeout", ErrorMessage: "a machine never became a node",
	}, now)
}

func (u *unjoined) Findings() []finding.Finding {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.last, func(_ string, at time.Time) bool { return time.Since(at) > unjoinedShownFor })
	var findings []finding.Finding
	for id := range u.last {
		findings = append(findings, finding.Finding{
			Group: id, Code: "machine-never-joined", Severity: finding.Error,
			Cause:  "a machine was removed because it did not become a node within the provision time",
			Remedy: "check the group's user data, its node role and its route to the API server",
		})
	}
	return findings
}
