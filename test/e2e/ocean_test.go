package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

func writeTemp(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// oceanManifest is what applying both manifests leaves: the first one's rights, and the second one's Deployment.
// The rules are added to the ClusterRole.
func oceanManifest(t *testing.T, rules string) string {
	t.Helper()
	rights, _, _ := strings.Cut(readFile(t, manifest), "apiVersion: apps/v1\nkind: Deployment")
	rights = strings.Replace(rights, "\nrules:\n", "\nrules:"+strings.ReplaceAll("\n"+rules, "\n", "\n  ")+"\n", 1)
	return writeTemp(t, "manifest.yaml", rights+readFile(t, repository+"/examples/ocean.yaml"))
}

// oceanWorld has one launch spec of spot m6a.xlarge.
type oceanWorld struct {
	*world
	ocean                 *oceanemu.Emulator
	spec, url, userData64 string
}

func newOceanWorld(t *testing.T, rules string) *oceanWorld {
	t.Helper()
	seed := accounts.Add(1)
	w := &oceanWorld{world: &world{t: t, cloud: awsemu.New(awsemu.Options{
		Region: region, Cluster: "my-cluster", Seed: seed, Timing: awsemu.Timing{Pending: time.Second, Terminating: time.Second},
	})}}
	w.cloud.AllowOnlyUpstream()
	w.ocean = oceanemu.New(oceanemu.Options{AWS: w.cloud, Seed: seed, Terminating: time.Second})
	awsServer, spotServer := httptest.NewServer(w.cloud), httptest.NewServer(w.ocean)
	t.Cleanup(awsServer.Close)
	t.Cleanup(spotServer.Close)
	credentials := writeTemp(t, "credentials", fmt.Sprintf("[default]\ntoken = %s\naccount = %s\n", oceanemu.Token, oceanemu.Account))
	w.Cluster = rig.NewCluster(t, plane, rig.ClusterOptions{
		Manifest: oceanManifest(t, rules), Env: append(awsEnv(awsServer.URL), "SPOTINST_CREDENTIALS_FILE="+credentials),
		Machines: func(context.Context) ([]kubelet.Machine, error) {
			return append(kubelet.AWSMachines(w.cloud), kubelet.OceanMachines(w.cloud, w.ocean)...), nil
		},
	})
	w.url, w.userData64 = spotServer.URL, base64.StdEncoding.EncodeToString([]byte(userData(w.Cluster)))
	w.spec = w.ocean.AddSpec(oceanemu.Spec{Types: []string{"m6a.xlarge"}, Max: 10, Edit: func(s *spot.LaunchSpec) { s.UserData = &w.userData64 }})
	return w
}

func (w *oceanWorld) start(args ...string) *rig.Autoscaler {
	w.t.Helper()
	return w.world.start(append(args, "--ocean-api-url="+w.url)...)
}

func (w *oceanWorld) awaitSizes(want sizes) {
	w.t.Helper()
	awaitSizes(w.t, w.Cluster, func(ctx context.Context) (sizes, error) {
		all, err := w.sizes(ctx)
		all.add(w.spec, w.ocean.Target(w.ocean.Cluster()), len(w.ocean.Instances()))
		return all, err
	}, want)
}

func TestOceanIsBoughtWhenCheaperAndFallsBackOnAnAutoScalingGroup(t *testing.T) {
	t.Parallel()
	w := newOceanWorld(t, "")
	ocean, spec := w.ocean, w.spec
	// The same machine, on-demand.
	w.addGroup("fallback", "m6a.xlarge", 0)
	autoscaler := w.start("--v=10")

	w.Deploy(rig.Workload{Name: "web", Replicas: 1, CPU: "3"})
	w.AwaitRunning("web", 1)
	w.awaitSizes(sizes{spec: {1, 1}})

	ocean.SellOut(0)
	w.Scale("web", 2)
	w.AwaitRunning("web", 2)
	w.awaitSizes(sizes{spec: {1, 1}, "fallback": {1, 1}})

	w.Scale("web", 0)
	w.awaitSizes(sizes{})
	awaitNoNodes(t, w.Cluster)

	w.wantBought(map[string]int{"fallback": 1})
	if launches, bought := len(ocean.Calls(oceanemu.Launch)), len(ocean.AllInstances()); launches != 2 || bought != 1 {
		t.Errorf("Ocean was asked %d times and launched %d, want 2 and 1", launches, bought)
	}
	metrics, err := autoscaler.Get(t.Context(), "/metrics")
	w.Must("reading metrics", err)
	shown := autoscaler.Log() + metrics + w.Events("")
	for name, secret := range map[string]string{"token": oceanemu.Token, "user data": userDataSecret, "encoded user data": w.userData64[:60]} {
		if strings.Contains(shown, secret) {
			t.Errorf("the %s is in the log, the metrics or an event", name)
		}
	}
}

func TestDocumentedCapacityBufferKeepsHeadroomInOcean(t *testing.T) {
	t.Parallel()
	_, section, _ := strings.Cut(readFile(t, repository+"/docs/ocean.md"), "### Headroom")
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(section, 2)
	w := newOceanWorld(t, blocks[1][1])
	create := func(ctx context.Context, path, object string) error {
		return w.Client.Discovery().RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/yaml").Body([]byte(object)).Do(ctx).Error()
	}
	core, err := rig.Go(t.Context(), "list", "-m", "-f={{.Dir}}", "sigs.k8s.io/cluster-autoscaler")
	w.Must("finding the core", err)
	w.Must("installing the CRD", create(t.Context(), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
		readFile(t, strings.TrimSpace(core)+"/pkg/apis/config/crd/autoscaling.x-k8s.io_capacitybuffers.yaml")))

	template, buffer, _ := strings.Cut(strings.Replace(blocks[0][1], "team: data", rig.ClusterLabel+": "+w.Name, 1), "---\n")
	buffers := "/apis/autoscaling.x-k8s.io/v1beta1/namespaces/" + w.Name + "/capacitybuffers"
	w.Must("creating the template", create(t.Context(), "/api/v1/namespaces/"+w.Name+"/podtemplates", template))
	w.Await("the buffer is accepted", func(ctx context.Context) error { return create(ctx, buffers, buffer) })
	w.Await("discovery lists the buffers", func(context.Context) error {
		_, err := w.Client.Discovery().ServerResourcesForGroupVersion("autoscaling.x-k8s.io/v1beta1")
		return err
	})

	autoscaler := w.start("--capacity-buffer-controller-enabled", "--capacity-buffer-pod-injection-enabled")
	// Three units of 1 CPU fit a node.
	w.awaitSizes(sizes{w.spec: {2, 2}})
	autoscaler.AwaitLoops(12)
	if bought := len(w.ocean.AllInstances()); bought != 2 || w.ocean.Size(w.spec) != 2 {
		t.Errorf("%d nodes were bought and %d kept, want 2", bought, w.ocean.Size(w.spec))
	}
}
