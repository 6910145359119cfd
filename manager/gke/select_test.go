package gke_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	container "google.golang.org/api/container/v1"

	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
)

func TestParseCluster(t *testing.T) {
	want := gke.Cluster{Project: "shop", Location: "europe-west10-b", Name: "main"}
	for _, text := range []string{
		"projects/shop/locations/europe-west10-b/clusters/main", " /projects/shop/locations/europe-west10-b/clusters/main/\n",
		"https://container.googleapis.com/v1/projects/shop/zones/europe-west10-b/clusters/main", "gke_shop_europe-west10-b_main",
	} {
		if got, err := gke.ParseCluster(text); got != want || err != nil || got.Region() != "europe-west10" {
			t.Errorf("ParseCluster(%q) = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "main", "projects/shop/locations/-/clusters/main", "projects/shop/locations/us-east1/clusters/a?b"} {
		if got, err := gke.ParseCluster(text); err == nil {
			t.Errorf("ParseCluster(%q) = %v", text, got)
		}
	}
}

func TestParseDiscovery(t *testing.T) {
	got, err := gke.ParseDiscovery("dataproc:cluster=etl, role=SPARK_EXECUTOR,role=default,min=1,max=5")
	want := gke.Discovery{Dataproc: "etl", Roles: []gke.Role{gke.SparkExecutor, gke.Default}, Limits: &manager.Limits{Min: 1, Max: 5}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
	for value, complaint := range map[string]string{
		"mig:namePrefix=x":               "not understood",
		"gke:pool=a,role=default":        "not understood",
		"gke:pool=[a":                    "not understood",
		"gke:max=3":                      "names no pool",
		"gke:pool=a,pool=b":              "twice",
		"gke:pool=a,min=1":               "needs a max",
		"gke:pool=a,min=4,max=3":         "above max",
		"gke:pool=a,max=-1":              "whole number",
		"dataproc:cluster=a,role=worker": "not a role",
	} {
		if _, err := gke.ParseDiscovery(value); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("ParseDiscovery(%q): got %v, want %q", value, err, complaint)
		}
	}
}

func TestEachZoneIsAGroupWithTheClosestLimits(t *testing.T) {
	play(t, func(s *scene) {
		s.cloud.AddPool(gkeemu.Pool{Name: "web", Zones: gkeemu.Zones[:2], Size: 1})
		s.cloud.AddPool(gkeemu.Pool{Name: "web-spot"})
		s.cloud.AddPool(gkeemu.Pool{Name: "system"})
		named := map[string]manager.Limits{"web": {Min: 1, Max: 4}, "web/us-central1-b": {Max: 2}, "wbe": {}}
		s.start(gke.Options{Selection: gke.Selection{Named: named}}, "gke:pool=web*,max=9", "gke:pool=db-*")
		listing, got := s.list(), map[string]manager.Limits{}
		for _, g := range listing.Groups {
			got[g.ID] = manager.Limits{Min: g.Min, Max: g.Max}
		}
		want := map[string]manager.Limits{"web/us-central1-a": {Min: 1, Max: 4}, "web/us-central1-b": {Max: 2}, "web-spot/us-central1-a": {Max: 9}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		s.wantCodes(listing.Findings, gke.CodeNoGroups, gke.CodeGroupMissing)
	})
}

func (s *scene) addSpark(roles map[string][]string) {
	for _, name := range []string{"base", "drivers", "executors", "web"} {
		s.cloud.AddPool(gkeemu.Pool{Name: name, Size: 1})
	}
	s.cloud.AddDataproc("etl", roles)
}

var sparkRoles = map[string][]string{"base": {"DEFAULT"}, "drivers": {"SPARK_DRIVER"}, "executors": {"SPARK_EXECUTOR"}}

// shrinks says of each listed pool whether it may shrink.
func (s *scene) shrinks() map[string]bool {
	may := map[string]bool{}
	for _, g := range s.list().Groups {
		may[strings.TrimSuffix(g.ID, id(""))] = g.NoRemoval == ""
	}
	return may
}

func TestDataprocRoles(t *testing.T) {
	for name, c := range map[string]struct {
		roles     map[string][]string
		discovery string
		asked     []gke.Role
		want      map[string]bool
	}{
		"one role": {sparkRoles, "dataproc:cluster=etl,role=spark-executor,max=5", nil, map[string]bool{"executors": true}},
		"the default pool runs the controller": {
			sparkRoles, "dataproc:cluster=etl,max=5", nil, map[string]bool{"base": false, "drivers": false, "executors": true},
		},
		"drivers if asked": {
			sparkRoles, "dataproc:cluster=etl,max=5", []gke.Role{gke.SparkDriver}, map[string]bool{"base": false, "drivers": true, "executors": true},
		},
		"a default pool with neither": {
			map[string][]string{"base": {"DEFAULT"}, "drivers": {"CONTROLLER", "SPARK_DRIVER"}},
			"dataproc:cluster=etl,max=5", []gke.Role{gke.SparkDriver}, map[string]bool{"base": true, "drivers": false},
		},
		"chosen by name": {sparkRoles, "gke:pool=*,max=5", nil, map[string]bool{"base": false, "drivers": false, "executors": true, "web": true}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				s.addSpark(c.roles)
				s.start(gke.Options{ScaleDownRoles: c.asked}, c.discovery)
				if diff := cmp.Diff(c.want, s.shrinks()); diff != "" {
					t.Error(diff)
				}
				for pool, may := range c.want {
					if gone, err := s.backend.Remove(s.Context(), id(pool), machines(s.cloud, pool), false); (err == nil) != may || (len(gone) == 1) != may {
						t.Errorf("Remove from %s = %v, %v", pool, gone, err)
					}
				}
			})
		})
	}
}

