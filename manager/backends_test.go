package manager_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

func TestMisconfiguredBackendBesideAHealthyOneSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused := newFake("refused").add("r", 0, 0, 10)
		refused.listErr = &manager.SetupError{Cause: "the token has expired", Remedy: "renew it", Err: errors.New("request 1234")}
		m := start(t, refused, newFake("alive").add("g", 0, 0, 10))
		increase(t, m, "g", 1)
		if found := m.Snapshot().Findings(); len(found) != 1 || found[0].String() != "refused cannot be listed: the token has expired. To fix: renew it" {
			t.Errorf("the findings are %v", found)
		}
		refused.with(func() { refused.listErr = nil })
		time.Sleep(time.Minute)
		if hasFinding(m, "backend-misconfigured") || m.Snapshot().Group("r") == nil {
			t.Errorf("after the fix, the findings are %v", m.Snapshot().Findings())
		}
	})
}

func TestFatalSetUpStopsTheStartBesideAHealthyBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bad := newFake("bad")
		bad.listErr, bad.listDelay = &manager.SetupError{Cause: "the name is ambiguous", Remedy: "give the ID", Fatal: true}, time.Second
		_, err := manager.New(t.Context(), manager.Options{Backends: []manager.Backend{newFake("alive"), bad}})
		if err == nil || !strings.Contains(err.Error(), "the name is ambiguous: give the ID") {
			t.Errorf("got %v", err)
		}
	})
}

func TestMachineCountsInOneBackendOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := newFake("first").add("z", 0, 1, 10), newFake("second").add("a", 0, 1, 10)
		shared := first.groups["z"].Instances[0]
		second.groups["a"].Instances = append(second.groups["a"].Instances, shared)
		m := start(t, first, second)
		wantTarget(t, m, "z", 1)
		wantTarget(t, m, "a", 1)
		if view, _ := m.Snapshot().Lookup(shared.ProviderID); view.ID != "z" || slices.Contains(providerIDs(m, "a", false), shared.ProviderID) {
			t.Errorf("the machine is in %s, and a has %v", view.ID, providerIDs(m, "a", false))
		}
		if m.Remove(t.Context(), "a", []string{shared.ProviderID}, true) == nil || !hasFinding(m, "machine-in-two-groups") {
			t.Errorf("the second backend may remove it, or nothing is reported: %v", m.Snapshot().Findings())
		}
	})
}
