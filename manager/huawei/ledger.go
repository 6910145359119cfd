package huawei

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/internal/recent"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	// maxLag is how far a read is assumed to trail a write at most. Huawei states no bound.
	maxLag = time.Minute
	// patience is how long removals may wait without one of them being done.
	patience = 10 * time.Minute
	// clockSlack allows for the difference between our clock and the cloud's.
	clockSlack = 2 * time.Second
)

// ledger is all that is known about one group.
type ledger struct {
	// reading is the newest one, and nil before the first.
	reading *reading
	// unreadable is why the last listing could not read the group, which has been so since unreadableAt.
	unreadable   error
	unreadableAt time.Time

	named  *Limits
	narrow bool
	tags   map[string]string
	// tagsAt is when the tags were read with a call of their own, if they were.
	tagsAt      time.Time
	description description
	pools       map[string]pricing.Pool

	// change is the number of machines that the desired count has yet to gain. It is negative only in an empty group.
	change int
	// leaving holds the machines to remove, until a read shows them going. progressAt is when the last one did.
	leaving    map[string]bool
	progressAt time.Time
	// refused holds those that the cloud has refused one by one. narrowedTo is half of the last batch that it refused.
	refused    *recent.Writes[struct{}]
	narrowedTo int
	narrowedAt time.Time
	// stuckAt is when removals were last given up on.
	stuckAt time.Time
	// last is the newest write that the cloud may have applied.
	last *write
	// lockedOut is true after a write has met the group's lock.
	lockedOut bool
	// withdrewAt is when we last lowered the desired count without naming machines.
	withdrewAt time.Time
	protection protection

	// failuresSince is the start of the present shortfall. Earlier failures say nothing about it.
	failuresSince time.Time
	// failure is from the activity log, and refusal from a raise that had waited its turn.
	failure, refusal *manager.Failure
}

// write changes the desired count, either directly or by removing machines.
type write struct {
	from, to int
	machines []string

	// order and at are from when the call returned.
	order uint64
	at    time.Time
	// unclear is true when the cloud may not have applied it.
	unclear bool
	// over is set once reads can be believed again.
	over bool
}

func (w *write) raises() bool { return w.to > w.from }

func newLedger() *ledger {
	return &ledger{
		leaving: map[string]bool{}, refused: recent.New[struct{}](maxLag), pools: map[string]pricing.Pool{},
		failuresSince: time.Now().Add(-patience),
	}
}

// pending is the write that reads may not show yet, or nil.
func (l *ledger) pending() *write {
	if l.last == nil || l.last.over {
		return nil
	}
	return l.last
}

// observe takes in a reading, unless a later one has overtaken it.
func (l *ledger) observe(r *reading) {
	if l.reading != nil && r.order < l.reading.order {
		return
	}
	l.reading = r
	counted := make(map[string]bool, len(r.machines))
	for _, m := range r.machines {
		counted[m.id] = m.counted()
	}
	maps.DeleteFunc(l.pools, func(id string, _ pricing.Pool) bool { _, listed := counted[id]; return !listed })
	for id := range l.leaving {
		if !counted[id] {
			delete(l.leaving, id)
			l.progressAt, l.stuckAt = time.Now(), time.Time{}
		}
	}
	if w := l.pending(); w != nil && r.order > w.order {
		w.over = l.ends(w)
	}

	switch {
	case r.status != inService:
		l.change = 0
		clear(l.leaving)
	case l.change < 0 && len(r.machines) > 0:
		l.change = 0
	case len(l.leaving) > 0 && l.pending() == nil && time.Since(l.progressAt) > patience:
		l.stuckAt = time.Now()
		clear(l.leaving)
	}
}

// ends reports whether the reading shows a write, or is so late that it must.
func (l *ledger) ends(w *write) bool {
	r := l.reading
	late := r.at.Sub(w.at) > maxLag
	switch {
	case r.desired == w.to && !slices.ContainsFunc(w.machines, func(id string) bool { return l.leaving[id] }):
		return true
	case w.raises() && w.unclear:
		// It is sent again until the cloud answers.
		return late && r.desired > w.to || r.at.Sub(w.at) > patience
	case w.to < r.desired && r.desired <= w.from:
		// The count may fall only when the removal is done.
		return late && r.count(func(m machine) bool { return m.removing() && slices.Contains(w.machines, m.id) }) == 0
	}
	return late
}

// desired is the cloud's desired count, with the pending write applied.
func (l *ledger) desired() int {
	switch w, read := l.pending(), l.reading.desired; {
	case w != nil && w.raises():
		return max(read, w.to)
	case w != nil && read <= w.from:
		return min(read, w.to)
	default:
		return read
	}
}

// floor is the least desired count that is sure not to lower the group.
func (l *ledger) floor() int {
	floor := max(l.desired(), l.reading.count(machine.counted)-l.inFlight())
	if w := l.last; w != nil && time.Since(w.at) < maxLag {
		// One read that shows a write does not promise that the next will.
		floor = max(floor, w.to)
	}
	return floor
}

// inFlight counts the leaving machines that the pending write has named.
func (l *ledger) inFlight() (n int) {
	for _, id := range value(l.pending()).machines {
		if l.leaving[id] {
			n++
		}
	}
	return n
}

// waiting counts the leaving machines that have yet to be sent.
func (l *ledger) waiting() int { return len(l.leaving) - l.inFlight() }

// target is the size that the group will have once everything is sent.
func (l *ledger) target() int { return l.desired() + l.change - l.waiting() }

// staying counts the machines that have an ID and will be left.
func (l *ledger) staying() int {
	return l.reading.count(func(m machine) bool { return m.counted() && m.id != "" && !l.leaving[m.id] })
}

func (l *ledger) unfilled() int {
	if l.reading.status != inService {
		return 0
	}
	return max(l.target()-l.staying(), 0)
}

// guarded reports whether a machine too many may be the late result of a request that we withdrew.
func (l *ledger) guarded() bool { return time.Since(l.withdrewAt) < maxLag || l.protection.on }

// queued reports whether Tidy may soon have something to send.
func (l *ledger) queued() bool {
	return l.change != 0 || len(l.leaving) > 0 || value(l.pending()).unclear || time.Since(l.withdrewAt) < maxLag
}

// atRest reports whether the machines last read can be taken for those that go with a new row.
func (l *ledger) atRest(r row) bool {
	return l.reading != nil && l.unreadable == nil && l.reading.sizes == r.sizes && l.reading.still() &&
		l.reading.count(machine.counted) == r.desired && !l.queued() && l.pending() == nil
}

func (l *ledger) finding(code finding.Code, severity finding.Severity, cause, remedy string) finding.Finding {
	return finding.Finding{Group: l.reading.id, Code: code, Severity: severity, Cause: cause, Remedy: remedy}
}
