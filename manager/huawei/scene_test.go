package huawei_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	emu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/huawei"
)

const id = "workers"

// scene is a manager over the backend, in virtual time.
type scene struct {
	*cloud
	backend *huawei.Backend
	manager *manager.Manager
}

func play(t *testing.T, quirks emu.Quirks, act func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) { act(t, &scene{cloud: newCloud(t, quirks)}) })
}

func playEachWay(t *testing.T, act func(*testing.T, *scene)) {
	for name, quirks := range quirks {
		t.Run(name, func(t *testing.T) { play(t, quirks, act) })
	}
}

// start starts the manager, or starts it anew with nothing remembered.
func (s *scene) start() {
	s.t.Helper()
	if s.manager != nil {
		s.manager.Close()
	}
	s.backend = s.newBackend()
	var err error
	s.manager, err = manager.New(s.t.Context(), manager.Options{Backends: []manager.Backend{s.backend}})
	s.must(err)
	s.t.Cleanup(s.manager.Close)
}

// startWith adds the group named id and starts. It returns the group's machines.
func (s *scene) startWith(g emu.Group) []string {
	s.t.Helper()
	g.ID = id
	s.add(g)
	s.start()
	return s.machines(id)
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) view() *manager.View { return s.manager.Snapshot().Group(id) }

func (s *scene) grow(n int) {
	s.t.Helper()
	s.must(s.manager.Increase(s.t.Context(), id, manager.Request{Count: n}))
}

func (s *scene) remove(ids ...string) error { return s.manager.Remove(s.t.Context(), id, ids, false) }

// wantAtRest lets everything finish, and checks the group's size in the cloud and in the manager.
func (s *scene) wantAtRest(size int, kept ...string) {
	s.t.Helper()
	time.Sleep(15 * time.Minute)
	machines := s.machines(id)
	if desired, view := s.Group(id).Desired, s.view(); len(machines) != size || desired != size || view.Unfilled+view.Standing > 0 {
		s.t.Errorf("%d machines, %d desired, %d unfilled and %d standing; want %d at rest", len(machines), desired, view.Unfilled, view.Standing, size)
	}
	for _, machine := range kept {
		if !slices.Contains(machines, machine) {
			s.t.Errorf("lost %s", machine)
		}
	}
}

func (s *scene) wantFinding(code finding.Code, want bool) {
	s.t.Helper()
	all := s.manager.Snapshot().Findings()
	if got := slices.ContainsFunc(all, func(f finding.Finding) bool { return f.Code == code }); got != want {
		s.t.Errorf("has finding %s: %t, want %t; findings are %v", code, got, want, all)
	}
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// answer replaces the emulator's reply wherever reply gives a status.
func (s *scene) answer(reply func(*http.Request) (status int, body string)) {
	s.transport = transport(func(r *http.Request) (*http.Response, error) {
		status, body := reply(r)
		if status == 0 {
			return s.RoundTrip(r)
		}
		recorder := httptest.NewRecorder()
		recorder.WriteHeader(status)
		_, err := recorder.WriteString(body)
		return recorder.Result(), err
	})
}
