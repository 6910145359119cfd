package awsemu

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func init() {
	handle("autoscaling:DescribeAutoScalingGroups", (*Emulator).describeAutoScalingGroups)
	handle("autoscaling:SetDesiredCapacity", (*Emulator).setDesiredCapacity)
	handle("autoscaling:SetInstanceProtection", (*Emulator).setInstanceProtection)
}

func (e *Emulator) describeAutoScalingGroups(in *autoscaling.DescribeAutoScalingGroupsInput) (*autoscaling.DescribeAutoScalingGroupsOutput, error) {
	if limit := int(cmp.Or(deref(in.MaxRecords), 50)); len(in.AutoScalingGroupNames) > limit {
		return nil, invalid("The number of group names that may be passed in is limited to %d", limit)
	}
	for _, filter := range in.Filters {
		if name := deref(filter.Name); name != "tag-key" && name != "tag-value" && !strings.HasPrefix(name, "tag:") {
			return nil, invalid("Filter type %s is not supported. Allowed Filter types are: tag-key, tag-value and tag:<key>", name)
		}
	}
	found := slices.DeleteFunc(e.visibleGroups(), func(s *state) bool {
		return !selects(in.AutoScalingGroupNames, *s.config.AutoScalingGroupName) ||
			s.config.Operator != nil && isFalse(in.IncludeManagedResources) ||
			slices.ContainsFunc(in.Filters, func(f astypes.Filter) bool { return !s.tagged(f) })
	})

	page, next, err := paginate(e, found, in.MaxRecords, in.NextToken, autoScalingPages(50, 100))
	out := &autoscaling.DescribeAutoScalingGroupsOutput{AutoScalingGroups: []astypes.AutoScalingGroup{}, NextToken: next}
	for _, s := range page {
		described := s.describe()
		if isFalse(in.IncludeInstances) {
			described.Instances = nil
		}
		out.AutoScalingGroups = append(out.AutoScalingGroups, described)
	}
	return out, err
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

func (s *state) tagged(filter astypes.Filter) bool {
	return slices.ContainsFunc(s.config.Tags, func(tag astypes.TagDescription) bool {
		if *filter.Name == "tag-key" {
			return selects(filter.Values, deref(tag.Key))
		}
		return (*filter.Name == "tag-value" || *filter.Name == "tag:"+deref(tag.Key)) && selects(filter.Values, deref(tag.Value))
	})
}

func (s *state) describe() astypes.AutoScalingGroup {
	out := *s.config
	out.DesiredCapacity = new(int32(s.desired))
	out.Instances = s.describeInstances(false)
	if out.WarmPoolConfiguration != nil {
		out.WarmPoolSize = new(int32(len(s.instances) - len(out.Instances)))
	}
	return out
}

// describeInstances lists either the warm pool or the rest.
func (s *state) describeInstances(warm bool) []astypes.Instance {
	overrides := deref(deref(s.config.MixedInstancesPolicy).LaunchTemplate).Overrides
	weighted := len(overrides) > 0 && overrides[0].WeightedCapacity != nil
	described := []astypes.Instance{}
	for _, i := range s.instances {
		if i.Warm() != warm {
			continue
		}
		out := astypes.Instance{
			InstanceId: &i.ID, InstanceType: &i.Type, AvailabilityZone: &i.Zone, AvailabilityZoneId: &i.ZoneID, ImageId: optional(i.ImageID),
			LifecycleState: i.State, HealthStatus: new("Healthy"), ProtectedFromScaleIn: &i.Protected,
			LaunchConfigurationName: optional(i.LaunchConfiguration),
		}
		if i.LaunchTemplateID != "" {
			out.LaunchTemplate = &astypes.LaunchTemplateSpecification{
				LaunchTemplateId: &i.LaunchTemplateID, LaunchTemplateName: &i.LaunchTemplateName,
				Version: new(strconv.FormatInt(i.LaunchTemplateVersion, 10)),
			}
		}
		if weighted || i.Weight != 1 {
			out.WeightedCapacity = new(strconv.Itoa(i.Weight))
		}
		described = append(described, out)
	}
	return described
}

func (e *Emulator) setDesiredCapacity(in *autoscaling.SetDesiredCapacityInput) (*autoscaling.SetDesiredCapacityOutput, error) {
	if in.DesiredCapacity == nil {
		return nil, missing("desiredCapacity")
	}
	return &autoscaling.SetDesiredCapacityOutput{}, e.setDesired(deref(in.AutoScalingGroupName), int(*in.DesiredCapacity), ScaledInByAPI)
}

func (e *Emulator) setDesired(name string, desired int, cause Cause) error {
	g, err := e.writable(name)
	switch {
	case err != nil:
		return err
	case desired > g.max():
		return invalid("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", desired, g.max())
	case desired < g.min():
		return invalid("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", desired, g.min())
	}
	g.desired, g.setBy = desired, cause
	e.changed(g, cause)
	return nil
}

func (e *Emulator) setInstanceProtection(in *autoscaling.SetInstanceProtectionInput) (*autoscaling.SetInstanceProtectionOutput, error) {
	g, err := e.writable(deref(in.AutoScalingGroupName))
	switch {
	case err != nil:
		return nil, err
	case len(in.InstanceIds) > 50:
		return nil, tooMany("instanceIds", 50)
	case in.ProtectedFromScaleIn == nil:
		return nil, missing("protectedFromScaleIn")
	}
	for _, id := range in.InstanceIds {
		switch i := e.byID[id]; {
		case i == nil || i.group != g || !i.EndedAt.IsZero():
			return nil, invalid("The instance %s is not part of Auto Scaling group %s.", id, g.name)
		case i.State != astypes.LifecycleStateInService && !strings.HasSuffix(string(i.State), "Standby"):
			return nil, invalid("The instance %s is not in InService or EnteringStandby or Standby.", id)
		}
	}
	for _, id := range in.InstanceIds {
		e.byID[id].Protected = *in.ProtectedFromScaleIn
	}
	e.changed(g, ScaledInByAPI)
	return &autoscaling.SetInstanceProtectionOutput{}, nil
}
