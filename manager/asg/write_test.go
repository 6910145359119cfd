package asg_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/google/go-cmp/cmp"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var threeZones = []string{"us-east-1a", "us-east-1b", "us-east-1c"}

func TestFailuresAreToldApartWithinSeconds(t *testing.T) {
	for failure, want := range map[awsemu.Failure]manager.FailureClass{
		awsemu.NoFailure: manager.Capacity, awsemu.ReservationFull: manager.Capacity, awsemu.SpotPriceTooLow: manager.Capacity,
		awsemu.Quota: manager.Quota, awsemu.SubnetFull: manager.Subnet,
		awsemu.BadImage: manager.Configuration, awsemu.Cancelled: manager.Configuration, awsemu.TypeNotInZone: manager.Configuration,
	} {
		for _, role := range [][]string{upstreamRole, launchingRole} {
			for _, market := range []pricing.Market{pricing.OnDemand, pricing.Spot} {
				play(t, role, awsemu.GroupSpec{Max: 5, Spot: market == pricing.Spot}, func(s *scene) {
					var soldOut []pricing.Pool
					if s.aws.FailLaunches("g", failure); failure == awsemu.NoFailure {
						s.aws.SellOut(awsemu.Pool{})
						soldOut = []pricing.Pool{{Type: "m5.large", Zone: "us-east-1a", Market: market}}
					}
					s.increase(1)
					time.Sleep(2 * time.Second)
					if got := s.failure(); got == nil || got.Class != want || !slices.Equal(got.SoldOut, soldOut) {
						s.Errorf("%q in a %s group: got %+v, want class %s and pools %v", failure, market, got, want, soldOut)
					}
				})
			}
		}
	}
}

func TestFailureFromBeforeARestartDoesNotCondemnANewRequest(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Max: 5}, func(s *scene) {
		s.aws.SellOut(awsemu.Pool{})
		s.increase(1)
		time.Sleep(5 * time.Second)
		s.m.Withdraw("g", 1)
		time.Sleep(time.Hour)
		s.aws.Restock(awsemu.Pool{})
		if err := s.aws.SetDesired("g", 1); err != nil {
			s.Fatal(err)
		}
		s.restart()
		if s.view().Unfilled != 1 || s.failure() != nil {
			s.Errorf("%d unfilled, failure %+v", s.view().Unfilled, s.failure())
		}
	})
}

func TestFailureBeyondAShortPageIsFound(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Max: 5}, func(s *scene) {
		s.aws.SetQuirks(awsemu.Quirks{ShortPages: 1})
		// The launch that works is unfinished, and so comes first.
		s.aws.SellOutAfter(awsemu.Pool{}, 1)
		s.increase(2)
		time.Sleep(5 * time.Second)
		if s.failure() == nil {
			s.Error("no failure is shown")
		}
	})
}

func TestSuspendedLaunch(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 1, Max: 5}, func(s *scene) {
		s.aws.Suspend("g", "Launch")
		s.increase(1)
		if s.failure() == nil || s.aws.Group("g").Desired != 1 {
			s.Errorf("failure %v, desired %d", s.failure(), s.aws.Group("g").Desired)
		}
		s.restart()
		if got := s.view().MaxSize(); got != 1 {
			s.Errorf("the group may grow to %d", got)
		}
		s.wantFinding("launch-suspended")
	})
}

func TestThrottledWritesAreRetriedFromAFreshRead(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 1, Max: 20}, func(s *scene) {
		s.aws.Throttle(3, writes...)
		time.AfterFunc(300*time.Millisecond, func() { _ = s.aws.SetDesired("g", 10) })
		s.increase(1)
		if err := s.remove(machines(s.aws, "g")[0]); err != nil {
			s.Error(err)
		}
		time.Sleep(time.Minute)
		s.want(10, 10)
	})
}

// failThird gives a group of two a third launch that fails, and withdraws it just as capacity returns.
func failThird(s *scene) (busy []string) {
	busy = machines(s.aws, "g")
	s.aws.SellOut(awsemu.Pool{})
	s.increase(1)
	time.Sleep(5 * time.Second)
	restockDuringWrite(s.aws)
	s.m.Withdraw("g", 1)
	synctest.Wait()
	return busy
}

