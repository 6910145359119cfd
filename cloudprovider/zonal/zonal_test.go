package zonal

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodeinfosprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	coreerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost/costtest"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

func sized(sizes ...int) layout {
	var l layout
	for _, size := range sizes {
		l.zones = append(l.zones, zone{size: size})
	}
	return l
}

// outcomes lists every way in which the cloud may place n more machines.
func outcomes(l layout, n int) []layout {
	if n == 0 {
		return []layout{l}
	}
	var all []layout
	for _, i := range l.emptiest() {
		next := layout{zones: slices.Clone(l.zones)}
		next.zones[i].size++
		all = append(all, outcomes(next, n-1)...)
	}
	return all
}

func TestRoomHoldsWhateverTheCloudChooses(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		l := sized(random.IntN(4), random.IntN(4), random.IntN(4))
		l.zones[2].soldOut, l.awaited = random.IntN(4) == 0, random.IntN(4)
		target := random.IntN(2)

		if room := l.evenRoom(target); room > 0 {
			for _, after := range outcomes(l, l.awaited) {
				if size := after.zones[target].size + room; size > after.zones[1-target].size+1 || size > after.zones[2].size+1 {
					t.Fatalf("%d more in zone %d of %+v is uneven after %+v", room, target, l, after)
				}
			}
		}

		wanted := []bool{target == 0, target == 1, random.IntN(2) == 0}
		strays := func(n int) bool {
			return slices.ContainsFunc(outcomes(l, n), func(after layout) bool {
				return after.zones[1-target] != l.zones[1-target] || !wanted[2] && after.zones[2] != l.zones[2]
			})
		}
		if room := l.sureRoom(wanted); strays(room) || !strays(room+1) {
			t.Fatalf("%d are said to be sure to land in %v of %+v", room, wanted, l)
		}
	}
}

func TestSkipped(t *testing.T) {
	for _, test := range []struct {
		before, now layout
		want        []int
	}{
		{sized(1, 1, 0), sized(2, 1, 0), []int{2}},
		{sized(1, 1, 0), sized(1, 1, 1), nil},
		{sized(0, 0, 0), sized(1, 0, 0), nil},
		{sized(5, 1, 0), sized(5, 1, 1), nil},
		// A zone that has shrunk meanwhile was not the emptiest.
		{sized(1, 1, 1), sized(2, 1, 0), nil},
	} {
		if got := skipped(test.before, test.now); !slices.Equal(got, test.want) {
			t.Errorf("from %v to %v skips %v, want %v", test.before, test.now, got, test.want)
		}
	}
}

