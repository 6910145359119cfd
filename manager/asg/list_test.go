package asg_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/google/go-cmp/cmp"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg"
)

func TestDiscovery(t *testing.T) {
	for _, c := range []struct{ flags, want []string }{
		{[]string{"asg:tag=enabled"}, []string{"blue", "red"}},
		{[]string{"asg:tag=enabled="}, []string{"blue", "red"}},
		{[]string{"asg:tag=enabled,cluster=a=b"}, []string{"red"}},
		{[]string{"asg:tag=enabled", "asg:tag=cluster=c"}, []string{"blue"}},
		{[]string{"asg:tag=cluster=a=b", "asg:tag=cluster=c"}, []string{"blue", "off"}},
		{[]string{"asg:tag=k8s.io/x:y"}, []string{"off"}},
		{[]string{"asg:tag=Enabled"}, nil},
		{nil, nil},
	} {
		play(t, upstreamRole, awsemu.GroupSpec{Max: 1}, func(s *scene) {
			s.aws.AddGroup(awsemu.GroupSpec{Name: "red", Max: 1, Tags: map[string]string{"enabled": "true", "cluster": "a=b"}})
			s.aws.AddGroup(awsemu.GroupSpec{Name: "blue", Max: 1, Tags: map[string]string{"enabled": "false", "cluster": "c"}})
			s.aws.AddGroup(awsemu.GroupSpec{Name: "off", Max: 1, Tags: map[string]string{"cluster": "c", "k8s.io/x:y": ""}})
			tags, err := asg.ParseDiscovery(c.flags)
			if err != nil {
				s.Fatal(err)
			}
			s.selecting(asg.Selection{Tags: tags})
			var got []string
			for _, view := range s.m.Snapshot().Groups() {
				got = append(got, view.ID)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				s.Errorf("%v: %s", c.flags, diff)
			}
			if got == nil {
				s.wantFinding("no-groups")
			}
		})
	}
	for _, bad := range []string{"", "asg", "asg:tag=", "asg:tag=a,,b", "asg:tag==v", "asg:name=x", "mig:tag=x"} {
		if _, err := asg.ParseDiscovery([]string{bad}); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestNamedGroups(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Min: 1, Max: 10}, func(s *scene) {
		named := map[string]manager.Limits{"g": {Min: 2, Max: 5}}
		for i := range 150 {
			named[fmt.Sprint("later", i)] = manager.Limits{Max: 3}
		}
		s.selecting(asg.Selection{Named: named, Tags: ourTag})
		if v := s.view(); v.Min != 2 || v.Max != 5 || len(s.m.Snapshot().Groups()) != 151 {
			s.Errorf("limits %d to %d, %d groups", v.Min, v.Max, len(s.m.Snapshot().Groups()))
		}
		s.wantFinding("group-missing")

		s.aws.AddGroup(awsemu.GroupSpec{Name: "later99", Max: 9})
		s.aws.SetLimits("g", 3, 4)
		time.Sleep(time.Minute)
		if v, later := s.view(), s.m.Snapshot().Group("later99"); v.Min != 3 || v.Max != 4 || later.MaxSize() != 3 {
			s.Errorf("limits %d to %d, and up to %d for the new group", v.Min, v.Max, later.MaxSize())
		}
		s.wantFinding("limits-narrowed")
	})
}

func TestEveryLifecycleState(t *testing.T) {
	const counted, deleting, stranger, parked = "counted", "deleting", "stranger", "parked"
	wants := map[astypes.LifecycleState]string{
		"Terminating": deleting, "Terminating:Wait": deleting, "Terminating:Proceed": deleting, "Terminating:Retained": deleting,
		"Terminated": deleting, "EnteringStandby": stranger, "Standby": stranger, "Detaching": stranger, "Detached": stranger,
	}
	for _, state := range append(astypes.LifecycleState("").Values(), "Unheard:Of") {
		want := wants[state]
		if strings.HasPrefix(string(state), "Warmed:") {
			want = parked
		} else if want == "" {
			want = counted
		}
		play(t, slices.Concat(upstreamRole, []string{"DescribeWarmPool"}), awsemu.GroupSpec{Desired: 1, Max: 1}, func(s *scene) {
			s.aws.Suspend("g", "Launch")
			if want == parked {
				s.aws.EditGroup("g", func(g *astypes.AutoScalingGroup) { g.WarmPoolConfiguration = &astypes.WarmPoolConfiguration{} })
			}
			instance := s.aws.Instances("g")[0]
			s.aws.SetState(instance.ID, state)
			s.restart()
			_, listed := s.m.Snapshot().Lookup(instance.ProviderID)
			got := map[[2]bool]string{{true, false}: counted, {true, true}: deleting, {false, false}: stranger, {false, true}: parked}[[2]bool{
				listed != nil, s.m.Snapshot().Gone(instance.ProviderID),
			}]
			if got != want || (s.view().Unfilled == 0) != (want == counted) {
				s.Errorf("%s: %s with %d unfilled, want %s", state, got, s.view().Unfilled, want)
			}
		})
	}
}

