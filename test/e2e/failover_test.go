package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

// failoverLease is what each successor waits out. It is still twice the default.
var failoverLease = []string{"--leader-elect-lease-duration=30s", "--leader-elect-renew-deadline=25s"}

func TestKillingTheLeaderBuysNothingTwiceAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, role := range []struct {
		name, buysWith string
		extra          []string
	}{
		{name: "upstream role", buysWith: "SetDesiredCapacity"},
		{name: "direct launches", buysWith: "LaunchInstances", extra: []string{"autoscaling:LaunchInstances", "ec2:CreateFleet"}},
	} {
		t.Run(role.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, rig.ClusterOptions{})
			w.cloud.AllowOnly(append(awsemu.UpstreamActions(), role.extra...)...)
			w.addGroup("only", "m6a.xlarge", 0)
			leader := w.start(failoverLease...)
			leader.AwaitLoops(1)

			leader = w.killMidScaleUp(leader, role.buysWith)
			w.killMidDrain(leader)

			// In the other order a pod of web could be evicted, and its successor would have the finalizer.
			w.Scale("web", 0)
			w.Scale("ballast", 0)
			w.awaitSizes(sizes{})
			awaitNoNodes(t, w.Cluster)
			w.wantBought(map[string]int{"only": 2})
			for _, instance := range w.cloud.Terminations() {
				if instance.Cause != awsemu.TerminatedByAPI {
					t.Errorf("%s was %s, and so not drained", instance.ID, instance.Cause)
				}
			}
			w.Must("looking for leftovers", w.untouched("only"))
		})
	}
}

// killMidScaleUp kills the leader while its request for two machines is on the way, and returns its successor.
func (w *world) killMidScaleUp(leader *rig.Autoscaler, action string) *rig.Autoscaler {
	standby := w.start(failoverLease...)
	w.slowBoot.Store(true)
	w.killDuring(leader, action, func() { w.Deploy(rig.Workload{Name: "ballast", Replicas: 2, CPU: "2500m"}) })

	// The successor sees pending pods and no node for them.
	standby.AwaitLoops(3)
	w.slowBoot.Store(false)
	w.AwaitRunning("ballast", 2)
	w.awaitSizes(sizes{"only": {2, 2}})
	w.wantBought(map[string]int{"only": 2})
	return standby
}

// killMidDrain kills the leader while it waits for an evicted pod. The half-drained node is then needed again.
func (w *world) killMidDrain(leader *rig.Autoscaler) {
	standby := w.start(failoverLease...)
	// One pod fits beside each ballast pod. The finalizer makes its eviction last.
	w.Deploy(rig.Workload{Name: "web", Replicas: 2, CPU: "1", Edit: func(pod *apiv1.PodTemplateSpec) {
		pod.Finalizers = []string{"plimsoll/slow-to-stop"}
	}})
	w.AwaitRunning("web", 2)
	w.Scale("ballast", 0)
	w.Await("a pod has been evicted and replaced", func(context.Context) error {
		if pods := w.Pods("web"); len(pods) != 3 {
			return fmt.Errorf("there are %d pods", len(pods))
		}
		return nil
	})
	w.AwaitRunning("web", 2)
	leader.Kill()
	if !slices.ContainsFunc(w.Nodes(), func(node apiv1.Node) bool { return node.Spec.Unschedulable }) {
		w.t.Fatal("the leader died with no drain under way")
	}

	for _, pod := range w.Pods("web") {
		_, err := w.Client.CoreV1().Pods(w.Name).Patch(w.t.Context(), pod.Name, types.MergePatchType,
			[]byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		w.Must("letting a pod stop", err)
	}
	w.Scale("ballast", 1)
	w.AwaitRunning("ballast", 1)
	standby.AwaitLoops(3)
	w.Await("no node is tainted or cordoned", func(context.Context) error {
		for _, node := range w.Nodes() {
			if len(node.Spec.Taints) > 0 || node.Spec.Unschedulable {
				return fmt.Errorf("%s has %+v", node.Name, node.Spec)
			}
		}
		return nil
	})
	w.wantBought(map[string]int{"only": 2})
}

// To withdraw a failed request from a group with a busy node, the autoscaler first protects that node.
func TestProtectionSetByADeadProcessIsTakenOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t, rig.ClusterOptions{})
	w.cloud.Allow("SetInstanceProtection", "CreateOrUpdateTags", "DeleteTags")
	w.addGroup("only", "m6a.xlarge", 1)
	w.cloud.SellOut(awsemu.Pool{})
	w.Deploy(rig.Workload{Name: "web", Replicas: 1, CPU: "3"})
	w.AwaitRunning("web", 1)

	// Protection stays on for over a minute, so this test saves the wait for a lease.
	const alone = "--leader-elect=false"
	w.killDuring(w.start(alone), "SetInstanceProtection", func() { w.Scale("web", 2) })
	w.Await("the node is protected", func(context.Context) error {
		if !w.cloud.Instances()[0].Protected {
			return errors.New("it is not")
		}
		return nil
	})
	w.Scale("web", 1)

	w.start(alone)
	w.awaitSizes(sizes{"only": {1, 1}})
	w.Await("the protection and its tag are gone", func(context.Context) error { return w.untouched("only") })
	w.wantBought(map[string]int{"only": 1})
	w.awaitSizes(sizes{"only": {1, 1}})
}

// killDuring kills an autoscaler once provoke has led it to make a call. AWS applies the call after the death.
func (w *world) killDuring(autoscaler *rig.Autoscaler, action string, provoke func()) {
	w.t.Helper()
	var called atomic.Bool
	dead := make(chan struct{})
	defer close(dead)
	w.cloud.BeforeNext(action, func(awsemu.Call) {
		called.Store(true)
		<-dead
	})
	provoke()
	w.Await("the autoscaler calls "+action, func(context.Context) error {
		if !called.Load() {
			return errors.New("it has not")
		}
		return nil
	})
	autoscaler.Kill()
}

// untouched is nil if a group has only the tags that it was made with, and no protected instance.
func (w *world) untouched(name string) error {
	group := w.cloud.Group(name)
	for _, instance := range group.Instances {
		if instance.Protected {
			return fmt.Errorf("%s is protected", instance.ID)
		}
	}
	if diff := cmp.Diff(discoveryTags, group.Tags); diff != "" {
		return fmt.Errorf("the tags differ (-want +got):\n%s", diff)
	}
	return nil
}
