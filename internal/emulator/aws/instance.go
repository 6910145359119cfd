package awsemu

import (
	"fmt"
	"strings"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Cause says why an instance was terminated.
type Cause string

// The causes. Only the first two are an API caller's doing.
const (
	// TerminatedByAPI is a TerminateInstanceInAutoScalingGroup call that named the instance.
	TerminatedByAPI Cause = "terminated-by-api"
	// ScaledInByAPI is the termination policy's choice after an API call lowered the desired capacity.
	ScaledInByAPI Cause = "scaled-in-by-api"
	// TerminatedByOutsider is Emulator.Terminate.
	TerminatedByOutsider Cause = "terminated-by-outsider"
	// ScaledInByOutsider is the termination policy's choice after a change through the Go API.
	ScaledInByOutsider Cause = "scaled-in-by-outsider"
	Rebalanced         Cause = "rebalanced"
	Interrupted        Cause = "interrupted"
	Refreshed          Cause = "refreshed"
	GroupDeleted       Cause = "group-deleted"
	WarmPoolShrunk     Cause = "warm-pool-shrunk"
)

// Instance is an instance as it really is, whatever reads show. Its maps are shared and must not be changed.
type Instance struct {
	ID, ProviderID string
	Group          string
	Type           string
	Zone, ZoneID   string
	Market         Market
	State          astypes.LifecycleState
	// Weight is what the instance adds to its group's capacity.
	Weight    int
	Protected bool

	// Each time is zero until it happens. TerminatingAt is when the instance was picked for termination, and
	// EndedAt when it was gone.
	LaunchedAt, InServiceAt, TerminatingAt, EndedAt time.Time
	// Cause is set from TerminatingAt on, and while an instance that was scaled in waits in the warm pool.
	Cause Cause

	ImageID, ImageName string
	// Arch is amd64 or arm64.
	Arch    string
	Windows bool
	// UserData is decoded from base64, and no further.
	UserData string
	// Disks maps device names to sizes in GiB, those from the image included.
	Disks map[string]int64
	// CPUs is the number of vCPUs, after CPU options.
	CPUs int64
	// EFAs counts the Elastic Fabric Adapters attached.
	EFAs int64
	Tags map[string]string

	LaunchTemplateID, LaunchTemplateName string
	LaunchTemplateVersion                int64
	LaunchConfiguration                  string
}

// Pool is where the instance was bought.
func (i *Instance) Pool() Pool { return Pool{i.Type, i.Zone, i.Market} }

// Warm reports whether the instance is in a warm pool.
func (i *Instance) Warm() bool { return strings.HasPrefix(string(i.State), "Warmed:") }

// Counted reports whether the instance counts toward its group's desired capacity.
func (i *Instance) Counted() bool {
	return i.State == astypes.LifecycleStateInService || i.pending() || strings.Contains(string(i.State), "RootVolume")
}

func (i *Instance) pending() bool { return strings.HasPrefix(string(i.State), "Pending") }

type instance struct {
	Instance
	group *group
	// due is when the instance moves to its next state.
	due time.Time
	// activity is the launch or termination in progress.
	activity *activity
	// stale marks an instance that a refresh has yet to replace.
	stale bool
}

// Instances returns the instances of the given groups, or of all, that have not ended, in order of launch. Those
// that are terminating, on standby or in a warm pool are among them.
func (e *Emulator) Instances(groups ...string) []Instance {
	return e.selectInstances(groups, func(i *instance) bool { return i.EndedAt.IsZero() })
}

// AllInstances returns every instance that the given groups, or all, ever launched.
func (e *Emulator) AllInstances(groups ...string) []Instance {
	return e.selectInstances(groups, func(*instance) bool { return true })
}

// Terminations returns the instances of the given groups, or of all, that have a Cause.
func (e *Emulator) Terminations(groups ...string) []Instance {
	return e.selectInstances(groups, func(i *instance) bool { return i.Cause != "" })
}

func (e *Emulator) selectInstances(groups []string, keep func(*instance) bool) (selected []Instance) {
	defer e.lock()()
	for _, i := range e.instances {
		if keep(i) && selects(groups, i.Group) {
			selected = append(selected, i.Instance)
		}
	}
	return selected
}

// Instance finds an instance, ended or not, by its ID or provider ID.
func (e *Emulator) Instance(id string) (Instance, bool) {
	defer e.lock()()
	i := e.findInstance(id)
	return deref(i).Instance, i != nil
}

func (e *Emulator) findInstance(id string) *instance {
	return e.byID[id[strings.LastIndex(id, "/")+1:]]
}

// editInstance changes an instance as an outsider, unless it has ended.
func (e *Emulator) editInstance(id string, edit func(*instance)) {
	defer e.lock()()
	i := e.findInstance(id)
	if i == nil {
		panic(fmt.Sprintf("awsemu: no instance %q", id))
	}
	if i.EndedAt.IsZero() {
		edit(i)
		e.changed(i.group, ScaledInByOutsider)
	}
}

// Terminate terminates an instance as an outsider. Without decrement, its group replaces it.
func (e *Emulator) Terminate(id string, decrement bool) {
	e.editInstance(id, func(i *instance) { e.terminateOnRequest(i, decrement, TerminatedByOutsider) })
}

// Interrupt takes an instance away at once, as a spot interruption does. Its group replaces it.
func (e *Emulator) Interrupt(id string) {
	e.editInstance(id, func(i *instance) {
		e.terminate(i, Interrupted, "an instance was taken out of service in response to an EC2 health check "+
			"indicating it has been terminated or stopped.")
		e.end(i)
	})
}

// Protect sets an instance's scale-in protection as an outsider.
func (e *Emulator) Protect(id string, protected bool) {
	e.editInstance(id, func(i *instance) { i.Protected = protected })
}

// EnterStandby puts an instance that is in service on standby. Without decrement, its group replaces it.
func (e *Emulator) EnterStandby(id string, decrement bool) {
	e.editInstance(id, func(i *instance) {
		if i.State != astypes.LifecycleStateInService {
			return
		}
		i.State = astypes.LifecycleStateStandby
		if decrement {
			i.group.lower(i.Weight)
		}
	})
}

// ExitStandby returns an instance to service, and raises the desired capacity for it.
func (e *Emulator) ExitStandby(id string) {
	e.editInstance(id, func(i *instance) {
		if i.State == astypes.LifecycleStateStandby {
			i.group.raise(i.Weight)
			e.enter(i, astypes.LifecycleStatePending, e.options.Timing.Pending)
		}
	})
}

// SetState holds an instance in any lifecycle state, even one that AWS does not have.
func (e *Emulator) SetState(id string, state astypes.LifecycleState) {
	e.editInstance(id, func(i *instance) { i.State, i.due = state, time.Time{} })
}

// CompleteLifecycleAction releases an instance that a hook holds.
func (e *Emulator) CompleteLifecycleAction(id string) {
	e.editInstance(id, func(i *instance) {
		if strings.HasSuffix(string(i.State), ":Wait") {
			i.due = e.now
		}
	})
}
