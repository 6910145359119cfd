package sim

import (
	"math/rand/v2"
	"net/http"
	"time"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// Clouds holds the emulated clouds, by their value of --cloud-provider.
var Clouds = map[string]Cloud{
	wiring.DefaultProvider: awsCloud,
	"huaweicloud":          huaweiCloud,
	"gke":                  gkeCloud,
}

// Cloud is a kind of emulated cloud.
type Cloud struct {
	// Zones are those of its one region. A group that names none is in the first.
	Zones []string
	// Types lists the machine types.
	Types func() []string
	// Zonal is true if a group's size and limits apply to each of its zones.
	Zonal bool
	// New opens an account with no groups.
	New func(AccountOptions) Account
}

// AccountOptions configure an Account. The zero value is a well-behaved cloud at its real pace.
type AccountOptions struct {
	// Seed is part of every ID, so that accounts with different seeds can share a control plane.
	Seed uint32
	// Fast makes each of the cloud's delays about a second, for tests in real time.
	Fast bool
	// Odd, if set, draws the delays, and the behaviour wherever the cloud's contract leaves it open.
	Odd *rand.Rand
}

// Account is an account in an emulated cloud. It is safe for concurrent use, and moves by the clock when it is
// looked at. Groups go by their names in the scenario.
type Account interface {
	// AddGroup adds a group whose first machines run already.
	AddGroup(ScenarioGroup)
	// Instances returns the machines that have not ended. Any two keep their order from one call to the next.
	Instances() []Instance
	// AllInstances returns every machine ever, in order of launch.
	AllInstances() []Instance
	// Machine describes an instance to its kubelet. Its Name is the instance's ID.
	Machine(Instance) kubelet.Machine
	// PerHour is what the cloud charges for an instance, in dollars.
	PerHour(Instance) float64

	// Reach returns the flags and environment that lead an autoscaler to the account at url, and select all of its
	// groups. It writes the files that they name into dir. A simulation sets no environment.
	Reach(dir, url string) (flags, env []string, err error)
	// Wire sends every call to the emulator in memory, through the transport that via makes of it.
	Wire(options *wiring.Options, via func(http.RoundTripper) http.RoundTripper)
}

// Testbed is an Account that the chaos and end-to-end tests can drive.
type Testbed interface {
	Account
	// Handler serves all of the cloud's APIs at one address.
	http.Handler
	Levers
}

// Levers make trouble in a cloud. Latency, throttling, lost replies and outages need none, as they happen on the
// way there.
type Levers interface {
	// Desired is the number of machines that the cloud is trying to keep in a group.
	Desired(group string) int
	// SellOut makes a group's launches fail, or work again.
	SellOut(group string, on bool)
	// Reconcile makes a group try now for the machines that it lacks.
	Reconcile(group string)
	// SetReadLag makes the API's reads show the state of so long ago.
	SetReadLag(time.Duration)

	// Resize changes Desired as somebody else would, and reports whether the cloud let it.
	Resize(group string, desired int) bool
	// Interrupt takes a machine away.
	Interrupt(id string)
	// Meddle does something that is particular to the cloud, such as locking the group, and says what.
	Meddle(group string, dice *rand.Rand) string
	// Calm undoes what Meddle has left in the autoscaler's way.
	Calm()
}

// Instance is a machine as it really is, whatever reads show.
type Instance struct {
	// ID is also the name of the node.
	ID, ProviderID string
	Group          string
	Type, Zone     string
	Market         Market
	// Each time is zero until it happens. TerminatingAt is when the machine was picked for termination, and EndedAt
	// when it was gone.
	LaunchedAt, TerminatingAt, EndedAt time.Time
	// Cause is set from TerminatingAt on.
	Cause Cause
	// Parked is true for a machine that the cloud keeps in reserve, which is no node.
	Parked bool
}

// Pool is where the instance was bought.
func (i *Instance) Pool() Pool { return Pool{Type: i.Type, Zone: i.Zone, Market: i.Market} }

// All clouds use the words of the first.
type (
	// Market is the way in which a machine is bought.
	Market = awsemu.Market
	// Pool is one type in one zone and market.
	Pool = awsemu.Pool
	// Cause says why a machine was terminated. A cloud may add causes that are not the autoscaler's doing.
	Cause = awsemu.Cause
)

// The markets.
const (
	OnDemand = awsemu.OnDemand
	Spot     = awsemu.Spot
)

// The causes that every cloud has.
const (
	// TerminatedByAPI is a call that named the machine.
	TerminatedByAPI = awsemu.TerminatedByAPI
	// ScaledInByAPI is the cloud's own choice after a call lowered the group.
	ScaledInByAPI = awsemu.ScaledInByAPI
	// ScaledInByOutsider is the cloud's own choice after Testbed.Resize.
	ScaledInByOutsider = awsemu.ScaledInByOutsider
	Interrupted        = awsemu.Interrupted
)
