package huawei_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	emu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/huawei"
)

// Whatever the order of writes, the lag and the faults, the group ends with exactly what was asked for.
func TestWritesAddUp(t *testing.T) {
	for seed := range uint64(15) {
		dice := rand.New(rand.NewPCG(seed, 0))
		coin := func() bool { return dice.IntN(2) == 0 }
		play(t, emu.Quirks{LocksResize: coin(), LateDecrement: coin(), LargeBatches: coin(), HiddenIDs: coin()}, func(t *testing.T, s *scene) {
			kept := s.startWith(emu.Group{Desired: 40})
			s.SetReadLag(time.Duration(dice.IntN(50)) * time.Second)
			size := len(kept)
			for range 12 {
				switch n := 1 + dice.IntN(12); dice.IntN(5) {
				case 0, 1:
					s.grow(n)
					size += n
				case 2:
					n = min(n, len(kept))
					s.must(s.remove(kept[:n]...))
					kept, size = kept[n:], size-n
				case 3:
					s.Fail(1+dice.IntN(2), []wire.Fault{wire.LostReply, wire.Throttled, wire.Unavailable}[dice.IntN(3)], emu.UpdateGroup, emu.BatchAction)
				case 4:
					s.Lock(id, time.Duration(n)*5*time.Second)
				}
				if time.Sleep(time.Duration(dice.IntN(30)) * time.Second); s.view().Target != size {
					t.Fatalf("seed %d: the target is %d, want %d", seed, s.view().Target, size)
				}
			}
			if s.wantAtRest(size, kept...); t.Failed() {
				t.Fatalf("seed %d", seed)
			}
		})
	}
}

// strand leaves the group one machine short, with the autoscaler about to give up on it.
func (s *scene) strand() {
	s.FailLaunches(id, emu.SoldOut, 0)
	s.grow(1)
	time.Sleep(20 * time.Second)
}

func TestWithdrawalKeepsTheOwnersProtection(t *testing.T) {
	playEachWay(t, func(t *testing.T, s *scene) {
		kept := s.startWith(emu.Group{Desired: 12})
		s.EditInstance(kept[5], func(i *emu.Instance) { i.Protected = true })
		s.strand()
		s.manager.Withdraw(id, 1)
		time.Sleep(time.Second)
		if left := s.Leftovers(id); len(left) != 13 || s.Group(id).Desired != 12 {
			t.Errorf("%d are desired with %v, want 12 that are all protected", s.Group(id).Desired, left)
		}
		s.start()
		s.wantAtRest(12, kept...)
		if left := s.Leftovers(id); !slices.Equal(left, []string{"the protection of " + kept[5]}) {
			t.Errorf("left %v, want only the owner's protection", left)
		}
	})
}

func TestWithdrawalThatIsUnsafeIsLeftStanding(t *testing.T) {
	protect := func(i *emu.Instance) { i.Protected = true }
	for name, arrange := range map[string]func(*scene, []string){
		"tags denied": func(s *scene, _ []string) { s.Deny(emu.ChangeTags) },
		"standby":     func(s *scene, ids []string) { s.EditInstance(ids[0], func(i *emu.Instance) { i.State = emu.Standby }) },
		"no room for a tag": func(s *scene, _ []string) {
			s.Edit(id, func(g *emu.Group) {
				for _, key := range strings.Split("abcdefghi", "") {
					g.Tags[key] = "x"
				}
			})
		},
		"many protected": func(s *scene, ids []string) {
			for _, id := range ids[:5] {
				s.EditInstance(id, protect)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
				arrange(s, s.startWith(emu.Group{Desired: 6}))
				s.strand()
				desired, left := s.Group(id).Desired, s.Leftovers(id)
				s.manager.Withdraw(id, 1)
				time.Sleep(5 * time.Minute)
				if s.Group(id).Desired != desired || !slices.Equal(s.Leftovers(id), left) {
					t.Errorf("%d are desired with %v, want no change", s.Group(id).Desired, s.Leftovers(id))
				}
				s.wantFinding("request-left-standing", true)
			})
		})
	}
}

func TestWithdrawalNeedsProtection(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		s.startWith(emu.Group{Desired: 1})
		s.strand()
		s.Deny(emu.BatchAction)
		s.manager.Withdraw(id, 1)
		time.Sleep(5 * time.Minute)
		if s.wantFinding("request-left-standing", true); s.Group(id).Desired != 2 {
			t.Error("the group was lowered with its machine unprotected")
		}
		s.Deny()
		if s.wantAtRest(1); len(s.Leftovers(id)) > 0 {
			t.Errorf("left %v", s.Leftovers(id))
		}
	})
}

