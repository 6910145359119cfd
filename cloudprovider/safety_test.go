package cloudprovider_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// safely runs the real core with upstream's IAM actions alone, and fails if that costs a node.
func safely(t *testing.T, p purchase, test func(*testing.T, *awsemu.Emulator, *sim.Sim)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		prepare := p.cloud
		p.cloud = func(cloud *awsemu.Emulator) {
			cloud.AllowOnlyUpstream()
			if prepare != nil {
				prepare(cloud)
			}
		}
		p.flags = append(p.flags, byPrice)
		cloud, s := p.start(t)
		test(t, cloud, s)
		for _, lost := range s.Ledger().Undrained() {
			if lost.Cause != awsemu.TerminatedByOutsider {
				t.Errorf("%s was taken undrained: %s", lost.ID, lost.Cause)
			}
		}
	})
}

// wholeNodes is a workload that takes one m5.large for each pod.
func wholeNodes(name string, n int) sim.Workload {
	return sim.Workload{Name: name, Replicas: n, CPU: "1500m", Memory: "1Gi"}
}

func wantRunning(t *testing.T, s *sim.Sim, limit time.Duration) {
	t.Helper()
	if !s.RunUntil(limit, s.AllRunning) {
		t.Fatalf("pods are pending after %s: %v", limit, s.Events())
	}
}

func hasEvent(s *sim.Sim, reason, text string) bool {
	return slices.ContainsFunc(s.Events(reason), func(e sim.Event) bool { return strings.Contains(e.Message, text) })
}

func TestAnInterruptedNodeIsReplacedOnce(t *testing.T) {
	// Full listings are half a minute apart.
	for _, after := range []time.Duration{61 * time.Second, 70 * time.Second, 80 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			cloud, s := purchase{groups: []awsemu.GroupSpec{{Name: "spot", Types: []string{"m5.xlarge"}, Spot: true, Desired: 1}}, flags: []string{byPrice}}.start(t)
			s.Deploy(podsOf(3, "1", "1Gi")[0])
			s.Run(after)
			cloud.Interrupt(cloud.Instances()[0].ID)
			s.Run(10 * time.Second)
			wantRunning(t, s, time.Minute)
			if n := len(s.Ledger().Purchases); n != 2 {
				t.Errorf("after %s: %d machines have run, want the first and its replacement", after, n)
			}
		})
	}
}

func TestSuspendedGroupIsPassedOver(t *testing.T) {
	p := purchase{groups: groupsOfTypes("m5.large", "m5.xlarge"), cloud: func(c *awsemu.Emulator) { c.Suspend(c.Groups()[0].Name, "Launch") }}
	safely(t, p, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Deploy(wholeNodes("web", 1))
		wantRunning(t, s, 90*time.Second)
		if cloud.Groups()[0].Desired != 0 || !hasEvent(s, "PlimsollFinding", "Launch process is suspended") {
			t.Errorf("desired capacity %d, events %v", cloud.Groups()[0].Desired, s.Events())
		}
	})
}

func TestSoldOutGroupsAreLeftWithinSeconds(t *testing.T) {
	groups := append(groupsOfTypes("m5a.large", "m5.large", "m5d.large", "m5.xlarge"), awsemu.GroupSpec{Name: "twin", Types: []string{"m5a.large"}})
	p := purchase{groups: groups, flags: []string{"--scan-interval=1s"}, cloud: func(c *awsemu.Emulator) {
		for _, instanceType := range []string{"m5a.large", "m5.large", "m5d.large"} {
			c.SellOut(awsemu.Pool{Type: instanceType})
		}
	}}
	safely(t, p, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Deploy(wholeNodes("web", 1))
		s.RunUntil(time.Minute, func() bool { return cloud.CallCount("SetDesiredCapacity") > 0 })
		if !s.RunUntil(9*time.Second, func() bool { return cloud.Groups()[3].Desired > 0 }) {
			t.Error("the fourth group was not reached within 9 s of the first")
		}
		tried := 0
		for _, event := range s.Events("ScaleUpFailed") {
			if strings.Contains(event.Message, "capacity: We currently do not have sufficient") {
				tried++
			}
		}
		if tried != 3 {
			t.Errorf("%d groups failed with AWS's reason, want one for each pool: %v", tried, s.Events("ScaleUpFailed"))
		}
	})
}

