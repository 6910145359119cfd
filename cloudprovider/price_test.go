package cloudprovider_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

const (
	zoneA, zoneB, zoneC = "us-east-1a", "us-east-1b", "us-east-1c"

	byPrice   = "--expander=price"
	balancing = "--balance-similar-node-groups"
)

// purchase is a cluster, some new pods, and the machines that should be launched for them.
type purchase struct {
	groups []awsemu.GroupSpec
	// cloud and cluster finish the scene before the autoscaler starts.
	cloud   func(*awsemu.Emulator)
	cluster func(*testing.T, *sim.Sim)
	quirks  map[string]kubelet.Quirks
	flags   []string
	// before runs once the autoscaler has started.
	before func(*testing.T, *awsemu.Emulator, *sim.Sim)
	pods   []sim.Workload

	// want counts the launches that follow, by the key that by gives. The default key is the group.
	want map[string]int
	by   func(awsemu.Instance) string
	// pending is how many pods are left without a node.
	pending  int
	findings []finding.Code
	after    func(*testing.T, *awsemu.Emulator, *sim.Sim)
}

func runPurchases(t *testing.T, cases map[string]purchase) {
	t.Helper()
	for name, p := range cases {
		t.Run(name, func(t *testing.T) { synctest.Test(t, p.run) })
	}
}

func (p purchase) start(t *testing.T) (*awsemu.Emulator, *sim.Sim) {
	cloud := awsemu.New(awsemu.Options{})
	for _, group := range p.groups {
		if group.Max == 0 {
			group.Max = 100
		}
		cloud.AddGroup(group)
	}
	if p.cloud != nil {
		p.cloud(cloud)
	}
	s := sim.New(t, sim.Options{Cloud: cloud, Flags: p.flags, Quirks: p.quirks})
	if p.cluster != nil {
		p.cluster(t, s)
	}
	s.Start()
	s.Run(5 * time.Second)
	if p.before != nil {
		p.before(t, cloud, s)
	}
	return cloud, s
}

func (p purchase) run(t *testing.T) {
	cloud, s := p.start(t)
	old := len(cloud.AllInstances())
	for _, workload := range p.pods {
		s.Deploy(workload)
	}
	// Long enough for nodes to join and for a second, needless purchase to show.
	s.Run(4 * time.Minute)

	got := map[string]int{}
	for _, instance := range cloud.AllInstances()[old:] {
		key := instance.Group
		if p.by != nil {
			key = p.by(instance)
		}
		got[key]++
	}
	if diff := cmp.Diff(p.want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("launches (-want +got):\n%s", diff)
	}
	if pending := len(s.Pending()); pending != p.pending {
		t.Errorf("%d pods are pending, want %d", pending, p.pending)
	}
	for _, code := range p.findings {
		if !hasFindingCode(s, code) {
			t.Errorf("no finding %s among %v", code, s.Findings())
		}
	}
	if p.after != nil {
		p.after(t, cloud, s)
	}
	if t.Failed() {
		t.Log(s.Events())
	}
}

func hasFindingCode(s *sim.Sim, code finding.Code) bool {
	return slices.ContainsFunc(s.Findings(), func(f finding.Finding) bool { return f.Code == code })
}

// groupsOfTypes returns an empty group of each type, named after it.
func groupsOfTypes(types ...string) []awsemu.GroupSpec {
	var groups []awsemu.GroupSpec
	for _, name := range types {
		groups = append(groups, awsemu.GroupSpec{Name: name, Types: []string{name}})
	}
	return groups
}

func podsOf(replicas int, cpu, memory string) []sim.Workload {
	return []sim.Workload{{Name: "app", Replicas: replicas, CPU: cpu, Memory: memory}}
}

func podAsking(resource apiv1.ResourceName, amount string) []sim.Workload {
	return []sim.Workload{{Name: "asking", Replicas: 1, CPU: "100m", Resources: map[apiv1.ResourceName]string{resource: amount}}}
}

func pricedAt(perHour string) map[string]string { return map[string]string{tags.PricePerHour: perHour} }

