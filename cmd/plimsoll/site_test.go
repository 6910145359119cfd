package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

const (
	asMain     = "PLIMSOLL_TEST_AS_MAIN"
	clusterTag = "k8s.io/cluster-autoscaler/my-cluster"
	// disk is the hourly price of the stock root volume: 20 GiB of gp3 at $0.08 a month.
	disk = 20 * 0.08 / 730
)

func TestMain(m *testing.M) {
	completionWait, regionWait = time.Minute, time.Minute
	if os.Getenv(asMain) != "" {
		if path := os.Getenv("PLIMSOLL_CPU_PROFILE"); path != "" {
			must(0, pprof.StartCPUProfile(must(os.Create(path))))
			defer pprof.StopCPUProfile()
		}
		main()
		return
	}
	guard.Install()
	// No test may find a cluster but its own.
	must(0, os.Setenv("KUBECONFIG", os.DevNull))
	must(0, os.Unsetenv("KUBERNETES_SERVICE_HOST"))
	must(0, os.Unsetenv("KUBERNETES_MASTER"))
	silenceLog()
	m.Run()
}

// asProcess runs main, in this binary, against the site on loopback.
func (s *site) asProcess(args ...string) *exec.Cmd {
	// The race detector cannot see that the server is asked only after this.
	s.api.mu.Lock()
	defer s.api.mu.Unlock()
	cloud := httptest.NewServer(s.aws)
	s.t.Cleanup(cloud.Close)
	cmd := exec.CommandContext(s.t.Context(), must(os.Executable()), args...)
	cmd.Env = guard.Environ(asMain+"=1", "AWS_ENDPOINT_URL="+cloud.URL)
	return cmd
}

// site is a cluster and its AWS account. Both refuse writes, and a test that tries one fails.
type site struct {
	t     testing.TB
	aws   *awsemu.Emulator
	api   *apiServer
	base  wiring.Options
	flags []string
	stdin string
}

func newSite(t testing.TB) *site {
	s := &site{t: t, aws: awsemu.New(awsemu.Options{}), api: &apiServer{set: objects.Set{}}}
	s.aws.RefuseWrites(true)
	s.base = wiring.Options{AWSConfig: new(s.aws.Config())}
	s.flags = []string{"--kubeconfig=" + s.api.serve(t), "--node-group-auto-discovery=asg:tag=" + clusterTag}
	t.Cleanup(func() {
		if at := slices.IndexFunc(s.aws.Calls(), awsemu.Call.IsWrite); at >= 0 {
			t.Errorf("called %s", s.aws.Calls()[at].Action)
		}
		s.api.mu.Lock()
		defer s.api.mu.Unlock()
		if len(s.api.refused) > 0 && s.api.forbidden == "" {
			t.Errorf("asked the API server for %q", s.api.refused)
		}
	})
	return s
}

func (s *site) add(kind objects.Kind, object objects.Object) {
	object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind(kind))
	object.SetUID(types.UID(kind.Kind + "-" + object.GetName()))
	object.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-time.Minute)))
	s.api.set[kind] = append(s.api.set[kind], object)
}

// group adds a discovered group, and returns its nodes.
func (s *site) group(spec awsemu.GroupSpec) (nodes []*apiv1.Node) {
	if spec.Tags == nil {
		spec.Tags = map[string]string{}
	}
	spec.Tags[clusterTag] = "owned"
	s.aws.AddGroup(spec)
	for _, instance := range s.aws.Instances(spec.Name) {
		node := s.join(kubelet.FromAWS(s.aws, instance))
		node.Labels["eks.amazonaws.com/capacityType"] = map[bool]string{true: "SPOT", false: "ON_DEMAND"}[spec.Spot]
		nodes = append(nodes, node)
	}
	return nodes
}

func (s *site) join(machine kubelet.Machine) *apiv1.Node {
	node := must(machine.Node(kubelet.Quirks{}))
	node.Status.Conditions[0].LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
	s.add(objects.Nodes, node)
	return node
}

