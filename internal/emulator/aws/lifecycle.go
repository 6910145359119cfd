package awsemu

import (
	"fmt"
	"slices"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func (e *Emulator) enter(i *instance, state astypes.LifecycleState, stay time.Duration) {
	i.State, i.due = state, e.now.Add(stay)
}

// progress moves an instance to its next state.
func (e *Emulator) progress(i *instance) {
	g := i.group
	i.due = time.Time{}
	switch {
	case i.State == astypes.LifecycleStatePending && g.launchHook > 0:
		e.enter(i, astypes.LifecycleStatePendingWait, g.launchHook)
	case i.pending():
		i.State, i.InServiceAt = astypes.LifecycleStateInService, e.now
		e.finish(i.activity, astypes.ScalingActivityStatusCodeSuccessful, "")
	case i.State == astypes.LifecycleStateWarmedPending:
		i.State = g.warmState()
		e.finish(i.activity, astypes.ScalingActivityStatusCodeSuccessful, "")
	case i.State == astypes.LifecycleStateTerminatingWait:
		e.enter(i, astypes.LifecycleStateTerminatingProceed, e.options.Timing.Terminating)
	case !i.TerminatingAt.IsZero():
		e.end(i)
	}
}

// terminate begins the end of an instance, unless that has begun.
func (e *Emulator) terminate(i *instance, cause Cause, reason string) {
	if !i.TerminatingAt.IsZero() {
		return
	}
	g := i.group
	e.finish(i.activity, astypes.ScalingActivityStatusCodeCancelled, "Instance became unhealthy while waiting for instance to be in InService state.")
	i.TerminatingAt, i.Cause = e.now, cause
	i.activity = e.begin(g, "Terminating EC2 instance: "+i.ID, reason, i.Zone, astypes.ScalingActivityStatusCodeInProgress)
	switch {
	case i.Warm():
		e.enter(i, astypes.LifecycleStateWarmedTerminating, e.options.Timing.Terminating)
	case g.terminateHook > 0:
		e.enter(i, astypes.LifecycleStateTerminatingWait, g.terminateHook)
	default:
		e.enter(i, astypes.LifecycleStateTerminating, e.options.Timing.Terminating)
	}
}

// terminateOnRequest terminates an instance that somebody named.
func (e *Emulator) terminateOnRequest(i *instance, decrement bool, cause Cause) {
	g := i.group
	reason := fmt.Sprintf("instance %s was taken out of service in response to a user request", i.ID)
	if decrement && i.Counted() {
		before := g.desired
		g.lower(i.Weight)
		reason += fmt.Sprintf(", shrinking the capacity from %d to %d", before, g.desired)
	}
	e.terminate(i, cause, reason+".")
}

func (e *Emulator) end(i *instance) {
	g := i.group
	i.State, i.EndedAt, i.due = astypes.LifecycleStateTerminated, e.now, time.Time{}
	e.finish(i.activity, astypes.ScalingActivityStatusCodeSuccessful, "")
	g.instances = slices.DeleteFunc(g.instances, func(other *instance) bool { return other == i })
	g.ended = append(g.ended, i)
}
