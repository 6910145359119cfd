package cloudprovider_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/consolidate"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

const consolidating = "--consolidation"

// consolidation is a running cluster, and what it should have become after a while.
type consolidation struct {
	groups []awsemu.GroupSpec
	pods   []sim.Workload
	flags  []string
	cloud  func(*awsemu.Emulator)
	// before runs once the pods do, and meanwhile in place of ten quiet minutes.
	before, meanwhile func(*testing.T, *awsemu.Emulator, *sim.Sim)

	// want counts the machines by group.
	want           map[string]int
	evicted, spare int
	event          string
}

func (c consolidation) run(t *testing.T) {
	cloud := awsemu.New(awsemu.Options{})
	for _, group := range c.groups {
		group.Max = 10
		cloud.AddGroup(group)
	}
	if c.cloud != nil {
		c.cloud(cloud)
	}
	s := sim.New(t, sim.Options{Cloud: cloud, Flags: append([]string{
		byPrice, "--write-status-configmap=false", "--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m",
	}, c.flags...)})
	for _, workload := range c.pods {
		s.Deploy(workload)
	}
	s.Run(3 * time.Second)
	wantRunning(t, s, time.Minute)
	if c.before != nil {
		c.before(t, cloud, s)
	}
	s.Start()
	if c.meanwhile != nil {
		c.meanwhile(t, cloud, s)
	} else {
		s.Run(10 * time.Minute)
	}

	got, ledger := map[string]int{}, s.Ledger()
	for _, instance := range cloud.Instances() {
		got[instance.Group]++
	}
	if diff := cmp.Diff(c.want, got); diff != "" {
		t.Errorf("machines (-want +got):\n%s", diff)
	}
	if ledger.Evictions != c.evicted {
		t.Errorf("%d pods were evicted, want %d", ledger.Evictions, c.evicted)
	}
	if longest := slices.Max(ledger.Waits); longest > 5*time.Second || !s.AllRunning() || len(ledger.Undrained()) > 0 {
		t.Errorf("a pod waited %s, %d are pending, and %d nodes went undrained", longest, len(s.Pending()), len(ledger.Undrained()))
	}
	bought := len(ledger.Purchases)
	for _, group := range c.groups {
		bought -= max(group.Desired, group.Min, c.want[group.Name])
	}
	if bought > c.spare {
		t.Errorf("%d machines were bought in vain, want %d at most", bought, c.spare)
	}
	for _, node := range s.Nodes() {
		if slices.ContainsFunc(node.Spec.Taints, func(t apiv1.Taint) bool { return strings.Contains(t.Key, "plimsoll") }) {
			t.Errorf("%s is left with taints %v", node.Name, node.Spec.Taints)
		}
	}
	if c.event != "" && len(s.Events(c.event)) == 0 {
		t.Errorf("there is no event %s", c.event)
	}
	if t.Failed() {
		t.Log(s.Events(consolidate.EventStarted, consolidate.EventFinished, consolidate.EventAbandoned))
	}
}

func runConsolidations(t *testing.T, cases map[string]consolidation) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { synctest.Test(t, c.run) })
	}
}

func running(name, machine string, n int) awsemu.GroupSpec {
	return awsemu.GroupSpec{Name: name, Types: []string{machine}, Desired: n}
}

// oversized has three pods on a node that costs twice what they need. It is above the core's threshold.
func oversized(edit func(*consolidation)) consolidation {
	c := consolidation{
		groups: []awsemu.GroupSpec{running("dear", "r5.xlarge", 1), running("cheap", "c5a.xlarge", 0)},
		pods:   podsOf(3, "1", "1Gi"), flags: []string{consolidating},
		want: map[string]int{"cheap": 1}, evicted: 3,
	}
	if edit != nil {
		edit(&c)
	}
	return c
}

// kept is oversized, with a reason to stay as it is.
func kept(edit func(*consolidation)) consolidation {
	return oversized(func(c *consolidation) {
		c.want, c.evicted = map[string]int{"dear": 1}, 0
		c.meanwhile = func(_ *testing.T, _ *awsemu.Emulator, s *sim.Sim) { s.Run(4 * time.Minute) }
		edit(c)
	})
}

