package backendtest

import (
	"context"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const lag = 20 * time.Second

var cases = []struct {
	name string
	run  func(*harness)
}{
	{"a group is listed with its machines and what it launches", func(h *harness) {
		machines := h.start(2)
		g := h.group()
		if got := live(g); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(machines))) {
			h.Errorf("listed %v, want %v", got, machines)
		}
		if g.Min != 0 || g.Max != 20 || g.Unfilled != 0 || g.Failure != nil || g.ReadOnly+g.NoLaunch != "" {
			h.Errorf("listed %+v, want a healthy group of 0 to 20", g)
		}
		if g.Spec == nil || len(g.Spec.Candidates) == 0 || g.Purchase == nil || len(g.Purchase.Types) == 0 {
			h.Errorf("listed spec %+v and purchase %+v, want machine types in both", g.Spec, g.Purchase)
		}
	}},
	{"a listing can be narrowed, and leaves out groups that are gone", func(h *harness) {
		h.start(1)
		h.AddGroup("other", 0, 5)
		if got := h.list("other"); len(got) != 1 || got[0].ID != "other" {
			h.Errorf("listed %d groups, want only other", len(got))
		}
		h.DeleteGroup("other")
		time.Sleep(settleTime)
		if got := h.list(); len(got) != 1 {
			h.Errorf("listed %d groups, want 1", len(got))
		}
	}},
	{"a listing never writes", func(h *harness) {
		h.start(2)
		h.SellOut(true)
		h.cancel(h.launch(1).Unfilled)
		h.RefuseWrites(true)
		before := h.Writes()
		h.backend = h.Backend()
		for range 3 {
			h.group()
			time.Sleep(settleTime)
		}
		if n := h.Writes() - before; n != 0 {
			h.Errorf("made %d writes", n)
		}
	}},
	{"a launch from zero adds machines", func(h *harness) {
		h.start(0)
		if launched := h.launch(3); len(launched.Instances)+launched.Unfilled != 3 || launched.Failure != nil {
			h.Errorf("launched %+v, want 3", launched)
		}
		h.wantListedSize(3)
		h.wantMachines(3)
	}},
	{"a launch adds to what somebody else has added", func(h *harness) {
		h.start(1)
		h.Grow(id, 9)
		time.Sleep(time.Minute)
		theirs := h.Machines(id)
		h.launch(1)
		h.wantMachines(11, theirs...)
	}},
	{"a launch never passes the maximum", func(h *harness) {
		kept := h.start(1)
		h.Grow(id, 18)
		if launched := h.launch(3); len(launched.Instances)+launched.Unfilled != 1 || launched.Failure == nil {
			h.Errorf("launched %+v, want 1 and a failure", launched)
		}
		h.wantMachines(20, kept...)
	}},
	{"writes add up while reads lag", func(h *harness) {
		machines := h.start(3)
		h.Lag(lag)
		h.launch(5)
		h.wantListedSize(8)
		h.remove(machines[0])
		h.wantListedSize(7)
		h.launch(1)
		h.wantListedSize(8)
		h.wantMachines(8, machines[1:]...)
	}},
	{"a launch whose reply is lost buys once", func(h *harness) {
		kept := h.start(2)
		h.Lag(lag)
		h.LoseReply()
		_, _ = h.backend.Launch(h.Context(), id, manager.Request{Count: 4}) // It may or may not own up to the doubt.
		h.launch(1)
		h.wantMachines(7, kept...)
	}},
	{"a failed launch gives the cloud's reason and the empty pool", func(h *harness) {
		h.start(0)
		h.SellOut(true)
		failure := h.launch(1).Failure
		for end := time.Now().Add(time.Minute); failure == nil && time.Now().Before(end); time.Sleep(time.Second) {
			failure = h.group().Failure
		}
		if failure == nil || failure.Class != manager.Capacity || failure.Message == "" || len(failure.SoldOut) == 0 {
			h.Errorf("got failure %+v, want a lack of capacity", failure)
		}
	}},
	{"an old failure does not condemn a new launch", func(h *harness) {
		h.start(0)
		h.SellOut(true)
		unfilled := h.launch(1).Unfilled
		time.Sleep(lag)
		h.cancel(unfilled)
		h.SellOut(false)
		time.Sleep(lag)
		if launched := h.launch(1); launched.Failure != nil || h.group().Failure != nil {
			h.Errorf("got failures %+v and %+v", launched.Failure, h.group().Failure)
		}
	}},
	{"a removal takes exactly the named machines", func(h *harness) {
		machines := h.start(5)
		h.remove(machines[1:4]...)
		h.wantListedSize(2)
		h.wantMachines(2, machines[0], machines[4])
	}},
	{"a repeated removal changes nothing", func(h *harness) {
		machines := h.start(4)
		h.Lag(lag)
		h.remove(machines[0])
		h.remove(machines[0])
		h.remove(machines[:2]...)
		time.Sleep(settleTime)
		h.remove(machines[0])
		h.wantMachines(2, machines[2:]...)
	}},
	{"a removal whose reply is lost happens once", func(h *harness) {
		machines := h.start(3)
		h.Lag(lag)
		h.LoseReply()
		for range 3 {
			_, _ = h.backend.Remove(h.Context(), id, machines[:1], false) // It may or may not own up to the doubt.
		}
		h.wantMachines(2, machines[1:]...)
	}},
	{"a refused removal is an error", func(h *harness) {
		machines := h.start(2)
		h.RefuseWrites(true)
		if gone, err := h.backend.Remove(h.Context(), id, machines, false); err == nil || len(gone) > 0 {
			h.Errorf("Remove = %v, %v, want an error", gone, err)
		}
		h.wantListedSize(2)
	}},
	{"an empty group's unfilled capacity is withdrawn", func(h *harness) {
		h.start(0)
		h.SellOut(true)
		h.Lag(lag)
		unfilled := h.launch(3).Unfilled
		if n := h.cancel(10); n != unfilled {
			h.Errorf("withdrew %d, want %d", n, unfilled)
		}
		h.wantListedSize(0)
		h.SellOut(false)
		h.wantMachines(0)
	}},
	{"a withdrawal leaves a full group alone", func(h *harness) {
		kept := h.start(2)
		if n := h.cancel(2); n != 0 {
			h.Errorf("withdrew %d", n)
		}
		h.wantMachines(2, kept...)
	}},
	{"a withdrawal that races with a late launch costs no machine, even across a restart", func(h *harness) {
		kept := h.start(2)
		h.SellOut(true)
		h.launch(1)
		time.Sleep(lag)
		h.RestockDuringWrite()
		h.cancel(1)
		h.backend = h.Backend()
		h.settle()
		h.wantKept(kept...)
	}},
	{"a call ends with its context", func(h *harness) {
		h.start(1)
		ctx, cancel := context.WithCancel(h.Context())
		cancel()
		if _, err := h.backend.List(ctx, nil); err == nil {
			h.Error("List succeeded")
		}
		if _, err := h.backend.Launch(ctx, id, manager.Request{Count: 1}); err == nil {
			h.Error("Launch succeeded")
		}
		h.wantMachines(1)
	}},
}
