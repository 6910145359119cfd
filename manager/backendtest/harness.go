package backendtest

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Cloud is an emulated cloud, as the suite controls it.
type Cloud interface {
	// Backend returns a backend that selects every group and remembers nothing, as after a restart.
	Backend() manager.Backend
	// AddGroup creates a group of running machines, with a minimum of zero.
	AddGroup(id string, size, maximum int)
	DeleteGroup(id string)
	// Grow adds machines as somebody other than the autoscaler would.
	Grow(id string, n int)
	// Machines returns the provider IDs of the machines that really are starting or running, whatever reads say.
	Machines(id string) []string
	// Leftovers describes whatever a backend has changed for safety and not yet changed back.
	Leftovers(id string) []string

	// SellOut makes every launch fail for lack of capacity, or work again.
	SellOut(on bool)
	// RestockDuringWrite makes capacity return, and requested machines launch, just before the next write that
	// lowers a group takes effect.
	RestockDuringWrite()
	// Lag makes reads show the state of d ago.
	Lag(d time.Duration)
	// LoseReply makes the next write take effect and its reply go missing.
	LoseReply()
	// RefuseWrites makes every write fail, or work again. Writes counts those tried.
	RefuseWrites(on bool)
	Writes() int
}

// settleTime is long enough for any lag to pass and any launch to be retried.
const settleTime = 10 * time.Minute

// Run checks a backend against the contract of manager.Backend. newCloud is called inside a synctest bubble.
func Run(t *testing.T, newCloud func(*testing.T) Cloud) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := newCloud(t)
				c.run(&harness{T: t, Cloud: cloud, backend: cloud.Backend()})
			})
		})
	}
}

// harness drives one group, named by id.
type harness struct {
	*testing.T
	Cloud
	backend manager.Backend
}

const id = "workers"

// start creates the group and lists it, as the manager does before any write. It returns the machines.
func (h *harness) start(size int) []string {
	h.Helper()
	h.AddGroup(id, size, 20)
	time.Sleep(settleTime)
	h.group()
	return h.Machines(id)
}

func (h *harness) list(only ...string) []manager.Group {
	h.Helper()
	listing, err := h.backend.List(h.Context(), only)
	if err != nil {
		h.Fatalf("List: %v", err)
	}
	return listing.Groups
}

func (h *harness) group() manager.Group {
	h.Helper()
	groups := h.list()
	i := slices.IndexFunc(groups, func(g manager.Group) bool { return g.ID == id })
	if i < 0 {
		h.Fatalf("group %s is not listed", id)
	}
	return groups[i]
}

func live(g manager.Group) []string {
	var ids []string
	for _, instance := range g.Instances {
		if instance.State != manager.Deleting {
			ids = append(ids, instance.ProviderID)
		}
	}
	return ids
}

func (h *harness) wantListedSize(want int) {
	h.Helper()
	if g := h.group(); len(live(g))+g.Unfilled != want {
		h.Errorf("listed %d live and %d unfilled machines, want %d in all", len(live(g)), g.Unfilled, want)
	}
}

func (h *harness) launch(n int) manager.Launched {
	h.Helper()
	launched, err := h.backend.Launch(h.Context(), id, manager.Request{Count: n})
	if err != nil {
		h.Fatalf("Launch(%d): %v", n, err)
	}
	return launched
}

func (h *harness) remove(providerIDs ...string) {
	h.Helper()
	gone, err := h.backend.Remove(h.Context(), id, providerIDs, false)
	if err != nil || len(gone) != len(providerIDs) {
		h.Fatalf("Remove(%v) = %v, %v", providerIDs, gone, err)
	}
}

func (h *harness) cancel(n int) int {
	h.Helper()
	withdrawn, err := h.backend.Cancel(h.Context(), id, n)
	if _, unsafe := errors.AsType[*manager.UnsafeError](err); err != nil && !unsafe {
		h.Fatalf("Cancel(%d): %v", n, err)
	}
	return withdrawn
}

// settle lets time pass, with the listings and tidying that the manager would do.
func (h *harness) settle() {
	h.Helper()
	for end := time.Now().Add(settleTime); time.Now().Before(end); time.Sleep(30 * time.Second) {
		if tidier, ok := h.backend.(manager.Tidier); h.group().Untidy && ok {
			if err := tidier.Tidy(h.Context(), id); err != nil {
				h.Errorf("Tidy: %v", err)
			}
		}
	}
	if leftovers := h.Leftovers(id); len(leftovers) > 0 {
		h.Errorf("left behind: %v", leftovers)
	}
}

// wantMachines settles, and checks the number of machines and that each of kept is still among them.
func (h *harness) wantMachines(want int, kept ...string) {
	h.Helper()
	h.settle()
	if got := h.Machines(id); len(got) != want {
		h.Errorf("the group has %d machines, want %d", len(got), want)
	}
	h.wantKept(kept...)
}

func (h *harness) wantKept(kept ...string) {
	h.Helper()
	for _, providerID := range kept {
		if !slices.Contains(h.Machines(id), providerID) {
			h.Errorf("lost %s", providerID)
		}
	}
}
