package asg

import (
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/manager/asg/describe"
)

const (
	// maxLag is how far a read is assumed to trail a write at most. AWS states no bound.
	maxLag = time.Minute
	// clockSlack allows for the difference between our clock and AWS's.
	clockSlack = 2 * time.Second
	// inheritedFailures is how old a launch failure may be and still explain a shortfall found at start.
	inheritedFailures = 10 * time.Minute
)

// ledger holds what we know about a group that a read may not show.
type ledger struct {
	// description is from the last listing.
	description describe.Description

	// expected is the desired capacity that our writes have left, and it holds until expectedUntil.
	// shown is set once a read agrees. loweredFrom is the figure before a decrease, and otherwise not positive.
	expected      int
	expectedUntil time.Time
	shown         bool
	loweredFrom   int

	// launched and terminated are keyed by instance ID.
	launched   map[string]launch
	terminated map[string]termination

	// failuresSince is the start of the present shortfall. Earlier failures say nothing about it.
	failuresSince time.Time
	// protectedAt is when we last protected the instances, or first found them protected by an earlier process.
	protectedAt time.Time
}

type launch struct {
	instance astypes.Instance
	at       time.Time
}

type termination struct {
	// units is by how much it lowers desired capacity.
	units int
	// unclear is true while we do not know whether AWS applied it.
	unclear bool
	at      time.Time
}

// note runs f on a group's ledger, under the lock.
func (b *Backend) note(name string, f func(*ledger)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.ledgers[name]
	if l == nil {
		l = &ledger{
			launched:      map[string]launch{},
			terminated:    map[string]termination{},
			failuresSince: time.Now().Add(-inheritedFailures),
		}
		b.ledgers[name] = l
	}
	f(l)
}

func (l *ledger) resized(from, to int) {
	l.expected, l.expectedUntil, l.shown, l.loweredFrom = to, time.Now().Add(maxLag), false, 0
	if to < from {
		l.loweredFrom = from
	} else {
		l.failuresSince = time.Now().Add(-clockSlack)
	}
}

func (l *ledger) terminate(id string, units int, unclear bool) {
	l.terminated[id] = termination{units: units, unclear: unclear, at: time.Now()}
	if !unclear {
		l.expected -= units
		l.loweredFrom -= units
	}
}

// replay applies the launches and terminations that a read does not show yet. It returns the instances, and the
// change in desired capacity that goes with them.
func (l *ledger) replay(listed []astypes.Instance, weight int) (instances []astypes.Instance, units int) {
	maps.DeleteFunc(l.launched, func(_ string, e launch) bool { return time.Since(e.at) > maxLag })
	maps.DeleteFunc(l.terminated, func(_ string, e termination) bool { return time.Since(e.at) > maxLag })

	instances = slices.Clone(listed)
	for _, instance := range listed {
		delete(l.launched, aws.ToString(instance.InstanceId))
	}
	for _, id := range slices.Sorted(maps.Keys(l.launched)) {
		instances = append(instances, l.launched[id].instance)
		units += weight
	}

	stillLive := map[string]bool{}
	for i, instance := range instances {
		id := aws.ToString(instance.InstanceId)
		if t, found := l.terminated[id]; found && stageOf(instance).live() {
			stillLive[id] = true
			if !t.unclear {
				instances[i].LifecycleState = astypes.LifecycleStateTerminating
				units -= t.units
			}
		}
	}
	for id, t := range l.terminated {
		if t.unclear && !stillLive[id] {
			l.terminate(id, t.units, false)
		}
	}
	return instances, units
}

// desired weighs the desired capacity of a read against our own writes. It returns the best guess, and the least
// figure that is sure not to lower the group.
func (l *ledger) desired(read int) (likely, atLeast int) {
	if time.Now().After(l.expectedUntil) {
		return read, read
	}
	behind := read < l.expected
	if l.loweredFrom > 0 {
		behind = read == l.loweredFrom
	}
	if l.shown = l.shown || !behind; l.shown {
		return read, max(read, l.expected)
	}
	return l.expected, max(read, l.expected)
}