func TestGroupStuckBelowItsMinimumStopsNoOther(t *testing.T) {
	p := purchase{groups: []awsemu.GroupSpec{{Name: "stuck", Min: 3}, {Name: "other", Types: []string{"m5.xlarge"}}}}
	safely(t, p, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		cloud.FailLaunches("stuck", awsemu.Quota)
		s.Deploy(wholeNodes("web", 2))
		s.Run(time.Minute)
		busy := s.Pods()
		for _, instance := range cloud.Instances("stuck") {
			if instance.ID != busy[0].Spec.NodeName && instance.ID != busy[1].Spec.NodeName {
				cloud.Terminate(instance.ID, false)
			}
		}
		s.Run(40 * time.Minute)
		s.Scale("web", 3)
		wantRunning(t, s, 3*time.Minute)
		if !hasEvent(s, "PlimsollFinding", "vCPU limit") {
			t.Errorf("events: %v", s.Events())
		}
	})
}

func TestMachineThatNeverJoinsCostsNoHealthyNode(t *testing.T) {
	p := purchase{groups: []awsemu.GroupSpec{{Name: "broken"}, {Name: "good", Types: []string{"m5.xlarge"}, Desired: 1}},
		quirks: map[string]kubelet.Quirks{"broken": {NeverJoins: true}}}
	safely(t, p, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Deploy(wholeNodes("web", 3))
		wantRunning(t, s, 20*time.Minute)
		s.Run(5 * time.Minute)
		if got := cloud.Group("broken"); got.Desired != 0 || len(cloud.AllInstances("broken")) != 1 {
			t.Errorf("the broken group wants %d, and has launched %d", got.Desired, len(cloud.AllInstances("broken")))
		}
	})
}

func TestOtherSpellingOfTheZoneCostsNoNode(t *testing.T) {
	p := purchase{groups: []awsemu.GroupSpec{{Name: "g", Desired: 1}}, flags: []string{"--max-node-provision-time=80s"},
		quirks: map[string]kubelet.Quirks{"g": {ProviderIDZone: "use1-az2"}}}
	safely(t, p, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Deploy(wholeNodes("web", 2))
		s.Run(20 * time.Minute)
		if n := len(cloud.AllInstances()); n != 2 || !s.AllRunning() {
			t.Errorf("launched %d machines for two pods", n)
		}
		s.Scale("web", 0)
		if !s.RunUntil(20*time.Minute, func() bool { return cloud.Group("g").Desired == 0 }) {
			t.Error("the group did not return to zero")
		}
	})
}

func TestRestartDuringAScaleUpBuysNothingTwice(t *testing.T) {
	safely(t, purchase{groups: groupsOfTypes("m5.large")}, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Deploy(wholeNodes("web", 3))
		s.RunUntil(time.Minute, func() bool { return cloud.Groups()[0].Desired > 0 })
		s.Restart(time.Second)
		s.Run(5 * time.Minute)
		if n := len(cloud.AllInstances()); n != 3 || !s.AllRunning() {
			t.Errorf("launched %d machines for three pods", n)
		}
	})
}

func TestScaleDownKeepsZonesLevel(t *testing.T) {
	p := purchase{groups: []awsemu.GroupSpec{{Name: "g", Zones: []string{zoneA, zoneB}, Desired: 6}}}
	safely(t, p, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		busy := wholeNodes("web", 3)
		busy.NodeSelector = map[string]string{"topology.kubernetes.io/zone": zoneB}
		s.Deploy(busy)
		s.Run(30 * time.Minute)
		if n := len(cloud.Terminations()); n != 1 || !hasFindingCode(s, "held-for-zone-balance") {
			t.Errorf("%d machines were terminated, want 1; findings %v", n, s.Findings())
		}

		cloud.Suspend("g", "AZRebalance")
		s.Run(2 * time.Minute)
		if got := cloud.Group("g").Desired; got != 3 || hasFindingCode(s, "held-for-zone-balance") {
			t.Errorf("with rebalancing off the group has %d machines; findings %v", got, s.Findings())
		}
	})
}