func TestEqualWeightsAreConverted(t *testing.T) {
	byRequirements := func(unit string) func(*astypes.AutoScalingGroup) {
		return func(g *astypes.AutoScalingGroup) {
			g.DesiredCapacityType = &unit
			g.MixedInstancesPolicy.LaunchTemplate.Overrides = []astypes.LaunchTemplateOverrides{{
				InstanceRequirements: &astypes.InstanceRequirements{
					VCpuCount:            &astypes.VCpuCountRequest{Min: aws.Int32(2), Max: aws.Int32(2)},
					MemoryMiB:            &astypes.MemoryMiBRequest{Min: aws.Int32(8192), Max: aws.Int32(8192)},
					AllowedInstanceTypes: []string{"m5.*", "m5a.*"},
				},
			}}
		}
	}
	for weight, spec := range map[int]awsemu.GroupSpec{
		3:    {Weights: []int{3, 3}},
		2:    {Edit: byRequirements("vcpu")},
		8192: {Edit: byRequirements("memory-mib")},
	} {
		spec.Types, spec.Min, spec.Desired, spec.Max = []string{"m5.large", "m5a.large"}, 1, 2*weight, 5*weight+1
		play(t, upstreamRole, spec, func(s *scene) {
			if v := s.view(); v.Min != 1 || v.Max != 5 || v.Unfilled != 0 {
				s.Errorf("limits %d to %d with %d unfilled: %s", v.Min, v.Max, v.Unfilled, v.ReadOnly)
			}
			s.increase(2)
			time.Sleep(time.Minute)
			s.want(4, 4*weight)
			if err := s.remove(machines(s.aws, "g")[0]); err != nil {
				s.Error(err)
			}
			s.want(3, 3*weight)
		})
	}
}

func TestGroupsThatAreLeftAlone(t *testing.T) {
	for name, spec := range map[string]awsemu.GroupSpec{
		"weights-differ": {Types: []string{"m5.xlarge", "m5.large"}, Weights: []int{2, 1}, Desired: 4, Max: 20},
		"operated-elsewhere": {Desired: 2, Max: 20, Edit: func(g *astypes.AutoScalingGroup) {
			g.Operator = &astypes.Operator{Principal: aws.String("eks.amazonaws.com")}
		}},
	} {
		play(t, protectingRole, spec, func(s *scene) {
			named := func(f finding.Finding) bool { return string(f.Code) == name }
			if v := s.view(); v.Target != 2 || v.MinSize() != 2 || v.MaxSize() != 2 || !slices.ContainsFunc(v.Findings, named) {
				s.Errorf("%s: target %d, limits %d to %d, findings %v", name, v.Target, v.MinSize(), v.MaxSize(), v.Findings)
			}
			s.m.Withdraw("g", 2)
			if s.m.Increase(s.Context(), "g", manager.Request{Count: 1}) == nil || s.m.Remove(s.Context(), "g", machines(s.aws, "g"), true) == nil {
				s.Errorf("%s: a write was accepted", name)
			}
			time.Sleep(time.Minute)
			if slices.ContainsFunc(s.aws.Calls(), awsemu.Call.IsWrite) {
				s.Errorf("%s: wrote to AWS", name)
			}
		})
	}
}

func TestBrokenGroupLeavesOthersScaling(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Max: 5}, func(s *scene) {
		for _, name := range []string{"broken", "doomed"} {
			s.aws.AddGroup(awsemu.GroupSpec{Name: name, Desired: 1, Max: 5, Tags: ourTag})
		}
		s.aws.DeleteLaunchTemplate("broken")
		s.restart()
		s.aws.RemoveGroup("doomed")
		if err := s.m.Increase(s.Context(), "doomed", manager.Request{Count: 1}); err == nil {
			s.Error("a vanished group grew")
		}
		s.increase(1)
		time.Sleep(time.Minute)
		s.want(1, 1)
		if snapshot := s.m.Snapshot(); len(snapshot.Group("broken").Findings) == 0 || snapshot.Group("doomed") != nil {
			s.Errorf("findings %v", snapshot.Findings())
		}
	})
}

func TestStart(t *testing.T) {
	play(t, upstreamRole, awsemu.GroupSpec{Desired: 1, Max: 5}, func(s *scene) {
		s.aws.Throttle(awsemu.Always)
		time.AfterFunc(2*time.Minute, s.aws.ClearFaults)
		s.restart()
		s.want(1, 1)

		s.aws.Deny("DescribeAutoScalingGroups")
		backend := newBackend(s, s.aws, asg.Selection{Tags: ourTag})
		if _, err := manager.New(s.Context(), manager.Options{Backends: []manager.Backend{backend}}); !errors.Is(err, manager.ErrMisconfigured) {
			s.Errorf("without permission to list: %v", err)
		}
	})
}

func TestCallsAtRestWithManyGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, aws: awsemu.New(awsemu.Options{})}
		for i := range 500 {
			s.aws.AddManagedGroup(awsemu.GroupSpec{Name: fmt.Sprint("g", i), Max: 5, Tags: ourTag})
		}
		s.restart()
		s.aws.ResetCalls()
		time.Sleep(4 * time.Minute)
		if perMinute := s.aws.CallCount() / 4; perMinute >= 25 || len(s.m.Snapshot().Groups()) != 500 {
			t.Errorf("%d calls a minute for %d groups", perMinute, len(s.m.Snapshot().Groups()))
		}
	})
}
