package awsemu

import (
	"maps"
	"slices"
	"strings"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// endedVisibility is how long EC2 goes on listing a terminated instance.
const endedVisibility = time.Hour

func init() { handle("ec2:DescribeInstances", (*Emulator).describeEC2Instances) }

func (e *Emulator) describeEC2Instances(in *ec2.DescribeInstancesInput) (*ec2.DescribeInstancesOutput, error) {
	if len(in.InstanceIds) > 0 && in.MaxResults != nil {
		return nil, refuse("InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults")
	}
	listed := map[string]*instance{}
	for _, g := range e.groups {
		s := e.visible(g)
		for _, i := range slices.Concat(s.instances, s.ended) {
			if i.EndedAt.IsZero() || e.now.Sub(i.EndedAt) < endedVisibility {
				listed[i.ID] = i
			}
		}
	}
	for _, id := range in.InstanceIds {
		if listed[id] == nil {
			return nil, refuse("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
	}

	all := slices.SortedFunc(maps.Values(listed), func(a, b *instance) int { return strings.Compare(a.ID, b.ID) })
	found, err := filtered(all, in.Filters, func(i *instance) (bool, attributes) {
		has := attributes{
			"instance-id": i.ID, "instance-type": i.Type, "image-id": i.ImageID, "availability-zone": i.Zone,
			"instance-state-name": string(i.ec2State().Name), "instance-lifecycle": string(i.lifecycle()),
		}
		for key, value := range i.Tags {
			has["tag:"+key] = value
		}
		return selects(in.InstanceIds, i.ID), has
	})
	if err != nil {
		return nil, err
	}
	page, next, err := paginate(e, found, in.MaxResults, in.NextToken, ec2Pages(5, 1000))
	out := &ec2.DescribeInstancesOutput{NextToken: next}
	for _, i := range page {
		out.Reservations = append(out.Reservations, ec2types.Reservation{
			ReservationId: new("r" + i.ID[1:]), OwnerId: new(account), Instances: []ec2types.Instance{i.describeEC2()},
		})
	}
	return out, err
}

func (i *instance) describeEC2() ec2types.Instance {
	out := ec2types.Instance{
		InstanceId: &i.ID, InstanceType: ec2types.InstanceType(i.Type), ImageId: &i.ImageID, LaunchTime: &i.LaunchedAt,
		InstanceLifecycle: i.lifecycle(), State: i.ec2State(), Architecture: ec2types.ArchitectureValuesX8664,
		Placement: &ec2types.Placement{AvailabilityZone: &i.Zone, AvailabilityZoneId: &i.ZoneID, Tenancy: ec2types.TenancyDefault},
	}
	if i.Arch == "arm64" {
		out.Architecture = ec2types.ArchitectureValuesArm64
	}
	if i.Windows {
		out.Platform = "windows"
	}
	for _, key := range slices.Sorted(maps.Keys(i.Tags)) {
		out.Tags = append(out.Tags, ec2types.Tag{Key: &key, Value: new(i.Tags[key])})
	}
	return out
}

// lifecycle is empty for an on-demand instance.
func (i *instance) lifecycle() ec2types.InstanceLifecycleType {
	if i.Market == OnDemand {
		return ""
	}
	return ec2types.InstanceLifecycleType(i.Market)
}

func (i *instance) ec2State() *ec2types.InstanceState {
	code, name := int32(16), ec2types.InstanceStateNameRunning
	switch i.State {
	case astypes.LifecycleStatePending, astypes.LifecycleStateWarmedPending:
		code, name = 0, ec2types.InstanceStateNamePending
	case astypes.LifecycleStateTerminating, astypes.LifecycleStateTerminatingProceed, astypes.LifecycleStateWarmedTerminating:
		code, name = 32, ec2types.InstanceStateNameShuttingDown
	case astypes.LifecycleStateTerminated:
		code, name = 48, ec2types.InstanceStateNameTerminated
	case astypes.LifecycleStateWarmedStopped, astypes.LifecycleStateWarmedHibernated:
		code, name = 80, ec2types.InstanceStateNameStopped
	}
	return &ec2types.InstanceState{Code: &code, Name: name}
}