func TestScaleDownEmptiesTheFullerZone(t *testing.T) {
	p := purchase{groups: []awsemu.GroupSpec{{Name: "g", Zones: []string{zoneA, zoneB}, Desired: 3}}}
	safely(t, p, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		// Any one node could go, but only one of the two in the first zone leaves the group level.
		s.Deploy(sim.Workload{Name: "web", Replicas: 3, CPU: "700m", Memory: "1Gi"})
		s.Run(30 * time.Minute)
		if gone := cloud.Terminations(); len(gone) != 1 || gone[0].Zone != zoneA {
			t.Errorf("terminated %v, want one machine in %s", gone, zoneA)
		}
	})
}

func TestIdleGroupOfSeveralZonesReturnsToZeroInOneGo(t *testing.T) {
	p := purchase{groups: []awsemu.GroupSpec{{Name: "g", Zones: []string{zoneA, zoneB, zoneC}, Desired: 8}}}
	safely(t, p, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Run(12 * time.Minute)
		if desired, calls := cloud.Group("g").Desired, cloud.CallCount("TerminateInstanceInAutoScalingGroup"); desired != 0 || calls != 1 {
			t.Errorf("desired capacity %d after %d calls", desired, calls)
		}
	})
}

func TestStaggeredMachinesThatNeverJoinBackTheGroupOff(t *testing.T) {
	p := purchase{groups: []awsemu.GroupSpec{{Name: "broken"}, {Name: "good", Types: []string{"m5.4xlarge"}}},
		quirks: map[string]kubelet.Quirks{"broken": {NeverJoins: true}}, flags: []string{"--max-node-provision-time=2m"}}
	safely(t, p, func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
		s.Deploy(wholeNodes("web", 1))
		s.Run(time.Minute)
		s.Scale("web", 2)
		wantRunning(t, s, 5*time.Minute)
		if !hasFindingCode(s, "machine-never-joined") {
			t.Errorf("findings: %v", s.Findings())
		}
	})
}

func TestNodeThatVanishesDuringItsDrainStopsNothing(t *testing.T) {
	p := purchase{groups: []awsemu.GroupSpec{{Name: "g", Desired: 2}}, flags: []string{"--scale-down-unneeded-time=30s", "--node-delete-delay-after-taint=2m"}}
	safely(t, p, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Deploy(sim.Workload{Name: "web", Replicas: 2, CPU: "200m", Memory: "1Gi"})
		draining := func() int { return slices.IndexFunc(s.Nodes(), taints.HasToBeDeletedTaint) }
		if !s.RunUntil(15*time.Minute, func() bool { return draining() >= 0 }) {
			t.Fatal("no node was drained")
		}
		cloud.Terminate(s.Nodes()[draining()].Name, true)
		s.Run(time.Minute)
		s.Deploy(wholeNodes("more", 2))
		wantRunning(t, s, 3*time.Minute)
	})
}

// The race detector is this test's judge: the core searches the nodes in parallel for each pod that it would move.
func TestPodsWithVolumesMoveWithoutARace(t *testing.T) {
	safely(t, purchase{groups: []awsemu.GroupSpec{{Name: "g", Desired: 12}}}, func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Deploy(sim.Workload{Name: "db", Kind: sim.StatefulSet, Replicas: 12, CPU: "600m", Memory: "1Gi"})
		s.Run(20 * time.Minute)
		if got := cloud.Group("g").Desired; got >= 12 || !s.AllRunning() {
			t.Errorf("%d nodes are left, and %d pods pending", got, len(s.Pending()))
		}
	})
}
