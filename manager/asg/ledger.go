package asg

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/manager/asg/describe"
	"github.com/plimsoll-autoscaler/plimsoll/manager/internal/recent"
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
	// setAt is when we last wrote an absolute figure.
	setAt time.Time

	// launched and terminated are keyed by instance ID.
	launched   *recent.Writes[astypes.Instance]
	terminated *recent.Writes[termination]

	// failuresSince is the start of the present shortfall. Earlier failures say nothing about it.
	failuresSince time.Time
	// protectedAt is when we last protected the instances, or first found them protected by an earlier process.
	protectedAt time.Time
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
			launched:      recent.New[astypes.Instance](maxLag),
			terminated:    recent.New[termination](maxLag),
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
	l.terminated.Put(id, termination{units: units, unclear: unclear, at: time.Now()})
	if !unclear {
		l.expected -= units
		l.loweredFrom -= units
	}
}

// replay applies the launches and terminations that a read does not show yet. It returns the instances, and the
// change in desired capacity that goes with them.
func (l *ledger) replay(listed []astypes.Instance, weight int) (instances []astypes.Instance, units int) {
	unlisted := l.launched.Unlisted(listed, func(instance astypes.Instance) string { return aws.ToString(instance.InstanceId) })
	instances, units = slices.Concat(listed, unlisted), len(unlisted)*weight

	stillLive := map[string]bool{}
	for i, instance := range instances {
		id := aws.ToString(instance.InstanceId)
		if t, found := l.terminated.Get(id); found && stageOf(instance).live() {
			stillLive[id] = true
			if !t.unclear {
				instances[i].LifecycleState = astypes.LifecycleStateTerminating
				units -= t.units
			}
		}
	}
	for id, t := range l.terminated.All() {
		if t.unclear && !stillLive[id] {
			if l.setAt.After(t.at) {
				// An absolute write has since replaced the figure that this lowered.
				t.units = 0
			}
			l.terminate(id, t.units, false)
		}
	}
	return instances, units
}

// contested reports whether our last absolute write may have overwritten a higher figure of somebody else's.
// AWS would then be terminating instances that reads still show as live.
func (l *ledger) contested(read int) bool {
	return time.Since(l.setAt) < maxLag && read > max(l.expected, l.loweredFrom)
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
