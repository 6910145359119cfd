package asg

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg/describe"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// state is one read of a group, with our recent writes applied and its sizes converted to machines.
type state struct {
	astypes.AutoScalingGroup
	describe.Description
	name string

	// weight is the capacity units of one machine. unconvertible says why there is no such figure.
	weight        int
	unconvertible string
	// desired is in units.
	desired int

	minimum, maximum int
	live             []astypes.Instance
	// wanted is desired in machines. A write of base or more does not lower the group.
	wanted, base int
	// assured is wanted without the increases that no read has shown, which may have failed.
	assured int
	// unclear is true while we do not know whether we have terminated some of them.
	unclear bool
	// contested is true while AWS may be terminating any of them, unseen.
	contested bool
}

func (b *Backend) stateOf(g *astypes.AutoScalingGroup) *state {
	s := &state{AutoScalingGroup: *g, name: aws.ToString(g.AutoScalingGroupName)}
	b.note(s.name, func(l *ledger) {
		s.Description = l.description
		s.weight, s.unconvertible = weightOf(g, s.Spec)

		var units, atLeast int
		s.Instances, units = l.replay(g.Instances, s.weight)
		read := max(int(aws.ToInt32(g.DesiredCapacity))+units, 0)
		s.desired, atLeast = l.desired(read)
		s.contested = l.contested(read)
		s.wanted, s.base = s.machines(s.desired), s.machines(atLeast)
		s.assured = s.machines(min(read, s.desired))
		for _, t := range l.terminated.All() {
			s.unclear = s.unclear || t.unclear
		}
	})
	for _, instance := range s.Instances {
		if stageOf(instance).live() {
			s.live = append(s.live, instance)
		}
	}
	s.base = max(s.base, len(s.live))
	// AWS passes the maximum by a part of a machine to meet desired capacity, but is never asked to.
	s.minimum = s.machines(int(aws.ToInt32(g.MinSize)))
	s.maximum = max(int(aws.ToInt32(g.MaxSize))/s.weight, s.minimum)
	if limits, named := b.selection.Named[s.name]; named {
		// AWS refuses sizes beyond the group's own limits, and a refused removal comes after the drain.
		limits = limits.Within(manager.Limits{Min: s.minimum, Max: s.maximum})
		s.minimum, s.maximum = limits.Min, limits.Max
	}
	return s
}

// machines rounds up, as AWS overshoots rather than fall short.
func (s *state) machines(units int) int { return (units + s.weight - 1) / s.weight }

func (s *state) unfilled() int { return max(s.wanted-len(s.live), 0) }

// surplus counts the machines that AWS is about to remove, or would but for their protection.
func (s *state) surplus() int { return max(len(s.live)-s.wanted, 0) }

func (s *state) rebalances() bool { return len(s.AvailabilityZones) > 1 && !s.suspended("AZRebalance") }

// zoneSizes counts the live machines in each of the group's zones.
func (s *state) zoneSizes() map[string]int {
	sizes := map[string]int{}
	for _, zone := range s.AvailabilityZones {
		sizes[zone] = 0
	}
	for _, instance := range s.live {
		sizes[aws.ToString(instance.AvailabilityZone)]++
	}
	return sizes
}

func (s *state) suspended(process string) bool {
	return slices.ContainsFunc(s.SuspendedProcesses, func(p astypes.SuspendedProcess) bool {
		return aws.ToString(p.ProcessName) == process
	})
}

// stage is what a lifecycle state means to the autoscaler.
type stage int

const (
	starting stage = iota
	serving
	ending
	// aside is an instance that its owner has taken out of service, or out of the group.
	aside
	warm
)

func (s stage) live() bool { return s == starting || s == serving }

func stageOf(instance astypes.Instance) stage {
	switch name, _, _ := strings.Cut(string(instance.LifecycleState), ":"); name {
	case "Pending":
		return starting
	case "Terminating", "Terminated":
		return ending
	case "EnteringStandby", "Standby", "Detaching", "Detached":
		return aside
	case "Warmed":
		return warm
	default:
		// An unknown state counts as serving. Otherwise it would look like unfilled capacity, to be withdrawn.
		return serving
	}
}

// weightOf returns the capacity units that every machine of the group counts for. Where they differ, a size in
// machines says nothing certain about desired capacity, and it returns 1 and the reason.
func weightOf(g *astypes.AutoScalingGroup, spec *templates.Spec) (int, string) {
	byType := map[string]int{}
	var weights []int
	add := func(instanceType string, weight int) {
		byType[instanceType] = weight
		weights = append(weights, weight)
	}

	if unit := aws.ToString(g.DesiredCapacityType); unit != "" && unit != "units" {
		if spec == nil || len(spec.Candidates) == 0 || unit != "vcpu" && unit != "memory-mib" {
			return 1, fmt.Sprintf("its capacity is counted in %s, and how much a machine counts for is unknown", unit)
		}
		for _, c := range spec.Candidates {
			weight := c.Machine.CPUs
			if unit == "memory-mib" {
				weight = c.Machine.MemoryMiB
			}
			add(c.Machine.Name, int(weight))
		}
	} else if policy := g.MixedInstancesPolicy; policy != nil && policy.LaunchTemplate != nil {
		for _, override := range policy.LaunchTemplate.Overrides {
			add(aws.ToString(override.InstanceType), parseWeight(override.WeightedCapacity, 1))
		}
	}
	if len(weights) == 0 {
		weights = append(weights, 1)
	}
	for _, instance := range g.Instances {
		if stageOf(instance).live() {
			weights = append(weights, parseWeight(instance.WeightedCapacity, max(byType[aws.ToString(instance.InstanceType)], 1)))
		}
	}

	least, most := slices.Min(weights), slices.Max(weights)
	if least != most || least < 1 {
		return 1, fmt.Sprintf("its machines count for between %d and %d units of capacity each", least, most)
	}
	return least, ""
}

func parseWeight(text *string, fallback int) int {
	weight, err := strconv.Atoi(aws.ToString(text))
	if err != nil {
		return fallback
	}
	return weight
}
