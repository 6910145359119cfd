package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var nextNodeCost = regexp.MustCompile(`plimsoll_next_node_hourly_cost\{.*`)

func TestOtherCloudsGoFromZeroAndBack(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		cloud, manifest string
		// types has one that is too small for a pod of 3 CPUs, and a cheap and a dear one that take one such pod.
		types map[string]string
		// args give the names to which the manifest's rules are tied.
		args []string
	}{
		{
			cloud: "huaweicloud", manifest: "huawei.yaml",
			types: map[string]string{"too-small": "s7.large.2", "cheapest": "s7.xlarge.2", "dear": "c7.xlarge.2"},
		},
		{
			cloud: "gke", manifest: "gke.yaml",
			types: map[string]string{"too-small": "e2-standard-2", "cheapest": "e2-standard-4", "dear": "n2-standard-4"},
			args:  []string{"--leader-elect-resource-name=plimsoll", "--status-config-map-name=plimsoll-status"},
		},
	} {
		t.Run(test.cloud, func(t *testing.T) {
			t.Parallel()
			cloud := sim.Clouds[test.cloud]
			account := cloud.New(sim.AccountOptions{Seed: accounts.Add(1), Fast: true}).(sim.Testbed)
			server := httptest.NewServer(account)
			t.Cleanup(server.Close)
			cluster := rig.NewCluster(t, plane, rig.ClusterOptions{
				Manifest: repository + "/examples/" + test.manifest,
				Machines: func(context.Context) ([]kubelet.Machine, error) { return machinesOf(account), nil },
			})
			for name, machineType := range test.types {
				account.AddGroup(sim.ScenarioGroup{
					Name: name, Types: []string{machineType}, Zones: cloud.Zones[:1], Max: 10, Labels: map[string]string{rig.ClusterLabel: cluster.Name},
				})
			}
			read := func(context.Context) (sizes, error) {
				all, machines := sizes{}, map[string]int{}
				for _, instance := range account.Instances() {
					machines[instance.Group]++
				}
				for name := range test.types {
					all.add(name, account.Desired(name), machines[name])
				}
				return all, nil
			}
			flags, env, err := account.Reach(t.TempDir(), server.URL)
			cluster.Must("preparing the way to the cloud", err)
			autoscaler := cluster.StartAutoscaler(rig.AutoscalerOptions{
				Binary: binary, OnlyArgs: true, Args: slices.Concat(flags, test.args, []string{"--expander=price"}), Env: env,
			})

			// Prices are read in the background, and estimates might tempt another choice.
			cluster.Await("every group has its real price", func(ctx context.Context) error {
				page, err := autoscaler.Get(ctx, "/metrics")
				if prices := nextNodeCost.FindAllString(page, -1); len(prices) < len(test.types) || strings.Contains(fmt.Sprint(prices), string(pricing.Estimate)) {
					return errors.Join(err, fmt.Errorf("the prices are %v", prices))
				}
				return nil
			})
			cluster.Deploy(rig.Workload{Name: "web", Replicas: 2, CPU: "3"})
			cluster.AwaitRunning("web", 2)
			awaitSizes(t, cluster, read, sizes{"cheapest": {2, 2}})

			cluster.Scale("web", 0)
			awaitSizes(t, cluster, read, sizes{})
			awaitNoNodes(t, cluster)
			bought := account.AllInstances()
			if len(bought) != 2 || slices.ContainsFunc(bought, func(i sim.Instance) bool { return i.Cause != sim.TerminatedByAPI }) {
				t.Errorf("want two machines, each removed by name; got %+v", bought)
			}
			if code := autoscaler.Terminate(); code != 0 {
				t.Errorf("SIGTERM gave exit code %d", code)
			}
		})
	}
}

func machinesOf(account sim.Account) (machines []kubelet.Machine) {
	for _, instance := range account.Instances() {
		machine := account.Machine(instance)
		machine.Stopping = !instance.TerminatingAt.IsZero()
		machines = append(machines, machine)
	}
	return machines
}
