package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

const (
	karpenterModule = "sigs.k8s.io/karpenter"
	// karpenterPeriod is how often Karpenter looks for nodes to consolidate. It has no flag.
	karpenterPeriod = 10 * time.Second
	// karpenterRest is how long it may rest after finding nothing, although nodes have since become old enough to go.
	karpenterRest   = 5*time.Minute + 3*karpenterPeriod
	karpenterRounds = `controller_runtime_reconcile_total{controller="disruption",result="requeue_after"}`

	capacityTypeLabel = "karpenter.sh/capacity-type"
)

var karpenterCRDs = []string{
	"pkg/apis/crds/karpenter.sh_nodepools.yaml",
	"pkg/apis/crds/karpenter.sh_nodeclaims.yaml",
	"pkg/apis/crds/karpenter.sh_nodeoverlays.yaml",
	"kwok/apis/crds/karpenter.kwok.sh_kwoknodeclasses.yaml",
}

const karpenterClass = `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: bench}
spec: {nodeRegistrationDelay: %s}
`

// karpenterPool names the capacity type, or Karpenter would ask for spot replacements that are not on offer.
const karpenterPool = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: bench}
spec:
  template:
    metadata:
      labels: {%q: %q}
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: bench}
      expireAfter: Never
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: %s
    budgets: [{nodes: 100%%}]
`

// Karpenter is the released kwok provider, which creates its nodes itself.
type Karpenter struct{ binary, source string }

// BuildKarpenter compiles the version that hack/karpenter pins. The first call on a machine takes minutes.
func BuildKarpenter(ctx context.Context, repository string) (k Karpenter, err error) {
	pin := filepath.Join(repository, "hack", "karpenter")
	if k.binary, err = rig.Go(ctx, "-C", pin, "tool", "-n", karpenterModule+"/kwok"); err != nil {
		return k, err
	}
	k.source, err = rig.Go(ctx, "-C", pin, "list", "-m", "-f", "{{.Dir}}", karpenterModule)
	return k, err
}

// SettleKarpenter runs a case with Karpenter.
func (r Rig) SettleKarpenter(t *testing.T, c *Case, k Karpenter) []Settled {
	plane := startPlane(t)
	cluster := r.newCluster(t, plane, rig.ClusterOptions{
		Machines: func(ctx context.Context) ([]kubelet.Machine, error) { return adoptNodes(ctx, plane.Client) },
	})
	create := func(path string, manifest []byte) {
		// A kind is served a moment after its definition is accepted.
		cluster.Await("the API server takes an object at "+path, func(ctx context.Context) error {
			return plane.Client.Discovery().RESTClient().Post().AbsPath(path).
				SetHeader("Content-Type", "application/yaml").Param("fieldValidation", "Strict").Body(manifest).Do(ctx).Error()
		})
	}
	for _, file := range karpenterCRDs {
		crd, err := os.ReadFile(filepath.Join(k.source, file))
		cluster.Must("reading Karpenter's definitions", err)
		create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
	}
	create("/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses", fmt.Appendf(nil, karpenterClass, liveBoot))
	create("/apis/karpenter.sh/v1/nodepools", fmt.Appendf(nil, karpenterPool, rig.ClusterLabel, cluster.Name, liveUnneeded))

	dir := t.ArtifactDir()
	types, err := json.Marshal(kwokTypes(c.Offers))
	cluster.Must("listing the types", err)
	cluster.Must("writing the types", os.WriteFile(filepath.Join(dir, "types.json"), types, 0o600))
	address, err := rig.FreeAddress()
	cluster.Must("finding a port", err)
	_, port, err := net.SplitHostPort(address)
	cluster.Must("finding a port", err)
	process, err := rig.StartProcess(rig.ProcessOptions{
		Name: "karpenter", Path: k.binary, Dir: dir, Env: []string{"KUBECONFIG=" + plane.Kubeconfig()},
		Args: []string{"--instance-types-file-path=types.json", "--disable-leader-election", "--metrics-port=" + port, "--health-probe-port=0"},
	})
	cluster.Must("starting Karpenter", err)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Log(process.Tail(40))
		}
	})
	r.Quiet = max(r.Quiet, karpenterRest)
	return r.play(t, c, rival{cluster: cluster, period: karpenterPeriod, rounds: func(ctx context.Context) (float64, error) {
		cluster.Must("running Karpenter", process.Err())
		return rig.Metric(ctx, address, karpenterRounds)
	}})
}

// adoptNodes makes Karpenter's nodes Ready, and returns a machine for each, so that the rig's kubelets serve them.
func adoptNodes(ctx context.Context, client kubernetes.Interface) (machines []kubelet.Machine, err error) {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	for _, node := range nodes.Items {
		// The kubelet finds its node registered, so its size need only be valid.
		machines = append(machines, kubelet.Machine{Name: node.Name, OS: kubelet.Plain, CPUs: 1, MemoryMiB: 1024})
		if slices.ContainsFunc(node.Status.Conditions, func(c apiv1.NodeCondition) bool { return c.Type == apiv1.NodeReady }) {
			continue
		}
		ready := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":%[1]q,"lastTransitionTime":%[1]q}]}}`,
			time.Now().Format(time.RFC3339))
		if _, err := client.CoreV1().Nodes().PatchStatus(ctx, node.Name, ready); err != nil {
			return nil, fmt.Errorf("making %s Ready: %w", node.Name, err)
		}
	}
	return machines, nil
}

// kwokType is an entry of the provider's file of instance types.
type kwokType struct {
	Name             string             `json:"name"`
	Architecture     string             `json:"architecture"`
	OperatingSystems []string           `json:"operatingSystems"`
	Resources        apiv1.ResourceList `json:"resources"`
	Offerings        []kwokOffering     `json:"offerings"`
}

type kwokOffering struct {
	Price        float64
	Requirements []apiv1.NodeSelectorRequirement
}

func kwokTypes(offers []Offer) (types []kwokType) {
	for _, offer := range offers {
		// The provider reserves this much of every type, so adding it leaves the offer's allocatable.
		capacity := offer.Allocatable.DeepCopy()
		for name, reserved := range map[apiv1.ResourceName]string{apiv1.ResourceCPU: "100m", apiv1.ResourceMemory: "10Mi"} {
			total := capacity[name]
			total.Add(resource.MustParse(reserved))
			capacity[name] = total
		}
		types = append(types, kwokType{
			Name: offer.Type, Architecture: "amd64", OperatingSystems: []string{"linux"}, Resources: capacity,
			Offerings: []kwokOffering{{Price: offer.PerHour, Requirements: []apiv1.NodeSelectorRequirement{
				{Key: capacityTypeLabel, Operator: apiv1.NodeSelectorOpIn, Values: []string{"on-demand"}},
				{Key: apiv1.LabelTopologyZone, Operator: apiv1.NodeSelectorOpIn, Values: []string{region + "a"}},
			}}},
		})
	}
	return types
}
