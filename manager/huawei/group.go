package huawei

import (
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// group gives a ledger in the manager's terms. Provider IDs are bare: the manager respells them as their Nodes do.
func (b *Backend) group(l *ledger) manager.Group {
	r, d := l.reading, &l.description
	g := manager.Group{
		ID: r.id, Name: r.name, Unfilled: l.unfilled(), Spec: d.spec, Purchase: d.purchase, NoLaunch: d.noLaunch,
		Untidy: l.protection.on || l.queued(), Queued: l.queued(), Findings: slices.Clone(d.findings),
	}
	if g.Failure = l.failure; l.change > 0 && l.refusal != nil {
		g.Failure = l.refusal
	} else if g.Unfilled == 0 {
		g.Failure = nil
	}
	manual := 0
	for _, m := range r.machines {
		instance := manager.Instance{ProviderID: m.id, State: manager.Running, Pool: l.pools[m.id], Outdated: m.config != r.config}
		switch {
		case m.id == "" || m.standby():
			continue
		case m.manual:
			if m.counted() {
				manual++
			}
			continue
		case m.removing() || l.leaving[m.id]:
			instance.State = manager.Deleting
		case m.state == "PENDING" || m.state == "PENDING_WAIT":
			instance.State = manager.Creating
		}
		g.Instances = append(g.Instances, instance)
	}
	limits := l.limits()
	g.Min, g.Max = max(limits.Min-manual, 0), max(limits.Max-manual, 0)

	report := func(code finding.Code, severity finding.Severity, cause, remedy string) {
		g.Findings = append(g.Findings, l.finding(code, severity, cause, remedy))
	}
	switch {
	case l.unreadable != nil && time.Since(l.unreadableAt) > manager.MaxAge:
		g.ReadOnly = fmt.Sprintf("its size or its instances cannot be read (%s)", huaweiclient.Reason(l.unreadable))
		report(CodeGroupUnreadable, finding.Error, g.ReadOnly, "allow as:instances:list for the access key's user")
		return g
	case r.status != inService:
		g.ReadOnly = notInService(r.status)
		report(CodeGroupNotInService, finding.Error, "the group keeps its size, as "+g.ReadOnly, "enable the scaling group")
	}
	g.Findings = append(g.Findings, l.reviewLimits()...)
	if manual > 0 {
		report(CodeManualInstance, finding.Warning,
			"the group has instances that were added by hand. The cloud would not delete them, so they are left alone", "take them out of the group")
	}
	if names := b.catalogue.policies[r.id]; len(names) > 0 {
		report(CodeScalingPolicy, finding.Warning,
			fmt.Sprintf("the scaling policies %q may add machines, or remove nodes without draining them", names), "disable or delete them")
	}
	if time.Since(l.stuckAt) < patience {
		report(CodeRemovalStuck, finding.Error, "the cloud has refused to remove drained nodes, or stayed locked for "+patience.String(),
			"allow as:instances:batchAction, and look at the group's scaling actions and lifecycle hooks")
	}
	return g
}
