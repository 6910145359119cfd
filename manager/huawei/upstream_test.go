package huawei_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"

	emu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// Each test here is named for a fault of upstream's provider, and shows that this backend does not have it.

func TestFault01TargetSizeCountsOnlyInstances(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		s.add(emu.Group{ID: id, Desired: 2})
		s.FailLaunches(id, emu.SoldOut, 1)
		s.Resize(id, 5)
		s.start()
		if view := s.view(); view.Target != 5 || view.Unfilled != 2 {
			t.Errorf("target %d with %d unfilled, want 5 with 2", view.Target, view.Unfilled)
		}
	})
}

func TestFault02ScaleUpLeavesAPolicyBehind(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		s.startWith(emu.Group{Desired: 1})
		s.grow(2)
		if writes, resizes := s.Writes(), len(s.Calls(emu.UpdateGroup)); writes != 1 || resizes != 1 {
			t.Errorf("%d writes, of which %d resize; want one resize", writes, resizes)
		}
		s.wantFinding(huawei.CodeScalingPolicy, false)
		s.AddPolicy(id, "left-by-upstream")
		s.start()
		s.wantFinding(huawei.CodeScalingPolicy, true)
		s.wantAtRest(3)
	})
}

func TestFault03ScaleUpBlocks(t *testing.T) {
	playEachWay(t, func(t *testing.T, s *scene) {
		s.startWith(emu.Group{Desired: 1})
		began := time.Now()
		s.Lock(id, 3*time.Minute)
		s.grow(2)
		s.grow(1)
		if waited := time.Since(began); waited > 0 || s.view().Target != 4 {
			t.Errorf("waited %s for a target of %d, want 4 at once", waited, s.view().Target)
		}
		s.wantAtRest(4)
	})
}

func TestFault04PagingSpinsWhenAGroupShrinks(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		s.add(emu.Group{ID: id, Desired: 250, Max: 300})
		s.FailLaunches(id, emu.SoldOut, 0)
		s.Before(emu.ListInstances, func() { s.Before(emu.ListInstances, func() { s.Interrupt(s.machines(id)[0]) }) })
		s.start()
		var listed []string
		for _, instance := range s.view().Instances {
			if !instance.Placeholder {
				listed = append(listed, instance.ProviderID)
			}
		}
		if want := s.machines(id); len(want) != 249 || !slices.Equal(listed, want) {
			t.Errorf("listed %d machines, want exactly the %d that are left", len(listed), len(want))
		}
	})
	// Nor does it need a total, or an end.
	for body, readable := range map[string]bool{
		`{"scaling_group_instances":[{"instance_id":"a","life_cycle_state":"INSERVICE"}]}`: true,
		`{"total_number":9,"scaling_group_instances":[]}`:                                  false,
		`{"scaling_group_instances":[{"instance_id":"a"},{"instance_id":"b"}]}`:            false,
	} {
		play(t, emu.Quirks{}, func(_ *testing.T, s *scene) {
			s.answer(func(r *http.Request) (int, string) { return okIf(strings.HasSuffix(r.URL.Path, "/list")), body })
			s.startWith(emu.Group{Desired: 1})
			s.wantFinding(huawei.CodeGroupUnreadable, !readable)
		})
	}
}

func okIf(match bool) int { return map[bool]int{true: http.StatusOK}[match] }

func TestFault05OnlyTwentyGroupsAreFound(t *testing.T) {
	for _, n := range []int{99, 100, 101, 199, 250} {
		play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
			for range n {
				s.add(emu.Group{})
			}
			s.start()
			if groups := s.manager.Snapshot().Groups(); len(groups) != n || groups[n-1].Template.Node == nil {
				t.Errorf("found %d groups, want %d with templates", len(groups), n)
			}
		})
	}
}

func TestFault06RemovalIsNotBatchedOrRetried(t *testing.T) {
	for quirks, wantWrites := range map[emu.Quirks]int{{}: 11, {LargeBatches: true}: 2, {LateDecrement: true, LocksResize: true}: 11} {
		play(t, quirks, func(t *testing.T, s *scene) {
			machines := s.startWith(emu.Group{Desired: 103})
			s.Lock(id, time.Minute)
			s.must(s.remove(machines[3:]...))
			for range 90 {
				if time.Sleep(5 * time.Second); s.view().Target != 3 {
					t.Fatalf("the target is %d during the removal, want 3", s.view().Target)
				}
			}
			if left := len(s.Instances(id)); left != 3 || s.Writes() != wantWrites {
				t.Errorf("%+v: %d servers are left after %d writes, want 3 after %d", quirks, left, s.Writes(), wantWrites)
			}
			s.wantAtRest(3, machines[:3]...)
		})
	}
}

