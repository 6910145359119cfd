package awsemu

import (
	"net/http"
	"slices"
	"time"
)

// Quirks choose between behaviours where AWS's is not documented.
type Quirks struct {
	// RepeatDecrements makes a terminate call for an instance that is already terminating lower the desired
	// capacity once more.
	RepeatDecrements bool
	// AtomicBatches makes a terminate call with InstanceIds all or nothing. By default it works through the list,
	// and fails at the first instance that it cannot terminate.
	AtomicBatches bool
	// NoBatches makes the terminate call ignore InstanceIds, as it did before it had them.
	NoBatches bool
	// SuspensionBlocksTerminate makes the terminate call fail while the Terminate process is suspended.
	SuspensionBlocksTerminate bool
	// ShortPages caps every page at this many items, whatever was asked for.
	ShortPages int
}

// Always is a number of calls that never runs out.
const Always = -1

// budget counts the calls that a fault has yet to hit, by action. The empty key stands for any action.
type budget map[string]int

func (b budget) set(n int, actions []string) {
	if len(actions) == 0 {
		clear(b)
		b[""] = n
	}
	for _, action := range qualify(actions) {
		b[action] = n
	}
}

func (b budget) take(action string) bool {
	if _, ok := b[action]; !ok {
		action = ""
	}
	left := b[action]
	if left > 0 {
		b[action]--
	}
	return left != 0
}

type faults struct {
	lag, latency         time.Duration
	outage, refuseWrites bool
	throttle, lose       budget
	stock                []*stock
	launch               []launchFault
	permissions
}

// permissions are the role and the age of the API. They outlast ClearFaults.
type permissions struct {
	restricted               bool
	allowed, denied, unknown []string
}

func noFaults() faults { return faults{throttle: budget{}, lose: budget{}} }

// ClearFaults ends lag, latency, throttling, lost replies, outages, refused writes, sold-out pools and launch
// failures. Denied and unknown actions, quirks and hooks stay.
func (e *Emulator) ClearFaults() {
	defer e.lock()()
	kept := e.faults.permissions
	e.faults = noFaults()
	e.faults.permissions = kept
}

// SetQuirks replaces Options.Quirks.
func (e *Emulator) SetQuirks(quirks Quirks) {
	defer e.lock()()
	e.options.Quirks = quirks
}

// SetReadLag makes API reads of groups, activities and instances show them as they were that long ago. Reads never
// go backwards, nor to before the lag began. A new group shows at once, and so does everything in the Go API.
func (e *Emulator) SetReadLag(lag time.Duration) {
	defer e.lock()()
	for _, g := range e.groups {
		if e.faults.lag <= 0 {
			g.history = []*state{e.snapshot(g)}
		}
		e.visible(g) // forgets what is older than the last possible read
	}
	e.faults.lag = lag
}

// SetLatency makes every call take that long. A call is applied halfway through.
func (e *Emulator) SetLatency(latency time.Duration) {
	defer e.lock()()
	e.faults.latency = latency
}

func (e *Emulator) latency() time.Duration {
	defer e.lock()()
	return e.faults.latency
}

// Throttle refuses the next n calls of each given action, or of any action, with the service's throttling error.
// Zero ends it, and n may be [Always].
func (e *Emulator) Throttle(n int, actions ...string) {
	defer e.lock()()
	e.faults.throttle.set(n, actions)
}

// LoseReplies applies the next n successful calls of each given action, or of any action, and then resets the
// connection. Zero ends it, and n may be [Always].
func (e *Emulator) LoseReplies(n int, actions ...string) {
	defer e.lock()()
	e.faults.lose.set(n, actions)
}

// SetOutage makes every call fail with status 503. Groups carry on scaling.
func (e *Emulator) SetOutage(on bool) {
	defer e.lock()()
	e.faults.outage = on
}

// RefuseWrites denies every action that changes anything, as a read-only role does.
func (e *Emulator) RefuseWrites(on bool) {
	defer e.lock()()
	e.faults.refuseWrites = on
}

// UpstreamActions lists the IAM actions that upstream's AWS provider documents.
func UpstreamActions() []string {
	return []string{
		"autoscaling:DescribeAutoScalingGroups",
		"autoscaling:DescribeAutoScalingInstances",
		"autoscaling:DescribeLaunchConfigurations",
		"autoscaling:DescribeScalingActivities",
		"autoscaling:SetDesiredCapacity",
		"autoscaling:TerminateInstanceInAutoScalingGroup",
		"ec2:DescribeImages",
		"ec2:DescribeInstanceTypes",
		"ec2:DescribeLaunchTemplateVersions",
		"ec2:GetInstanceTypesFromInstanceRequirements",
		"eks:DescribeNodegroup",
	}
}

// AllowOnly denies all actions but these. LaunchInstances also needs ec2:CreateFleet and
// ec2:DescribeLaunchTemplateVersions.
func (e *Emulator) AllowOnly(actions ...string) {
	defer e.lock()()
	e.faults.restricted, e.faults.allowed, e.faults.denied = true, qualify(actions), nil
}

// AllowOnlyUpstream denies all actions but [UpstreamActions].
func (e *Emulator) AllowOnlyUpstream() { e.AllowOnly(UpstreamActions()...) }

// Deny takes actions out of the role.
func (e *Emulator) Deny(actions ...string) {
	defer e.lock()()
	e.faults.denied = append(e.faults.denied, qualify(actions)...)
}

// MakeUnknown answers actions as a partition does that does not have them yet.
func (e *Emulator) MakeUnknown(actions ...string) {
	defer e.lock()()
	e.faults.unknown = append(e.faults.unknown, qualify(actions)...)
}

// Allow makes the given actions, or all, permitted and known.
func (e *Emulator) Allow(actions ...string) {
	defer e.lock()()
	p, names := &e.faults.permissions, qualify(actions)
	named := func(action string) bool { return selects(names, action) }
	p.restricted = p.restricted && len(names) > 0
	p.allowed = append(p.allowed, names...)
	p.denied = slices.DeleteFunc(p.denied, named)
	p.unknown = slices.DeleteFunc(p.unknown, named)
}

// admit refuses a call as the switches say, or returns the hooks to run before it.
func (e *Emulator) admit(r *request) ([]*hook, error) {
	defer e.lock()()
	r.At = e.now
	f := &e.faults
	switch {
	case f.outage:
		return nil, &refusal{http.StatusServiceUnavailable, "ServiceUnavailable", "Service is unavailable. Please try again shortly."}
	case slices.Contains(f.unknown, r.Action):
		return nil, r.unknown()
	case f.throttle.take(r.Action):
		return nil, r.throttled()
	case f.refuseWrites && r.IsWrite():
		return nil, r.denied(r.Action)
	}
	needed := []string{r.Action}
	if r.Action == "autoscaling:LaunchInstances" {
		needed = append(needed, "ec2:CreateFleet", "ec2:DescribeLaunchTemplateVersions")
	}
	for _, action := range needed {
		if slices.Contains(f.denied, action) || f.restricted && !slices.Contains(f.allowed, action) {
			return nil, r.denied(action)
		}
	}
	return e.takeHooks(r.Action), nil
}
