package asg_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg"
)

// scene is a manager over the backend and the emulator, in virtual time. Its group is named g.
type scene struct {
	*testing.T
	aws *awsemu.Emulator
	m   *manager.Manager
}

func play(t *testing.T, role []string, spec awsemu.GroupSpec, act func(*scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, aws: awsemu.New(awsemu.Options{Quirks: awsemu.Quirks{RepeatDecrements: true}})}
		s.aws.AllowOnly(role...)
		spec.Name, spec.Tags = "g", ourTag
		s.aws.AddGroup(spec)
		s.restart()
		act(s)
	})
}

func (s *scene) restart() { s.selecting(asg.Selection{Tags: ourTag}) }

func (s *scene) selecting(selection asg.Selection) {
	s.Helper()
	if s.m != nil {
		s.m.Close()
	}
	var err error
	if s.m, err = manager.New(s.Context(), manager.Options{Backends: []manager.Backend{newBackend(s, s.aws, selection)}}); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(s.m.Close)
}

func (s *scene) view() *manager.View { return s.m.Snapshot().Group("g") }

func (s *scene) increase(n int) {
	s.Helper()
	if err := s.m.Increase(s.Context(), "g", manager.Request{Count: n}); err != nil {
		s.Fatal(err)
	}
}

func (s *scene) remove(providerIDs ...string) error {
	return s.m.Remove(s.Context(), "g", providerIDs, false)
}

// failure is that of the group's last placeholder.
func (s *scene) failure() *manager.Failure {
	instances := s.view().Instances
	if len(instances) == 0 {
		return nil
	}
	return instances[len(instances)-1].Failure
}

func (s *scene) want(target, desired int) {
	s.Helper()
	if gotTarget, gotDesired := s.view().Target, s.aws.Group("g").Desired; gotTarget != target || gotDesired != desired {
		s.Errorf("target %d and desired capacity %d, want %d and %d", gotTarget, gotDesired, target, desired)
	}
}

func (s *scene) wantFinding(code finding.Code) finding.Finding {
	s.Helper()
	findings := s.m.Snapshot().Findings()
	i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Code == code })
	if i < 0 {
		s.Fatalf("no finding %s among %v", code, findings)
	}
	return findings[i]
}

// wantNoVictim fails if AWS has had to choose one of the machines for termination.
func (s *scene) wantNoVictim(among []string) {
	s.Helper()
	for _, instance := range s.aws.Terminations("g") {
		if instance.Cause == awsemu.ScaledInByAPI && slices.Contains(among, instance.ProviderID) {
			s.Errorf("AWS scaled in %s", instance.ID)
		}
	}
}
