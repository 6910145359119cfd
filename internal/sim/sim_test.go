package sim_test

import (
	"testing"
	"testing/synctest"
	"time"

	apiv1 "k8s.io/api/core/v1"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

var byPrice = []string{"--expander=price"}

func cloudOf(groups ...awsemu.GroupSpec) *awsemu.Emulator {
	cloud := awsemu.New(awsemu.Options{})
	for _, group := range groups {
		cloud.AddGroup(group)
	}
	return cloud
}

func settle(t *testing.T, s *sim.Sim) {
	t.Helper()
	if !s.RunUntil(10*time.Minute, s.AllRunning) {
		t.Fatalf("%d pods are pending; events: %v; findings: %v", len(s.Pending()), s.Events(), s.Findings())
	}
}

func TestFromZeroAndBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := cloudOf(
			awsemu.GroupSpec{Name: "small", Types: []string{"m5.large"}, Max: 10},
			awsemu.GroupSpec{Name: "large", Types: []string{"m5.8xlarge"}, Max: 10})
		s := sim.New(t, sim.Options{Cloud: cloud, Flags: byPrice})
		s.Start()
		s.Deploy(sim.Workload{Name: "logs", Kind: sim.DaemonSet, CPU: "100m"})
		s.Deploy(sim.Workload{Name: "web", Replicas: 3, CPU: "1", Memory: "1Gi"})
		settle(t, s)
		if small, large, daemons := len(cloud.Instances("small")), len(cloud.Instances("large")), len(s.Pods("logs")); small != 3 || large != 0 || daemons != 3 {
			t.Errorf("%d small and %d large machines run %d DaemonSet pods, want 3, 0 and 3", small, large, daemons)
		}

		s.Scale("web", 0)
		if !s.RunUntil(time.Hour, func() bool { return len(s.Nodes()) == 0 }) {
			t.Fatalf("%d nodes remain; events: %v", len(s.Nodes()), s.Events())
		}
		ledger := s.Ledger()
		if lost := ledger.Undrained(); len(lost) > 0 {
			t.Errorf("undrained: %+v", lost)
		}
		// Three machines at 0.096 an hour, each for its boot and the core's ten unneeded minutes.
		if least, most := 3*0.096*10/60, 3*0.096*14/60; ledger.Bill < least || ledger.Bill > most {
			t.Errorf("the bill is %.4f, want %.4f to %.4f", ledger.Bill, least, most)
		}
		if wait := ledger.MeanWait(); wait < 45*time.Second || wait > 70*time.Second {
			t.Errorf("pods waited %s, want a little over the boot time", wait)
		}
	})
}

func TestSchedulerSpreadsAndJobsFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sim.New(t, sim.Options{Cloud: cloudOf(awsemu.GroupSpec{Name: "general", Types: []string{"m5.4xlarge"}, Max: 3, Desired: 3})})
		// More pods than a fake watch has room for.
		s.Deploy(sim.Workload{Name: "batch", Kind: sim.Job, Replicas: 300, CPU: "100m", Memory: "100Mi", RunTime: time.Minute})
		settle(t, s)
		perNode := map[string]int{}
		for _, pod := range s.Pods() {
			perNode[pod.Spec.NodeName]++
		}
		for _, node := range s.Nodes() {
			if n := perNode[node.Name]; n < 95 || n > 105 {
				t.Errorf("%s has %d pods, want about 100", node.Name, n)
			}
		}
		s.Run(59 * time.Second)
		before := len(s.Pods())
		s.Run(5 * time.Second)
		if after := len(s.Pods()); before != 300 || after != 0 {
			t.Errorf("%d pods just before their end and %d after it, want 300 and 0", before, after)
		}
	})
}

func TestDrainHonoursBudget(t *testing.T) {
	for allowed, wantNodes := range map[int32]int{0: 3, 1: 1} {
		synctest.Test(t, func(t *testing.T) {
			s := sim.New(t, sim.Options{Cloud: cloudOf(awsemu.GroupSpec{Name: "general", Max: 3, Desired: 3})})
			s.Start()
			s.Deploy(sim.Workload{Name: "web", Replicas: 6, CPU: "100m", Memory: "100Mi", MaxUnavailable: &allowed})
			settle(t, s)
			s.RunUntil(40*time.Minute, func() bool {
				up := 0
				for _, pod := range s.Pods() {
					if pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
						up++
					}
				}
				if up < 6-int(allowed) {
					t.Fatalf("%d pods are up, with a budget of %d", up, allowed)
				}
				return false
			})
			ledger := s.Ledger()
			if len(s.Nodes()) != wantNodes || len(ledger.Undrained()) > 0 || (ledger.Evictions > 0) != (allowed > 0) {
				t.Errorf("budget %d: %d nodes, want %d; %d evictions; undrained: %v",
					allowed, len(s.Nodes()), wantNodes, ledger.Evictions, ledger.Undrained())
			}
		})
	}
}

func TestVolumeTiesPodToZone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := cloudOf(
			awsemu.GroupSpec{Name: "a", Zones: []string{"us-east-1a"}, Max: 3},
			awsemu.GroupSpec{Name: "b", Zones: []string{"us-east-1b"}, Max: 3, Desired: 1})
		s := sim.New(t, sim.Options{Cloud: cloud, Flags: byPrice})
		s.Start()
		s.Deploy(sim.Workload{Name: "db", Kind: sim.StatefulSet, Replicas: 1, CPU: "1"})
		settle(t, s)

		if err := cloud.SetDesired("a", 1); err != nil {
			t.Fatal(err)
		}
		cloud.Terminate(s.Pods()[0].Spec.NodeName, true)
		s.Run(time.Minute)
		settle(t, s)
		for _, node := range s.Nodes() {
			if zone := node.Labels[apiv1.LabelTopologyZone]; node.Name == s.Pods()[0].Spec.NodeName && zone != "us-east-1b" {
				t.Errorf("the pod runs in %s, away from its volume", zone)
			}
		}
		if lost := s.Ledger().Undrained(); len(lost) != 1 || lost[0].PodsLost != 1 || lost[0].Cause != awsemu.TerminatedByOutsider {
			t.Errorf("undrained: %+v, want the outsider's one", lost)
		}
	})
}

func TestKilledAutoscalerWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := cloudOf(awsemu.GroupSpec{Name: "general", Max: 2, Desired: 2})
		s := sim.New(t, sim.Options{Cloud: cloud})
		s.Start()
		s.Deploy(sim.Workload{Name: "web", Replicas: 2, CPU: "100m"})
		cordoned := func() bool { return s.Nodes()[0].Spec.Unschedulable || s.Nodes()[1].Spec.Unschedulable }
		if !s.RunUntil(time.Hour, cordoned) {
			t.Fatal("no drain began")
		}

		s.Kill()
		calls := cloud.CallCount()
		s.Run(30 * time.Minute)
		if more := cloud.CallCount() - calls; more > 0 || s.Ledger().Evictions > 0 || !cordoned() {
			t.Fatalf("after the kill: %d calls, %d evictions, cordoned is %t", more, s.Ledger().Evictions, cordoned())
		}

		s.Start()
		if !s.RunUntil(time.Hour, func() bool { return len(s.Nodes()) == 1 }) {
			t.Errorf("the next autoscaler left %d nodes, want 1", len(s.Nodes()))
		}
	})
}
