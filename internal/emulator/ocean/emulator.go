package oceanemu

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

// The credentials that the emulator accepts at first, and an address at which nothing can listen, for clients that
// reach it in memory.
const (
	Token   = "plimsoll-test-spot-token"
	Account = "act-00000000"
	URL     = "http://127.0.0.1:0"
)

// Options configures an Emulator.
type Options struct {
	// AWS is the account in which nodes launch. It gives the region, images, subnets and instance types.
	AWS *awsemu.Emulator
	// Seed is part of every ID, so that emulators with different seeds can share a cluster.
	Seed   uint32
	Quirks Quirks
	// Terminating passes between the start and the end of a termination. The default is 30 s.
	Terminating time.Duration
}

// Shortage is how a launch reports that capacity ran out.
type Shortage int

// The first two answer 200, and the others 400.
const (
	// ShortReply launches what it can.
	ShortReply Shortage = iota
	// EmptyReply launches nothing, and has no item.
	EmptyReply
	Refusal
	// RefusalAfterLaunches launches what it can, and names none of it.
	RefusalAfterLaunches
)

// Excess is what becomes of a launch above a maximum.
type Excess int

// The ways to treat it.
const (
	Refused Excess = iota
	Clipped
	Honoured
)

// Loss is how a reply goes missing after its request has been applied.
type Loss int

// The ways to lose it.
const (
	Reset Loss = iota
	ServerError
	Hang
)

// Never is a Quirks.ListAfter that does not pass.
const Never = 100 * 365 * 24 * time.Hour

// Quirks are the switches for what Spot does not document.
type Quirks struct {
	Shortage Shortage
	Excess   Excess
	Loss     Loss
	// Anonymous leaves the IDs out of a launch's reply.
	Anonymous bool
	// ListAfter passes before the nodes of a launchNodes call are listed.
	ListAfter time.Duration

	// ListDetachedFor keeps a detached node in the list.
	ListDetachedFor time.Duration
	// RefuseUnknown refuses to detach an instance that is unknown or detached already.
	RefuseUnknown bool
	// PartialBatches detaches only the first instance of a request, and answers 200.
	PartialBatches bool
	// RefuseAtMinimum refuses a decrement below either minimum.
	RefuseAtMinimum bool

	// Decimals, Nulls, OddDates and UnknownValues shape the node list.
	Decimals, Nulls, OddDates, UnknownValues bool
	// Registration, if set, is every node's registrationStatus.
	Registration string
}

// Positions names each position of each switch, with the other switches at rest.
func Positions() map[string]Quirks {
	return map[string]Quirks{
		"plain":                   {},
		"shortage is empty":       {Shortage: EmptyReply},
		"shortage is refused":     {Shortage: Refusal},
		"refusal after launches":  {Shortage: RefusalAfterLaunches},
		"excess is clipped":       {Excess: Clipped},
		"excess is honoured":      {Excess: Honoured},
		"lost reply is a 500":     {Loss: ServerError},
		"lost reply hangs":        {Loss: Hang},
		"launches are anonymous":  {Anonymous: true},
		"listed minutes later":    {ListAfter: 3 * time.Minute},
		"never listed":            {ListAfter: Never},
		"detached stay listed":    {ListDetachedFor: 5 * time.Minute},
		"unknown IDs are refused": {RefuseUnknown: true},
		"batches apply in part":   {PartialBatches: true},
		"refused at the minimum":  {RefuseAtMinimum: true},
		"decimals":                {Decimals: true},
		"nulls":                   {Nulls: true},
		"odd dates":               {OddDates: true},
		"unknown values":          {UnknownValues: true},
		"stuck registering":       {Registration: "Registering"},
		"registration failed":     {Registration: "Failed"},
	}
}

// Emulator is one Spot account. It is safe for concurrent use.
type Emulator struct {
	options Options

	mu       sync.Mutex
	serial   int
	token    string
	clusters []*spot.Cluster
	specs    []*launchSpec
	// nodes is in order of launch, and has those that ended too.
	nodes  []*node
	rolls  []*roll
	events []event
	faults faults
	calls  []Call
}

// New returns an account with one cluster, named like the EKS cluster, that is ready for Plimsoll.
func New(options Options) *Emulator {
	options.Terminating = cmp.Or(options.Terminating, 30*time.Second)
	e := &Emulator{options: options, token: Token}
	e.AddCluster(options.AWS.Cluster())
	return e
}

// Cluster returns the ID of the first cluster.
func (e *Emulator) Cluster() string {
	defer e.lock()()
	return *e.clusters[0].ID
}

// lock takes the state and brings it up to the present. Use it as: defer e.lock()().
func (e *Emulator) lock() (unlock func()) {
	e.mu.Lock()
	e.automate()
	return e.mu.Unlock
}

func (e *Emulator) newID(prefix string) string {
	e.serial++
	return fmt.Sprintf("%s%08x%08x", prefix, e.options.Seed, e.serial)
}