func TestSchedule(t *testing.T) {
	named := func(name string) *apiv1.Pod { return &apiv1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}} }
	inA, inB, free, first, second := named("inA"), named("inB"), named("free"), named("first"), named("second")
	first.Annotations = map[string]string{requestAnnotation: "job"}
	second.Annotations = first.Annotations
	onlyA, onlyB := []bool{true, false}, []bool{false, true}

	for name, test := range map[string]struct {
		group                   manager.Group
		layout                  layout
		ties                    []tie
		allOrNothing, restFirst bool
		want                    []string
		findings                int
	}{
		"a pass for each zone, then the rest": {
			group: manager.Group{Max: 9, ChoosesZone: true}, layout: sized(0, 0),
			ties: []tie{{pods: []*apiv1.Pod{inB}, fits: onlyB}, {pods: []*apiv1.Pod{inA}, fits: onlyA}},
			want: []string{"a: inA", "b: inB", ": first free second"},
		},
		"the rest have their turn": {
			group: manager.Group{Max: 9, ChoosesZone: true}, layout: sized(0, 0), restFirst: true,
			ties: []tie{{pods: []*apiv1.Pod{inA}, fits: onlyA}},
			want: []string{": first free inB second", "a: inA"},
		},
		"a provisioning request stays whole": {
			group: manager.Group{Max: 9, ChoosesZone: true}, layout: sized(0, 0),
			ties: []tie{{pods: []*apiv1.Pod{first}, fits: onlyB}},
			want: []string{"b: first second", ": free inA inB"},
		},
		"and so does an all-or-nothing scale-up": {
			group: manager.Group{Max: 9, ChoosesZone: true}, layout: sized(0, 0), allOrNothing: true,
			ties: []tie{{pods: []*apiv1.Pod{inA}, fits: onlyA}},
			want: []string{"a: first free inA inB second"},
		},
		"a roundabout route is the last resort": {
			group: manager.Group{Max: 9}, layout: sized(2, 0),
			ties: []tie{{pods: []*apiv1.Pod{inA}, fits: onlyA, spread: true}},
			want: []string{": first free inA inB second", "a: inA"},
		},
		"and is not begun where the group would be full before its end": {
			group: manager.Group{Max: 4}, layout: sized(2, 0),
			ties: []tie{{pods: []*apiv1.Pod{inA}, fits: onlyA, spread: true}},
			want: []string{": first free inA inB second"}, findings: 1,
		},
		"a full group has nothing to explain": {
			group: manager.Group{Max: 2}, layout: sized(2, 0),
			ties: []tie{{pods: []*apiv1.Pod{inA}, fits: onlyA}},
			want: []string{": first free inA inB second"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			view := &manager.View{
				Group: test.group, Target: test.layout.zones[0].size + test.layout.zones[1].size,
				Template: &templates.Template{Zones: []templates.Zone{{Name: "a"}, {Name: "b"}}},
			}
			passes, findings := schedule(map[string]*tiedGroup{"g": {view, test.layout, test.ties}},
				[]*apiv1.Pod{inA, inB, free, first, second}, test.allOrNothing, test.restFirst)
			var got []string
			for _, p := range passes {
				var names []string
				for pod := range p.pods {
					names = append(names, pod.Name)
				}
				slices.Sort(names)
				got = append(got, p.zone+": "+strings.Join(names, " "))
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
			if len(findings) != test.findings {
				t.Errorf("the findings are %v", findings)
			}
		})
	}
}

// samples gives every group a node in zone a.
type samples struct {
	nodeinfosprovider.TemplateNodeInfoProvider
}

func (samples) Process(
	context.Context, *corecontext.AutoscalingContext, []*apiv1.Node, []*appsv1.DaemonSet, taints.TaintConfig, time.Time,
) (map[string]*framework.NodeInfo, coreerrors.AutoscalerError) {
	return map[string]*framework.NodeInfo{"g": framework.NewNodeInfo(costtest.Node("g-0", costtest.Small), nil)}, nil
}

func TestTemplateShowsTheNextZone(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*manager.Group)
		want   string
	}{
		"the emptiest":                {func(*manager.Group) {}, "b"},
		"after those that are coming": {func(g *manager.Group) { g.Unfilled = 1 }, "c"},
		"that is not sold out": {func(g *manager.Group) {
			g.Failure = &manager.Failure{SoldOut: []pricing.Pool{{Type: costtest.Small.Name, Zone: "b", Market: pricing.OnDemand}}}
		}, "c"},
		"the only one left": {func(g *manager.Group) { g.Spec.Zones = g.Spec.Zones[2:] }, "c"},
	} {
		t.Run(name, func(t *testing.T) {
			group := costtest.Group("g", 1, costtest.Small)
			group.Spec.Zones = []templates.Zone{{Name: "a", ID: "id-a"}, {Name: "b", ID: "id-b"}, {Name: "c", ID: "id-c"}}
			group.Purchase.Zones = []string{"a", "b", "c"}
			test.change(&group)
			m, _ := costtest.New(t, group)
			infos, err := (&nextZone{samples{}, &Planner{manager: m}}).Process(t.Context(), nil, nil, nil, taints.TaintConfig{}, time.Now())
			if err != nil {
				t.Fatal(err)
			}
			for key, want := range templates.ZoneLabels(templates.Zone{Name: test.want, ID: "id-" + test.want}) {
				if got := infos["g"].Node().Labels[key]; got != want {
					t.Errorf("%s is %q, want %q", key, got, want)
				}
			}
		})
	}
}