// tight fills two new nodes only if the smaller pods share one, which the scheduler would rather they did not.
func tight(kind sim.Kind) consolidation {
	return consolidation{
		groups: []awsemu.GroupSpec{running("dear", "r5.4xlarge", 1), running("cheap", "c5a.xlarge", 0)},
		pods:   []sim.Workload{{Name: "a", Kind: kind, Replicas: 3, CPU: "1300m"}, {Name: "b", Kind: kind, Replicas: 1, CPU: "3800m"}},
		flags:  []string{consolidating},
		want:   map[string]int{"cheap": 2}, evicted: 4, event: consolidate.EventFinished,
	}
}

func withFlag(flag string) func(*consolidation) {
	return func(c *consolidation) { c.flags = append(c.flags, flag) }
}

func annotatingNodes(key string) func(*consolidation) {
	return func(c *consolidation) {
		c.before = editingNodes(func(node *apiv1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, "true") })
	}
}

func untilEvent(t *testing.T, s *sim.Sim, reason string) {
	t.Helper()
	if !s.RunUntil(10*time.Minute, func() bool { return len(s.Events(reason)) > 0 }) {
		t.Fatalf("there is no event %s", reason)
	}
}

func TestConsolidationSaves(t *testing.T) {
	runConsolidations(t, map[string]consolidation{
		"one node for a cheaper one": oversized(func(c *consolidation) { c.event = consolidate.EventFinished }),
		"a node above the threshold whose pods fit elsewhere": {
			groups: []awsemu.GroupSpec{running("m", "m5.xlarge", 3)}, pods: podsOf(6, "1100m", "1Gi"), flags: []string{consolidating},
			want: map[string]int{"m": 2}, evicted: 2,
		},
		"several nodes for one": {
			groups: []awsemu.GroupSpec{running("small", "m5.large", 3), running("large", "m5.xlarge", 0)},
			pods:   podsOf(3, "1100m", "1Gi"), flags: []string{consolidating},
			want: map[string]int{"large": 1}, evicted: 3,
		},
		"no more at a time than the cap": {
			groups: []awsemu.GroupSpec{running("small", "m5.large", 3), running("large", "m5.xlarge", 0)},
			pods:   podsOf(3, "1100m", "1Gi"), flags: []string{consolidating, "--consolidation-max-nodes=2"},
			want: map[string]int{"small": 3},
		},
		"one node for several": {
			groups: []awsemu.GroupSpec{running("large", "m5.4xlarge", 1), running("small", "m5.xlarge", 0)},
			pods:   podsOf(3, "3", "1Gi"), flags: []string{consolidating},
			want: map[string]int{"small": 3}, evicted: 3,
		},
		"the node with fewer pods, though the other is dearer": {
			groups: []awsemu.GroupSpec{
				{Name: "few", Types: []string{"m5.xlarge"}, Desired: 1, Tags: pricedAt("0.190")},
				{Name: "many", Types: []string{"c5.xlarge"}, Desired: 1, Tags: pricedAt("0.195")},
			},
			pods: []sim.Workload{{Name: "big", Replicas: 1, CPU: "3", Memory: "4Gi"}, {Name: "small", CPU: "100m"}}, flags: []string{consolidating},
			before: func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
				// The big pod has the node with more memory, and the small ones are sent to the other.
				crowded := func(node *apiv1.Node) { node.Spec.Unschedulable = node.Name == s.Pods("big")[0].Spec.NodeName }
				editingNodes(crowded)(t, cloud, s)
				s.Scale("small", 8)
				s.Run(3 * time.Second)
				editingNodes(func(node *apiv1.Node) { node.Spec.Unschedulable = false })(t, cloud, s)
			},
			want: map[string]int{"many": 1}, evicted: 1,
		},
		"one node for a smaller one and the gaps on another": {
			groups: []awsemu.GroupSpec{
				running("dear", "r5.xlarge", 1), running("cheap", "c5a.large", 0),
				{Name: "fixed", Types: []string{"m5.xlarge"}, Min: 1, Labels: map[string]string{"fixed": "yes"}},
			},
			pods:  []sim.Workload{{Name: "anchor", Replicas: 1, CPU: "3100m", NodeSelector: map[string]string{"fixed": "yes"}}, {Name: "small", CPU: "100m"}, {Name: "big", CPU: "1850m"}},
			flags: []string{consolidating},
			before: func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
				editingNodes(func(node *apiv1.Node) { node.Spec.Unschedulable = node.Labels["fixed"] != "" })(t, cloud, s)
				s.Scale("small", 2)
				s.Scale("big", 1)
				s.Run(3 * time.Second)
				editingNodes(func(node *apiv1.Node) { node.Spec.Unschedulable = false })(t, cloud, s)
			},
			want: map[string]int{"cheap": 1, "fixed": 1}, evicted: 3, event: consolidate.EventFinished,
		},
		"a packing that the scheduler would not find": tight(sim.Deployment),
		"that packing of pods that are replaced late": tight(sim.StatefulSet),
		"as many nodes at once as the core may drain": {
			groups: []awsemu.GroupSpec{running("small", "m5.large", 3), running("large", "m5.xlarge", 0)},
			pods:   podsOf(3, "1100m", "1Gi"), flags: []string{consolidating, "--max-drain-parallelism=3"},
			meanwhile: func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
				s.RunUntil(10*time.Minute, func() bool { return s.Ledger().Evictions > 0 })
				if s.Run(5 * time.Second); s.Ledger().Evictions != 3 {
					t.Errorf("the first drain evicted %d pods", s.Ledger().Evictions)
				}
				s.Run(3 * time.Minute)
			},
			want: map[string]int{"large": 1}, evicted: 3,
		},
		"pods that must spread buy nothing while they drain": {
			groups: []awsemu.GroupSpec{
				{Name: "dear", Types: []string{"r5.xlarge"}, Desired: 1, Zones: []string{zoneA}},
				{Name: "fixed", Types: []string{"c5a.xlarge"}, Min: 1, Zones: []string{zoneB}},
				{Name: "cheap", Types: []string{"c5a.xlarge"}, Zones: []string{zoneA}},
			},
			pods:  []sim.Workload{{Name: "web", Replicas: 6, CPU: "1200m", SpreadZones: true, MaxUnavailable: new(int32(1))}},
			flags: []string{consolidating},
			want:  map[string]int{"cheap": 1, "fixed": 1}, evicted: 3, event: consolidate.EventFinished,
		},
		"back from on-demand to spot": oversized(func(c *consolidation) {
			c.groups[1].Types, c.groups[1].Spot = []string{"r5.xlarge"}, true
		}),
		"within a disruption budget": oversized(func(c *consolidation) { c.pods[0].MaxUnavailable = new(int32(1)) }),
		"once the allowed hours begin": oversized(func(c *consolidation) {
			c.flags = append(c.flags, "--consolidation-hours=00:06-01:00")
			c.meanwhile = func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
				untilEvent(t, s, consolidate.EventStarted)
				if now := time.Now().UTC(); now.Minute() != 6 {
					t.Errorf("it started at %s", now)
				}
				s.Run(5 * time.Minute)
			}
		}),
		"into the zone of a pod's volume": {
			groups: []awsemu.GroupSpec{
				running("dear", "r5.xlarge", 1), running("cheap", "c5.xlarge", 0),
				{Name: "cheapest", Types: []string{"c5a.xlarge"}, Zones: []string{zoneB}},
			},
			pods: []sim.Workload{{Name: "db", Kind: sim.StatefulSet, Replicas: 1, CPU: "3", Memory: "1Gi"}}, flags: []string{consolidating},
			want: map[string]int{"cheap": 1}, evicted: 1,
		},
		"a rebalanced group stays level": {
			groups: []awsemu.GroupSpec{{Name: "dear", Types: []string{"r5.large"}, Zones: []string{zoneA, zoneB}, Desired: 4}, running("cheap", "c5a.large", 0)},
			pods:   podsOf(4, "1500m", "1Gi"), flags: []string{consolidating},
			want: map[string]int{"cheap": 4}, evicted: 4,
		},
	})
}

