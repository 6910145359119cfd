package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

// soldOutTypes grow cheaper as their priority falls, so that price alone would try them in another order.
var soldOutTypes = []string{"r5.xlarge", "m5.xlarge", "c5.xlarge"}

// priorities leave the last choice, between two groups, to price.
const priorities = `
40: [^r5]
30: [^m5]
20: [^c5]
10: [^fourth$, ^dear$]
`

// fallThrough makes a pod wait behind three sold-out groups. It returns the time from the pod's creation, and from
// the request to the first group, until the request to the fourth.
func fallThrough(t testing.TB) (w *world, fromPod, fromFirst time.Duration) {
	t.Helper()
	w = newWorld(t, rig.ClusterOptions{})
	for _, instanceType := range soldOutTypes {
		w.addGroup(instanceType, instanceType, 0)
		w.cloud.SellOut(awsemu.Pool{Type: instanceType})
	}
	w.addGroup("fourth", "m6a.xlarge", 0)
	w.addGroup("dear", "r6i.xlarge", 0)
	_, err := w.Client.CoreV1().ConfigMaps(w.Name).Create(t.Context(), &apiv1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-autoscaler-priority-expander"},
		Data:       map[string]string{"priorities": priorities},
	}, metav1.CreateOptions{})
	w.Must("setting priorities", err)
	w.start("--expander=priority,price").AwaitLoops(1)

	created := time.Now()
	w.Deploy(rig.Workload{Name: "web", Replicas: 1, CPU: "3"})
	w.AwaitRunning("web", 1)

	var (
		asked []string
		times []time.Time
	)
	for _, call := range w.cloud.Calls("SetDesiredCapacity") {
		if input, ok := call.Input.(*autoscaling.SetDesiredCapacityInput); ok && *input.DesiredCapacity > 0 {
			asked, times = append(asked, *input.AutoScalingGroupName), append(times, call.At)
		}
	}
	if want := append(slices.Clone(soldOutTypes), "fourth"); !slices.Equal(asked, want) {
		t.Fatalf("asked the groups %v, want %v", asked, want)
	}
	return w, times[3].Sub(created), times[3].Sub(times[0])
}

func TestThreeSoldOutGroupsGiveWayToTheFourth(t *testing.T) {
	t.Parallel()
	w, fromPod, fromFirst := fallThrough(t)
	t.Logf("asked the fourth group %v after the pod's creation, and %v after the first group",
		fromPod.Round(time.Millisecond), fromFirst.Round(time.Millisecond))

	w.awaitSizes(sizes{"fourth": {1, 1}})
	w.wantBought(map[string]int{"fourth": 1})
	// Outside kube-system, as here, the core by itself lets only the first of these events through.
	for _, instanceType := range soldOutTypes {
		reason := "We currently do not have sufficient " + instanceType + " capacity"
		w.Await("an event gives AWS's reason", func(context.Context) error {
			events := w.Events(w.Name)
			for event := range strings.Lines(events) {
				if strings.HasPrefix(event, "Warning ScaleUpFailed") && strings.Contains(event, reason) {
					return nil
				}
			}
			return fmt.Errorf("no ScaleUpFailed says %q:\n%s", reason, events)
		})
	}
}

// BenchmarkSoldOut times the fall through three sold-out groups, at a scan interval of 1 s. AWS is taken to need
// 1 s for each failed launch, and the core holds a new pod for 2 s.
func BenchmarkSoldOut(b *testing.B) {
	var pod, first time.Duration
	for b.Loop() {
		_, fromPod, fromFirst := fallThrough(b)
		pod, first = pod+fromPod, first+fromFirst
	}
	b.ReportMetric(0, "ns/op") // It would include the set-up.
	b.ReportMetric(pod.Seconds()/float64(b.N), "s-from-pod/op")
	b.ReportMetric(first.Seconds()/float64(b.N), "s-from-first-request/op")
}
