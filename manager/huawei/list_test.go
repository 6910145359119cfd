package huawei_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	emu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

func TestNamedGroups(t *testing.T) {
	for narrow, want := range map[bool]string{false: "1 to 10", true: "2 to 10"} {
		play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
			web, db := s.AddGroup(emu.Group{Name: "web", Min: 1, Max: 10}), s.AddGroup(emu.Group{Name: "db", Max: 3})
			s.AddGroup(emu.Group{Name: "web-2", Max: 3})
			s.selection = huawei.Selection{Narrow: narrow, Named: map[string]huawei.Limits{"web": {Min: 2, Max: 20}, db: {Max: 3}, "gone": {Max: 1}}}
			s.start()
			// A namesake that comes later is not adopted.
			s.AddGroup(emu.Group{Name: "web", Max: 3})
			s.Edit(db, func(g *emu.Group) { g.Max = 2 })
			time.Sleep(time.Minute)
			got := map[string]string{}
			for _, view := range s.manager.Snapshot().Groups() {
				got[view.ID] = fmt.Sprintf("%s: %d to %d", view.Name, view.Min, view.Max)
			}
			if diff := cmp.Diff(map[string]string{web: "web: " + want, db: "db: 0 to 2"}, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			s.wantFinding(huawei.CodeLimitsDiffer, true)
			s.wantFinding(huawei.CodeGroupMissing, true)
			_, err := s.newBackend().List(t.Context(), nil)
			if setup, ok := errors.AsType[*manager.SetupError](err); !ok || !setup.Fatal {
				t.Errorf("with two groups of one name, got %v, want a fatal error", err)
			}
		})
	}
}

func TestDiscoveryAndTags(t *testing.T) {
	playEachWay(t, func(t *testing.T, s *scene) {
		const prefix = "k8s.io_cluster-autoscaler_node-template_"
		s.selection.Tags["cluster"] = "prod"
		s.add(emu.Group{Tags: map[string]string{"cluster": "test"}})
		s.AddGroup(emu.Group{Max: 1})
		s.startWith(emu.Group{Tags: map[string]string{
			"cluster": "prod", "owner": "not a label", "部门": "x", apiv1.LabelInstanceTypeStable: "mine", prefix + "label_disk_kind": "ssd",
			prefix + "resources_example.com_dongle": "2", prefix + "autoscaling-options_scaledownunneededtime": "1m", "plimsoll_discount": "10%",
		}})
		view := s.view()
		node := view.Template.Node
		dongles := node.Status.Allocatable["example.com/dongle"]
		got := []string{
			node.Labels["cluster"], node.Labels["owner"], node.Labels["部门"], node.Labels[apiv1.LabelInstanceTypeStable], node.Labels["disk_kind"],
			dongles.String(), view.Template.Options.ScaleDownUnneededTime.String(), view.Spec.Tags[pricing.DiscountTag],
		}
		if diff := cmp.Diff([]string{"prod", "", "", "mine", "ssd", "2", "1m0s", "10%"}, got); diff != "" || len(view.Findings) > 0 {
			t.Errorf("findings %v (-want +got):\n%s", view.Findings, diff)
		}
		if n := len(s.manager.Snapshot().Groups()); n != 1 {
			t.Errorf("%d groups are selected, want 1", n)
		}
		s.Edit(id, func(g *emu.Group) { delete(g.Tags, "cluster") })
		time.Sleep(3 * time.Minute)
		s.wantFinding(huawei.CodeNoGroups, true)
	})
}

func TestMachinesHaveTheirPools(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		s.add(emu.Group{ID: id, Desired: 120, Zones: emu.Zones, Flavors: []string{"c7.large.2", "s7.large.2"}, CostFirst: true, Spot: true})
		s.Configure(id, emu.Group{Flavors: []string{"m7.large.8"}})
		s.Resize(id, 121)
		s.start()
		for n, listed := range s.view().Instances {
			truth := s.Instance(listed.ProviderID)
			want := pricing.Pool{Type: truth.Flavor.ID, Zone: truth.Zone, Market: map[bool]pricing.Market{true: pricing.Spot, false: pricing.OnDemand}[truth.Spot]}
			if listed.Pool != want || listed.Outdated != (n < 120) {
				t.Fatalf("listed %+v, want it in %+v", listed, want)
			}
		}
	})
}