func TestConsolidationHoldsBack(t *testing.T) {
	annotated := func(key, value string) consolidation {
		return kept(func(c *consolidation) { c.pods[0].Annotations = map[string]string{key: value} })
	}
	// With this the cluster does not fit one node.
	ballast := awsemu.GroupSpec{Name: "ballast", Types: []string{"m5.xlarge"}, Min: 1, Labels: map[string]string{"ballast": "yes"}, Taints: []string{"ballast=yes:NoSchedule"}}
	ballastPods := sim.Workload{
		Name: "ballast", Replicas: 1, CPU: "3", NodeSelector: ballast.Labels, Tolerations: []apiv1.Toleration{{Key: "ballast", Operator: apiv1.TolerationOpExists}},
	}
	optOut := map[string]string{tags.Consolidation: "false"}
	runConsolidations(t, map[string]consolidation{
		"by default":                 kept(func(c *consolidation) { c.flags = nil }),
		"in a dry run":               kept(func(c *consolidation) { withFlag("--consolidation-dry-run")(c); c.event = consolidate.EventPossible }),
		"below the minimum saving":   kept(withFlag("--consolidation-min-saving=0.5")),
		"outside the allowed hours":  kept(withFlag("--consolidation-hours=22:00-00:00")),
		"at the cluster's maximum":   kept(withFlag("--max-nodes-total=1")),
		"at a quota":                 kept(withFlag("--cores-total=0:6")),
		"for a node that is young":   kept(withFlag("--scale-down-unneeded-time=10m")),
		"at the group's minimum":     kept(func(c *consolidation) { c.groups[0].Min = 1 }),
		"from a group that opts out": kept(func(c *consolidation) { c.groups[0].Tags = optOut }),
		"into a group that opts out": kept(func(c *consolidation) { c.groups[1].Tags = optOut }),
		"for a disruption budget":    kept(func(c *consolidation) { c.pods[0].MaxUnavailable = new(int32(0)) }),
		"for safe-to-evict":          annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
		"for do-not-disrupt":         annotated("karpenter.sh/do-not-disrupt", "true"),
		"for do-not-disrupt nodes":   kept(annotatingNodes("karpenter.sh/do-not-disrupt")),
		"for scale-down-disabled":    kept(annotatingNodes("cluster-autoscaler.kubernetes.io/scale-down-disabled")),
		"for a taint":                kept(func(c *consolidation) { c.groups[1].Taints = []string{"a=b:NoSchedule"} }),
		"for a pod that tolerates a drain": kept(func(c *consolidation) {
			c.pods[0].Tolerations = []apiv1.Toleration{{Operator: apiv1.TolerationOpExists}}
		}),
		"for local storage": kept(func(c *consolidation) {
			c.pods[0].Customize = func(spec *apiv1.PodSpec) {
				spec.Volumes = []apiv1.Volume{{Name: "scratch", VolumeSource: apiv1.VolumeSource{EmptyDir: &apiv1.EmptyDirVolumeSource{}}}}
			}
		}),
		"for a rule that only the scheduler knows": {
			groups: []awsemu.GroupSpec{running("m", "m5.xlarge", 2)}, flags: []string{consolidating},
			pods: []sim.Workload{{Name: "cat", Replicas: 1, CPU: "1"}, {Name: "mouse", Replicas: 1, CPU: "1", Customize: avoiding("cat")}},
			want: map[string]int{"m": 2},
		},
		"from gathering replicas for a small saving": {
			groups: []awsemu.GroupSpec{running("m", "m5.xlarge", 2), {Name: "large", Types: []string{"m5.2xlarge"}, Tags: pricedAt("0.33")}, ballast},
			pods:   []sim.Workload{{Name: "pair", Replicas: 2, CPU: "3"}, ballastPods}, flags: []string{consolidating},
			want: map[string]int{"m": 2, "ballast": 1},
		},
		"for a preference to keep apart": {
			groups: []awsemu.GroupSpec{running("m", "m5.xlarge", 2)}, flags: []string{consolidating, "--scale-down-utilization-threshold=0.1"},
			pods: []sim.Workload{{Name: "pair", Replicas: 2, CPU: "1", Customize: func(spec *apiv1.PodSpec) {
				spec.TopologySpreadConstraints = []apiv1.TopologySpreadConstraint{{
					MaxSkew: 1, TopologyKey: apiv1.LabelHostname, WhenUnsatisfiable: apiv1.ScheduleAnyway,
					LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{sim.WorkloadLabel: "pair"}},
				}}
			}}},
			want: map[string]int{"m": 2},
		},
		"for a preferred node": kept(func(c *consolidation) {
			c.pods[0].Customize = func(spec *apiv1.PodSpec) {
				spec.Affinity = &apiv1.Affinity{NodeAffinity: &apiv1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []apiv1.PreferredSchedulingTerm{{
					Weight: 1, Preference: apiv1.NodeSelectorTerm{MatchExpressions: []apiv1.NodeSelectorRequirement{{
						Key: apiv1.LabelInstanceTypeStable, Operator: apiv1.NodeSelectorOpIn, Values: []string{"r5.xlarge"},
					}}},
				}}}}
			}
		}),
		"from a cheaper spot pool": kept(func(c *consolidation) {
			c.groups = []awsemu.GroupSpec{running("dear", "m5.xlarge", 1), running("cheap", "m5a.xlarge", 0)}
			c.groups[0].Spot, c.groups[1].Spot = true, true
			c.cloud = func(cloud *awsemu.Emulator) {
				cloud.SetPrice(awsemu.Pool{Type: "m5.xlarge", Market: "spot"}, 0.09)
				cloud.SetPrice(awsemu.Pool{Type: "m5a.xlarge", Market: "spot"}, 0.05)
			}
		}),
		"when the replacement is sold out": kept(func(c *consolidation) {
			c.cloud = func(cloud *awsemu.Emulator) { cloud.SellOut(awsemu.Pool{Type: "c5a.xlarge"}) }
			c.event = consolidate.EventAbandoned
		}),
		"when the pods no longer fit the replacement": kept(func(c *consolidation) {
			c.spare, c.event = 1, consolidate.EventAbandoned
			c.meanwhile = func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
				untilEvent(t, s, consolidate.EventStarted)
				s.Deploy(sim.Workload{Name: "late", Replicas: 1, CPU: "100m", Memory: "20Gi"})
				s.Run(6 * time.Minute)
			}
		}),
	})
}

