package iamcheck

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
)

type scope int

const (
	// anywhere is a read that no policy can tie to a resource.
	anywhere scope = iota
	// onGroups is a write to an Auto Scaling group.
	onGroups
	// throughAWS is one that Auto Scaling takes for the role.
	throughAWS
	// onOthers is a read of resources whose names we do not have.
	onOthers
)

type action struct {
	name  string
	scope scope
	// vital actions are those without which no Auto Scaling group scales.
	vital bool
	// groupsOnly is true of those that Ocean has no use for.
	groupsOnly bool
	// probe makes the smallest call that there is. It is nil for writes, and for reads that are made in any case.
	probe func(ctx context.Context, c *awsclient.Clients, group string) error
}

func only[T any](_ T, err error) error { return err }

// actions are those of examples/iam, which a test compares them with.
var actions = []action{
	{name: "autoscaling:SetDesiredCapacity", scope: onGroups, vital: true, groupsOnly: true},
	{name: "autoscaling:TerminateInstanceInAutoScalingGroup", scope: onGroups, vital: true, groupsOnly: true},
	{name: "autoscaling:LaunchInstances", scope: onGroups, groupsOnly: true},
	{name: "autoscaling:SetInstanceProtection", scope: onGroups, groupsOnly: true},
	{name: "autoscaling:CreateOrUpdateTags", scope: onGroups, groupsOnly: true},
	{name: "autoscaling:DeleteTags", scope: onGroups, groupsOnly: true},
	{name: "ec2:CreateFleet", scope: throughAWS, groupsOnly: true},
	{name: "autoscaling:DescribeAutoScalingGroups", vital: true, groupsOnly: true, probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.AutoScaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{MaxRecords: new(int32(1))}))
	}},
	{name: "autoscaling:DescribeLaunchConfigurations", groupsOnly: true, probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.AutoScaling.DescribeLaunchConfigurations(ctx, &autoscaling.DescribeLaunchConfigurationsInput{MaxRecords: new(int32(1))}))
	}},
	{name: "autoscaling:DescribeScalingActivities", groupsOnly: true, probe: func(ctx context.Context, c *awsclient.Clients, group string) error {
		return only(c.AutoScaling.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{
			AutoScalingGroupName: &group, MaxRecords: new(int32(1)),
		}))
	}},
	{name: "autoscaling:DescribeWarmPool", groupsOnly: true, probe: func(ctx context.Context, c *awsclient.Clients, group string) error {
		return only(c.AutoScaling.DescribeWarmPool(ctx, &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: &group, MaxRecords: new(int32(1))}))
	}},
	{name: "ec2:DescribeLaunchTemplateVersions", groupsOnly: true, probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{DryRun: new(true), Versions: []string{"$Latest"}}))
	}},
	{name: "ec2:GetInstanceTypesFromInstanceRequirements", groupsOnly: true, probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.GetInstanceTypesFromInstanceRequirements(ctx, &ec2.GetInstanceTypesFromInstanceRequirementsInput{
			DryRun: new(true), ArchitectureTypes: []ec2types.ArchitectureType{ec2types.ArchitectureTypeX8664},
			VirtualizationTypes: []ec2types.VirtualizationType{ec2types.VirtualizationTypeHvm},
			InstanceRequirements: &ec2types.InstanceRequirementsRequest{
				VCpuCount: &ec2types.VCpuCountRangeRequest{Min: new(int32(2))}, MemoryMiB: &ec2types.MemoryMiBRequest{Min: new(int32(4096))},
			},
		}))
	}},
	{name: "ec2:DescribeImages", probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.DescribeImages(ctx, &ec2.DescribeImagesInput{DryRun: new(true), Owners: []string{"self"}}))
	}},
	{name: "ec2:DescribeInstanceTypes", probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{DryRun: new(true)}))
	}},
	{name: "ec2:DescribeAvailabilityZones", probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{DryRun: new(true)}))
	}},
	{name: "ec2:DescribeSubnets", probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{DryRun: new(true)}))
	}},
	{name: "ec2:DescribeInstances", probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{DryRun: new(true)}))
	}},
	{name: "ec2:DescribeCapacityReservations", probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.DescribeCapacityReservations(ctx, &ec2.DescribeCapacityReservationsInput{DryRun: new(true)}))
	}},
	{name: "ec2:DescribeSpotPriceHistory", probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.DescribeSpotPriceHistory(ctx, &ec2.DescribeSpotPriceHistoryInput{DryRun: new(true), StartTime: new(time.Now())}))
	}},
	{name: "ec2:DescribeReservedInstances", probe: func(ctx context.Context, c *awsclient.Clients, _ string) error {
		return only(c.EC2.DescribeReservedInstances(ctx, &ec2.DescribeReservedInstancesInput{DryRun: new(true)}))
	}},
	{name: "pricing:GetProducts"},
	{name: "savingsplans:DescribeSavingsPlans"},
	{name: "savingsplans:DescribeSavingsPlanRates"},
	{name: "eks:DescribeNodegroup", scope: onOthers, groupsOnly: true},
	{name: "ssm:GetParameters", scope: onOthers, groupsOnly: true},
}
