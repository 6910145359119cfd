package gke_test

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
)

func id(pool string) string { return pool + "/" + gkeemu.Zones[0] }

func newBackend(t *testing.T, transport http.RoundTripper, opts gke.Options) *gke.Backend {
	t.Helper()
	var err error
	if opts.Client, err = gke.NewClient(t.Context(), gke.ClientOptions{Transport: transport, Token: gke.StaticToken(gkeemu.Token)}); err != nil {
		t.Fatal(err)
	}
	opts.Cluster = gke.Cluster{Project: gkeemu.Project, Location: gkeemu.Region, Name: gkeemu.ClusterName}
	return gke.New(opts)
}

// machines returns the provider IDs of a pool's machines that nobody has taken.
func machines(cloud *gkeemu.Emulator, pool string) (ids []string) {
	for _, instance := range cloud.Instances() {
		if instance.Pool.Name == pool && instance.TerminatingAt.IsZero() {
			ids = append(ids, instance.ProviderID)
		}
	}
	return ids
}

// scene is a backend and its emulator, in virtual time.
type scene struct {
	*testing.T
	cloud   *gkeemu.Emulator
	backend *gke.Backend
	// tamper, if set, may answer a request in the emulator's place.
	tamper func(*http.Request) *http.Response
}

func play(t *testing.T, body func(*scene)) {
	synctest.Test(t, func(t *testing.T) { body(&scene{T: t, cloud: gkeemu.New(gkeemu.Options{})}) })
}

func (s *scene) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.tamper != nil {
		if response := s.tamper(r); response != nil {
			return response, nil
		}
	}
	return s.cloud.RoundTrip(r)
}

// start makes a backend for values of --node-group-auto-discovery.
func (s *scene) start(opts gke.Options, discoveries ...string) {
	s.Helper()
	for _, value := range discoveries {
		d, err := gke.ParseDiscovery(value)
		if err != nil {
			s.Fatal(err)
		}
		opts.Selection.Discoveries = append(opts.Selection.Discoveries, d)
	}
	s.backend = newBackend(s.T, s, opts)
}

// workers starts with one pool of that name, which may have up to 10 machines, and returns its listing.
func (s *scene) workers(pool gkeemu.Pool) manager.Group {
	s.Helper()
	pool.Name = "workers"
	s.cloud.AddPool(pool)
	s.start(gke.Options{}, "gke:pool=*,max=10")
	return s.group("workers")
}

func (s *scene) list() manager.Listing {
	s.Helper()
	listing, err := s.backend.List(s.Context(), nil)
	if err != nil {
		s.Fatalf("List: %v", err)
	}
	return listing
}

func (s *scene) group(pool string) manager.Group {
	s.Helper()
	groups := s.list().Groups
	i := slices.IndexFunc(groups, func(g manager.Group) bool { return g.ID == id(pool) })
	if i < 0 {
		s.Fatalf("%s is not listed", id(pool))
	}
	return groups[i]
}

func (s *scene) launch(n int) manager.Launched {
	s.Helper()
	launched, err := s.backend.Launch(s.Context(), id("workers"), manager.Request{Count: n})
	if err != nil {
		s.Fatalf("Launch: %v", err)
	}
	return launched
}

func (s *scene) wantCodes(findings []finding.Finding, want ...finding.Code) {
	s.Helper()
	var got []finding.Code
	for _, f := range findings {
		got = append(got, f.Code)
	}
	if !slices.Equal(got, want) {
		s.Errorf("got the findings %v, want %v", findings, want)
	}
}
