package cloudprovider_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

func threeZones(name string, desired int) awsemu.GroupSpec {
	return awsemu.GroupSpec{Name: name, Zones: []string{zoneA, zoneB, zoneC}, Desired: desired}
}

func byZone(instance awsemu.Instance) string { return instance.Zone }

func byGroupAndZone(instance awsemu.Instance) string { return instance.Group + " " + instance.Zone }

// podsIn each fill an m5.large.
func podsIn(zone string, replicas int) sim.Workload {
	return sim.Workload{
		Name: "in-" + zone, Replicas: replicas, CPU: "1500m", NodeSelector: map[string]string{apiv1.LabelTopologyZone: zone},
	}
}

func podsAvoiding(zone string, replicas int) sim.Workload {
	return sim.Workload{Name: "avoiding", Replicas: replicas, CPU: "1500m", Customize: func(spec *apiv1.PodSpec) {
		notIn := apiv1.NodeSelectorRequirement{Key: apiv1.LabelTopologyZone, Operator: apiv1.NodeSelectorOpNotIn, Values: []string{zone}}
		spec.Affinity = &apiv1.Affinity{NodeAffinity: &apiv1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &apiv1.NodeSelector{
			NodeSelectorTerms: []apiv1.NodeSelectorTerm{{MatchExpressions: []apiv1.NodeSelectorRequirement{notIn}}},
		}}}
	}}
}

// occupy fills the nodes that exist.
func occupy(_ *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
	s.Deploy(sim.Workload{Name: "occupant", Replicas: len(s.Nodes()), CPU: "1500m"})
	s.Run(90 * time.Second)
}

func withoutRebalancing(cloud *awsemu.Emulator) {
	for _, group := range cloud.Groups() {
		cloud.Suspend(group.Name, "AZRebalance")
	}
}

func nothingTerminated(t *testing.T, cloud *awsemu.Emulator, _ *sim.Sim) {
	if lost := cloud.Terminations(); len(lost) > 0 {
		t.Errorf("terminated: %+v", lost)
	}
}

var (
	outOfReach = []finding.Code{zonal.CodeZoneOutOfReach}
	inZoneA    = map[string]string{apiv1.LabelTopologyZone: zoneA}
)

