package cloudprovider_test

import (
	"fmt"
	"testing"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// unlike are pods that are cheapest on two c5.xlarge and two r5.xlarge, one to a node.
var unlike = []sim.Workload{
	{Name: "store", Replicas: 2, CPU: "3", Memory: "25Gi"},
	{Name: "crunch", Replicas: 2, CPU: "3", Memory: "2Gi", NodeSelector: map[string]string{apiv1.LabelInstanceTypeStable: "c5.xlarge"}},
}

// inOneLoop wants all scale-ups to have begun before the first could have been seen by another loop.
func inOneLoop(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
	t.Helper()
	triggered := s.Events("TriggeredScaleUp")
	for _, e := range triggered {
		if e.Message != triggered[0].Message {
			t.Fatalf("pods triggered different scale-ups: %q and %q", triggered[0].Message, e.Message)
		}
	}
	if len(triggered) == 0 {
		t.Error("no pod triggered a scale-up")
	}
}

func TestPlans(t *testing.T) {
	families := groupsOfTypes("c5.xlarge", "r5.xlarge")
	total := func(awsemu.Instance) string { return "nodes" }
	perZone := func(name, machine string) (groups []awsemu.GroupSpec) {
		for _, zone := range []string{zoneA, zoneB, zoneC} {
			groups = append(groups, awsemu.GroupSpec{Name: name + zone, Types: []string{machine}, Zones: []string{zone}})
		}
		return groups
	}
	var tight []sim.Workload
	for i, cpu := range []string{"900m", "1000m", "2900m", "3000m"} {
		tight = append(tight, sim.Workload{Name: fmt.Sprint("app-", i), Replicas: 3, CPU: cpu, Memory: "100Mi"})
	}
	// The largest are first in the scheduler's queue, so that it finds the packing.
	tight[0], tight[1], tight[2], tight[3] = tight[3], tight[2], tight[1], tight[0]

	runPurchases(t, map[string]purchase{
		"several groups in one loop": {
			groups: families, flags: []string{byPrice},
			pods: unlike, want: map[string]int{"c5.xlarge": 2, "r5.xlarge": 2}, after: inOneLoop,
		},
		"pods that need CPU share nodes with pods that need memory": {
			groups: groupsOfTypes("c5.xlarge", "m5.xlarge", "r5.large"), flags: []string{byPrice},
			pods: []sim.Workload{{Name: "crunch", Replicas: 2, CPU: "3", Memory: "1Gi"}, {Name: "store", Replicas: 2, CPU: "500m", Memory: "12Gi"}},
			want: map[string]int{"m5.xlarge": 2},
		},
		"a tight plan is not bought again while its nodes start": {
			groups: groupsOfTypes("m5.xlarge"), flags: []string{byPrice},
			pods: tight, want: map[string]int{"m5.xlarge": 6},
		},
		"a salvo buys it once": {
			groups: families, flags: []string{byPrice, "--salvo-scale-up"},
			pods: unlike, want: map[string]int{"c5.xlarge": 2, "r5.xlarge": 2},
		},
		"so does a proactive scale-up": {
			groups: families, flags: []string{byPrice, "--enable-proactive-scaleup"},
			pods: unlike, want: map[string]int{"c5.xlarge": 2, "r5.xlarge": 2},
		},
		"a group's maximum binds": {
			groups: []awsemu.GroupSpec{{Name: "c", Types: []string{"c5.xlarge"}, Max: 1}, families[1]}, flags: []string{byPrice},
			pods: unlike, want: map[string]int{"c": 1, "r5.xlarge": 2}, pending: 1,
		},
		"the cluster's maximum binds": {
			groups: families, flags: []string{byPrice, "--max-nodes-total=3"},
			pods: unlike, by: total, want: map[string]int{"nodes": 3}, pending: 1,
		},
		"a plan too large for one scale-up is bought in several": {
			groups: groupsOfTypes("m5.large", "i3.4xlarge"), flags: []string{byPrice, "--max-nodes-per-scaleup=3"},
			pods: podsOf(8, "1500m", "1Gi"), want: map[string]int{"m5.large": 8},
		},
		"a quota binds the parts together": {
			groups: families, flags: []string{byPrice, "--cores-total=0:12"},
			pods: unlike, by: total, want: map[string]int{"nodes": 3}, pending: 1,
		},
		"a part that sells out is backed off and bought elsewhere": {
			groups: groupsOfTypes("c5.xlarge", "r5.xlarge", "i3.xlarge"), flags: []string{byPrice},
			cloud: func(cloud *awsemu.Emulator) { cloud.SellOut(awsemu.Pool{Type: "r5.xlarge"}) },
			pods:  unlike, want: map[string]int{"c5.xlarge": 2, "i3.xlarge": 2},
		},
		"what came of a short launch is not bought again": {
			groups: groupsOfTypes("m5.large", "r5.large"), flags: []string{byPrice},
			cloud: func(cloud *awsemu.Emulator) { cloud.SellOutAfter(awsemu.Pool{Type: "m5.large"}, 4) },
			pods:  podsOf(6, "1500m", "1Gi"), want: map[string]int{"m5.large": 4, "r5.large": 2},
		},
		"pods that keep apart find their nodes still free in later loops": {
			groups: perZone("m", "m5.xlarge"), flags: []string{byPrice},
			pods: []sim.Workload{
				{Name: "web", Replicas: 6, CPU: "900m", SpreadZones: true, OnePerNode: true},
				{Name: "worker", Replicas: 6, CPU: "1500m"}, {Name: "cache", Replicas: 6, CPU: "1500m"},
			},
			by: byZone, want: map[string]int{zoneA: 2, zoneB: 2, zoneC: 2}, after: inOneLoop,
		},
		"each part is balanced": {
			groups: append(perZone("c", "c5.xlarge"), perZone("r", "r5.xlarge")...), flags: []string{byPrice, balancing},
			pods: []sim.Workload{
				{Name: "store", Replicas: 3, CPU: "3", Memory: "25Gi"},
				{Name: "crunch", Replicas: 3, CPU: "3", Memory: "2Gi", NodeSelector: unlike[1].NodeSelector},
			},
			want: map[string]int{"c" + zoneA: 1, "c" + zoneB: 1, "c" + zoneC: 1, "r" + zoneA: 1, "r" + zoneB: 1, "r" + zoneC: 1}, after: inOneLoop,
		},
		"an earlier expander limits the groups": {
			groups: groupsOfTypes("c5.xlarge", "r5.xlarge", "i3.xlarge"), flags: []string{"--expander=priority,price"},
			cluster: withPriorities("10: ['.*']\n20: ['c5.*', 'i3.*']"),
			pods:    unlike, want: map[string]int{"c5.xlarge": 2, "i3.xlarge": 2}, after: inOneLoop,
		},
		"even to one": {
			groups: groupsOfTypes("m5.large", "r5.large"), flags: []string{"--expander=priority,price"},
			cluster: withPriorities("10: ['.*']\n20: ['r5.*']"),
			pods:    podsOf(3, "1500m", "1Gi"), want: map[string]int{"r5.large": 3}, after: inOneLoop,
		},
		"an earlier expander gets the core's estimates": {
			groups: groupsOfTypes("c5.large", "m5.4xlarge", "r5.4xlarge"), flags: []string{"--expander=least-nodes,price"},
			pods: podsOf(3, "1500m", "1Gi"), want: map[string]int{"m5.4xlarge": 1},
		},
		"pods that must spread get a node in each zone": {
			groups: perZone("m", "m5.xlarge"), flags: []string{byPrice, balancing},
			pods: []sim.Workload{{Name: "web", Replicas: 9, CPU: "1", Memory: "1Gi", SpreadZones: true}},
			by:   byZone, want: map[string]int{zoneA: 1, zoneB: 1, zoneC: 1}, after: inOneLoop,
		},
		"pods that keep apart get a node each": {
			groups: groupsOfTypes("m5.large", "m5.4xlarge"), flags: []string{byPrice},
			pods: []sim.Workload{{Name: "web", Replicas: 4, CPU: "100m", OnePerNode: true}},
			want: map[string]int{"m5.large": 4}, after: inOneLoop,
		},
		"the scheduler's filters catch what the plan cannot see": {
			groups: groupsOfTypes("m5.large", "m5.4xlarge"), flags: []string{byPrice},
			pods: []sim.Workload{{Name: "cat", Replicas: 1, CPU: "100m"}, {Name: "mouse", Replicas: 1, CPU: "100m", Customize: avoiding("cat")}},
			want: map[string]int{"m5.large": 2},
		},
	})
}

func avoiding(workload string) func(*apiv1.PodSpec) {
	return func(spec *apiv1.PodSpec) {
		spec.Affinity = &apiv1.Affinity{PodAntiAffinity: &apiv1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []apiv1.PodAffinityTerm{{
				TopologyKey:   apiv1.LabelHostname,
				LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{sim.WorkloadLabel: workload}},
			}},
		}}
	}
}
