package awsemu

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func init() { handle("autoscaling:DescribeWarmPool", (*Emulator).describeWarmPool) }

func (e *Emulator) describeWarmPool(in *autoscaling.DescribeWarmPoolInput) (*autoscaling.DescribeWarmPoolOutput, error) {
	s, err := e.readable(deref(in.AutoScalingGroupName))
	if err != nil {
		return nil, err
	}
	out := &autoscaling.DescribeWarmPoolOutput{WarmPoolConfiguration: s.config.WarmPoolConfiguration}
	out.Instances, out.NextToken, err = paginate(e, s.describeInstances(true), in.MaxRecords, in.NextToken, autoScalingPages(50, 50))
	return out, err
}

func (g *group) warmState() astypes.LifecycleState {
	return astypes.LifecycleState("Warmed:" + cmp.Or(deref(g.config.WarmPoolConfiguration).PoolState, astypes.WarmPoolStateStopped))
}

func (g *group) warmInstances() []*instance {
	return slices.DeleteFunc(slices.Clone(g.instances), func(i *instance) bool { return !i.Warm() || !i.TerminatingAt.IsZero() })
}

func (g *group) warmTarget() int {
	pool := g.config.WarmPoolConfiguration
	if pool == nil {
		return 0
	}
	prepared := g.max()
	if limit := pool.MaxGroupPreparedCapacity; limit != nil && *limit >= 0 {
		prepared = int(*limit)
	}
	return max(prepared-g.desired, int(deref(pool.MinSize)))
}

func (e *Emulator) keepWarmPool(g *group) {
	warm, target := g.warmInstances(), g.warmTarget()
	for _, i := range warm[min(target, len(warm)):] {
		e.terminate(i, WarmPoolShrunk, "an instance was taken out of the warm pool.")
	}
	for n := len(warm); n < target; n++ {
		zones := g.config.AvailabilityZones
		i, _ := e.launch(g, zones[n%len(zones)], OnDemand, "an instance was launched in response to an increase in the warm pool size.")
		if i == nil {
			g.wakeBy(e.now.Add(e.options.Timing.Retry))
			return
		}
		i.State = astypes.LifecycleStateWarmedPending
		i.activity.description = "Launching a new EC2 instance into warm pool: " + i.ID
	}
}

func (e *Emulator) drawFromWarmPool(g *group, reason string) {
	for _, i := range g.warmInstances() {
		if g.capacity() < g.desired && i.State == g.warmState() {
			i.Cause = ""
			i.activity = e.begin(g, "Launching a new EC2 instance from warm pool: "+i.ID, reason, i.Zone, astypes.ScalingActivityStatusCodePreInService)
			e.enter(i, astypes.LifecycleStatePending, e.options.Timing.Pending)
		}
	}
}

// returnToWarmPool parks an instance that is scaled in, if its group reuses them.
func (e *Emulator) returnToWarmPool(i *instance, cause Cause) bool {
	reuse := deref(deref(i.group.config.WarmPoolConfiguration).InstanceReusePolicy).ReuseOnScaleIn
	if !deref(reuse) || i.stale {
		return false
	}
	i.Cause = cause
	e.enter(i, astypes.LifecycleStateWarmedPending, e.options.Timing.Pending)
	return true
}
