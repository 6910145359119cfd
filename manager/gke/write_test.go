package gke_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	container "google.golang.org/api/container/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
)

func (s *scene) wantNoWrites() {
	s.Helper()
	before := s.cloud.Writes()
	_, launchErr := s.backend.Launch(s.Context(), id("workers"), manager.Request{Count: 1})
	_, removeErr := s.backend.Remove(s.Context(), id("workers"), machines(s.cloud, "workers"), true)
	_, cancelErr := s.backend.Cancel(s.Context(), id("workers"), 1)
	if n := s.cloud.Writes() - before; n > 0 || launchErr == nil || removeErr == nil || cancelErr == nil {
		s.Errorf("made %d writes, with the errors %v, %v and %v", n, launchErr, removeErr, cancelErr)
	}
}

func TestGuardsHoldEvenBeforeTheNextListing(t *testing.T) {
	edit := func(change func(*container.NodePool)) func(*gkeemu.Emulator) {
		return func(e *gkeemu.Emulator) { e.EditPool("workers", change) }
	}
	for name, c := range map[string]struct {
		change func(*gkeemu.Emulator)
		want   finding.Code
	}{
		"GKE's autoscaling": {func(e *gkeemu.Emulator) { e.SetAutoscaling("workers", true) }, gke.CodeGKEAutoscaling},
		"surge upgrade":     {edit(func(p *container.NodePool) { p.Status = "RECONCILING" }), gke.CodePoolBusy},
		"blue-green":        {func(e *gkeemu.Emulator) { e.StartBlueGreen("workers") }, gke.CodePoolBusy},
		"broken":            {edit(func(p *container.NodePool) { p.Status = "ERROR" }), gke.CodePoolBusy},
		"queued": {edit(func(p *container.NodePool) {
			p.QueuedProvisioning = &container.QueuedProvisioning{Enabled: true}
		}), gke.CodePoolUnsupported},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				s.workers(gkeemu.Pool{Size: 2})
				c.change(s.cloud)
				s.wantNoWrites()
				g := s.group("workers")
				if s.wantCodes(g.Findings, c.want); g.ReadOnly == "" || g.Spec == nil {
					t.Errorf("listed %+v, want it described and read-only", g)
				}
			})
		})
	}
}

func TestAPoolWithoutLimitsIsReadOnly(t *testing.T) {
	play(t, func(s *scene) {
		s.cloud.AddPool(gkeemu.Pool{Name: "workers", Size: 2})
		s.start(gke.Options{}, "gke:pool=workers")
		s.wantCodes(s.group("workers").Findings, gke.CodeNoLimits)
		s.wantNoWrites()
	})
}

func TestAGroupKeepsItsIDThroughABlueGreenUpgrade(t *testing.T) {
	play(t, func(s *scene) {
		before := s.workers(gkeemu.Pool{Size: 2})
		s.cloud.StartBlueGreen("workers")
		time.Sleep(time.Minute)
		during, outdated := s.group("workers"), 0
		for _, instance := range during.Instances {
			if instance.Outdated {
				outdated++
			}
		}
		if len(during.Instances) != 4 || outdated != 2 || during.Spec.Revision == before.Spec.Revision {
			t.Errorf("listed %+v, want two old and two new machines", during)
		}
		s.cloud.FinishBlueGreen("workers")
		s.list()
		if s.launch(1); s.cloud.Target("workers") != 3 {
			t.Errorf("the target is %d", s.cloud.Target("workers"))
		}
	})
}

func TestFailuresAreClassed(t *testing.T) {
	for code, want := range map[string]manager.FailureClass{
		"ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS": manager.Capacity, "QUOTA_EXCEEDED": manager.Quota,
		"IP_SPACE_EXHAUSTED": manager.Subnet, "PERMISSIONS_ERROR": manager.Configuration,
	} {
		play(t, func(s *scene) {
			s.workers(gkeemu.Pool{Fallbacks: []string{"e2-standard-4"}})
			s.cloud.FailNextOperation(code)
			refused := s.launch(2)
			s.cloud.FailLaunches("workers", code)
			s.launch(2)
			time.Sleep(time.Minute)
			g := s.group("workers")
			if refused.Unfilled != 0 || g.Unfilled != 2 {
				t.Errorf("%s: %d and %d are unfilled, want 0 and 2", code, refused.Unfilled, g.Unfilled)
			}
			for _, f := range []*manager.Failure{refused.Failure, g.Failure} {
				if f == nil || f.Class != want || (len(f.SoldOut) == 2) != (want == manager.Capacity) {
					t.Fatalf("%s: got %+v", code, f)
				}
			}
			if time.Sleep(time.Minute); !s.group("workers").Failure.At.Equal(g.Failure.At) {
				t.Errorf("%s: a lasting failure is dated anew", code)
			}
		})
	}
}

func TestAWithdrawalSparesAMachineThatTheGroupDoesNotShowYet(t *testing.T) {
	for _, denied := range [][]string{nil, {gkeemu.GetInstance}} {
		play(t, func(s *scene) {
			s.workers(gkeemu.Pool{})
			s.cloud.FailLaunches("workers", gkeemu.StockOut)
			s.launch(1)
			time.Sleep(5 * time.Minute)
			s.cloud.SetReadLag(2 * time.Minute)
			s.cloud.FailLaunches("workers", "")
			s.cloud.Deny(denied...)
			time.Sleep(90 * time.Second)
			n, err := s.backend.Cancel(s.Context(), id("workers"), 1)
			if _, unsafe := errors.AsType[*manager.UnsafeError](err); n != 0 || !unsafe || len(machines(s.cloud, "workers")) != 1 {
				t.Errorf("Cancel = %d, %v, which leaves %v", n, err, machines(s.cloud, "workers"))
			}
		})
	}
}