func TestAPodWaitsOnlyForItsNodeAndTheCoresTwoSeconds(t *testing.T) {
	for machine, pods := range map[string][]sim.Workload{"m5.xlarge": podsOf(1, "1", "1Gi"), "g4dn.xlarge": podAsking("nvidia.com/gpu", "1")} {
		synctest.Test(t, func(t *testing.T) {
			_, s := purchase{groups: groupsOfTypes(machine), flags: []string{byPrice, "--scan-interval=1m"}}.start(t)
			s.Run(10 * time.Second)
			s.Deploy(pods[0])
			wantRunning(t, s, 55*time.Second)
		})
	}
}

func TestADelayForNewPodsStillHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, s := purchase{groups: groupsOfTypes("g4dn.xlarge"), flags: []string{byPrice, "--new-pod-scale-up-delay=20s"}}.start(t)
		s.Deploy(podAsking("nvidia.com/gpu", "1")[0])
		if s.Run(20 * time.Second); len(cloud.Instances()) > 0 {
			t.Error("a node was bought within the delay")
		}
		wantRunning(t, s, time.Minute)
	})
}

func TestConsolidationAvoidsAGroupThatLostASpotNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spot := awsemu.GroupSpec{Name: "spot", Types: []string{"c5.xlarge"}, Spot: true, Desired: 1, Labels: map[string]string{"spot": "yes"}}
		cloud, s := purchase{
			groups: []awsemu.GroupSpec{running("dear", "r5.xlarge", 1), spot},
			flags:  []string{consolidating, "--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m"},
		}.start(t)
		s.Deploy(sim.Workload{Name: "app", Replicas: 1, CPU: "3", Memory: "4Gi"})
		s.Deploy(sim.Workload{Name: "filler", Replicas: 1, CPU: "3", NodeSelector: spot.Labels})
		s.Run(15 * time.Second)
		cloud.Interrupt(cloud.Instances("spot")[0].ID)
		lost := time.Now()
		s.RunUntil(15*time.Minute, func() bool { return len(s.Events(consolidate.EventStarted)) > 0 })
		if waited := time.Since(lost); waited < 6*time.Minute || waited >= 15*time.Minute {
			t.Errorf("the return to spot began after %s", waited)
		}
	})
}

