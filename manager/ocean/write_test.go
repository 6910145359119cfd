package ocean_test

import (
	"testing"
	"time"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

func TestNothingIsWrittenUnlessOceansAutoscalerIsOff(t *testing.T) {
	for name, edit := range map[string]func(*spot.Cluster){
		"on":           func(c *spot.Cluster) { c.AutoScaler.IsEnabled = new(true) },
		"null":         func(c *spot.Cluster) { c.AutoScaler.IsEnabled = nil },
		"absent":       func(c *spot.Cluster) { c.AutoScaler = nil },
		"other region": func(c *spot.Cluster) { c.Region = new("eu-west-1") },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, oceanemu.Quirks{}, func(s *scene) {
				s.start(oceanemu.Spec{Types: large, Size: 1})
				// No listing has shown it yet.
				s.editCluster(edit)
				_, err := s.backend.Launch(s.Context(), web, manager.Request{Count: 1})
				wantError(s.T, err, "left alone")
				_, err = s.backend.Remove(s.Context(), web, s.Machines(web), false)
				wantError(s.T, err, "left alone")
				if g := s.group(); g.ReadOnly == "" || len(g.Instances) != 1 || s.Writes() > 0 {
					s.Errorf("listed %+v after %d writes", g, s.Writes())
				}
				s.wantCodes("operated-elsewhere")
			})
		})
	}
}

func TestLimitsHoldWhereOceanWouldPassThem(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*spot.Cluster)
		named map[string]manager.Limits
		max   *int
		want  int
	}{
		"a maximum of zero":   {max: new(0), want: 0},
		"the launch spec's":   {max: new(3), want: 3},
		"--nodes":             {named: map[string]manager.Limits{web: {Max: 2}}, want: 2},
		"the cluster's nodes": {edit: func(c *spot.Cluster) { c.Capacity.Maximum = new(6) }, want: 4},
		// Another launch spec uses 4 vCPUs and 16 GiB, and each of ours may take 4 and 16.
		"vCPUs": {edit: func(c *spot.Cluster) { c.AutoScaler.ResourceLimits = &spot.AutoScalerResourceLimits{MaxVCPU: new(11)} }, want: 1},
		"memory": {edit: func(c *spot.Cluster) {
			c.AutoScaler.ResourceLimits = &spot.AutoScalerResourceLimits{MaxMemoryGiB: new(64)}
		}, want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, oceanemu.Quirks{Excess: oceanemu.Honoured}, func(s *scene) {
				s.spot.AddSpec(oceanemu.Spec{Types: large, Size: 2})
				if s.selection.Named = c.named; c.edit != nil {
					s.editCluster(c.edit)
				}
				g := s.start(oceanemu.Spec{Types: []string{"m5.xlarge", "c5.xlarge"}, Edit: func(l *spot.LaunchSpec) { l.ResourceLimits.MaxInstanceCount = c.max }})
				if launched := s.launch(10); g.Max != c.want || launched.Failure == nil || launched.Failure.Class != manager.Quota {
					s.Errorf("the maximum is %d and the launch gave %+v", g.Max, launched)
				}
				s.wantSize(c.want)
			})
		})
	}
}

func TestMinimumsHoldWhereOceanWouldPassThem(t *testing.T) {
	for _, minimums := range [][2]int{{2, 0}, {0, 2}} {
		play(t, oceanemu.Quirks{}, func(s *scene) {
			s.editCluster(func(c *spot.Cluster) { c.Capacity.Minimum = &minimums[1] })
			g := s.start(oceanemu.Spec{Types: large, Size: 3, Min: minimums[0]})
			gone, err := s.backend.Remove(s.Context(), web, s.Machines(web), false)
			if wantError(s.T, err, "minimum"); g.Min != 2 || len(gone) != 1 {
				s.Errorf("the minimum is %d, and %v went", g.Min, gone)
			}
			s.wantSize(2)
		})
	}
}

