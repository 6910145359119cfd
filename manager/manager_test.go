package manager_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

var errThrottled = errors.New("throttled")

func TestStartWaitsOutThrottling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 0, 1, 10)
		f.listErr = errThrottled
		time.AfterFunc(2*time.Minute, func() { f.with(func() { f.listErr = nil }) })
		wantTarget(t, start(t, f), "g", 1)
		if f.lists < 4 || f.lists > 15 {
			t.Errorf("listed %d times in two minutes, want a back-off", f.lists)
		}
	})
}

func TestStartFailsWhenMisconfigured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x")
		f.listErr = fmt.Errorf("%w: denied", manager.ErrMisconfigured)
		if _, err := manager.New(t.Context(), manager.Options{Backends: []manager.Backend{f}}); !errors.Is(err, f.listErr) {
			t.Errorf("got %v", err)
		}
	})
}

func TestStartDoesNotWaitForADeadBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dead := newFake("dead")
		dead.listDelay = time.Hour
		increase(t, start(t, dead, newFake("alive").add("g", 0, 0, 10)), "g", 1)
	})
}

func TestStaleBackendKeepsItsSizeWhileOthersScale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dead, alive := newFake("dead").add("d", 0, 2, 10), newFake("alive").add("a", 0, 0, 10)
		m := start(t, dead, alive)
		dead.with(func() { dead.listErr = errThrottled })
		time.Sleep(manager.MaxAge - time.Minute)
		increase(t, m, "d", 1)

		time.Sleep(2 * time.Minute)
		if v := m.Snapshot().Group("d"); v.MinSize() != 3 || v.MaxSize() != 3 || !hasFinding(m, "backend-stale") {
			t.Errorf("limits %d to %d, findings %v", v.MinSize(), v.MaxSize(), m.Snapshot().Findings())
		}
		if m.Increase(t.Context(), "d", manager.Request{Count: 1}) == nil || m.Remove(t.Context(), "d", providerIDs(m, "d", false), true) == nil {
			t.Error("a write to the stale backend went through")
		}
		increase(t, m, "a", 1)

		dead.with(func() { dead.listErr = nil })
		time.Sleep(time.Minute)
		increase(t, m, "d", 1)
	})
}

func TestGroupsComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, g := newFake("x").add("old", 0, 1, 10), newFake("y")
		m := start(t, f, g)
		machine := providerIDs(m, "old", false)[0]
		f.add("new", 0, 2, 10).with(func() { delete(f.groups, "old") })
		time.Sleep(time.Minute)
		g.add("new", 0, 5, 10)
		time.Sleep(time.Minute)

		wantTarget(t, m, "new", 2)
		if view, _ := m.Snapshot().Lookup(machine); view != nil || m.Snapshot().Gone(machine) {
			t.Error("a machine of a group that is no longer selected should be a stranger, not gone")
		}
		if !hasFinding(m, "duplicate-group") {
			t.Errorf("findings %v", m.Snapshot().Findings())
		}
	})
}

func TestInstancesTakeTheSpellingOfTheirNodes(t *testing.T) {
	for _, spelling := range []string{"fake:///x-1", "fake:////x-1", "fake://a/x-1", "fake:///use1-az1/x-1"} {
		synctest.Test(t, func(t *testing.T) {
			m := start(t, newFake("x").add("g", 0, 1, 10))
			m.Respell([]*apiv1.Node{{Spec: apiv1.NodeSpec{ProviderID: spelling}}, {}})
			time.Sleep(time.Minute)
			if got := providerIDs(m, "g", false)[0]; got != spelling {
				t.Errorf("the instance is %s, want %s", got, spelling)
			}
		})
	}
}

func TestReadOnlyManagerNeverWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 0, 1, 10)
		f.groups["g"].Unfilled = 1
		m, err := manager.New(t.Context(), manager.Options{Backends: []manager.Backend{f}, ReadOnly: true})
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		m.Withdraw("g", 1)
		time.Sleep(time.Minute)
		if m.Increase(t.Context(), "g", manager.Request{Count: 1}) == nil || f.unfilled("g") != 1 {
			t.Error("a write went through")
		}
	})
}

func TestOverrideTagsShapeTheTemplate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const key = "k8s.io/cluster-autoscaler/node-template/label/team"
		f := newFake("x").add("g", 0, 0, 10)
		f.groups["g"].Spec.Tags = map[string]string{key: "red"}
		m, err := manager.New(t.Context(), manager.Options{
			Backends: []manager.Backend{f}, Tags: func(string) map[string]string { return map[string]string{key: "blue"} },
		})
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		if got := m.Snapshot().Group("g").Template.Node.Labels["team"]; got != "blue" {
			t.Errorf("team is %q", got)
		}
	})
}

func BenchmarkLookup(b *testing.B) {
	f := newFake("x")
	for i := range 500 {
		f.add(fmt.Sprint("g", i), 0, 10, 20)
	}
	m := start(b, f)
	b.ReportAllocs()
	for b.Loop() {
		m.Snapshot().Lookup("fake:///a/x-2500")
	}
}