func TestConsolidationSurvivesARestartAtAnyStep(t *testing.T) {
	cases := map[string]consolidation{}
	for _, after := range []time.Duration{0, 30 * time.Second, 65 * time.Second, 75 * time.Second, 90 * time.Second} {
		restart := func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
			untilEvent(t, s, consolidate.EventStarted)
			s.Run(after)
			s.Restart(15 * time.Second)
			s.Run(9 * time.Minute)
		}
		cases[fmt.Sprint("after ", after)] = oversized(func(c *consolidation) { c.meanwhile, c.spare = restart, 1 })
	}
	runConsolidations(t, cases)
}

func TestPriceJitterMovesNothing(t *testing.T) {
	types := []string{"m5.xlarge", "m5a.xlarge", "m6i.xlarge"}
	c := consolidation{pods: podsOf(3, "1", "1Gi"), flags: []string{consolidating, "--scan-interval=1m"}, want: map[string]int{types[0]: 1}}
	for _, machine := range types {
		c.groups = append(c.groups, awsemu.GroupSpec{Name: machine, Types: []string{machine}, Spot: true, Desired: c.want[machine]})
	}
	c.meanwhile = func(_ *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		for step := range 4 {
			for i, machine := range types {
				cloud.SetPrice(awsemu.Pool{Type: machine, Market: "spot"}, 0.07+0.008*float64((step+i)%3))
			}
			s.Run(16 * time.Minute)
		}
	}
	synctest.Test(t, c.run)
}

