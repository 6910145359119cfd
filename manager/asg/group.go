package asg

import (
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// groupOf puts a group into the manager's terms.
func (b *Backend) groupOf(s *state) manager.Group {
	_, untidy := tag(&s.AutoScalingGroup, journalTag)
	g := manager.Group{
		ID: s.name, Min: s.minimum, Max: s.maximum, Unfilled: s.unfilled(),
		Spec: s.Spec, Purchase: s.purchase(), Findings: slices.Clone(s.Findings),
		ChoosesZone: b.launchesDirectly(s),
		Rebalances:  s.rebalances(),
		Untidy:      untidy,
	}
	for _, instance := range s.Instances {
		switch stageOf(instance) {
		case warm:
			g.Parked = append(g.Parked, providerID(instance))
		case aside:
		default:
			g.Instances = append(g.Instances, s.instance(instance))
		}
	}
	report := func(code finding.Code, severity finding.Severity, cause, remedy string) {
		g.Findings = append(g.Findings, finding.Finding{Group: s.name, Code: code, Severity: severity, Cause: cause, Remedy: remedy})
	}

	if limits, named := b.selection.Named[s.name]; named && limits != (manager.Limits{Min: g.Min, Max: g.Max}) {
		report("limits-narrowed", finding.Warning,
			fmt.Sprintf("--nodes gives %d to %d machines, but the group's own limits leave %d to %d", limits.Min, limits.Max, g.Min, g.Max),
			"change --nodes or the group's minimum and maximum")
	}

	switch {
	case s.Status != nil:
		g.ReadOnly = "it is being deleted"
	case s.Operator != nil:
		g.ReadOnly = "only " + aws.ToString(s.Operator.Principal) + " can change it"
		report("operated-elsewhere", finding.Warning, "the group is left alone, as "+g.ReadOnly, "stop selecting it")
	case s.unconvertible != "":
		g.ReadOnly = s.unconvertible
		report("weights-differ", finding.Error, "the group is left alone, as "+g.ReadOnly,
			"give every instance type the same weight, or none, and count desired capacity in units")
	case s.suspended("Launch"):
		g.NoLaunch = launchSuspended
		if g.Unfilled > 0 {
			g.Failure = &manager.Failure{Class: manager.Configuration, Message: launchSuspended}
		}
		report("launch-suspended", finding.Warning, "the group is passed over, as "+launchSuspended,
			"resume the Launch process when the group should grow again")
	}
	if g.ReadOnly != "" {
		g.Unfilled = 0
	}
	return g
}

const launchSuspended = "its Launch process is suspended"

// purchase converts the on-demand base from units to machines.
func (s *state) purchase() *pricing.Purchase {
	if s.Purchase == nil || s.weight == 1 {
		return s.Purchase
	}
	converted := *s.Purchase
	converted.OnDemandBase = s.machines(converted.OnDemandBase)
	return &converted
}

// onlyMarket is the market of all that the group launches, or empty if it mixes them or is not known.
func (s *state) onlyMarket() pricing.Market {
	if p := s.Purchase; p != nil && (p.SpotPercent == 0 || p.SpotPercent == 100 && p.OnDemandBase == 0) {
		return p.NextMarket(0)
	}
	return ""
}

func (s *state) instance(instance astypes.Instance) manager.Instance {
	result := manager.Instance{
		ProviderID: providerID(instance),
		State:      manager.Running,
		Pool:       pricing.Pool{Type: aws.ToString(instance.InstanceType), Zone: aws.ToString(instance.AvailabilityZone)},
		Outdated:   s.Outdated(instance),
	}
	if !result.Outdated {
		result.Pool.Market = s.onlyMarket()
	}
	if stage := stageOf(instance); stage == starting {
		result.State = manager.Creating
	} else if stage == ending {
		result.State = manager.Deleting
	}
	return result
}

func providerID(instance astypes.Instance) string {
	return "aws:///" + aws.ToString(instance.AvailabilityZone) + "/" + aws.ToString(instance.InstanceId)
}
