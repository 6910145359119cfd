package oceanemu

import (
	"net/http"
	"slices"
	"time"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

// Fault is a way in which a call goes wrong.
type Fault int

// Only a LostReply is applied.
const (
	noFault Fault = iota
	// LostReply goes missing as Quirks.Loss says.
	LostReply
	// BadGateway is a 502 in HTML that quotes the request's headers.
	BadGateway
	// Unauthorized is a 401 with no body.
	Unauthorized
	// ErrorsInOK is a 200 with errors, and NoItems a 200 of {}.
	ErrorsInOK
	NoItems
	// Throttled is a 429 that starts a block, as when others in the organisation have used the budget up.
	Throttled
)

// The operations, as Fail and Calls name them.
const (
	Launch       = "launchNodes"
	Detach       = "detachInstances"
	ListNodes    = "nodes"
	ListSpecs    = "launchSpecs"
	ReadSpec     = "launchSpec"
	ListClusters = "clusters"
	ReadCluster  = "cluster"
	ClusterTypes = "allowedInstanceTypes"
	SpecTypes    = "allowedInstanceTypesByFilters"
	ListRolls    = "roll"
	ReadLog      = "log"
	Heartbeat    = "controllerHeartbeat"
)

const (
	rateWindow = time.Minute
	// firstBlock is how long a 429 blocks its operation. Each call within the block doubles that.
	firstBlock = 5 * time.Second
)

// Call is a request that reached the emulator.
type Call struct {
	At        time.Time
	Operation string
	// Target is the ID in the path.
	Target string
	// Status is what the emulator meant to answer, even if that was lost.
	Status int
	// Blocked is true for a call that a client which heeds the headers would not have made.
	Blocked bool
	// Instances are those that the call launched or detached.
	Instances []string
}

type faults struct {
	lag          time.Duration
	refuseWrites bool
	// stock has the machines left in each market that is selling out.
	stock  map[awsemu.Market]int
	queued []*queuedFault
	limit  int
	blocks map[string]block
}

type queuedFault struct {
	fault      Fault
	left       int
	operations []string
}

type block struct {
	until  time.Time
	length time.Duration
}

// Fail makes the next n calls of the given operations, or of any, go wrong.
func (e *Emulator) Fail(n int, fault Fault, operations ...string) {
	defer e.lock()()
	e.faults.queued = append(e.faults.queued, &queuedFault{fault, n, operations})
}

// Recover drops what is left of every Fail.
func (e *Emulator) Recover() {
	defer e.lock()()
	e.faults.queued = nil
}

// SellOut leaves only so many machines in each of the given markets, or in both.
func (e *Emulator) SellOut(left int, markets ...awsemu.Market) {
	defer e.lock()()
	if len(markets) == 0 {
		markets = []awsemu.Market{awsemu.Spot, awsemu.OnDemand}
	}
	e.faults.stock = map[awsemu.Market]int{}
	for _, market := range markets {
		e.faults.stock[market] = left
	}
}

// Restock undoes SellOut.
func (e *Emulator) Restock() {
	defer e.lock()()
	e.faults.stock = nil
}

// SetReadLag makes the node list show the state of lag ago.
func (e *Emulator) SetReadLag(lag time.Duration) {
	defer e.lock()()
	e.faults.lag = lag
}

// RefuseWrites makes the token one that may only view.
func (e *Emulator) RefuseWrites(on bool) {
	defer e.lock()()
	e.faults.refuseWrites = on
}

// SetToken replaces the token that is accepted.
func (e *Emulator) SetToken(token string) {
	defer e.lock()()
	e.token = token
}

// SetRateLimit allows each operation so many calls a minute. The default is 400.
func (e *Emulator) SetRateLimit(calls int) {
	defer e.lock()()
	e.faults.limit = calls
}

// Calls returns the calls of the given operations, or all, oldest first.
func (e *Emulator) Calls(operations ...string) []Call {
	defer e.lock()()
	return slices.DeleteFunc(slices.Clone(e.calls), func(c Call) bool { return len(operations) > 0 && !slices.Contains(operations, c.Operation) })
}

func (f *faults) take(market awsemu.Market) bool {
	left, scarce := f.stock[market]
	if left > 0 {
		f.stock[market]--
	}
	return !scarce || left > 0
}

func (f *faults) next(operation string) Fault {
	for _, q := range f.queued {
		if q.left > 0 && (len(q.operations) == 0 || slices.Contains(q.operations, operation)) {
			q.left--
			return q.fault
		}
	}
	return noFault
}

// admit counts a call against its operation's rate limit, and sets the headers.
func (e *Emulator) admit(call *Call, header http.Header, exhausted bool) bool {
	limit, used, reset := e.faults.limit, 0, rateWindow
	if limit == 0 {
		limit = 400
	}
	for _, earlier := range slices.Backward(e.calls) {
		if time.Since(earlier.At) >= rateWindow {
			break
		}
		if earlier.Operation == call.Operation {
			used, reset = used+1, rateWindow-time.Since(earlier.At)
		}
	}
	b := e.faults.blocks[call.Operation]
	if call.Blocked = time.Now().Before(b.until) || used >= limit; call.Blocked || exhausted {
		if !time.Now().Before(b.until) {
			b.length = 0
		}
		b.length = min(max(2*b.length, firstBlock), 4*rateWindow)
		if used, reset = max(used, limit), max(b.length, reset*time.Duration(min(used/limit, 1))); e.faults.blocks == nil {
			e.faults.blocks = map[string]block{}
		}
		b.until = time.Now().Add(reset)
		e.faults.blocks[call.Operation] = b
	}
	setNumber(header, "X-RateLimit-Limit", limit)
	setNumber(header, "X-RateLimit-Remaining", max(limit-used-1, 0))
	setNumber(header, "X-RateLimit-Reset", int((reset+time.Second-1)/time.Second))
	return used < limit
}
