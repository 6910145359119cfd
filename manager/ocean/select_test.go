package ocean_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
)

func TestParseDiscovery(t *testing.T) {
	got, err := ocean.ParseDiscovery("ocean:cluster=prod,tag=a=b=c,tag=d, e=f")
	if diff := cmp.Diff(ocean.Discovery{Cluster: "prod", Tags: map[string]string{"a": "b=c", "d": "", "e": "f"}}, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	for value, text := range map[string]string{
		"ocean:": "neither", "ocean:prod": "neither", "ocean:tag=a": "cluster is missing", "ocean:cluster=": "cluster is missing",
		"ocean:cluster=a,cluster=b": "two clusters", "ocean:cluster=a,tag=": "key is empty", "ocean:cluster=a,tags=b": "neither",
	} {
		_, err := ocean.ParseDiscovery(value)
		wantError(t, err, text)
	}
}

func TestSelection(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		other := s.spot.AddCluster("other")
		s.spot.AddSpec(oceanemu.Spec{ID: "ols-1", Types: large, Tags: map[string]string{"team": "a"}})
		s.spot.AddSpec(oceanemu.Spec{ID: "ols-2", Types: large, Tags: map[string]string{"team": "b"}})
		s.spot.AddSpec(oceanemu.Spec{ID: "ols-3", Types: large, Cluster: other, Tags: map[string]string{"team": "a"}})
		for _, c := range []struct {
			selection ocean.Selection
			want      []string
		}{
			{ocean.Selection{Discoveries: []ocean.Discovery{{Cluster: "test"}}}, []string{"ols-1", "ols-2"}},
			{ocean.Selection{Discoveries: []ocean.Discovery{{Cluster: other}}}, []string{"ols-3"}},
			{ocean.Selection{Discoveries: []ocean.Discovery{{Cluster: "test-controller", Tags: map[string]string{"team": "a"}}}}, []string{"ols-1"}},
			{ocean.Selection{Discoveries: []ocean.Discovery{{Cluster: "other"}}, Named: map[string]manager.Limits{"ols-2": {Max: 3}}}, []string{"ols-2", "ols-3"}},
		} {
			s.selection, s.backend = c.selection, nil
			var got []string
			for _, g := range s.list().Groups {
				got = append(got, g.ID)
			}
			if !slices.Equal(got, c.want) {
				s.Errorf("%+v selects %v, want %v", c.selection, got, c.want)
			}
		}
	})
}

func TestAmbiguousNameIsFatalButALaterNamesakeIsNot(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.start(oceanemu.Spec{Types: large})
		namesake := s.spot.AddCluster("test")
		s.group()

		s.backend = nil
		_, err := s.tryList()
		wantError(s.T, err, s.spot.Cluster()+" and "+namesake)
		if setup, ok := errors.AsType[*manager.SetupError](err); !ok || !setup.Fatal {
			s.Errorf("%v is not fatal", err)
		}
	})
}

func TestWhatIsMissingIsAFindingUntilItAppears(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.selection = ocean.Selection{Discoveries: []ocean.Discovery{{Cluster: "new"}}, Named: map[string]manager.Limits{web: {Max: 3}}}
		s.wantCodes("no-groups", "group-missing")
		cluster := s.spot.AddCluster("new")
		s.spot.AddSpec(oceanemu.Spec{ID: web, Types: large, Cluster: cluster})
		s.wantCodes()
		s.spot.DeleteCluster(cluster)
		s.wantCodes("no-groups", "group-missing")
	})
}

func TestNodesOfNoLaunchSpecAreNotOurs(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.spot.AddSpec(oceanemu.Spec{ID: "ols-1", Types: large, Size: 1})
		s.start(oceanemu.Spec{Types: large, Size: 2})
		strangers := append(s.Machines("ols-1"), s.Machines(web)[0])
		s.spot.DeleteSpec("ols-1")
		s.spot.Disown(strangers[1])
		if n := len(s.group().Instances); n != 1 {
			s.Errorf("%d instances are listed, want 1", n)
		}
		s.wantCodes("nodes-without-group")
		if gone, err := s.backend.Remove(s.Context(), web, strangers, false); err == nil || len(gone)+s.Writes() > 0 {
			s.Errorf("Remove = %v, %v after %d writes", gone, err, s.Writes())
		}
	})
}

func TestSettingsThatNoLongerActAreFindings(t *testing.T) {
	play(t, oceanemu.Quirks{}, func(s *scene) {
		s.start(oceanemu.Spec{Types: large, Edit: func(l *spot.LaunchSpec) {
			l.AutoScale = &spot.AutoScale{Headrooms: []*spot.AutoScaleHeadroom{{NumOfUnits: new(2), CPUPerUnit: new(500)}}}
		}})
		s.wantCodes("headroom-inert")
		s.editCluster(func(c *spot.Cluster) {
			c.AutoScaler.IsAutoConfig, c.Capacity.Minimum, c.Compute.LaunchSpecification.UseAsTemplateOnly = new(true), new(1), nil
		})
		s.wantCodes("headroom-inert", "headroom-inert", "cluster-minimum", "default-spec-launches")
	})
}