func TestWithdrawalWithoutPermissionLeavesTheRequestStanding(t *testing.T) {
	for _, extra := range [][]string{nil, {"SetInstanceProtection"}, {"SetInstanceProtection", "CreateOrUpdateTags"}, {"CreateOrUpdateTags", "DeleteTags"}} {
		play(t, slices.Concat(upstreamRole, extra), awsemu.GroupSpec{Desired: 2, Max: 5}, func(s *scene) {
			failThird(s)
			time.Sleep(10 * time.Minute)
			s.want(2, 3)
			if f := s.wantFinding("request-left-standing"); !strings.Contains(f.Remedy, "autoscaling:SetInstanceProtection") {
				s.Errorf("the remedy is %q", f.Remedy)
			}
			if left := leftovers(s.aws, "g"); len(left) > 0 {
				s.Errorf("with %v, left %v", extra, left)
			}
			s.increase(1)
			s.want(3, 3)
		})
	}
}

func TestProtectionIsUndoneWhereverTheProcessDies(t *testing.T) {
	for _, step := range []string{"CreateOrUpdateTags", "SetInstanceProtection", "SetDesiredCapacity", ""} {
		play(t, protectingRole, awsemu.GroupSpec{Desired: 3, Max: 5}, func(s *scene) {
			busy := machines(s.aws, "g")
			theirs := manager.Key(busy[1])
			s.aws.Protect(theirs, true)
			s.aws.SellOut(awsemu.Pool{})
			s.increase(1)
			time.Sleep(5 * time.Second)

			restockDuringWrite(s.aws)
			if step != "" {
				s.aws.BeforeNext(step, func(awsemu.Call) { s.aws.SetOutage(true) })
			}
			s.m.Withdraw("g", 1)
			synctest.Wait()
			s.m.Close()
			s.aws.SetOutage(false)
			s.restart()
			time.Sleep(5 * time.Minute)

			s.wantNoVictim(busy)
			if diff := cmp.Diff([]string{theirs}, leftovers(s.aws, "g")); diff != "" {
				s.Errorf("dying after %s: %s", step, diff)
			}
		})
	}
}

func TestLateMachineIsKeptWhenTheOwnerProtectsAll(t *testing.T) {
	spec := awsemu.GroupSpec{Desired: 2, Max: 5, Edit: func(g *astypes.AutoScalingGroup) { g.NewInstancesProtectedFromScaleIn = aws.Bool(true) }}
	play(t, protectingRole, spec, func(s *scene) {
		busy := failThird(s)
		time.Sleep(5 * time.Minute)
		s.want(3, 3)
		if left := leftovers(s.aws, "g"); len(left) != 3 || s.aws.CallCount("SetInstanceProtection") > 0 {
			s.Errorf("want the owner's three protections and no tag, got %v", left)
		}
		s.wantNoVictim(busy)
	})
}

func TestWithdrawalWaitsForAnInstanceThatCannotBeProtected(t *testing.T) {
	play(t, protectingRole, awsemu.GroupSpec{Max: 5}, func(s *scene) {
		s.aws.SetLifecycleHooks("g", 5*time.Minute, 0)
		s.aws.SellOutAfter(awsemu.Pool{}, 1)
		s.increase(2)
		time.Sleep(time.Minute)
		s.m.Withdraw("g", 2)
		time.Sleep(time.Minute)
		s.want(1, 2)
		time.Sleep(10 * time.Minute)
		s.want(1, 1)
	})
}

