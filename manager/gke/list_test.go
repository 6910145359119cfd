package gke_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
)

// answer replies in the emulator's place to the requests whose path holds part.
func (s *scene) answer(part string, status int, body string) {
	s.tamper = func(r *http.Request) *http.Response {
		if !strings.Contains(r.URL.Path+"$", part) {
			return nil
		}
		return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body)), Request: r}
	}
}

func TestCallsAtRestDoNotGrowWithTheGroups(t *testing.T) {
	play(t, func(s *scene) {
		for i := range 60 {
			s.cloud.AddPool(gkeemu.Pool{Name: fmt.Sprint("pool-", i), Zones: gkeemu.Zones, Size: i % 4})
		}
		s.start(gke.Options{}, "gke:pool=*,max=5")
		first := s.list()
		before := len(s.cloud.Calls())
		for range 20 {
			time.Sleep(30 * time.Second)
			if g := s.list().Groups[1]; g.Spec != first.Groups[1].Spec || g.Purchase != first.Groups[1].Purchase {
				t.Fatal("an unchanged group is described anew")
			}
		}
		if perMinute := (len(s.cloud.Calls()) - before) / 10; perMinute > 11 || len(s.cloud.Calls(gkeemu.ListMembers)) > 0 {
			t.Errorf("%d calls a minute, and %d for members in all", perMinute, len(s.cloud.Calls(gkeemu.ListMembers)))
		}
	})
}

func TestMachinesSwappedBetweenListingsAreFound(t *testing.T) {
	for _, denied := range [][]string{nil, {gkeemu.ListInstances}} {
		play(t, func(s *scene) {
			s.cloud.Deny(denied...)
			s.workers(gkeemu.Pool{Size: 2})
			// One leaves the group and keeps its name, and the other is deleted.
			s.cloud.Abandon(manager.Key(machines(s.cloud, "workers")[0]))
			s.cloud.Resize("workers", 0)
			s.cloud.Resize("workers", 2)
			time.Sleep(2 * time.Minute)
			var got []string
			for _, instance := range s.group("workers").Instances {
				got = append(got, instance.ProviderID)
			}
			if want := slices.Sorted(slices.Values(machines(s.cloud, "workers")[1:])); !slices.Equal(got, want) {
				t.Errorf("listed %v, want %v", got, want)
			}
		})
	}
}

func TestAPreemptedMachineIsAwaitedUntilItCannotBeHad(t *testing.T) {
	play(t, func(s *scene) {
		providerID := s.workers(gkeemu.Pool{Size: 1, Spot: true}).Instances[0].ProviderID
		s.cloud.FailLaunches("workers", gkeemu.StockOut)
		s.cloud.Preempt(manager.Key(providerID))
		if g := s.group("workers"); len(g.Instances) != 1 || g.Instances[0].State != manager.Creating {
			t.Errorf("listed %+v, want it on its way", g)
		}
		time.Sleep(time.Minute)
		if g := s.group("workers"); len(g.Instances) != 0 || g.Unfilled != 1 || g.Failure == nil || strings.Contains(g.Failure.Message, manager.Key(providerID)) {
			t.Errorf("listed %+v, want a failure that names no machine", g)
		}
	})
}

func TestHollowRepliesLoseNoMachine(t *testing.T) {
	for _, part := range []string{"/clusters/main$", "/instanceGroupManagers$", "/instanceGroupManagers", "/instances$", "/listManagedInstances$"} {
		for _, body := range []string{"{}", "null", "", "<html>"} {
			play(t, func(s *scene) {
				s.workers(gkeemu.Pool{Size: 2})
				s.answer(part, http.StatusOK, body)
				time.Sleep(2 * time.Minute)
				for _, only := range [][]string{nil, {id("workers")}} {
					listing, err := s.backend.List(s.Context(), only)
					if err == nil && (len(listing.Groups) != 1 || len(listing.Groups[0].Instances) != 2) {
						t.Errorf("after %q from %s, listed %+v", body, part, listing.Groups)
					}
				}
			})
		}
	}
}

func TestAHollowMemberListDoesNotMakeRoom(t *testing.T) {
	play(t, func(s *scene) {
		s.workers(gkeemu.Pool{Size: 10})
		s.answer("/listManagedInstances$", http.StatusOK, "{}")
		if _, err := s.backend.Launch(s.Context(), id("workers"), manager.Request{Count: 1}); err == nil || s.cloud.Target("workers") != 10 {
			t.Errorf("got %v and a target of %d", err, s.cloud.Target("workers"))
		}
	})
}

func TestAZoneThatIsDownStopsOnlyItsOwnGroups(t *testing.T) {
	play(t, func(s *scene) {
		s.workers(gkeemu.Pool{Zones: gkeemu.Zones[:2], Size: 1})
		s.answer("/zones/"+gkeemu.Zones[0], http.StatusBadGateway, "Authorization: Bearer "+gkeemu.Token)
		if g := s.group("workers"); g.ReadOnly != "" {
			t.Errorf("one failure made the group read-only: %s", g.ReadOnly)
		}
		if _, err := s.backend.Launch(s.Context(), id("workers"), manager.Request{Count: 1}); err == nil || strings.Contains(err.Error(), gkeemu.Token) {
			t.Errorf("got %v, want an error without the token", err)
		}
		time.Sleep(2 * time.Minute)
		groups := s.list().Groups
		s.wantCodes(groups[0].Findings, gke.CodeGroupUnreadable)
		if len(groups[0].Instances) != 1 || groups[0].ReadOnly == "" || groups[1].ReadOnly != "" {
			t.Errorf("listed %+v", groups)
		}
	})
}

func TestPagesThatGoRoundEnd(t *testing.T) {
	play(t, func(s *scene) {
		s.workers(gkeemu.Pool{})
		s.answer("/instanceGroupManagers$", http.StatusOK, `{"nextPageToken":"again"}`)
		if _, err := s.backend.List(s.Context(), nil); err == nil {
			t.Error("List succeeded")
		}
	})
}
