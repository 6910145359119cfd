package kubelet

import (
	"testing"
	"testing/synctest"
	"time"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		client := fake.NewSimpleClientset(
			&apiv1.Node{ObjectMeta: metav1.ObjectMeta{Name: "foreign"}},
			&apiv1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "default"},
				Spec:       apiv1.PodSpec{NodeName: "i-1"},
				Status:     apiv1.PodStatus{Phase: apiv1.PodPending},
			})
		fleet := NewFleet(Options{Client: client, BootTime: time.Minute, Quirks: map[string]Quirks{"broken": {NeverJoins: true}}})
		good, broken := m5Large("i-1"), m5Large("i-2")
		good.Started, broken.Started, broken.Group = time.Now(), time.Now(), "broken"
		expect := func(machines []Machine, joined int) {
			t.Helper()
			if err := fleet.Sync(ctx, machines); err != nil {
				t.Fatal(err)
			}
			nodes, _ := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
			csiNodes, _ := client.StorageV1().CSINodes().List(ctx, metav1.ListOptions{})
			if len(nodes.Items) != joined+1 || len(csiNodes.Items) != joined {
				t.Fatalf("%d nodes and %d CSINodes, want %d of each and the foreign node", len(nodes.Items), len(csiNodes.Items), joined)
			}
		}

		expect([]Machine{good, broken}, 0)
		time.Sleep(time.Minute)
		expect([]Machine{good, broken}, 1)
		if pod, err := client.CoreV1().Pods("default").Get(ctx, "web", metav1.GetOptions{}); err != nil || pod.Status.Phase != apiv1.PodRunning {
			t.Errorf("the pod is %s (%v), want it running", pod.Status.Phase, err)
		}
		time.Sleep(leaseRenewal)
		expect([]Machine{good, broken}, 1)
		lease, err := client.CoordinationV1().Leases(apiv1.NamespaceNodeLease).Get(ctx, "i-1", metav1.GetOptions{})
		if err != nil || !lease.Spec.RenewTime.Time.Equal(time.Now()) {
			t.Errorf("the lease is %v (%v), want it renewed now", lease, err)
		}
		expect(nil, 0)
	})
}
