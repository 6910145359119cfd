package sim_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	huaweiemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// selfBuilt is a cluster with no cloud controller: the played kubelets leave the Nodes of ended machines behind.
type selfBuilt struct{ *sim.HuaweiAccount }

func (a selfBuilt) Instances() []sim.Instance { return a.AllInstances() }

func newSelfBuilt(groups ...sim.ScenarioGroup) selfBuilt {
	a := selfBuilt{&sim.HuaweiAccount{Emulator: huaweiemu.New(huaweiemu.Options{})}}
	for _, g := range groups {
		g.Max = 30
		a.AddGroup(g)
	}
	return a
}

func TestHuaweiBuysTheCheapestAndDeletesItsNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account := newSelfBuilt(
			sim.ScenarioGroup{Name: "dear", Types: []string{"c7.xlarge.2"}},
			sim.ScenarioGroup{Name: "cheap", Types: []string{"s7.xlarge.2"}},
			sim.ScenarioGroup{Name: "tainted", Types: []string{"s7.xlarge.2"}, Spot: true, Taints: []string{"batch=yes:NoSchedule"}},
			sim.ScenarioGroup{Name: "plane", Types: []string{"c7.large.2"}, Size: 1})
		s := sim.New(t, sim.Options{
			Account: account, Flags: []string{"--expander=price"},
			Quirks: map[string]kubelet.Quirks{"plane": {Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}}},
		})
		s.Start()
		s.Run(time.Minute)
		s.Deploy(sim.Workload{Name: "web", Replicas: 14, CPU: "3", Memory: "1Gi"})
		s.Run(20 * time.Minute)
		if bought := len(account.Emulator.Instances("cheap")); !s.AllRunning() || bought != 14 || len(account.AllInstances()) != 15 {
			t.Errorf("%d of %d machines are cheap, with %d pods pending; want 14 of 15 and none", bought, len(account.AllInstances()), len(s.Pending()))
		}
		s.Scale("web", 0)
		s.Run(20 * time.Minute)
		left := account.Emulator.Instances()
		if nodes := s.Nodes(); len(left) != 1 || left[0].Group != "plane" || len(nodes) != 1 || nodes[0].Name != left[0].ID {
			t.Errorf("%d machines and %d Nodes are left, want only the control plane's", len(left), len(nodes))
		}
		if findings := s.Findings(); len(findings) > 0 {
			t.Errorf("unexpected findings: %v", findings)
		}
	})
}

func TestHuaweiDeletesOnlyNodesThatAreSureToBeGone(t *testing.T) {
	for _, readOnly := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			account := newSelfBuilt(sim.ScenarioGroup{Name: "workers", Types: []string{"c7.large.2"}, Size: 5})
			account.SellOut("workers", true)
			s := sim.New(t, sim.Options{Account: account, Flags: []string{"--scale-down-unneeded-time=2h"}, Wiring: wiring.Options{ReadOnly: readOnly}})
			silence := func(name string, drained bool) {
				nodes := s.Client().CoreV1().Nodes()
				node, err := nodes.Get(t.Context(), name, metav1.GetOptions{})
				if err != nil {
					t.Fatal(err)
				}
				if node.Status.Conditions[0].Status = apiv1.ConditionUnknown; drained {
					node.Spec.Taints = append(node.Spec.Taints, apiv1.Taint{Key: taints.ToBeDeletedTaint, Value: "1", Effect: apiv1.TaintEffectNoSchedule})
				}
				if _, err := nodes.Update(t.Context(), node, metav1.UpdateOptions{}); err != nil {
					t.Fatal(err)
				}
			}
			machines := account.Instances()
			drainedBefore, stranger, interrupted, parked := machines[0].ID, machines[1].ID, machines[2].ID, machines[3].ID
			account.Interrupt(drainedBefore)
			account.Interrupt(stranger)
			silence(drainedBefore, true)
			silence(stranger, false)
			s.Start()
			s.Run(time.Minute)
			account.Interrupt(interrupted)
			account.EditInstance(parked, func(i *huaweiemu.Instance) { i.State = huaweiemu.Standby })
			silence(interrupted, false)
			silence(parked, false)
			s.Run(3 * time.Minute)
			for name, want := range map[string]bool{drainedBefore: readOnly, interrupted: readOnly, stranger: true, parked: true} {
				if slices.ContainsFunc(s.Nodes(), func(node *apiv1.Node) bool { return node.Name == name }) != want {
					t.Errorf("read-only %t: node %s exists: %t, want %t", readOnly, name, !want, want)
				}
			}
		})
	}
}