func TestUnclearLaunchIsNotRepeatedAndFailsWhenOverdue(t *testing.T) {
	for _, fault := range []oceanemu.Fault{oceanemu.BadGateway, oceanemu.NoItems} {
		play(t, oceanemu.Quirks{}, func(s *scene) {
			s.start(oceanemu.Spec{Types: large, Max: 3})
			s.spot.Fail(1, fault, oceanemu.Launch)
			if launched := s.launch(2); launched.Unfilled != 2 || launched.Failure != nil || s.Writes() != 1 {
				s.Errorf("launched %+v in %d calls", launched, s.Writes())
			}
			// The two may still come, so they count toward the maximum.
			s.launch(3)
			s.wantSize(1)

			time.Sleep(5 * time.Minute)
			if g := s.group(); g.Unfilled != 2 || g.Failure == nil {
				s.Errorf("%d are unfilled, with failure %v", g.Unfilled, g.Failure)
			}
			if n, err := s.backend.Cancel(s.Context(), web, 5); n != 2 || err != nil || s.group().Unfilled != 0 {
				s.Errorf("Cancel = %d, %v", n, err)
			}
		})
	}
}

func TestShortLaunchKeepsWhatCame(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.start(oceanemu.Spec{Types: large, OnDemand: true})
		s.spot.SellOut(1)
		s.spot.Fail(100, oceanemu.Unauthorized, oceanemu.ReadLog)
		launched := s.launch(3)
		if f := launched.Failure; len(launched.Instances) != 1 || launched.Unfilled != 0 || f == nil || f.Class != manager.Capacity || len(f.SoldOut) > 0 {
			s.Errorf("launched %+v with failure %+v, want one node and no pool blamed", launched, f)
		}
	})
}

func TestBatchesAreCheckedAgainstTheCluster(t *testing.T) {
	for name, test := range map[string]struct {
		quirks           oceanemu.Quirks
		min, calls, left int
		// later is the number of calls by which two more nodes go.
		later int
	}{
		"whole":                   {calls: 2, left: 10, later: 1},
		"whole, and still listed": {quirks: oceanemu.Quirks{ListDetachedFor: time.Minute}, calls: 2, left: 10, later: 1},
		"down to the minimum":     {min: 80, calls: 1, left: 80},
		"in part":                 {quirks: oceanemu.Quirks{PartialBatches: true}, calls: 100, left: 10, later: 2},
		// Nothing shows which of the first batch went, so none of it is sent again.
		"in part, and still listed": {quirks: oceanemu.Quirks{PartialBatches: true, ListDetachedFor: time.Minute}, calls: 51, left: 59, later: 2},
	} {
		play(t, test.quirks, func(s *scene) {
			s.editCluster(func(c *spot.Cluster) { c.Capacity.Minimum = &test.min })
			s.start(oceanemu.Spec{Types: large, Size: 110})
			machines := s.Machines(web)
			_, err := s.backend.Remove(s.Context(), web, machines[:100], false)
			if s.Writes() != test.calls || (err != nil) != (test.min > 0) {
				s.Errorf("%s: Remove made %d calls, want %d: %v", name, s.Writes(), test.calls, err)
			}
			s.wantSize(test.left)
			if _, err := s.backend.Remove(s.Context(), web, machines[100:102], false); s.Writes() != test.calls+test.later {
				s.Errorf("%s: the next Remove made %d calls, want %d: %v", name, s.Writes()-test.calls, test.later, err)
			}
		})
	}
}

func TestDetachIsRepeatedOnlyWhenTheTargetShowsThatItFailed(t *testing.T) {
	for fault, calls := range map[oceanemu.Fault]int{oceanemu.LostReply: 1, oceanemu.BadGateway: 3, oceanemu.NoItems: 3} {
		play(t, oceanemu.Quirks{ListDetachedFor: 5 * time.Minute, RefuseUnknown: true}, func(s *scene) {
			s.start(oceanemu.Spec{Types: large, Size: 3})
			s.spot.Fail(1, fault, oceanemu.Detach)
			if gone, err := s.backend.Remove(s.Context(), web, s.Machines(web)[:2], false); len(gone) != 2 || err != nil || s.Writes() != calls {
				s.Errorf("fault %d: Remove = %v, %v in %d calls, want %d", fault, gone, err, s.Writes(), calls)
			}
			s.wantSize(1)
		})
	}
}