func TestGroupsThatChooseZones(t *testing.T) {
	empty := []awsemu.GroupSpec{threeZones("g", 0)}
	runPurchases(t, map[string]purchase{
		"a node selector": {groups: empty, pods: []sim.Workload{podsIn(zoneC, 1)}, by: byZone, want: map[string]int{zoneC: 1}},
		"a zone ID": {
			groups: empty, pods: podSelecting("topology.k8s.aws/zone-id", awsemu.ZoneID(zoneB)), by: byZone, want: map[string]int{zoneB: 1},
		},
		"a bound volume": {
			groups: empty, pods: []sim.Workload{{Name: "db", Kind: sim.StatefulSet, Replicas: 1, CPU: "1", VolumeZone: zoneB}},
			by: byZone, want: map[string]int{zoneB: 1},
		},
		"affinity for two zones": {
			groups: empty, pods: []sim.Workload{podsAvoiding(zoneA, 2)}, by: byZone, want: map[string]int{zoneB: 1, zoneC: 1},
		},
		"a zone that the group lacks": {groups: empty, pods: []sim.Workload{podsIn("us-east-1f", 1)}, pending: 1},
		"any number, where nothing rebalances": {
			groups: empty, cloud: withoutRebalancing, pods: []sim.Workload{podsIn(zoneB, 4), podsIn(zoneC, 2)},
			by: byZone, want: map[string]int{zoneB: 4, zoneC: 2},
		},
		"also in a salvo": {
			groups: empty, cloud: withoutRebalancing, flags: []string{"--salvo-scale-up"},
			pods: []sim.Workload{podsIn(zoneB, 4), podsIn(zoneC, 2)}, by: byZone, want: map[string]int{zoneB: 4, zoneC: 2},
		},
		"no more than keeps a rebalanced group even": {
			groups: empty, pods: []sim.Workload{podsIn(zoneB, 3)}, by: byZone, want: map[string]int{zoneB: 1}, pending: 2,
			findings: outOfReach, after: inTurn(findingSays("group g", zoneB, "AZRebalance"), nothingTerminated),
		},
		"zone by zone, when all are wanted": {
			groups: empty, pods: []sim.Workload{podsIn(zoneA, 3), podsIn(zoneB, 3), podsIn(zoneC, 3)},
			by: byZone, want: map[string]int{zoneA: 3, zoneB: 3, zoneC: 3}, after: nothingTerminated,
		},
		"free pods beside tied ones stay spread": {
			groups: empty, cloud: withoutRebalancing,
			pods: append(podsOf(6, "1500m", "1Gi"), sim.Workload{Name: "tied", Replicas: 1, CPU: "100m", NodeSelector: inZoneA}),
			by:   byZone, want: map[string]int{zoneA: 2, zoneB: 2, zoneC: 2},
		},
		"a cheap group of three zones beats a dear one in the pod's zone": {
			groups: []awsemu.GroupSpec{threeZones("cheap", 0), {Name: "dear", Types: []string{"r5.large"}, Zones: []string{zoneC}}},
			flags:  []string{byPrice}, pods: []sim.Workload{podsIn(zoneC, 1)}, by: byGroupAndZone, want: map[string]int{"cheap " + zoneC: 1},
		},
		"a cheap group in another zone that suits the pod wins too": {
			groups: []awsemu.GroupSpec{threeZones("dear", 0), {Name: "cheap", Types: []string{"c5.large"}, Zones: []string{zoneC}}},
			flags:  []string{byPrice}, pods: []sim.Workload{podsAvoiding(zoneA, 1)}, by: byGroupAndZone, want: map[string]int{"cheap " + zoneC: 1},
		},
		"balancing hands no tied pod's node to a group that would put it elsewhere": {
			groups: []awsemu.GroupSpec{threeZones("wide", 0), {Name: "narrow", Zones: []string{zoneA}}},
			flags:  []string{balancing, "--expander=priority"}, cluster: withPriorities("10: ['narrow']"),
			pods: []sim.Workload{podsIn(zoneA, 4)}, want: map[string]int{"narrow": 4},
		},
		"a sold-out zone falls back on another group": {
			groups: []awsemu.GroupSpec{threeZones("cheap", 0), {Name: "dear", Types: []string{"r5.large"}, Zones: []string{zoneC}}},
			cloud:  func(cloud *awsemu.Emulator) { cloud.SellOut(awsemu.Pool{Type: "m5.large", Zone: zoneC}) },
			flags:  []string{byPrice}, pods: []sim.Workload{podsIn(zoneC, 1)}, want: map[string]int{"dear": 1},
		},
		"a restart while the node starts buys no second one": {
			groups: empty, cloud: withoutRebalancing,
			before: func(_ *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
				s.Deploy(podsIn(zoneC, 1))
				s.RunUntil(time.Minute, func() bool { return len(cloud.Instances()) > 0 })
				s.Restart(time.Second)
			},
		},
	})
}

func TestGroupsThatCannotChooseZones(t *testing.T) {
	empty, deny := []awsemu.GroupSpec{threeZones("g", 0)}, (*awsemu.Emulator).AllowOnlyUpstream
	// The first two machines are in zones a and b.
	two := []awsemu.GroupSpec{threeZones("g", 2)}
	runPurchases(t, map[string]purchase{
		"nothing is bought on a guess": {
			groups: empty, cloud: deny, pods: []sim.Workload{podsIn(zoneA, 1)}, pending: 1, findings: outOfReach,
			after: inTurn(findingSays("group g", zoneA, "LaunchInstances"), func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
				s.Scale("in-"+zoneA, 0)
				if !s.RunUntil(time.Minute, func() bool { return !hasFindingCode(s, zonal.CodeZoneOutOfReach) }) {
					t.Error("the finding outlives the pod")
				}
			}),
		},
		"the emptiest zone is sure": {
			groups: two, cloud: deny, before: occupy, pods: []sim.Workload{podsIn(zoneC, 2)},
			by: byZone, want: map[string]int{zoneC: 1}, pending: 1, findings: outOfReach,
		},
		"a fuller one is not, though the sample is there": {
			groups: two, cloud: deny, before: occupy, pods: []sim.Workload{podsIn(zoneA, 1), podsIn(zoneB, 1)}, pending: 2,
		},
		"any zone is right when each has a pod waiting": {
			groups: empty, cloud: deny, pods: []sim.Workload{podsIn(zoneA, 1), podsIn(zoneB, 1), podsIn(zoneC, 1)},
			by: byZone, want: map[string]int{zoneA: 1, zoneB: 1, zoneC: 1},
		},
		"a stuck pod adds nothing to the nodes of free ones": {
			groups: []awsemu.GroupSpec{threeZones("g", 0)}, cloud: deny,
			pods: append(podsOf(2, "1500m", "1Gi"), sim.Workload{
				Name: "stuck", Replicas: 5, CPU: "100m", OnePerNode: true, NodeSelector: inZoneA,
			}),
			want: map[string]int{"g": 2}, pending: 4,
		},
		"a group in the pod's zone serves it, and there is nothing to fix": {
			groups: []awsemu.GroupSpec{threeZones("wide", 0), {Name: "narrow", Types: []string{"r5.large"}, Zones: []string{zoneA}}},
			cloud:  deny, flags: []string{byPrice}, pods: []sim.Workload{podsIn(zoneA, 2)}, want: map[string]int{"narrow": 2},
			after: func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
				if hasFindingCode(s, zonal.CodeZoneOutOfReach) {
					t.Error(s.Findings())
				}
			},
		},
		"a zone that the cloud passes over costs one node, not the whole group": {
			groups: two, before: occupy, pods: []sim.Workload{podsIn(zoneC, 1)}, want: map[string]int{"g": 1}, pending: 1,
			cloud: func(cloud *awsemu.Emulator) {
				deny(cloud)
				cloud.FailLaunches("g", awsemu.SubnetFull, zoneC)
			},
			findings: outOfReach,
		},
	})
}

