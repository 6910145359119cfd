package ocean_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const web = "ols-0000000a"

var large = []string{"m5.large"}

// scene is a backend in a bubble. It is made by the first listing.
type scene struct {
	*cloud
	backend manager.Backend
}

func play(t *testing.T, quirks oceanemu.Quirks, test func(*scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&scene{cloud: newCloud(t, quirks)}) })
}

// start adds the launch spec web, and lists it.
func (s *scene) start(spec oceanemu.Spec) manager.Group {
	s.Helper()
	spec.ID = web
	s.spot.AddSpec(spec)
	return s.group()
}

func (s *scene) editCluster(edit func(*spot.Cluster)) { s.spot.EditCluster(s.spot.Cluster(), edit) }

func (s *scene) tryList() (manager.Listing, error) {
	if s.backend == nil {
		s.backend = s.Backend()
	}
	return s.backend.List(s.Context(), nil)
}

func (s *scene) list() manager.Listing {
	s.Helper()
	listing, err := s.tryList()
	if err != nil {
		s.Fatal(err)
	}
	return listing
}

func (s *scene) group() manager.Group {
	s.Helper()
	for _, g := range s.list().Groups {
		if g.ID == web {
			return g
		}
	}
	s.Fatalf("%s is not listed", web)
	return manager.Group{}
}

func (s *scene) launch(n int) manager.Launched {
	s.Helper()
	launched, err := s.backend.Launch(s.Context(), web, manager.Request{Count: n})
	if err != nil {
		s.Fatal(err)
	}
	return launched
}

func (s *scene) wantSize(want int) {
	s.Helper()
	if got := s.spot.Size(web); got != want {
		s.Errorf("the launch spec has %d nodes, want %d", got, want)
	}
}

// wantCodes compares the codes of all findings, the groups' included.
func (s *scene) wantCodes(want ...finding.Code) {
	s.Helper()
	listing := s.list()
	all := listing.Findings
	for _, g := range listing.Groups {
		all = append(all, g.Findings...)
	}
	var got []finding.Code
	for _, f := range all {
		got = append(got, f.Code)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.Errorf("findings are %v, want the codes %v", all, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), oceanemu.Token) {
		t.Errorf("got error %v, want one with %q and without the token", err, text)
	}
}