func TestNodeThatIsNeverListedCanBeRemovedDeadOrAlive(t *testing.T) {
	play(t, oceanemu.Quirks{ListAfter: oceanemu.Never, RefuseUnknown: true}, func(s *scene) {
		s.start(oceanemu.Spec{Types: large})
		s.launch(2)
		machines := s.Machines(web)
		s.spot.ResetTarget(s.spot.Cluster(), 1)
		time.Sleep(24 * time.Hour)
		s.wantCodes("nodes-unlisted")
		if gone, err := s.backend.Remove(s.Context(), web, machines, false); len(gone) != 2 || err != nil || len(s.group().Instances) > 0 {
			s.Errorf("Remove = %v, %v", gone, err)
		}
		s.wantSize(0)
	})
}

func TestRollHoldsRemovalsInTheLaunchSpecsThatItCovers(t *testing.T) {
	for covered, specs := range map[string][]string{"cluster": nil, "web": {web}, "": {"ols-1"}} {
		play(t, oceanemu.Quirks{}, func(s *scene) {
			s.start(oceanemu.Spec{Types: large, Size: 2})
			s.spot.Roll(s.spot.Cluster(), specs...)
			_, err := s.backend.Remove(s.Context(), web, s.Machines(web)[:1], false)
			if held := s.group().NoRemoval != ""; held != (covered != "") || held != (err != nil) {
				s.Errorf("a roll of %v: held is %t, and Remove gave %v", specs, held, err)
			}
			time.Sleep(oceanemu.RollTakes)
			if reason := s.group().NoRemoval; reason != "" {
				s.Errorf("still held: %s", reason)
			}
		})
	}
}

func TestShutdownHours(t *testing.T) {
	// A bubble begins on a Saturday at midnight, UTC.
	for window, want := range map[string]bool{
		"Fri:22:00-Sat:06:00": true, "Sat:00:00-Sat:00:01": true, "Thu:08:00-Mon:08:00": true, "fri:8:00 - sun:8:00": true,
		"Fri:22:00-Sat:00:00": false, "Sat:08:00-Sun:08:00": false, "Sun:00:00-Fri:23:59": false, "weekends": false,
	} {
		for _, ofCluster := range []bool{true, false} {
			play(t, oceanemu.Quirks{}, func(s *scene) {
				s.editCluster(func(c *spot.Cluster) {
					c.Scheduling = &spot.Scheduling{ShutdownHours: &spot.ShutdownHours{IsEnabled: &ofCluster, TimeWindows: []string{window}}}
				})
				g := s.start(oceanemu.Spec{Types: large, Edit: func(l *spot.LaunchSpec) {
					l.LaunchSpecScheduling = &spot.LaunchSpecScheduling{
						ShutdownHours: &spot.LaunchSpecShutdownHours{IsEnabled: new(!ofCluster), TimeWindows: []string{window}},
					}
				}})
				if s.launch(1); (g.NoLaunch != "") != want || (s.Writes() == 0) != want {
					s.Errorf("%s: NoLaunch is %q, with %d writes", window, g.NoLaunch, s.Writes())
				}
				if window == "weekends" {
					s.wantCodes("shutdown-hours-unreadable")
				}
			})
		}
	}
}

func TestGroupRestsWhenOceanKeepsReplacingItsNodes(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.start(oceanemu.Spec{Types: large, NeverJoins: true})
		s.launch(3)
		for minute := 1; minute <= 15; minute++ {
			time.Sleep(time.Minute)
			if resting := s.group().NoLaunch != ""; resting != (minute >= 14) {
				s.Errorf("after %d minutes, resting is %t", minute, resting)
			}
		}
		s.wantCodes("nodes-never-join")
		s.spot.EditSpec(web, func(l *spot.LaunchSpec) { l.ImageID = new(awsemu.ImageAL2) })
		if g := s.group(); g.NoLaunch != "" || !g.Instances[0].Outdated {
			s.Errorf("after an edit, the group is %+v", g)
		}
	})
}
