package manager_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// fake is a backend whose launches stay unfilled until a test fills them.
type fake struct {
	name string

	mu       sync.Mutex
	groups   map[string]*manager.Group
	machines int
	// listErr fails listings, and listDelay holds their answer back.
	listErr   error
	listDelay time.Duration
	cancelErr error
	// refuse makes launches fail at once, and stuck makes a machine's removal fail.
	refuse *manager.Failure
	stuck  string

	lists    int
	launches []int
	removals [][]string
}

var pool = pricing.Pool{Type: "m5.large", Zone: "a", Market: pricing.OnDemand}

func newFake(name string) *fake { return &fake{name: name, groups: map[string]*manager.Group{}} }

func (f *fake) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) add(id string, minimum, size, maximum int) *fake {
	f.with(func() {
		f.groups[id] = &manager.Group{
			ID: id, Min: minimum, Max: maximum, Unfilled: size,
			Spec: &templates.Spec{Group: id, Zones: []templates.Zone{{Name: "a"}}, Candidates: []templates.Candidate{{
				Machine: templates.Machine{Name: pool.Type, Arch: "amd64", CPUs: 2, MemoryMiB: 8192},
			}}},
			Purchase: &pricing.Purchase{Types: []pricing.Shape{{Type: pool.Type}}, Zones: []string{pool.Zone}},
		}
	})
	f.fill(id, size)
	return f
}

func (f *fake) fill(id string, n int) {
	f.with(func() {
		g := f.groups[id]
		for range n {
			f.machines++
			g.Unfilled--
			g.Instances = append(g.Instances,
				manager.Instance{ProviderID: fmt.Sprintf("fake:///a/%s-%d", f.name, f.machines), State: manager.Running, Pool: pool})
		}
	})
}

func (f *fake) unfilled(id string) (n int) {
	f.with(func() { n = f.groups[id].Unfilled })
	return n
}

func (f *fake) Name() string { return f.name }

func (f *fake) List(ctx context.Context, only []string) (listing manager.Listing, err error) {
	var delay time.Duration
	f.with(func() {
		f.lists++
		delay, err = f.listDelay, f.listErr
		for id, g := range f.groups {
			if len(only) == 0 || slices.Contains(only, id) {
				listed := *g
				listed.Instances = slices.Clone(g.Instances)
				listing.Groups = append(listing.Groups, listed)
			}
		}
	})
	select {
	case <-time.After(delay):
		return listing, err
	case <-ctx.Done():
		return manager.Listing{}, ctx.Err()
	}
}

func (f *fake) Launch(_ context.Context, id string, request manager.Request) (launched manager.Launched, _ error) {
	f.with(func() {
		f.launches = append(f.launches, request.Count)
		if launched.Failure = f.refuse; f.refuse == nil {
			launched.Unfilled = request.Count
			f.groups[id].Unfilled += request.Count
		}
	})
	return launched, nil
}

func (f *fake) Remove(_ context.Context, id string, providerIDs []string, _ bool) (gone []string, err error) {
	f.with(func() {
		f.removals = append(f.removals, slices.Clone(providerIDs))
		for _, providerID := range providerIDs {
			if providerID == f.stuck {
				err = fmt.Errorf("%s is stuck", providerID)
				continue
			}
			gone = append(gone, providerID)
			f.groups[id].Instances = slices.DeleteFunc(f.groups[id].Instances, func(i manager.Instance) bool {
				return manager.Key(i.ProviderID) == manager.Key(providerID)
			})
		}
	})
	return gone, err
}

func (f *fake) Cancel(_ context.Context, id string, n int) (withdrawn int, err error) {
	f.with(func() {
		if err = f.cancelErr; err == nil {
			withdrawn = min(n, f.groups[id].Unfilled)
			f.groups[id].Unfilled -= withdrawn
		}
	})
	return withdrawn, err
}

func start(t testing.TB, backends ...manager.Backend) *manager.Manager {
	t.Helper()
	m, err := manager.New(t.Context(), manager.Options{Backends: backends})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

func increase(t *testing.T, m *manager.Manager, id string, n int) {
	t.Helper()
	if err := m.Increase(t.Context(), id, manager.Request{Count: n}); err != nil {
		t.Fatal(err)
	}
}

func wantTarget(t *testing.T, m *manager.Manager, id string, want int) {
	t.Helper()
	if got := m.Snapshot().Group(id).Target; got != want {
		t.Errorf("target of %s is %d, want %d", id, got, want)
	}
}

func providerIDs(m *manager.Manager, id string, placeholders bool) []string {
	var ids []string
	for _, instance := range m.Snapshot().Group(id).Instances {
		if instance.Placeholder == placeholders {
			ids = append(ids, instance.ProviderID)
		}
	}
	return ids
}

func hasFinding(m *manager.Manager, code finding.Code) bool {
	return slices.ContainsFunc(m.Snapshot().Findings(), func(f finding.Finding) bool { return f.Code == code })
}