func TestTheMinimumHolds(t *testing.T) {
	play(t, func(s *scene) {
		s.cloud.AddPool(gkeemu.Pool{Name: "workers", Size: 3})
		s.start(gke.Options{}, "gke:pool=*,min=2,max=9")
		s.list()
		first := machines(s.cloud, "workers")
		if gone, err := s.backend.Remove(s.Context(), id("workers"), first, false); len(gone) != 1 || err == nil {
			t.Errorf("Remove = %v, %v, want one and an error", gone, err)
		}

		s.cloud.FailLaunches("workers", gkeemu.StockOut)
		if gone, err := s.backend.Remove(s.Context(), id("workers"), first, true); len(gone) != 3 || err != nil || s.cloud.Target("workers") != 2 {
			t.Errorf("forced Remove = %v, %v, with a target of %d; want both replaced", gone, err, s.cloud.Target("workers"))
		}

		s.launch(1)
		n, err := s.backend.Cancel(s.Context(), id("workers"), 3)
		if _, unsafe := errors.AsType[*manager.UnsafeError](err); n != 1 || !unsafe {
			t.Errorf("Cancel = %d, %v, want 1 and the minimum", n, err)
		}
	})
}

func TestAPreemptedMachineStillHoldsItsPlaceInTheMinimum(t *testing.T) {
	play(t, func(s *scene) {
		s.cloud.AddPool(gkeemu.Pool{Name: "workers", Size: 1, Spot: true})
		s.start(gke.Options{}, "gke:pool=*,min=1,max=9")
		providerID := s.group("workers").Instances[0].ProviderID
		s.cloud.FailLaunches("workers", gkeemu.StockOut)
		s.cloud.Preempt(manager.Key(providerID))
		time.Sleep(time.Minute)
		if gone, err := s.backend.Remove(s.Context(), id("workers"), []string{providerID}, false); err == nil || s.cloud.Target("workers") != 1 {
			t.Errorf("Remove = %v, %v, with a target of %d", gone, err, s.cloud.Target("workers"))
		}
	})
}

func TestWritesWithoutAnyAnswerCountAgainstTheLimits(t *testing.T) {
	play(t, func(s *scene) {
		s.cloud.AddPool(gkeemu.Pool{Name: "workers", Size: 3})
		s.start(gke.Options{}, "gke:pool=*,min=2,max=8")
		s.list()
		first := machines(s.cloud, "workers")
		s.cloud.SetReadLag(time.Minute)

		s.cloud.Fail(6, wire.LostReply, gkeemu.DeleteInstances)
		for _, providerID := range first[:2] {
			if gone, err := s.backend.Remove(s.Context(), id("workers"), []string{providerID}, false); len(gone) > 0 || err == nil {
				t.Errorf("Remove = %v, %v", gone, err)
			}
		}
		s.cloud.Fail(6, wire.LostReply, gkeemu.CreateInstances)
		if _, err := s.backend.Launch(s.Context(), id("workers"), manager.Request{Count: 4}); err == nil || s.cloud.Target("workers") != 6 {
			t.Errorf("got %v and a target of %d, want an error and 6", err, s.cloud.Target("workers"))
		}
		if s.launch(4); s.cloud.Target("workers") > 8 {
			t.Errorf("the target is %d", s.cloud.Target("workers"))
		}
	})
}

func TestAFailedOperationRemovesNothing(t *testing.T) {
	play(t, func(s *scene) {
		s.workers(gkeemu.Pool{Size: 1})
		s.cloud.FailNextOperation("INTERNAL_ERROR")
		gone, err := s.backend.Remove(s.Context(), id("workers"), machines(s.cloud, "workers"), false)
		if len(gone) > 0 || err == nil || s.group("workers").Instances[0].State != manager.Running {
			t.Errorf("Remove = %v, %v", gone, err)
		}
	})
}

func TestAnAbandonedMachineIsNotCalledGone(t *testing.T) {
	play(t, func(s *scene) {
		s.workers(gkeemu.Pool{Size: 2})
		first := machines(s.cloud, "workers")
		s.cloud.Abandon(manager.Key(first[0]))
		if gone, err := s.backend.Remove(s.Context(), id("workers"), first, false); !slices.Equal(gone, first[1:]) || err == nil {
			t.Errorf("Remove = %v, %v", gone, err)
		}
	})
}

func TestLargeWritesAreSplit(t *testing.T) {
	play(t, func(s *scene) {
		s.cloud.AddPool(gkeemu.Pool{Name: "workers"})
		s.start(gke.Options{}, "gke:pool=*,max=2000")
		s.list()
		s.launch(1200)
		time.Sleep(time.Minute)
		all := machines(s.cloud, "workers")
		if gone, err := s.backend.Remove(s.Context(), id("workers"), all, false); len(gone) != 1200 || err != nil || s.cloud.Writes() != 4 {
			t.Errorf("removed %d of %d in %d writes: %v", len(gone), len(all), s.cloud.Writes(), err)
		}
	})
}
