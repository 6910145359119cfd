package manager_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

func TestPlaceholdersAreStableAndNeverReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 0, 1, 10)
		m := start(t, f)
		increase(t, m, "g", 3)
		wantTarget(t, m, "g", 4)
		first := providerIDs(m, "g", true)

		f.fill("g", 1)
		time.Sleep(time.Second)
		wantTarget(t, m, "g", 4)
		if diff := cmp.Diff(first[1:], providerIDs(m, "g", true)); diff != "" {
			t.Error(diff)
		}

		increase(t, m, "g", 1)
		if newest := providerIDs(m, "g", true)[2]; slices.Contains(first, newest) {
			t.Errorf("%s was used before", newest)
		}
		if got := m.Snapshot().Group("g").Unasked; got != 1 {
			t.Errorf("%d machines count as unasked, want only the first", got)
		}
	})
}

func TestIncreaseKeepsToTheLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 0, 1, 3)
		m := start(t, f)
		for _, c := range []struct {
			group string
			n     int
		}{{"g", 0}, {"g", -1}, {"g", 3}, {"absent", 1}} {
			if err := m.Increase(t.Context(), c.group, manager.Request{Count: c.n}); err == nil {
				t.Errorf("%s grew by %d", c.group, c.n)
			}
		}
		if len(f.launches) > 0 {
			t.Errorf("launched %v", f.launches)
		}
	})
}

func TestListingInFlightDoesNotUndoAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 0, 2, 10)
		m := start(t, f)
		f.with(func() { f.listDelay = 5 * time.Second })
		time.Sleep(31 * time.Second)

		increase(t, m, "g", 3)
		victim := providerIDs(m, "g", false)[0]
		if err := m.Remove(t.Context(), "g", []string{victim}, false); err != nil {
			t.Fatal(err)
		}
		for range 20 {
			wantTarget(t, m, "g", 4)
			if !m.Snapshot().Gone(victim) {
				t.Fatal("the removed machine is back")
			}
			time.Sleep(time.Second)
		}
	})
}

func TestRefusedLaunchStaysUntilDeletedAndWarnsOtherGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 2, 0, 10).add("twin", 0, 0, 10).add("spot", 0, 0, 10)
		f.groups["spot"].Purchase.SpotPercent = 100
		f.refuse = &manager.Failure{Class: manager.Capacity, Message: "none left", At: time.Now(), SoldOut: []pricing.Pool{pool}}
		m := start(t, f)
		increase(t, m, "g", 2)
		time.Sleep(time.Minute)

		wantTarget(t, m, "g", 2)
		if got := m.Snapshot().Group("g").Instances[0].Failure; got != f.refuse {
			t.Errorf("the placeholder's failure is %v", got)
		}
		if twin, spot := m.Snapshot().Group("twin").MaxSize(), m.Snapshot().Group("spot").MaxSize(); twin != 0 || spot != 10 {
			t.Errorf("the twin may grow to %d and the spot group to %d, want 0 and 10", twin, spot)
		}
		if err := m.Remove(t.Context(), "g", providerIDs(m, "g", true), false); err != nil {
			t.Errorf("deleting placeholders at the minimum: %v", err)
		}
		wantTarget(t, m, "g", 0)

		time.Sleep(manager.SoldOutFor)
		if got := m.Snapshot().Group("twin").MaxSize(); got != 10 {
			t.Errorf("the twin may still only grow to %d", got)
		}
	})
}

func TestWithdrawIsClampedToPlaceholders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 0, 0, 10)
		m := start(t, f)
		increase(t, m, "g", 10)
		f.fill("g", 9)
		time.Sleep(time.Second)
		m.Withdraw("g", 10)
		wantTarget(t, m, "g", 9)
		synctest.Wait()
		if f.unfilled("g") != 0 || len(f.removals) > 0 {
			t.Errorf("%d unfilled, removals %v", f.unfilled("g"), f.removals)
		}
	})
}

func TestUnsafeWithdrawalStandsHiddenAndIsUsedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 0, 2, 10)
		f.cancelErr = &manager.UnsafeError{Reason: "racy", Remedy: "allow more"}
		m := start(t, f)
		increase(t, m, "g", 3)
		m.Withdraw("g", 3)
		time.Sleep(2 * time.Minute)
		wantTarget(t, m, "g", 2)
		if f.unfilled("g") != 3 || !hasFinding(m, "request-left-standing") {
			t.Errorf("%d unfilled, findings %v", f.unfilled("g"), m.Snapshot().Findings())
		}

		increase(t, m, "g", 2)
		increase(t, m, "g", 2)
		wantTarget(t, m, "g", 6)
		if diff := cmp.Diff([]int{3, 1}, f.launches); diff != "" {
			t.Error(diff)
		}

		m.Withdraw("g", 4)
		synctest.Wait()
		f.fill("g", 1)
		f.with(func() { f.cancelErr = nil })
		time.Sleep(time.Minute)
		wantTarget(t, m, "g", 3)
		if f.unfilled("g") != 0 || hasFinding(m, "request-left-standing") {
			t.Errorf("%d unfilled, findings %v", f.unfilled("g"), m.Snapshot().Findings())
		}
	})
}

func TestRemovalsAreBatchedAndFailOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 0, 100, 100)
		m := start(t, f)
		ids := providerIDs(m, "g", false)
		f.stuck = ids[7]
		var wg sync.WaitGroup
		for _, id := range ids {
			wg.Go(func() {
				if err := m.Remove(t.Context(), "g", []string{id}, false); (err != nil) != (id == f.stuck) {
					t.Errorf("removing %s: %v", id, err)
				}
			})
		}
		wg.Wait()
		wantTarget(t, m, "g", 1)
		if err := m.Remove(t.Context(), "g", ids[:5], false); err != nil || len(f.removals) != 1 {
			t.Errorf("after a repeat: %d calls, error %v", len(f.removals), err)
		}
	})
}

func TestRemovalsTogetherKeepTheMinimumUnlessForced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake("x").add("g", 3, 5, 10).add("other", 0, 1, 10)
		m := start(t, f)
		ids := providerIDs(m, "g", false)
		var wg sync.WaitGroup
		for _, id := range ids {
			wg.Go(func() { _ = m.Remove(t.Context(), "g", []string{id}, false) })
		}
		wg.Wait()
		wantTarget(t, m, "g", 3)

		if err := m.Remove(t.Context(), "g", providerIDs(m, "other", false), true); err == nil || !strings.Contains(err.Error(), "group other") {
			t.Errorf("removing another group's machine: %v", err)
		}
		if err := m.Remove(t.Context(), "g", ids, true); err != nil {
			t.Error(err)
		}
		wantTarget(t, m, "g", 0)
		wantTarget(t, m, "other", 1)
	})
}
