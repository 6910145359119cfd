package wire

import (
	"slices"
	"sync"
	"time"
)

// Fault is the way in which a call goes wrong. Each emulator puts it in its own cloud's words.
type Fault int

// Only Served and LostReply are applied.
const (
	Served Fault = iota
	LostReply
	Throttled
	Denied
	Unavailable
)

// Call is a request that reached an emulator.
type Call struct {
	At        time.Time
	Operation string
	Write     bool
}

// Faults are an emulator's switches. The zero value serves every call, and it is safe for concurrent use.
// Where a method takes operations, none means all.
type Faults struct {
	mu                   sync.Mutex
	calls                []Call
	queued               []*queued
	denied               []string
	refuseWrites, outage bool
	lag                  time.Duration
}

type queued struct {
	fault      Fault
	left       int
	operations []string
}

func (f *Faults) lock() (unlock func()) {
	f.mu.Lock()
	return f.mu.Unlock
}

// Fail makes the next n calls of the operations go wrong.
func (f *Faults) Fail(n int, fault Fault, operations ...string) {
	defer f.lock()()
	f.queued = append(f.queued, &queued{fault, n, operations})
}

// Deny replaces the operations that the caller has no permission for. Here none means none.
func (f *Faults) Deny(operations ...string) {
	defer f.lock()()
	f.denied = operations
}

// RefuseWrites denies every write, or ends that.
func (f *Faults) RefuseWrites(on bool) {
	defer f.lock()()
	f.refuseWrites = on
}

// SetOutage makes every call Unavailable, or ends that.
func (f *Faults) SetOutage(on bool) {
	defer f.lock()()
	f.outage = on
}

// SetReadLag makes reads show the state of lag ago.
func (f *Faults) SetReadLag(lag time.Duration) {
	defer f.lock()()
	f.lag = lag
}

// ReadTime is the moment that a read shows.
func (f *Faults) ReadTime() time.Time {
	defer f.lock()()
	return time.Now().Add(-f.lag)
}

// Calls returns the calls of the operations, oldest first, refused ones included.
func (f *Faults) Calls(operations ...string) []Call {
	defer f.lock()()
	return slices.DeleteFunc(slices.Clone(f.calls), func(c Call) bool { return !among(operations, c.Operation) })
}

// Writes counts the writes that were tried.
func (f *Faults) Writes() int {
	return len(slices.DeleteFunc(f.Calls(), func(c Call) bool { return !c.Write }))
}

// Admit records a call, and decides its fate.
func (f *Faults) Admit(operation string, write bool) Fault {
	defer f.lock()()
	f.calls = append(f.calls, Call{time.Now(), operation, write})
	switch {
	case f.outage:
		return Unavailable
	case write && f.refuseWrites, slices.Contains(f.denied, operation):
		return Denied
	}
	for _, q := range f.queued {
		if q.left > 0 && among(q.operations, operation) {
			q.left--
			return q.fault
		}
	}
	return Served
}

func among(operations []string, operation string) bool {
	return len(operations) == 0 || slices.Contains(operations, operation)
}