func TestFault07FailuresAndStatesAreMisread(t *testing.T) {
	for reason, class := range map[string]manager.FailureClass{
		emu.SoldOut: manager.Capacity, emu.NoQuota: manager.Quota, emu.NoIPs: manager.Subnet, emu.BadImage: manager.Configuration,
		"云服务器规格已售罄": manager.Capacity,
	} {
		play(t, emu.Quirks{HiddenIDs: true}, func(t *testing.T, s *scene) {
			machines := s.startWith(emu.Group{Desired: 2, Spot: true})
			s.EditInstance(machines[0], func(i *emu.Instance) { i.State = emu.Standby })
			s.FailLaunches(id, reason, 1)
			s.grow(2)
			time.Sleep(10 * time.Second)
			if view := s.view(); view.Target != 3 || view.Failure != nil || s.manager.Snapshot().Gone(machines[0]) {
				t.Errorf("target %d and failure %v, want 3 with the joining instance and without the one on standby", view.Target, view.Failure)
			}
			time.Sleep(35 * time.Second)
			instances := s.view().Instances
			failure := instances[len(instances)-1].Failure
			if failure == nil || failure.Class != class || !strings.Contains(failure.Message, reason) {
				t.Fatalf("got failure %+v, want %s: %s", failure, class, reason)
			}
			if soldOut := slices.Contains(failure.SoldOut, pricing.Pool{Type: "c7.large.2", Zone: emu.Zones[0], Market: pricing.Spot}); soldOut != (class == manager.Capacity) {
				t.Errorf("%s: sold out are %v", reason, failure.SoldOut)
			}
		})
	}
}

func TestFault08FlavorsMatchLoosely(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		s.EditFlavor("ac7.large.2", func(f *emu.Flavor) { f.CPUs = 1 })
		s.EditFlavor("s7.large.4", func(f *emu.Flavor) { f.Status = map[string]string{emu.Zones[0]: "sellout"} })
		s.EditFlavor("kc1.large.2", func(f *emu.Flavor) { f.Status = map[string]string{emu.Zones[0]: "abandon"} })
		s.startWith(emu.Group{Flavors: []string{"kc1.large.2", "s7.large.4", "s7.large.2", "c7.large.2"}, CostFirst: true, Spot: true})
		view := s.view()
		want := &pricing.Purchase{
			Types: []pricing.Shape{{Type: "s7.large.2", CPUs: 2, MemoryGiB: 4}, {Type: "c7.large.2", CPUs: 2, MemoryGiB: 4}},
			Zones: emu.Zones[:1], SpotPercent: 100, OnDemandStrategy: pricing.Cheapest, SpotStrategy: pricing.Cheapest,
			Volumes: []pricing.Volume{{Type: "GPSSD", GiB: 40}},
		}
		if diff := cmp.Diff(want, view.Purchase); diff != "" {
			t.Errorf("purchase (-want +got):\n%s", diff)
		}
		if node := view.Template.Node; node.Status.Capacity.Cpu().Value() != 2 || node.Labels[apiv1.LabelArchStable] != "amd64" {
			t.Errorf("the template has %v and %v, want 2 amd64 CPUs", node.Status.Capacity, node.Labels)
		}
		s.Configure(id, emu.Group{Flavors: []string{"s7.large.4"}})
		time.Sleep(time.Minute)
		s.wantFinding(huawei.CodeFlavorNotOnSale, true)
		s.Configure(id, emu.Group{Flavors: []string{"7.large.2"}})
		time.Sleep(time.Minute)
		s.wantFinding(templates.CodeNoTemplate, true)
	})
}

