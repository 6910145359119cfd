package gke

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	container "google.golang.org/api/container/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// staleAfter is how long a group that cannot be read is shown as it was. It is within the memory of the ledger.
const staleAfter = lagLimit * 3 / 4

// report gives the manager's view of a group, and notes what writes need of it. The caller holds b.mu.
func (b *Backend) report(g *group) manager.Group {
	d := &g.description
	listed := manager.Group{ID: g.id, Spec: d.spec, Purchase: d.purchase, NoRemoval: b.whyKept(g.work), Findings: slices.Clone(d.findings)}

	newest, l := g.newest(), b.ledger(g.id)
	var members []member
	for _, m := range g.migs {
		for _, machine := range m.members {
			machine.template = cmp.Or(machine.template, m.template())
			members = append(members, machine)
		}
	}
	l.caughtUp(members)
	var unfilled []member
	size := 0
	for _, m := range l.entries().over(members) {
		if m.state != manager.Deleting {
			size++
		}
		if m.state == 0 {
			unfilled = append(unfilled, m)
			continue
		}
		instance := manager.Instance{
			ProviderID: newest.providerID(m.name), State: m.state, Pool: pricing.Pool{Type: m.machineType, Zone: g.zone},
			Outdated: path.Base(m.template) != path.Base(newest.template()),
		}
		if d.purchase != nil && !instance.Outdated {
			instance.Pool.Type, instance.Pool.Market = cmp.Or(m.machineType, d.purchase.Types[0].Type), d.purchase.NextMarket(0)
		}
		listed.Instances = append(listed.Instances, instance)
	}
	listed.Unfilled, listed.Failure = len(unfilled), g.failure(unfilled)

	if g.limits != nil {
		listed.Min, listed.Max = g.limits.Min, g.limits.Max
	} else if listed.Max = size; g.pool.Autoscaling != nil && g.pool.Autoscaling.Enabled {
		listed.Min, listed.Max = int(g.pool.Autoscaling.MinNodeCount), max(size, int(g.pool.Autoscaling.MaxNodeCount))
	}
	for _, hold := range g.holds() {
		hold.Group = g.id
		listed.ReadOnly, listed.Findings = cmp.Or(listed.ReadOnly, hold.Cause), append(listed.Findings, hold)
	}

	t := target{
		id: g.id, pool: g.pool.Name, mig: newest.resource, purchase: d.purchase,
		limits: manager.Limits{Min: listed.Min, Max: listed.Max}, readOnly: listed.ReadOnly, noRemoval: listed.NoRemoval,
	}
	if newest.summary != nil {
		t.base = newest.summary.BaseInstanceName
	}
	b.targets[g.id] = t
	return listed
}

// failure dates a problem by when it was first seen, as Compute Engine gives no time.
func (g *group) failure(unfilled []member) *manager.Failure {
	var first *problem
	failing := map[string]bool{}
	for _, m := range unfilled {
		if m.problem == nil {
			continue
		}
		if failing[m.name], first = true, cmp.Or(first, m.problem); !g.failing[m.name] {
			g.failedAt = time.Now()
		}
	}
	if g.failing = failing; first == nil {
		return nil
	}
	return first.failure(g.description.purchase, g.failedAt)
}

// holds lists the reasons why a group must not be written to.
func (g *group) holds() []finding.Finding {
	holds := poolHolds(g.pool, g.zone)
	if g.limits == nil {
		// Whoever gives no limits may only want to look.
		for i := range holds {
			holds[i].Severity = finding.Warning
		}
		holds = append(holds, finding.Finding{
			Code: CodeNoLimits, Severity: finding.Warning, Cause: "no limits are given for the pool, so it is read-only",
			Remedy: "add min and max to --node-group-auto-discovery, or name it with --nodes=MIN:MAX:" + g.pool.Name,
		})
	}
	for _, m := range g.migs {
		switch {
		case m.summary == nil, m.err != nil && time.Since(m.readAt) > staleAfter:
			holds = append(holds, finding.Finding{
				Code: CodeGroupUnreadable, Severity: finding.Error,
				Cause:  fmt.Sprintf("the instance group %s cannot be read: %s", m.name, reason(m.err)),
				Remedy: "check that the zone is up, and that compute.instanceGroupManagers.list and get are granted",
			})
		case m.summary.Status != nil && m.summary.Status.Autoscaler != "":
			holds = append(holds, finding.Finding{
				Code: CodeGKEAutoscaling, Severity: finding.Error,
				Cause:  "a Compute Engine autoscaler is attached to the instance group " + m.name + ", so it is read-only",
				Remedy: "run gcloud compute instance-groups managed stop-autoscaling " + m.name,
			})
		}
	}
	return holds
}

// poolHolds are the holds that the pool itself shows. Each write reads the pool again for them.
func poolHolds(pool *container.NodePool, zone string) (holds []finding.Finding) {
	if pool.Autoscaling != nil && pool.Autoscaling.Enabled {
		holds = append(holds, finding.Finding{
			Code: CodeGKEAutoscaling, Severity: finding.Error, Cause: "GKE's own autoscaling is on for the pool, so it is read-only",
			Remedy: "run gcloud container node-pools update " + pool.Name + " --no-enable-autoscaling",
		})
	}
	inZone := 0
	for _, url := range pool.InstanceGroupUrls {
		if parseResource(url).zone == zone {
			inZone++
		}
	}
	busy := finding.Finding{Code: CodePoolBusy, Severity: finding.Warning, Remedy: "wait for GKE to finish, or complete or roll back the upgrade"}
	switch {
	case pool.Status == "ERROR":
		busy.Severity, busy.Cause, busy.Remedy = finding.Error, "GKE reports the pool as broken, so it is read-only", "see the pool's conditions"
	case pool.Status != "RUNNING" && pool.Status != "RUNNING_WITH_ERROR":
		busy.Cause = "GKE is changing the pool (status " + pool.Status + "), so it is read-only"
	case inZone > 1:
		busy.Cause = "the pool is in a blue-green upgrade, so it is read-only"
	}
	if busy.Cause != "" {
		holds = append(holds, busy)
	}
	if pool.QueuedProvisioning != nil && pool.QueuedProvisioning.Enabled || pool.Config != nil && pool.Config.FlexStart ||
		pool.PlacementPolicy != nil && pool.PlacementPolicy.TpuTopology != "" {
		holds = append(holds, finding.Finding{
			Code: CodePoolUnsupported, Severity: finding.Error,
			Cause:  "the pool gets its nodes from a queue or as one TPU slice, so it is read-only",
			Remedy: "leave it to GKE's own autoscaler, and out of the selection",
		})
	}
	return holds
}