func withPriorities(yaml string) func(*testing.T, *sim.Sim) {
	return func(t *testing.T, s *sim.Sim) {
		_, err := s.Client().CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(t.Context(), &apiv1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "cluster-autoscaler-priority-expander", Namespace: metav1.NamespaceSystem},
			Data:       map[string]string{"priorities": yaml},
		}, metav1.CreateOptions{})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestPriceExpander(t *testing.T) {
	nearTie := []awsemu.GroupSpec{
		{Name: "snug", Types: []string{"m5.large"}, Tags: pricedAt("0.101")},
		{Name: "roomy", Types: []string{"m5.2xlarge"}, Tags: pricedAt("0.100")},
	}
	runPurchases(t, map[string]purchase{
		"the cheaper of two that fit": {
			groups: groupsOfTypes("i3.2xlarge", "r5.2xlarge"), flags: []string{byPrice},
			pods: podsOf(1, "4", "40Gi"), want: map[string]int{"r5.2xlarge": 1},
		},
		"a small node for a small pod in a cluster of 70": {
			groups: append(groupsOfTypes("m5.large", "m5.4xlarge"),
				awsemu.GroupSpec{Name: "others", Min: 70, Max: 70, Taints: []string{"others=yes:NoSchedule"}}),
			flags: []string{byPrice},
			pods:  podsOf(1, "500m", "1Gi"), want: map[string]int{"m5.large": 1},
		},
		"one large node where small ones would each be half empty": {
			groups: groupsOfTypes("m5.large", "m5.2xlarge"), flags: []string{byPrice},
			pods: podsOf(7, "1", "1Gi"), want: map[string]int{"m5.2xlarge": 1},
		},
		"the family that suits the pods": {
			groups: groupsOfTypes("c5.xlarge", "m5.xlarge", "r5.xlarge"), flags: []string{byPrice},
			pods: podsOf(8, "250m", "7Gi"), want: map[string]int{"r5.xlarge": 2},
		},
		"pods without requests": {
			groups: groupsOfTypes("m5.large", "m5.xlarge"), flags: []string{byPrice},
			pods: podsOf(3, "", ""), want: map[string]int{"m5.large": 1},
		},
		"spot before any spot price is known": {
			groups: []awsemu.GroupSpec{{Name: "on-demand"}, {Name: "spot", Spot: true}}, flags: []string{byPrice},
			cloud: (*awsemu.Emulator).AllowOnlyUpstream,
			pods:  podsOf(2, "1500m", "1Gi"), want: map[string]int{"spot": 2},
		},
		"an override": {
			groups: []awsemu.GroupSpec{{Name: "list"}, {Name: "reserved", Types: []string{"m5.xlarge"}, Tags: pricedAt("0.02")}},
			flags:  []string{byPrice},
			pods:   podsOf(1, "1", "1Gi"), want: map[string]int{"reserved": 1},
		},
		"a refused override leaves the list price": {
			groups: []awsemu.GroupSpec{{Name: "list"}, {Name: "free", Types: []string{"m5.xlarge"}, Tags: pricedAt("0")}},
			flags:  []string{byPrice},
			pods:   podsOf(1, "1", "1Gi"), want: map[string]int{"list": 1},
			findings: []finding.Code{pricing.CodeOverrideRefused},
		},
		"the cheap group as far as it goes": {
			groups: []awsemu.GroupSpec{{Name: "on-demand"}, {Name: "spot", Spot: true, Max: 2}}, flags: []string{byPrice},
			pods: podsOf(5, "1500m", "1Gi"), want: map[string]int{"spot": 2, "on-demand": 3},
		},
		"no GPU node for plain pods": {
			groups: groupsOfTypes("g4dn.xlarge", "m5.xlarge"), flags: []string{byPrice},
			pods: podsOf(2, "3", "8Gi"), want: map[string]int{"m5.xlarge": 2},
		},
		"no GPU node for plain pods that wait beside GPU pods": {
			groups: groupsOfTypes("g4dn.xlarge", "m5.2xlarge"), flags: []string{byPrice},
			pods: append(podsOf(1, "3", "2Gi"), sim.Workload{
				Name: "train", Replicas: 6, CPU: "3", Memory: "12Gi", Resources: map[apiv1.ResourceName]string{"nvidia.com/gpu": "1"},
			}),
			want: map[string]int{"g4dn.xlarge": 6, "m5.2xlarge": 1},
		},
		"a GPU node for plain pods when nothing else fits": {
			groups: groupsOfTypes("g4dn.xlarge", "m5.large"), flags: []string{byPrice},
			pods: podsOf(1, "3", "8Gi"), want: map[string]int{"g4dn.xlarge": 1},
		},
		"priority first, then price": {
			groups: groupsOfTypes("c5.large", "r5.large", "r5.xlarge"), flags: []string{"--expander=priority,price"},
			cluster: withPriorities("10: ['.*']\n20: ['r5.*']"),
			pods:    podsOf(1, "1", "1Gi"), want: map[string]int{"r5.large": 1},
		},
		"a near tie goes to the next expander": {
			groups: nearTie, flags: []string{"--expander=price,least-waste"},
			pods: podsOf(1, "1", "1Gi"), want: map[string]int{"snug": 1},
		},
		"a near tie goes to the cheaper when no expander follows": {
			groups: nearTie, flags: []string{byPrice},
			pods: podsOf(1, "1", "1Gi"), want: map[string]int{"roomy": 1},
		},
		"a smaller node in place of a nearly empty last one": {
			groups: groupsOfTypes("m5.large", "m5.4xlarge"), flags: []string{byPrice},
			pods: podsOf(31, "1", "1Gi"), want: map[string]int{"m5.4xlarge": 2, "m5.large": 1},
		},
		"other expanders get the core's estimate": {
			groups: groupsOfTypes("m5.large", "m5.4xlarge"), flags: []string{"--expander=least-nodes"},
			pods: podsOf(31, "1", "1Gi"), want: map[string]int{"m5.4xlarge": 3},
		},
	})
}

