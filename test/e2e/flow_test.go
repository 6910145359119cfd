package e2e

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

// flowGroups each tempt a different wrong choice for two pods of 3 CPUs. Prices are USD an hour.
var flowGroups = map[string]string{
	"too-small":   "m6a.large",   // 0.0864
	"cheapest":    "m6a.xlarge",  // 2 x 0.1728
	"least-waste": "c5d.xlarge",  // 2 x 0.192
	"fewest":      "m5d.2xlarge", // 0.452
}

func newFlowWorld(t *testing.T, opts rig.ClusterOptions, strangers ...kubelet.Machine) *world {
	t.Helper()
	w := newWorld(t, opts, strangers...)
	for name, instanceType := range flowGroups {
		w.addGroup(name, instanceType, 0)
	}
	return w
}

func TestPodsWakeTheCheapestGroupWhichThenReturnsToZero(t *testing.T) {
	t.Parallel()
	w := newFlowWorld(t, rig.ClusterOptions{InPlace: true})
	fromZeroAndBack(t, w.Cluster, w.sizes)
	w.wantBought(map[string]int{"cheapest": 2})
}

// fromZeroAndBack runs the basic flow on any cloud that has flowGroups, and returns the log and the metrics from
// before SIGTERM, which makes an error of any call that it cuts short.
func fromZeroAndBack(t *testing.T, cluster *rig.Cluster, groups sizeReader, args ...string) (log, metrics string) {
	t.Helper()
	autoscaler := cluster.StartAutoscaler(rig.AutoscalerOptions{Binary: binary, Args: append(args, "--v=10")})
	cluster.Deploy(rig.Workload{Name: "web", Replicas: 2, CPU: "3"})
	cluster.AwaitRunning("web", 2)
	awaitSizes(t, cluster, groups, sizes{"cheapest": {2, 2}})

	// Two machines, each with 20 GiB of gp3 at 0.08 USD a month.
	awaitMetric(t, cluster, autoscaler, `plimsoll_hourly_cost{currency="USD",market="on-demand",node_group="cheapest"}`, 0.3499, 0.3501)
	awaitMetric(t, cluster, autoscaler, `plimsoll_state_age_seconds{backend="aws"}`, 0, 300)
	awaitMetric(t, cluster, autoscaler, `cluster_autoscaler_scaled_up_nodes_total{dra_drivers="",gpu_name="",gpu_resource_name=""}`, 2, 2)
	awaitMetric(t, cluster, autoscaler, `cluster_autoscaler_aws_request_duration_seconds_count{endpoint="SetDesiredCapacity",status="success"}`, 1, 2)
	// Plimsoll reads prices in the background, and those calls must not leak anything either.
	cluster.Await("the prices have been asked for", func(ctx context.Context) error {
		page, err := autoscaler.Get(ctx, "/metrics")
		if err == nil && !strings.Contains(page, `endpoint="GetProducts"`) {
			return errors.New("no call has been counted")
		}
		return err
	})
	_, err := autoscaler.Get(t.Context(), "/health-check")
	cluster.Must("checking health", err)

	cluster.Scale("web", 0)
	awaitSizes(t, cluster, groups, sizes{})
	awaitNoNodes(t, cluster)

	metrics, err = autoscaler.Get(t.Context(), "/metrics")
	cluster.Must("reading metrics", err)
	log = autoscaler.Log()
	log = log[:strings.LastIndexByte(log, '\n')+1]
	if code := autoscaler.Terminate(); code != 0 {
		t.Errorf("SIGTERM gave exit code %d", code)
	}
	for place, text := range map[string]string{"log": autoscaler.Log(), "metrics": metrics, "events": cluster.Events(metav1.NamespaceAll)} {
		for _, secret := range secrets(cluster) {
			if strings.Contains(text, secret) {
				t.Errorf("%q appears in the %s", secret, place)
			}
		}
	}
	return log, metrics
}

// secrets include the start of the user data as AWS sends it.
func secrets(cluster *rig.Cluster) []string {
	encoded := base64.StdEncoding.EncodeToString([]byte(userData(cluster)))
	return []string{guard.AccessKeyID, guard.SecretAccessKey, sessionToken, userDataSecret, encoded[:32]}
}

func awaitMetric(t *testing.T, cluster *rig.Cluster, autoscaler *rig.Autoscaler, series string, least, most float64) {
	t.Helper()
	cluster.Await(fmt.Sprintf("%s is from %v to %v", series, least, most), func(ctx context.Context) error {
		value, err := autoscaler.Metric(ctx, series)
		if err == nil && (value < least || value > most) {
			return fmt.Errorf("it is %v", value)
		}
		return err
	})
}

func awaitNoNodes(t *testing.T, cluster *rig.Cluster) {
	t.Helper()
	cluster.Await("the nodes are gone", func(context.Context) error {
		if nodes := cluster.Nodes(); len(nodes) > 0 {
			return fmt.Errorf("%d are left", len(nodes))
		}
		return nil
	})
}
