package speed

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

const (
	families, steps, zones = 12, 6, 3
	// everyZone is the zone of a group that spans all three.
	everyZone = -1
	// mostMachines is every group's maximum.
	mostMachines = 1000
)

// group is a group of on-demand machines of one type, in any cloud.
type group struct {
	name string
	// family and step choose the type, and a cloud with fewer types repeats them. Step 0 has 2 CPUs. Step 1 has 4, and
	// room for 30 pods. Step 5 has about 96.
	family, step int
	zone         int
	size         int
}

// account is an emulated cloud that has some groups.
type account struct {
	// flags name the cloud and select all of the groups.
	flags    []string
	wiring   wiring.Options
	machines func() []kubelet.Machine
	// writes counts the calls so far that change anything.
	writes func() int
	// forget, if set, empties a log of calls that would keep strings of ours alive.
	forget func()
}

// newAccount makes an account whose every call passes through a transport from via.
type newAccount func(groups []group, via func(http.RoundTripper) http.RoundTripper) account

// clouds has an entry for each backend.
var clouds = map[string]newAccount{}

// emptyGroups has one group for each type and zone, before any has two.
func emptyGroups(n int) []group {
	groups := make([]group, n)
	for i := range groups {
		groups[i] = group{name: fmt.Sprint("group-", i), zone: i % zones, step: i / zones % steps, family: i / (zones * steps) % families}
	}
	return groups
}

// busyGroups has ten machines in each group.
func busyGroups(machines int) []group {
	groups := emptyGroups(machines / 10)
	for i := range groups {
		groups[i].step, groups[i].size = 1+groups[i].step%3, 10
	}
	return groups
}

// link is the network between the autoscaler and a cloud.
type link struct {
	latency, calls atomic.Int64
}

func (l *link) setLatency(d time.Duration) { l.latency.Store(int64(d)) }

func (l *link) via(cloud http.RoundTripper) http.RoundTripper { return hop{l, cloud} }

type hop struct {
	*link
	cloud http.RoundTripper
}

func (h hop) RoundTrip(request *http.Request) (*http.Response, error) {
	h.calls.Add(1)
	select {
	case <-time.After(time.Duration(h.latency.Load())):
		return h.cloud.RoundTrip(request)
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func chosen(runs string) bool { return strings.Contains(os.Getenv("SPEED"), runs) }

// scaled gives a tenth of the target's size, that size, and ten times it if that is chosen.
func scaled(size int) []int {
	if chosen("large") {
		return []int{size / 10, size, size * 10}
	}
	return []int{size / 10, size}
}

func onEachCloud(b *testing.B, run func(*testing.B, newAccount)) {
	for _, name := range slices.Sorted(maps.Keys(clouds)) {
		b.Run(name, func(b *testing.B) { run(b, clouds[name]) })
	}
}

func atSizes(b *testing.B, sizes []int, run func(b *testing.B, size int)) {
	for _, size := range sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) { run(b, size) })
	}
}

func onEachCloudAt(b *testing.B, sizes []int, run func(b *testing.B, cloud newAccount, size int)) {
	onEachCloud(b, func(b *testing.B, cloud newAccount) {
		atSizes(b, sizes, func(b *testing.B, size int) { run(b, cloud, size) })
	})
}
