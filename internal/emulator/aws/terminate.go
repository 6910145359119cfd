package awsemu

import (
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func init() {
	handle("autoscaling:TerminateInstanceInAutoScalingGroup", (*Emulator).terminateInstances)
}

func (e *Emulator) terminateInstances(in *autoscaling.TerminateInstanceInAutoScalingGroupInput) (*autoscaling.TerminateInstanceInAutoScalingGroupOutput, error) {
	name, decrement := deref(in.AutoScalingGroupName), deref(in.ShouldDecrementDesiredCapacity)
	batch := len(in.InstanceIds) > 0 && !e.options.Quirks.NoBatches
	switch {
	case in.ShouldDecrementDesiredCapacity == nil:
		return nil, missing("shouldDecrementDesiredCapacity")
	case !batch && in.InstanceId == nil:
		return nil, missing("instanceId")
	case !batch:
		activity, err := e.terminateOne(*in.InstanceId, name, decrement)
		return &autoscaling.TerminateInstanceInAutoScalingGroupOutput{Activity: &activity}, err
	case in.InstanceId != nil:
		return nil, invalid("Specify either InstanceId or InstanceIds, but not both.")
	case name == "":
		return nil, invalid("AutoScalingGroupName is required when InstanceIds is specified.")
	case len(in.InstanceIds) > 100:
		return nil, tooMany("instanceIds", 100)
	}
	if _, err := e.writable(name); err != nil {
		return nil, err
	}

	if e.options.Quirks.AtomicBatches {
		lowered := 0
		for _, id := range in.InstanceIds {
			units, err := e.checkTermination(id, name, decrement, lowered)
			if err != nil {
				return nil, err
			}
			lowered += units
		}
	}
	out := &autoscaling.TerminateInstanceInAutoScalingGroupOutput{}
	for _, id := range in.InstanceIds {
		activity, err := e.terminateOne(id, name, decrement)
		if err != nil {
			return nil, err
		}
		out.Activities = append(out.Activities, activity)
	}
	return out, nil
}

// checkTermination returns the units that terminating an instance takes off the desired capacity, after those that
// the batch has lowered it by.
func (e *Emulator) checkTermination(id, name string, decrement bool, lowered int) (int, error) {
	i := e.byID[id]
	switch {
	case i == nil || !i.EndedAt.IsZero():
		return 0, invalid("Instance Id not found - No managed instance found for instance ID: %s", id)
	case name != "" && name != i.Group:
		return 0, invalid("The instance %s is not part of Auto Scaling group %s.", id, name)
	case i.Warm():
		return 0, invalid("The instance %s is in a warm pool and cannot be terminated with this operation.", id)
	}
	g, err := e.writable(i.Group)
	if err != nil {
		return 0, err
	}
	spare := g.desired - lowered - g.min()
	switch {
	case e.options.Quirks.SuspensionBlocksTerminate && g.suspended("Terminate"):
		return 0, invalid("The Terminate process is suspended for AutoScalingGroup %s.", g.name)
	case decrement && !i.TerminatingAt.IsZero() && e.options.Quirks.RepeatDecrements:
		return min(i.Weight, spare), nil
	case !decrement || !i.Counted():
		return 0, nil
	case spare <= 0:
		return 0, invalid("Currently, desiredSize equals minSize (%d). Terminating instance without replacement will violate group's "+
			"min size constraint. Either set shouldDecrementDesiredCapacity flag to false or lower group's min size.", g.min())
	}
	return min(i.Weight, spare), nil
}

func (e *Emulator) terminateOne(id, name string, decrement bool) (astypes.Activity, error) {
	units, err := e.checkTermination(id, name, decrement, 0)
	if err != nil {
		return astypes.Activity{}, err
	}
	i := e.byID[id]
	repeat := !i.TerminatingAt.IsZero()
	if repeat {
		i.group.lower(units)
	} else {
		e.terminateOnRequest(i, decrement, TerminatedByAPI)
	}
	e.changed(i.group, ScaledInByAPI)

	activity := seenActivity{i.activity, &i.group.state}.describe()
	if repeat {
		activity.Cause = new("")
	}
	return activity, nil
}