func TestTheRealisedSavingIsAMetric(t *testing.T) {
	read := func() map[string]float64 {
		families, err := legacyregistry.DefaultGatherer.Gather()
		if err != nil {
			t.Fatal(err)
		}
		values := map[string]float64{}
		for _, family := range families {
			if family.GetName() == "plimsoll_consolidation_hourly_saving" {
				for _, metric := range family.GetMetric() {
					values[metric.GetLabel()[0].GetValue()] = metric.GetGauge().GetValue()
				}
			}
		}
		return values
	}
	before := read()
	synctest.Test(t, oversized(func(c *consolidation) {
		c.groups[0].Tags, c.groups[1].Tags = pricedAt("0.30"), pricedAt("0.10")
		c.meanwhile = func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
			s.Run(6 * time.Minute)
			if !hasEvent(s, consolidate.EventStarted, "moves 3 pods and saves 0.2000") {
				t.Errorf("the events are %v", s.Events(consolidate.EventStarted))
			}
		}
	}).run)
	after := read()
	for _, kind := range []string{"expected", "realised"} {
		if math.Abs(after[kind]-before[kind]-0.2) > 1e-6 {
			t.Errorf("%s went from %v to %v, want 0.2 more; the kinds are %v", kind, before[kind], after[kind], slices.Collect(maps.Keys(after)))
		}
	}
}

func TestTheDearestGoesFirst(t *testing.T) {
	cases := map[string]consolidation{}
	for _, dear := range []int{0, 1, 2} {
		// Any one node has room for all the pods.
		c := consolidation{pods: podsOf(3, "200m", "500Mi"), evicted: 2, want: map[string]int{fmt.Sprint((dear + 2) % 3): 1}}
		for i := range 3 {
			c.groups = append(c.groups, awsemu.GroupSpec{Name: fmt.Sprint((dear + i) % 3), Desired: 1, Tags: pricedAt(fmt.Sprint(0.3 - 0.1*float64(i)))})
		}
		slices.SortFunc(c.groups, func(a, b awsemu.GroupSpec) int { return strings.Compare(a.Name, b.Name) })
		c.meanwhile = func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
			s.RunUntil(5*time.Minute, func() bool { return len(cloud.Terminations()) > 0 })
			if first := cloud.Terminations()[0].Group; first != fmt.Sprint(dear) {
				t.Errorf("group %s lost its node first", first)
			}
			s.Run(3 * time.Minute)
		}
		cases[fmt.Sprint("of group ", dear)] = c
	}
	runConsolidations(t, cases)
}

func TestADriftInPricesKeepsTheUnneededTimer(t *testing.T) {
	c := consolidation{
		groups: []awsemu.GroupSpec{{Name: "first", Spot: true, Desired: 1}, {Name: "second", Types: []string{"m5a.large"}, Spot: true, Desired: 1}},
		pods:   podsOf(2, "500m", "1Gi"), flags: []string{"--scale-down-unneeded-time=20m", "--scan-interval=30s"},
		want: map[string]int{"second": 1}, evicted: 1,
	}
	set := func(cloud *awsemu.Emulator, first, second float64) {
		cloud.SetPrice(awsemu.Pool{Type: "m5.large", Market: "spot"}, first)
		cloud.SetPrice(awsemu.Pool{Type: "m5a.large", Market: "spot"}, second)
	}
	c.cloud = func(cloud *awsemu.Emulator) { set(cloud, 0.05, 0.03) }
	c.meanwhile = func(_ *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Run(time.Minute)
		set(cloud, 0.03, 0.05)
		s.Run(23 * time.Minute)
	}
	synctest.Test(t, c.run)
}