func TestFault09TemplatesAreWrong(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		arm := s.add(emu.Group{Flavors: []string{"kc1.large.2"}})
		s.startWith(emu.Group{
			Flavors: []string{"pi2.4xlarge.4"}, Zones: emu.Zones[1:], DiskGB: 100, NoHyperthreading: true,
			UserData: "#!/bin/sh\necho KUBELET_EXTRA_ARGS=--kube-reserved=cpu=500m,memory=1Gi >/etc/default/kubelet",
		})
		template := s.view().Template
		got := map[string]string{"arm": s.manager.Snapshot().Group(arm).Template.Node.Labels[apiv1.LabelArchStable]}
		for name, allocatable := range template.Node.Status.Allocatable {
			capacity := template.Node.Status.Capacity[name]
			got[string(name)] = fmt.Sprintf("%s of %s", &allocatable, &capacity)
		}
		for key, value := range template.InZone(emu.Zones[2]).Labels {
			if strings.HasPrefix(key, "topology.") {
				got[key] = value
			}
		}
		want := map[string]string{
			"arm": "arm64", "cpu": "7500m of 8", "memory": "61279Mi of 62403Mi", "ephemeral-storage": "89389006700 of 94720Mi",
			"nvidia.com/gpu": "2 of 2", "pods": "110 of 110",
			apiv1.LabelTopologyRegion: emu.Region, apiv1.LabelTopologyZone: emu.Zones[2], "topology.evs.csi.huaweicloud.com/zone": emu.Zones[2],
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestFault10DeletionIsReportedEarly(t *testing.T) {
	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		machines := s.startWith(emu.Group{Desired: 3})
		spelt := []string{"huaweicloud://" + machines[0], machines[1], machines[2], "aws:///us-east-1a/i-1"}
		wantDeleted := func(want ...string) {
			t.Helper()
			if got, err := s.manager.Deleted(t.Context(), spelt); err != nil || !slices.Equal(got, want) {
				t.Errorf("Deleted = %v, %v, want %v", got, err, want)
			}
		}
		s.Lock(id, time.Minute)
		s.must(s.remove(spelt[0]))
		wantDeleted()
		time.Sleep(70 * time.Second)
		wantDeleted()
		s.Interrupt(machines[1])
		time.Sleep(2 * time.Minute)
		wantDeleted(spelt[:2]...)
		s.Deny(emu.ListServers)
		if got, _ := s.manager.Deleted(t.Context(), spelt); !slices.Equal(got, spelt[:1]) {
			t.Errorf("without ECS, Deleted = %v, want only the machine that was removed", got)
		}
	})
}

func TestFault11RepliesAreTrustedAndQueriesAreLive(t *testing.T) {
	for _, body := range []string{"", "{}", "null", `{"total_number":1,"scaling_groups":[{}],"scaling_group":{},"scaling_configuration":{},` +
		`"scaling_group_instances":[{}],"scaling_activity_log":[{}],"flavors":[{"id":"c7.large.2","vcpus":"x"}],"servers":[{}]}`} {
		for _, path := range []string{"/scaling_group/", "/list", "/scaling_configuration", "/flavors", "_log/", "/detail", "/scaling_policy"} {
			play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
				var broken atomic.Bool
				broken.Store(true)
				s.answer(func(r *http.Request) (int, string) {
					return okIf(broken.Load() && r.Method == http.MethodGet && strings.Contains(r.URL.Path, path)), body
				})
				kept := s.startWith(emu.Group{Desired: 2, Zones: emu.Zones})
				want := 2
				if s.manager.Increase(t.Context(), id, manager.Request{Count: 1}) == nil {
					want++
				}
				time.Sleep(time.Minute)
				broken.Store(false)
				s.wantAtRest(want, kept...)
				if view := s.view(); view.Template.Node == nil || len(view.Findings) > 0 {
					t.Errorf("after %q from %s, the findings are %v", body, path, view.Findings)
				}
			})
		}
	}

	play(t, emu.Quirks{}, func(t *testing.T, s *scene) {
		const prefix = "k8s.io_cluster-autoscaler_node-template_taint_"
		s.startWith(emu.Group{Tags: map[string]string{
			prefix + "c": "3:NoExecute", prefix + "a_b": "1:NoSchedule", prefix + "b": ":PreferNoSchedule", prefix + "bad": "no-effect",
		}})
		calls := len(s.Calls())
		want := []apiv1.Taint{{Key: "a_b", Value: "1", Effect: "NoSchedule"}, {Key: "b", Effect: "PreferNoSchedule"}, {Key: "c", Value: "3", Effect: "NoExecute"}}
		if diff := cmp.Diff(want, s.view().Template.Node.Spec.Taints); diff != "" || len(s.Calls()) > calls {
			t.Errorf("%d calls for the taints (-want +got):\n%s", len(s.Calls())-calls, diff)
		}
		s.wantFinding(tags.CodeInvalid, true)
	})
}
