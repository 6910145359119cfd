package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

func writeTemp(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// oceanManifest is what applying both manifests leaves: the first one's rights, and the second one's Deployment.
func oceanManifest(t *testing.T) string {
	t.Helper()
	base, err := os.ReadFile(manifest)
	if err != nil {
		t.Fatal(err)
	}
	deployment, err := os.ReadFile(repository + "/examples/ocean.yaml")
	if err != nil {
		t.Fatal(err)
	}
	rights, _, _ := bytes.Cut(base, []byte("apiVersion: apps/v1\nkind: Deployment"))
	return writeTemp(t, "manifest.yaml", append(rights, deployment...))
}

func TestOceanIsBoughtWhenCheaperAndFallsBackOnAnAutoScalingGroup(t *testing.T) {
	t.Parallel()
	seed := accounts.Add(1)
	w := &world{t: t, cloud: awsemu.New(awsemu.Options{
		Region: region, Cluster: "my-cluster", Seed: seed, Timing: awsemu.Timing{Pending: time.Second, Terminating: time.Second},
	})}
	w.cloud.AllowOnlyUpstream()
	ocean := oceanemu.New(oceanemu.Options{AWS: w.cloud, Seed: seed, Terminating: time.Second})
	awsServer, spotServer := httptest.NewServer(w.cloud), httptest.NewServer(ocean)
	t.Cleanup(awsServer.Close)
	t.Cleanup(spotServer.Close)
	credentials := writeTemp(t, "credentials", fmt.Appendf(nil, "[default]\ntoken = %s\naccount = %s\n", oceanemu.Token, oceanemu.Account))
	w.Cluster = rig.NewCluster(t, plane, rig.ClusterOptions{
		Manifest: oceanManifest(t), Env: append(awsEnv(awsServer.URL), "SPOTINST_CREDENTIALS_FILE="+credentials),
		Machines: func(context.Context) ([]kubelet.Machine, error) {
			return append(kubelet.AWSMachines(w.cloud), kubelet.OceanMachines(w.cloud, ocean)...), nil
		},
	})

	// The same machine, which Ocean buys as spot.
	w.addGroup("fallback", "m6a.xlarge", 0)
	encoded := base64.StdEncoding.EncodeToString([]byte(userData(w.Cluster)))
	spec := ocean.AddSpec(oceanemu.Spec{Types: []string{"m6a.xlarge"}, Max: 10, Edit: func(s *spot.LaunchSpec) { s.UserData = &encoded }})
	both := func(ctx context.Context) (sizes, error) {
		all, err := w.sizes(ctx)
		all.add(spec, ocean.Target(ocean.Cluster()), len(ocean.Instances(spec)))
		return all, err
	}
	autoscaler := w.start("--ocean-api-url="+spotServer.URL, "--v=10")

	w.Deploy(rig.Workload{Name: "web", Replicas: 1, CPU: "3"})
	w.AwaitRunning("web", 1)
	awaitSizes(t, w.Cluster, both, sizes{spec: {1, 1}})

	ocean.SellOut(0)
	w.Scale("web", 2)
	w.AwaitRunning("web", 2)
	awaitSizes(t, w.Cluster, both, sizes{spec: {1, 1}, "fallback": {1, 1}})

	w.Scale("web", 0)
	awaitSizes(t, w.Cluster, both, sizes{})
	awaitNoNodes(t, w.Cluster)

	w.wantBought(map[string]int{"fallback": 1})
	if launches, bought := len(ocean.Calls(oceanemu.Launch)), len(ocean.AllInstances()); launches != 2 || bought != 1 {
		t.Errorf("Ocean was asked %d times and launched %d, want 2 and 1", launches, bought)
	}
	metrics, err := autoscaler.Get(t.Context(), "/metrics")
	w.Must("reading metrics", err)
	shown := autoscaler.Log() + metrics + w.Events("")
	for name, secret := range map[string]string{"token": oceanemu.Token, "user data": userDataSecret, "encoded user data": encoded[:60]} {
		if strings.Contains(shown, secret) {
			t.Errorf("the %s is in the log, the metrics or an event", name)
		}
	}
}