func TestLateMachineIsKept(t *testing.T) {
	for size := range 2 {
		playEachWay(t, func(t *testing.T, s *scene) {
			s.startWith(emu.Group{Desired: size})
			s.strand()
			// The launch begins and ends between two full listings.
			time.Sleep(12 * time.Second)
			s.SetReadLag(5 * time.Second)
			suiteCloud{s.cloud}.RestockDuringWrite()
			s.manager.Withdraw(id, 1)
			s.wantAtRest(size + 1)
			if all, left := s.AllInstances(), s.Leftovers(id); len(all) != size+1 || len(left) > 0 {
				t.Errorf("%d machines were launched and %v is left, want %d and nothing", len(all), left, size+1)
			}
		})
	}
}

func TestBrokenMachineIsReplacedAtTheMinimum(t *testing.T) {
	playEachWay(t, func(t *testing.T, s *scene) {
		machines := s.startWith(emu.Group{Min: 2, Max: 3})
		if _, err := s.backend.Remove(t.Context(), id, machines[:1], false); err == nil {
			t.Error("a plain removal went below the minimum")
		}
		s.must(s.manager.Remove(t.Context(), id, machines[:1], true))
		if s.wantAtRest(2, machines[1]); slices.Contains(s.machines(id), machines[0]) {
			t.Error("the broken machine is still there")
		}
	})
}

func TestRemovalLeavesWhatItCannotDelete(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		machines := s.startWith(emu.Group{Min: 1, Desired: 2, Max: 9})
		s.EditInstance(machines[0], func(i *emu.Instance) { i.Manual = true })
		s.start()
		if view := s.view(); view.Target != 1 || view.Min != 0 || view.Max != 8 {
			t.Errorf("size %d of %d to %d, want 1 of 0 to 8", view.Target, view.Min, view.Max)
		}
		s.wantFinding(huawei.CodeManualInstance, true)
		s.grow(1)
		for _, machine := range []string{machines[0], s.machines(id)[2]} {
			if s.remove(machine) == nil {
				t.Errorf("the removal of %+v was accepted", s.Instance(machine))
			}
		}
		s.wantAtRest(3, machines...)
	})
}

// The core uncordons all the nodes of a call that fails.
func TestFailedRemovalLeavesNothingQueued(t *testing.T) {
	for _, arrange := range []func(*scene){
		func(s *scene) { s.Lock(id, time.Minute) },
		func(s *scene) { s.Fail(1, wire.Unavailable, emu.BatchAction) },
	} {
		play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
			machines := s.startWith(emu.Group{Min: 1, Desired: 2})
			arrange(s)
			if gone, err := s.backend.Remove(t.Context(), id, machines, false); err == nil || len(gone) > 0 {
				t.Errorf("Remove = %v, %v, want only an error", gone, err)
			}
			s.wantAtRest(2, machines...)
		})
	}
}

func TestOneRefusedMachineHoldsUpNoOther(t *testing.T) {
	play(t, emu.Quirks{}, func(_ *testing.T, s *scene) {
		machines := s.startWith(emu.Group{Desired: 9})
		s.FailLaunches(id, emu.SoldOut, 0)
		s.Before(emu.BatchAction, func() {
			s.EditInstance(machines[0], func(i *emu.Instance) { i.State = emu.Standby })
		})
		s.must(s.remove(machines[:8]...))
		s.wantAtRest(1, machines[8])
	})
}

func TestStuckRemovalIsGivenUp(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		machines := s.startWith(emu.Group{Desired: 2})
		s.Lock(id, 12*time.Minute)
		s.must(s.remove(machines[0]))
		time.Sleep(11 * time.Minute)
		if s.manager.Snapshot().Gone(machines[0]) {
			t.Error("the machine still counts as gone")
		}
		s.wantFinding(huawei.CodeRemovalStuck, true)
		s.wantAtRest(2, machines...)
	})
}

func TestRefusedResize(t *testing.T) {
	play(t, emu.Quirks{LocksResize: true}, func(t *testing.T, s *scene) {
		s.startWith(emu.Group{Desired: 1})
		s.Lock(id, 10*time.Second)
		s.grow(1)
		s.Deny(emu.UpdateGroup)
		time.Sleep(time.Minute)
		s.wantFinding("launch-misconfigured", true)
		s.manager.Withdraw(id, 1)
		if err := s.manager.Increase(t.Context(), id, manager.Request{Count: 2}); err == nil || !strings.Contains(err.Error(), "as:groups:update") {
			t.Errorf("got %v, want an error that names the permission", err)
		}
		time.Sleep(time.Second)
		s.Deny()
		s.wantAtRest(1)
	})
}

func TestRedirectIsNoSuccess(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		s.answer(func(r *http.Request) (int, string) {
			return map[bool]int{true: http.StatusFound}[r.Method != http.MethodGet], ""
		})
		if machines := s.startWith(emu.Group{Desired: 1}); s.remove(machines...) == nil {
			t.Error("the removal was taken for done")
		}
	})
}