func TestDirectLaunchKeepsZonesLevelAndGoesRoundASoldOutOne(t *testing.T) {
	play(t, launchingRole, awsemu.GroupSpec{Zones: threeZones, Desired: 1, Max: 400}, func(s *scene) {
		s.increase(308)
		s.aws.SellOut(awsemu.Pool{Zone: "us-east-1a"})
		s.increase(4)
		s.aws.Suspend("g", "AZRebalance")
		if err := s.m.Increase(s.Context(), "g", manager.Request{Count: 1, Zone: "us-east-1c"}); err != nil {
			s.Fatal(err)
		}
		if diff := cmp.Diff(map[string]int{"us-east-1a": 103, "us-east-1b": 105, "us-east-1c": 106}, s.view().ZoneSizes()); diff != "" {
			s.Error(diff)
		}
		s.want(314, 314)
		if n := s.aws.CallCount("SetDesiredCapacity"); n > 0 {
			s.Errorf("made %d absolute writes", n)
		}
	})
}

func TestZonalLaunchWithoutPermissionBuysNothing(t *testing.T) {
	for _, role := range [][]string{upstreamRole, slices.Concat(upstreamRole, []string{"LaunchInstances"})} {
		play(t, role, awsemu.GroupSpec{Zones: threeZones, Max: 5}, func(s *scene) {
			if err := s.m.Increase(s.Context(), "g", manager.Request{Count: 1, Zone: "us-east-1b"}); err != nil {
				s.Fatal(err)
			}
			time.Sleep(time.Minute)
			s.want(0, 0)
			s.increase(1)
			s.want(1, 1)
			if s.view().ChoosesZone || s.aws.CallCount("LaunchInstances") != 1 {
				s.Errorf("tried LaunchInstances %d times", s.aws.CallCount("LaunchInstances"))
			}
		})
	}
}

func TestManyRemovalsTakeOneWrite(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 101, Max: 200}, func(s *scene) {
		var wg sync.WaitGroup
		for _, id := range machines(s.aws, "g")[1:] {
			wg.Go(func() {
				if err := s.remove(id); err != nil {
					s.Error(err)
				}
			})
		}
		wg.Wait()
		s.want(1, 1)
		if n := s.aws.CallCount(writes...); n != 1 {
			s.Errorf("made %d writes", n)
		}
	})
}

func TestHalfFailedBatchIsNotRepeated(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 5, Max: 5}, func(s *scene) {
		all := machines(s.aws, "g")
		slices.Sort(all)
		s.aws.SetReadLag(45 * time.Second)
		s.aws.Terminate(manager.Key(all[1]), true)
		time.Sleep(35 * time.Second)

		for range 2 {
			_ = s.remove(all[:3]...)
		}
		time.Sleep(2 * time.Minute)
		if err := s.remove(all[:3]...); err != nil {
			s.Error(err)
		}
		time.Sleep(2 * time.Minute)
		s.want(2, 2)
		s.wantNoVictim(all)
	})
}

func TestRemovalDuringARefreshCostsNoOtherMachine(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 3, Max: 5}, func(s *scene) {
		old := machines(s.aws, "g")
		s.aws.StartRefresh("g")
		time.Sleep(5 * time.Second)
		if err := s.remove(old[2]); err != nil {
			s.Error(err)
		}
		time.Sleep(10 * time.Minute)
		s.wantNoVictim(old)
		if size := len(machines(s.aws, "g")); s.view().Target != size || size < 2 {
			s.Errorf("target %d with %d machines", s.view().Target, size)
		}
	})
}

func TestStandbyInstanceIsNeverTerminated(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 2, Max: 5}, func(s *scene) {
		id := machines(s.aws, "g")[0]
		s.aws.EnterStandby(manager.Key(id), true)
		if err := s.remove(id); err == nil || len(s.aws.Terminations()) > 0 {
			s.Errorf("error %v, terminated %v", err, s.aws.Terminations())
		}
	})
}