func TestBalancingHeedsPrice(t *testing.T) {
	pool := map[string]string{"pool": "web"}
	twins := []awsemu.GroupSpec{
		{Name: "spot-a", Spot: true, Labels: pool},
		{Name: "spot-b", Spot: true, Labels: pool, Zones: []string{zoneB}},
		{Name: "on-demand", Labels: pool},
	}
	six := podsOf(6, "1500m", "1Gi")
	runPurchases(t, map[string]purchase{
		"spot is not split with its on-demand twin": {
			groups: twins, flags: []string{byPrice, balancing}, cloud: (*awsemu.Emulator).AllowOnlyUpstream,
			pods: six, want: map[string]int{"spot-a": 3, "spot-b": 3},
		},
		"nor under --balancing-label": {
			groups: twins, flags: []string{byPrice, balancing, "--balancing-label=pool"}, cloud: (*awsemu.Emulator).AllowOnlyUpstream,
			pods: six, want: map[string]int{"spot-a": 3, "spot-b": 3},
		},
		"--balancing-label still joins unlike groups of one price": {
			groups: []awsemu.GroupSpec{{Name: "m5", Labels: pool}, {Name: "m6i", Types: []string{"m6i.large"}, Labels: pool}},
			flags:  []string{byPrice, balancing, "--balancing-label=pool"},
			pods:   six, want: map[string]int{"m5": 3, "m6i": 3},
		},
		"two groups within the tolerance of the chosen one, but not of each other": {
			groups: []awsemu.GroupSpec{
				{Name: "low", Tags: pricedAt("0.095")}, {Name: "chosen", Tags: pricedAt("0.100")}, {Name: "high", Tags: pricedAt("0.108")},
			},
			flags: []string{"--expander=priority", balancing}, cluster: withPriorities("10: ['chosen']"),
			pods: six, want: map[string]int{"low": 3, "chosen": 3},
		},
	})
}

// burstCost is the hourly cost of what an expander buys for up to three seeded Deployments.
func burstCost(t *testing.T, expander string, seed uint64) (perHour float64) {
	var types []string
	for _, family := range []string{"c5", "m5", "r5"} {
		types = append(types, family+".large", family+".xlarge", family+".2xlarge", family+".4xlarge")
	}
	synctest.Test(t, func(t *testing.T) {
		_, s := purchase{groups: groupsOfTypes(types...), flags: []string{"--expander=" + expander}}.start(t)
		random := rand.New(rand.NewPCG(seed, 0))
		for i := range 1 + random.IntN(3) {
			milliCPU := 250 * (1 + random.IntN(7))
			s.Deploy(sim.Workload{
				Name: fmt.Sprint("burst-", i), Replicas: 3 + random.IntN(25),
				CPU: fmt.Sprintf("%dm", milliCPU), Memory: fmt.Sprintf("%dMi", milliCPU*(1+random.IntN(6))),
			})
		}
		s.Run(3 * time.Second)
		if !s.RunUntil(10*time.Minute, s.AllRunning) {
			t.Errorf("%s, seed %d: pods are pending", expander, seed)
		}
		for _, machine := range s.Ledger().Purchases {
			perHour += machine.PerHour
		}
	})
	return perHour
}

func TestBurstsCostLessByPrice(t *testing.T) {
	var price, leastWaste float64
	for seed := range uint64(10) {
		price += burstCost(t, "price", seed)
		leastWaste += burstCost(t, "least-waste", seed)
	}
	t.Logf("price buys %.2f an hour, and least-waste %.2f", price, leastWaste)
	if price >= leastWaste {
		t.Error("price is not the cheaper")
	}
}