// pod adds one of a ReplicaSet's pods, which waits if node is nil.
func (s *site) pod(owner, cpu, memory string, node *apiv1.Node) *apiv1.Pod {
	if !slices.ContainsFunc(s.api.set[objects.ReplicaSets], func(o objects.Object) bool { return o.GetName() == owner }) {
		s.add(objects.ReplicaSets, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: owner}})
	}
	pod := newPod(objects.ReplicaSets, owner, len(s.api.set[objects.Pods]), cpu, memory, node)
	s.add(objects.Pods, pod)
	return pod
}

func newPod(kind objects.Kind, owner string, number int, cpu, memory string, node *apiv1.Node) *apiv1.Pod {
	pod := &apiv1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprint(owner, "-", number), Labels: map[string]string{"app": owner},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "apps/v1", Kind: kind.Kind, Name: owner, UID: types.UID(kind.Kind + "-" + owner), Controller: new(true),
			}},
		},
		Spec: apiv1.PodSpec{Containers: []apiv1.Container{{Name: "main", Resources: apiv1.ResourceRequirements{
			Requests: apiv1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)},
		}}}},
		Status: apiv1.PodStatus{Phase: apiv1.PodPending},
	}
	if node != nil {
		pod.Spec.NodeName, pod.Status.Phase = node.Name, apiv1.PodRunning
	}
	return pod
}

// daemons adds a DaemonSet, with a pod on each node so far.
func (s *site) daemons(name, cpu string) {
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	set.Spec.Template.Spec = newPod(objects.DaemonSets, name, 0, cpu, "100Mi", nil).Spec
	s.add(objects.DaemonSets, set)
	for i, node := range s.api.set.Nodes() {
		s.add(objects.Pods, newPod(objects.DaemonSets, name, i, cpu, "100Mi", node))
	}
}

// saved is what kubectl get -o json writes for the given kinds.
func (s *site) saved(kinds ...objects.Kind) string {
	var items []objects.Object
	for _, kind := range kinds {
		items = append(items, s.api.set[kind]...)
	}
	return string(must(json.MarshalIndent(map[string]any{"apiVersion": "v1", "items": items, "kind": "List"}, "", "    ")))
}

// bare runs a command without the site's flags.
func (s *site) bare(args ...string) (string, error) {
	var out, stderr bytes.Buffer
	root := newRoot(s.base)
	root.SetArgs(args)
	root.SetIn(strings.NewReader(s.stdin))
	root.SetOut(&out)
	root.SetErr(&stderr)
	err := root.ExecuteContext(s.t.Context())
	if stderr.Len() > 0 && args[0] != "__complete" {
		s.t.Errorf("wrote %q to an error stream that is no terminal", &stderr)
	}
	return out.String(), err
}

func (s *site) run(command string, args ...string) (string, error) {
	return s.bare(slices.Concat([]string{command}, s.flags, args)...)
}

// ask runs a command for its JSON. Only check may give both an answer and an error.
func ask[T any](s *site, command string, args ...string) (found T) {
	s.t.Helper()
	out, err := s.run(command, append(args, "-o", "json")...)
	if err != nil && (out == "" || command != "check") {
		s.t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(out), &found); err != nil {
		s.t.Fatalf("%v:\n%s", err, out)
	}
	return found
}

func writeFile(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-6 }

func wantIn(t testing.TB, text string, wanted ...string) {
	t.Helper()
	spaced := strings.Join(strings.Fields(text), " ")
	for _, want := range wanted {
		if !strings.Contains(spaced, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func deployment(replicas int, cpu, memory, more string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: %d
  template:
    metadata: {labels: {app: api}}
    spec:
      containers: [{name: main, resources: {requests: {cpu: %q, memory: %s}}}]
      %s
`, replicas, cpu, memory, more)
}