func TestTemplateLearnsFromANodeWithoutLabels(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		size := apiv1.ResourceList{apiv1.ResourceMemory: resource.MustParse("3700Mi")}
		s.add(emu.Group{ID: id, Desired: 1})
		s.start()
		s.manager.Observe([]*apiv1.Node{{
			Spec: apiv1.NodeSpec{ProviderID: s.machines(id)[0]}, Status: apiv1.NodeStatus{Capacity: size, Allocatable: size},
		}}, templates.ClusterFacts{})
		if got := s.view().Template.Node.Status.Allocatable.Memory(); got.String() != "3700Mi" {
			t.Errorf("the template has %s of memory, want the node's 3700Mi", got)
		}
	})
}

func TestPausedGroupKeepsItsSize(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		machines := s.startWith(emu.Group{Desired: 2})
		s.Edit(id, func(g *emu.Group) { g.Status = "PAUSED" })
		if s.remove(machines[0]) == nil || s.manager.Increase(t.Context(), id, manager.Request{Count: 1}) == nil || s.Writes() > 0 {
			t.Error("a paused group was scaled")
		}
		time.Sleep(time.Minute)
		s.wantFinding(huawei.CodeGroupNotInService, true)
	})
}

func TestDeniedReads(t *testing.T) {
	for operation, permission := range map[string]string{emu.ListGroups: "as:groups:list", emu.ListInstances: "as:instances:list", emu.ListTags: "as:tags:get"} {
		play(t, emu.Quirks{UnlistedTags: true}, func(t *testing.T, s *scene) {
			s.add(emu.Group{Desired: 1})
			s.Deny(operation)
			if _, err := s.newBackend().List(t.Context(), nil); !errors.Is(err, manager.ErrMisconfigured) || !strings.Contains(err.Error(), permission) {
				t.Errorf("got %v, want a set-up error that names %s", err, permission)
			}
		})
	}
	for _, operation := range []string{emu.ShowConfig, emu.ListFlavors, emu.ListServers, emu.ListActivities, emu.ListPolicies} {
		play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
			s.Deny(operation)
			s.startWith(emu.Group{Desired: 1, Zones: emu.Zones})
			s.FailLaunches(id, emu.SoldOut, 1)
			s.grow(2)
			time.Sleep(4 * time.Minute)
			if s.wantFinding(huawei.CodeActionUnavailable, true); len(s.Calls(operation)) != 1 {
				t.Errorf("%s was called %d times, want once", operation, len(s.Calls(operation)))
			}
			s.Deny()
			s.FailLaunches(id, "", 0)
			s.wantAtRest(3)
		})
	}
}

func TestCallsAtRest(t *testing.T) {
	for _, quirks := range []emu.Quirks{{}, {UnlistedTags: true}} {
		play(t, quirks, func(t *testing.T, s *scene) {
			for range 500 {
				s.add(emu.Group{Desired: 1})
			}
			s.start()
			before := len(s.Calls())
			time.Sleep(11 * time.Minute)
			if perMinute := float64(len(s.Calls())-before) / 11; perMinute >= 25 {
				t.Errorf("%+v: %.1f calls a minute, want under 25", quirks, perMinute)
			}
		})
	}
}

func TestUnseenReplacementIsFound(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		s.add(emu.Group{ID: id, Desired: 1})
		backend := s.newBackend()
		_, err := backend.List(t.Context(), nil)
		s.must(err)
		s.Interrupt(s.machines(id)[0])
		time.Sleep(time.Minute)
		listing, err := backend.List(t.Context(), nil)
		if s.must(err); listing.Groups[0].Instances[0].ProviderID != s.machines(id)[0] {
			t.Errorf("listed %v, want %v", listing.Groups[0].Instances, s.machines(id))
		}
	})
}
