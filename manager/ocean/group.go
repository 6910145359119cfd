package ocean

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	rollInProgress = "Ocean is rolling it"
	headroomRemedy = "replace the headroom with a CapacityBuffer, and remove it from Ocean"
	// unlistedReportedAfter is twice the lag that is allowed for.
	unlistedReportedAfter = 2 * doubtFor
)

// group puts a launch spec into the manager's terms.
func (c *cluster) group(spec *launchSpec, members []node, bounds bounds) manager.Group {
	l := c.ledger(spec.ID)
	g := manager.Group{
		ID: spec.ID, Min: bounds.Min, Max: bounds.Max,
		Spec: l.description.Spec, Purchase: c.purchase(spec.ID, members), Findings: slices.Clone(l.description.Findings),
		ReadOnly: c.readOnly(), NoLaunch: c.noLaunch(spec), KeepsOccupied: spec.RestrictScaleDown,
	}
	report := func(code finding.Code, severity finding.Severity, cause, remedy string) {
		g.Findings = append(g.Findings, finding.Finding{Group: spec.ID, Code: code, Severity: severity, Cause: cause, Remedy: remedy})
	}
	for _, startup := range spec.startupTaints(&c.config) {
		g.StartupTaints = append(g.StartupTaints, startup.Key)
	}
	unlisted := false
	for _, n := range members {
		g.Instances = append(g.Instances, c.instance(n))
		_, awaited := c.launched.Get(n.InstanceID)
		unlisted = unlisted || awaited && time.Since(c.firstSeen[n.InstanceID]) > unlistedReportedAfter
	}
	if c.rolling(spec.ID) {
		g.NoRemoval = rollInProgress
	}

	if g.ReadOnly != "" {
		report("operated-elsewhere", finding.Error, "the group is left alone, as "+g.ReadOnly,
			"set autoScaler.isEnabled to false on the Ocean cluster and run in its region, or stop selecting its launch specs")
		return g
	}
	g.Unfilled, g.Failure = l.unfilled()
	if named, ok := c.named[spec.ID]; ok && named != bounds.own {
		report("limits-narrowed", finding.Warning,
			fmt.Sprintf("--nodes gives %d to %d machines, which Ocean's limits narrow to %d to %d", named.Min, named.Max, bounds.own.Min, bounds.own.Max),
			"change --nodes or the launch spec's resourceLimits")
	}
	if bounds.clusterFull != "" {
		report("cluster-limit-reached", finding.Warning, "the group cannot grow, as "+bounds.clusterFull,
			"raise capacity.maximum or autoScaler.resourceLimits of the Ocean cluster")
	}
	if l.resting() {
		report("nodes-never-join", finding.Error, "the group is passed over, as "+g.NoLaunch,
			"check the user data, the instance profile and that the Ocean controller runs")
	}
	if unlisted {
		report("nodes-unlisted", finding.Warning,
			"Ocean does not list some nodes that it launched, so a restart of the autoscaler would lose track of them",
			"check that the Ocean controller runs, and look for the instances in EC2")
	}
	if _, unreadable := spec.Scheduling.shutDown(time.Now()); len(unreadable) > 0 {
		g.Findings = append(g.Findings, unreadableHours(spec.ID, "the launch spec", unreadable))
	}
	if spec.AutoScale.AutoHeadroomPercentage > 0 ||
		slices.ContainsFunc(spec.AutoScale.Headrooms, func(h headroom) bool { return h.NumOfUnits > 0 }) {
		report("headroom-inert", finding.Warning, "the launch spec's headroom is not kept while Ocean's autoscaler is off", headroomRemedy)
	}
	return g
}

func (c *cluster) instance(n node) manager.Instance {
	instance := manager.Instance{
		ProviderID: "aws:///" + n.AvailabilityZone + "/" + n.InstanceID,
		Pool:       pricing.Pool{Type: n.InstanceType, Zone: n.AvailabilityZone, Market: n.market()},
		Outdated:   c.ledger(n.LaunchSpecID).isOutdated(n),
		// Even Failed counts as creating. What causes it is not known, and the core removes a machine that has no Node.
		State: manager.Creating,
	}
	if c.isDetached(n) {
		instance.State = manager.Deleting
	} else if n.registered() {
		instance.State = manager.Running
	}
	return instance
}

// purchase notices when Ocean has just bought more on-demand nodes than the spot percentage calls for.
func (c *cluster) purchase(spec string, members []node) *pricing.Purchase {
	l := c.ledger(spec)
	p := l.description.Purchase
	if p == nil || !p.FallsBack || time.Since(l.onDemandAt) >= fallbackShownFor {
		return p
	}
	live := slices.DeleteFunc(slices.Clone(members), c.isDetached)
	size := len(live)
	if onDemand := len(slices.DeleteFunc(live, func(n node) bool { return !n.atListPrice() })); onDemand > p.OnDemandNodes(size) {
		p = new(*p)
		p.FallingBack = true
	}
	return p
}

func (c *cluster) noLaunch(spec *launchSpec) string {
	clusterDown, _ := c.config.Scheduling.shutDown(time.Now())
	specDown, _ := spec.Scheduling.shutDown(time.Now())
	switch l := c.ledger(spec.ID); {
	case l.resting():
		return "Ocean keeps replacing nodes that never joined the cluster"
	case clusterDown || specDown:
		return "it is within its shutdown hours"
	default:
		return l.description.noLaunch
	}
}

func unreadableHours(group, owner string, windows []string) finding.Finding {
	return finding.Finding{
		Group: group, Code: "shutdown-hours-unreadable", Severity: finding.Warning,
		Cause:  fmt.Sprintf("the shutdown windows %q of %s cannot be read, so nodes may be launched within them", windows, owner),
		Remedy: "write each as Sat:08:00-Sun:08:00",
	}
}

// findings concern the cluster as a whole.
func (c *cluster) findings() (findings []finding.Finding) {
	if c.readOnly() != "" {
		return nil
	}
	name := "Ocean cluster " + c.id
	report := func(code finding.Code, cause, remedy string) {
		findings = append(findings, finding.Finding{Code: code, Severity: finding.Warning, Cause: name + " " + cause, Remedy: remedy})
	}
	scaler := c.config.AutoScaler
	if scaler.Headroom.NumOfUnits > 0 || scaler.IsAutoConfig && ptr.Deref(scaler.AutoHeadroomPercentage, 1) > 0 {
		report("headroom-inert", "has headroom, which is not kept while its autoscaler is off", headroomRemedy)
	}
	if c.config.Capacity.Minimum > 0 {
		report("cluster-minimum", "has a minimum size, so its groups cannot all return to zero",
			"set capacity.minimum to 0, and give the minimum to a launch spec")
	}
	if !c.config.Compute.LaunchSpecification.UseAsTemplateOnly {
		report("default-spec-launches", "may launch nodes from its default launch specification, which are in no group",
			"set useAsTemplateOnly to true")
	}
	if slices.ContainsFunc(c.current, func(n node) bool { return c.spec(n.LaunchSpecID) == nil && !c.isDetached(n) }) {
		report("nodes-without-group", "has nodes of the default launch specification or of a deleted launch spec, which nothing scales down",
			"drain and detach them")
	}
	if _, unreadable := c.config.Scheduling.shutDown(time.Now()); len(unreadable) > 0 {
		findings = append(findings, unreadableHours("", name, unreadable))
	}
	return findings
}
