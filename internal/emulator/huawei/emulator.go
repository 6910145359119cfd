package huaweiemu

import (
	"cmp"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
)

// The account. No cloud accepts its keys.
const (
	Region    = "ap-southeast-3"
	ProjectID = "0123456789abcdef0123456789abcdef"
	AccessKey = "PLIMSOLLTESTKEY"
	SecretKey = "plimsoll-test-secret"
)

// Zones are those of the region.
var Zones = []string{Region + "a", Region + "b", Region + "c"}

// CloudConfig is a cloud-config file that leads to an emulator at url. With no url it names an address where nothing
// can listen, for an emulator that is reached in memory.
func CloudConfig(url string) string {
	return fmt.Sprintf("[Global]\necs-endpoint = %s\nas-endpoint = %[1]s\nproject-id = %s\naccess-key = %s\nsecret-key = %s\n",
		cmp.Or(url, NoURL), ProjectID, AccessKey, SecretKey)
}

// Config is what CloudConfig says.
func Config(url string) huaweiclient.Config {
	url = cmp.Or(url, NoURL)
	return huaweiclient.Config{ECSEndpoint: url, ASEndpoint: url, ProjectID: ProjectID, AccessKey: AccessKey, SecretKey: SecretKey}
}

// NoURL stands for the address of an emulator that is reached in memory.
const NoURL = "http://127.0.0.1:0"

// Options configures an Emulator. The zero value is ready for use.
type Options struct {
	// Seed is part of every ID.
	Seed uint32
	// China makes it a mainland account, which is billed in CNY.
	China  bool
	Quirks Quirks
	// LaunchTime, RemoveTime and FailTime are how long each kind of scaling action locks its group: by default 30, 20
	// and 5 seconds. A failed launch is tried again after RetryTime, by default a minute.
	LaunchTime, RemoveTime, FailTime, RetryTime time.Duration
}

// Quirks are the behaviours on which the sources are silent or disagree.
type Quirks struct {
	// LocksResize refuses a resize during a scaling action.
	LocksResize bool
	// LateDecrement lowers the desired count when a removal ends, and not when it is accepted.
	LateDecrement bool
	// LargeBatches allows 50 instances in a batch, and not 10.
	LargeBatches bool
	// UnlistedTags leaves the tags out of a group's description.
	UnlistedTags bool
	// HiddenIDs gives an instance no ID until it is in service.
	HiddenIDs bool
}

// Emulator is one project in one region. It is safe for concurrent use. Groups go by name or by ID, and a method
// panics for one that does not exist.
type Emulator struct {
	wire.Faults
	options Options
	mux     *http.ServeMux

	mu     sync.Mutex
	ids    int
	groups []*group
	byID   map[string]*group
	// due is no later than the next event of any group.
	due       time.Time
	configs   []*configuration
	flavors   []Flavor
	instances []*Instance
	servers   map[string]*Instance
	policies  []policy
	before    map[string]func()
}

// New returns an Emulator with no groups.
func New(options Options) *Emulator {
	options.LaunchTime = cmp.Or(options.LaunchTime, 30*time.Second)
	options.RemoveTime = cmp.Or(options.RemoveTime, 20*time.Second)
	options.FailTime = cmp.Or(options.FailTime, 5*time.Second)
	options.RetryTime = cmp.Or(options.RetryTime, time.Minute)
	e := &Emulator{
		options: options, byID: map[string]*group{}, flavors: Flavors(), servers: map[string]*Instance{}, before: map[string]func(){},
	}
	e.route()
	return e
}

// lock brings the emulator up to the present.
func (e *Emulator) lock() (unlock func()) {
	e.mu.Lock()
	if now := time.Now(); !now.Before(e.due) {
		e.due = now.Add(time.Hour)
		for g := e.firstDue(); g != nil; g = e.firstDue() {
			if g.due.After(now) {
				e.due = g.due
				break
			}
			e.act(g, g.due)
		}
	}
	return e.mu.Unlock
}

func (e *Emulator) firstDue() (first *group) {
	for _, g := range e.groups {
		if !g.due.IsZero() && (first == nil || g.due.Before(first.due)) {
			first = g
		}
	}
	return first
}

func (e *Emulator) newID() string {
	e.ids++
	// The multiplier spreads the counter over the first digits, in which real IDs differ too.
	return fmt.Sprintf("%08x-%04x-4000-8000-%012x", uint32(e.ids)*2654435761, uint16(e.ids), e.options.Seed)
}