func TestZoneSpread(t *testing.T) {
	for name, scene := range map[string]func(*awsemu.Emulator){
		"rebalanced": nil, "not rebalanced": withoutRebalancing, "cannot choose": (*awsemu.Emulator).AllowOnlyUpstream,
	} {
		for desired := range 5 {
			t.Run(fmt.Sprintf("%s, from %d nodes", name, desired), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					cloud, s := purchase{groups: []awsemu.GroupSpec{threeZones("g", desired)}, cloud: scene, before: occupy}.start(t)
					s.Deploy(sim.Workload{Name: "spread", Replicas: 7, CPU: "1500m", SpreadZones: true})
					s.Run(5 * time.Minute)
					s.Scale("spread", 9)
					s.Run(5 * time.Minute)
					if !s.AllRunning() {
						t.Errorf("%d pods are pending: %v", len(s.Pending()), s.Events())
					}
					if bought := len(cloud.AllInstances()) - desired; bought != 9 {
						t.Errorf("%d nodes were bought for 9 pods", bought)
					}
					nothingTerminated(t, cloud, s)
				})
			})
		}
	}
}

func TestZoneSpreadOnAnUnevenCluster(t *testing.T) {
	// Zones b and c have room to spare elsewhere, so only zone a, which is the group's fullest, needs a node.
	groups := []awsemu.GroupSpec{
		threeZones("g", 1),
		{Name: "fixed", Types: []string{"m5.2xlarge"}, Zones: []string{zoneB, zoneC}, Min: 2, Max: 2},
	}
	spread := []sim.Workload{{Name: "spread", Replicas: 6, CPU: "1500m", SpreadZones: true}}
	roundabout := map[string]int{zoneA: 1, zoneB: 1, zoneC: 1}
	runPurchases(t, map[string]purchase{
		"not rebalanced": {groups: groups, cloud: withoutRebalancing, pods: spread, by: byZone, want: map[string]int{zoneA: 1}},
		"rebalanced":     {groups: groups, pods: spread, by: byZone, want: roundabout, after: nothingTerminated},
		"cannot choose":  {groups: groups, cloud: (*awsemu.Emulator).AllowOnlyUpstream, pods: spread, by: byZone, want: roundabout},
		"cannot choose, and reads lag": {
			groups: groups, pods: spread, by: byZone, want: roundabout,
			cloud: func(cloud *awsemu.Emulator) {
				cloud.AllowOnlyUpstream()
				cloud.SetReadLag(20 * time.Second)
			},
		},
		"small pods with new volumes": {
			groups: []awsemu.GroupSpec{threeZones("g", 3)}, before: occupy, cloud: (*awsemu.Emulator).AllowOnlyUpstream,
			pods: []sim.Workload{{Name: "db", Kind: sim.StatefulSet, Replicas: 9, CPU: "600m", SpreadZones: true}},
			by:   byZone, want: roundabout,
		},
	})
}