func TestOnlyDataprocPoolsPayItsFee(t *testing.T) {
	play(t, func(s *scene) {
		s.addSpark(sparkRoles)
		s.start(gke.Options{DataprocFee: 0.01}, "gke:pool=*")
		if spark, web := s.group("executors").Purchase.FeePerCPU, s.group("web").Purchase.FeePerCPU; spark != 0.01 || web != 0 {
			t.Errorf("got fees of %g and %g", spark, web)
		}
	})
}

func TestUnknownRolesKeepNodesUnlessThereIsNoDataproc(t *testing.T) {
	play(t, func(s *scene) {
		s.cloud.Deny(gkeemu.ListDataproc)
		if g := s.workers(gkeemu.Pool{Size: 1}); g.NoRemoval == "" || g.ReadOnly != "" {
			t.Errorf("listed %+v, want it to grow only", g)
		}
		s.wantCodes(s.list().Findings, gke.CodeRolesUnknown)

		s.cloud.Deny()
		s.cloud.DisableDataproc()
		time.Sleep(time.Minute)
		if g := s.group("workers"); g.NoRemoval != "" {
			t.Error(g.NoRemoval)
		}
		s.wantCodes(s.list().Findings)
	})
}

func TestPoolsChosenByNameGrowWhileDataprocIsDown(t *testing.T) {
	play(t, func(s *scene) {
		s.cloud.Fail(100, wire.Unavailable, gkeemu.ListDataproc)
		if g := s.workers(gkeemu.Pool{Size: 1}); g.NoRemoval == "" || s.launch(1).Unfilled != 1 {
			t.Errorf("listed %+v, want it to grow only", g)
		}
		s.wantCodes(s.list().Findings, gke.CodeRolesUnknown)
	})
}

func TestPoolsOutliveTheirVirtualCluster(t *testing.T) {
	play(t, func(s *scene) {
		s.addSpark(sparkRoles)
		s.start(gke.Options{}, "dataproc:cluster=etl,max=5", "dataproc:cluster=typo")
		want := s.shrinks()
		s.wantCodes(s.list().Findings, gke.CodeDataprocUnusable)
		for _, change := range []func(){func() { s.cloud.Fail(6, wire.Unavailable, gkeemu.ListDataproc) }, func() { s.cloud.DeleteDataproc("etl") }} {
			change()
			time.Sleep(time.Minute)
			if diff := cmp.Diff(want, s.shrinks()); diff != "" {
				t.Error(diff)
			}
		}
		s.wantCodes(s.list().Findings, gke.CodeDataprocUnusable, gke.CodeDataprocUnusable)
	})
}

func TestSetUpsThatAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		arrange   func(*gkeemu.Emulator)
		discovery string
		want      string
	}{
		"Dataproc on Compute Engine": {func(e *gkeemu.Emulator) { e.AddDataproc("yarn", nil) }, "dataproc:cluster=yarn", "no Kubernetes nodes"},
		"the same, without GKE": {
			func(e *gkeemu.Emulator) { e.AddDataproc("yarn", nil); e.Deny(gkeemu.GetCluster) }, "dataproc:cluster=yarn", "no Kubernetes nodes",
		},
		"Dataproc denied": {func(e *gkeemu.Emulator) { e.Deny(gkeemu.ListDataproc) }, "dataproc:cluster=etl", "dataproc.clusters.list"},
		"cluster denied":  {func(e *gkeemu.Emulator) { e.Deny(gkeemu.GetCluster) }, "gke:pool=*", "container.clusters.get"},
		"groups denied":   {func(e *gkeemu.Emulator) { e.Deny(gkeemu.ListGroups) }, "gke:pool=*", "compute.instanceGroupManagers.list"},
		"Autopilot": {func(e *gkeemu.Emulator) {
			e.EditCluster(func(c *container.Cluster) { c.Autopilot = &container.Autopilot{Enabled: true} })
		}, "gke:pool=*", "Autopilot"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				s.cloud.AddPool(gkeemu.Pool{Name: "workers"})
				c.arrange(s.cloud)
				s.start(gke.Options{}, c.discovery)
				_, err := manager.New(s.Context(), manager.Options{Backends: []manager.Backend{s.backend}})
				if !errors.Is(err, manager.ErrMisconfigured) || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v, want %q", err, c.want)
				}
			})
		})
	}
}