func TestAnIncreaseThatMayHaveFailedDoesNotLiftTheMinimum(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Max: 5}, func(s *scene) {
		// The manager's listings would set off the outage.
		s.m.Close()
		b := newBackend(s, s.aws, asg.Selection{Named: map[string]manager.Limits{"g": {Min: 1, Max: 5}}})
		if _, err := b.List(s.Context(), nil); err != nil {
			s.Fatal(err)
		}
		// This one also shows that the role cannot launch directly.
		if _, err := b.Launch(s.Context(), "g", manager.Request{Count: 1}); err != nil {
			s.Fatal(err)
		}
		time.Sleep(2 * time.Minute)
		// The write that follows the read gets a 503, which does not say whether it was applied.
		s.aws.BeforeNext("DescribeAutoScalingGroups", func(awsemu.Call) { s.aws.SetOutage(true) })
		launched, err := b.Launch(s.Context(), "g", manager.Request{Count: 1})
		if s.aws.SetOutage(false); s.aws.CallCount("SetDesiredCapacity") < 2 || s.aws.Group("g").Desired != 1 {
			s.Fatalf("want a write that is sent and not applied, got %+v and %v", launched, err)
		}
		if gone, err := b.Remove(s.Context(), "g", machines(s.aws, "g"), false); err == nil || len(gone) > 0 {
			s.Errorf("removed %v from a group at its minimum", gone)
		}
	})
}

func TestForcedRemovalAtTheMinimumIsReplaced(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Min: 2, Desired: 3, Max: 5}, func(s *scene) {
		all := machines(s.aws, "g")
		if err := s.remove(all[:2]...); err == nil {
			s.Error("a removal crossed the minimum")
		}
		if err := s.m.Remove(s.Context(), "g", all[:2], true); err != nil {
			s.Error(err)
		}
		time.Sleep(2 * time.Minute)
		s.want(2, 2)
		s.wantNoVictim(all)
	})
}

func TestRemovalThatWouldSetOffRebalancingIsRefusedOrReplaced(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Zones: threeZones[:2], Desired: 6, Max: 9}, func(s *scene) {
		idle := slices.DeleteFunc(machines(s.aws, "g"), func(id string) bool { return !strings.Contains(id, threeZones[0]) })
		if err := s.remove(idle...); err == nil || len(s.aws.Terminations()) != 1 {
			s.Errorf("terminated %d with error %v, want only one to go", len(s.aws.Terminations()), err)
		}
		if err := s.m.Remove(s.Context(), "g", idle, true); err != nil {
			s.Error(err)
		}
		time.Sleep(10 * time.Minute)
		s.want(5, 5)
		if n := len(s.aws.Terminations()); n != len(idle) {
			s.Errorf("%d machines were terminated, want only the %d named", n, len(idle))
		}
	})
}

func TestWritesKeepToTheLimitsOfTheFlag(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 3, Max: 20}, func(s *scene) {
		s.selecting(asg.Selection{Named: map[string]manager.Limits{"g": {Min: 1, Max: 4}}})
		all := machines(s.aws, "g")
		s.aws.Terminate(manager.Key(all[0]), true)
		if err := s.remove(all[1:]...); err == nil || s.aws.Group("g").Desired != 1 {
			s.Errorf("desired capacity %d, error %v", s.aws.Group("g").Desired, err)
		}
		_ = s.aws.SetDesired("g", 4)
		s.increase(1)
		if got := s.aws.Group("g").Desired; got != 4 {
			s.Errorf("desired capacity %d", got)
		}
	})
}

func TestZonalLaunchThatWouldSetOffRebalancingBuysNothing(t *testing.T) {
	play(t, launchingRole, awsemu.GroupSpec{Zones: threeZones, Desired: 3, Max: 9}, func(s *scene) {
		if err := s.aws.SetDesired("g", 4); err != nil {
			s.Fatal(err)
		}
		s.aws.Reconcile("g")
		if err := s.m.Increase(s.Context(), "g", manager.Request{Count: 1, Zone: threeZones[0]}); err != nil {
			s.Fatal(err)
		}
		time.Sleep(10 * time.Minute)
		s.want(4, 4)

		if err := s.m.Increase(s.Context(), "g", manager.Request{Count: 1, Zone: threeZones[1]}); err != nil {
			s.Fatal(err)
		}
		if err := s.m.Increase(s.Context(), "g", manager.Request{Count: 2, Zone: threeZones[2]}); err != nil {
			s.Fatal(err)
		}
		s.want(7, 7)
	})
}

func TestRemovalWaitsAfterOverwritingAnOutsider(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 3, Max: 9}, func(s *scene) {
		oldest := machines(s.aws, "g")[0]
		s.aws.SetReadLag(50 * time.Second)
		if err := s.aws.SetDesired("g", 5); err != nil {
			s.Fatal(err)
		}
		time.Sleep(45 * time.Second)
		// No read shows the 5 yet. This writes 4, and AWS takes the oldest machine.
		s.increase(1)
		time.Sleep(10 * time.Second)
		if err := s.remove(oldest); err == nil {
			s.Error("the removal went ahead")
		}
		time.Sleep(5 * time.Minute)
		s.want(4, 4)
	})
}

func TestTerminationThatShowsLateDoesNotUndoALaterRaise(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 4, Max: 20}, func(s *scene) {
		before := machines(s.aws, "g")
		s.aws.SetReadLag(45 * time.Second)
		s.aws.LoseReplies(1, "TerminateInstanceInAutoScalingGroup")
		if err := s.remove(before[:2]...); err == nil {
			s.Fatal("the removal is known to have worked")
		}
		s.increase(2)
		raised := s.aws.Group("g").Desired
		// Reads now show the terminations, and not yet the raise.
		time.Sleep(43 * time.Second)
		s.increase(1)
		if desired := s.aws.Group("g").Desired; desired != raised+1 {
			s.Errorf("a scale-up by one took desired capacity from %d to %d", raised, desired)
		}
	})
}

func TestUnclearRemovalHoldsBackTheNext(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 2, Max: 5}, func(s *scene) {
		s.selecting(asg.Selection{Named: map[string]manager.Limits{"g": {Min: 1, Max: 5}}})
		s.aws.SetReadLag(50 * time.Second)
		s.aws.LoseReplies(1, writes...)
		for _, id := range machines(s.aws, "g") {
			if err := s.remove(id); err == nil {
				s.Errorf("the removal of %s was confirmed", id)
			}
		}
		time.Sleep(5 * time.Minute)
		s.want(1, 1)
	})
}

func TestThrottledDirectLaunchIsPlannedAgain(t *testing.T) {
	play(t, launchingRole, awsemu.GroupSpec{Desired: 1, Max: 20}, func(s *scene) {
		s.selecting(asg.Selection{Named: map[string]manager.Limits{"g": {Max: 4}}})
		s.aws.Throttle(3, writes...)
		time.AfterFunc(300*time.Millisecond, func() { _ = s.aws.SetDesired("g", 3) })
		s.increase(2)
		if desired, absolute := s.aws.Group("g").Desired, s.aws.CallCount("SetDesiredCapacity"); desired != 4 || absolute > 0 {
			s.Errorf("desired capacity %d after %d absolute writes", desired, absolute)
		}
	})
}

func TestDirectLaunchThatIsCutShortLeavesZonesLevel(t *testing.T) {
	for range 10 { // The calls of a round arrive in any order.
		play(t, launchingRole, awsemu.GroupSpec{Zones: threeZones[:2], Desired: 3, Max: 9}, func(s *scene) {
			s.aws.BeforeNext("LaunchInstances", func(awsemu.Call) { s.aws.Throttle(awsemu.Always, writes...) })
			_ = s.m.Increase(s.Context(), "g", manager.Request{Count: 4})
			time.Sleep(10 * time.Minute)
			if n := len(s.aws.Terminations()); n > 0 {
				s.Errorf("AWS rebalanced %d machines", n)
			}
		})
	}
}

func TestUnclearRaiseIsNotRepeatedOverAHigherFigure(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 1, Max: 20}, func(s *scene) {
		s.aws.LoseReplies(1, "SetDesiredCapacity")
		time.AfterFunc(100*time.Millisecond, func() { _ = s.aws.SetDesired("g", 10) })
		s.increase(1)
		if desired, calls := s.aws.Group("g").Desired, s.aws.CallCount("SetDesiredCapacity"); desired != 10 || calls != 1 {
			s.Errorf("desired capacity %d after %d writes", desired, calls)
		}
	})
}
