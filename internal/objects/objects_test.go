package objects

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	apiv1 "k8s.io/api/core/v1"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"
)

const (
	nodeJSON = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "nö"}}`
	podJSON  = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"nodeName": "nö"}}`
	nodeYAML = "apiVersion: v1\nkind: Node\nmetadata:\n  name: nö\n"
	podYAML  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\nspec:\n  nodeName: nö\n"
	listJSON = `{"apiVersion": "v1", "items": [` + nodeJSON + `, ` + podJSON + `], "kind": "List"}`
)

func item(object string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(object), "\n", "\n  ") + "\n"
}

var listYAML = "apiVersion: v1\nitems:\n" + item(nodeYAML) + item(podYAML) + "kind: List\n"

func read(text string) (Set, error) {
	return Files{Stdin: strings.NewReader(text), NeedsPods: true}.Read([]string{Stdin})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	powerShell := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return encoded
	}
	for name, text := range map[string]string{
		"a JSON list":           listJSON,
		"a YAML list":           listYAML,
		"JSON with a BOM":       "\ufeff" + listJSON,
		"YAML with a BOM":       "\ufeff" + listYAML,
		"PowerShell's JSON":     powerShell(listJSON + "\n"),
		"PowerShell's YAML":     powerShell(listYAML),
		"documents":             "---\n# saved\n---\n" + nodeYAML + "--- # next\n" + podYAML + "...\n",
		"JSON, appended":        nodeJSON + "\n" + podJSON,
		"saved twice":           listJSON + listJSON,
		"a JSON array":          "[" + nodeJSON + "," + podJSON + "]",
		"an indented list":      "kind: List\nitems:\n  " + strings.ReplaceAll(item(nodeYAML)+item(podYAML), "\n", "\n  "),
		"other kinds":           listYAML + "---\napiVersion: karpenter.sh/v1\nkind: NodePool\n---\napiVersion: v1\nkind: Secret\n",
		"an empty list":         listJSON + `{"apiVersion": "v1", "items": [], "kind": "List"}`,
		"the server's own list": nodeJSON + `{"kind": "PodList", "apiVersion": "v1", "items": [{"metadata": {"name": "p"}, "spec": {"nodeName": "nö"}}]}`,
	} {
		set, err := read(text)
		if err != nil || len(set[Nodes]) != 1 || len(set[Pods]) != 1 || set.Pods()[0].Spec.NodeName != "nö" || set.Nodes()[0].Name != "nö" {
			t.Errorf("%s: got %v, %v", name, set, err)
		}
	}
}

func TestALongListIsReadInPieces(t *testing.T) {
	const pods = 3000
	text := []byte("apiVersion: v1\r\nitems:\r\n" + item(nodeYAML))
	for i := range pods {
		text = append(text, item(fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata:\n  name: p%d\n  annotations:\n    a: |\n      - %0200d\n\n      ---\n", i, i))...)
	}
	if _, err := read(string(text)); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v for a list without its end", err)
	}
	set, err := read(string(text) + "kind: List\n")
	if err != nil || len(set[Pods]) != pods || set.Pods()[pods-1].Name != fmt.Sprint("p", pods-1) {
		t.Errorf("got %d pods, %v", len(set[Pods]), err)
	}
	if _, err := read(string(text) + "kind: List\n" + listYAML); err == nil {
		t.Error("two lists without a separator lose one")
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "there is no Node",
		nodeJSON:                           "there is no Pod",
		listJSON[:len(listJSON)-30]:        "cut short",
		listJSON + "\nWarning: deprecated": "not a JSON object follows",
		listYAML + listYAML:                "a line of ---",
		"NAME   STATUS\nnode-1 Ready\n":    "-o json or -o yaml",
		strings.Replace(listYAML, "Node", "node", 1):            `the kind "node" of apiVersion "v1" is not known`,
		"apiVersion: policy/v1beta1\nkind: PodDisruptionBudget": "is not known",
		"replicas: 3\n":                      "has no kind",
		`{"items": [3]}`:                     "not a Kubernetes object",
		podYAML + "  priority: secretword\n": `Pod "p": json: cannot unmarshal string into Go struct field PodSpec.spec.priority`,
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secretword") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e)+1)), nil
}

func TestLimits(t *testing.T) {
	for start, fill := range map[string]endless{`{"items": [{"a": "`: "x", "a: ": "x", "a:\n": "  # ........\n"} {
		_, err := Files{Stdin: io.MultiReader(strings.NewReader(start), fill)}.Read([]string{Stdin})
		if err == nil || !strings.Contains(err.Error(), "one object is over 16 MiB") {
			t.Errorf("%q: got %v", start, err)
		}
	}
	path := filepath.Join(t.TempDir(), "sparse")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, MaxManifest+1); err != nil {
		t.Fatal(err)
	}
	if _, err := (Files{}).Workloads(path, ""); err == nil || !strings.Contains(err.Error(), "over the limit of 16 MiB") {
		t.Errorf("got %v for a large file", err)
	}
	if _, err := readFile(Files{Stdin: endless("---\n")}, Stdin, 1<<10, new(trimmer).watched); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v for an endless pipe", err)
	}
}

func TestPodsOfOneOwnerKeepTheirOwnRequests(t *testing.T) {
	text := nodeJSON
	for _, cpu := range []string{"1", "2", "1"} {
		text += fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p%d", "ownerReferences": [{"uid": "a", "controller": true}]},
			"spec": {"containers": [{"resources": {"requests": {"cpu": %q}}}]}}`, len(text), cpu)
	}
	set, err := read(text)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []int64{1, 2, 1} {
		if got := set.Pods()[i].Spec.Containers[0].Resources.Requests.Cpu().Value(); got != want {
			t.Errorf("pod %d requests %d CPUs, want %d", i, got, want)
		}
	}
}

func TestWorkloads(t *testing.T) {
	const template = "{spec: {containers: [{name: a, resources: {limits: {cpu: 2}}}]}}"
	for manifest, want := range map[string]string{
		"kind: Pod\nmetadata: {name: a}\n" + template[1:len(template)-1]:                                            "pod mine/a 1",
		"kind: Deployment\nmetadata: {name: a, namespace: b}\nspec: {replicas: 3, template: " + template + "}":      "deployment b/a 3",
		"kind: Job\nmetadata: {generateName: a-}\nspec: {parallelism: 4, template: " + template + "}":               "job mine/a 4",
		"kind: Job\nmetadata: {name: a}\nspec: {parallelism: 4, completions: 2, template: " + template + "}":        "job mine/a 2",
		"kind: CronJob\nmetadata: {name: a}\nspec: {jobTemplate: {spec: {template: " + template + "}}}":             "cronjob mine/a 1",
		"kind: PodTemplate\nmetadata: {name: a}\ntemplate: " + template:                                             "podtemplate mine/a 1",
		"kind: Service\n---\nkind: Rollout\nmetadata: {name: a}\nspec: {replicas: '2', template: " + template + "}": "rollout mine/a 2",
		"kind: Service\nspec: {ports: []}":                                                 "has no Pod",
		"kind: Pod\nspec: {containers: [{name: a, resource: {}}]}":                         `unknown field "spec.containers[0].resource"`,
		"kind: Pod\nspec: {containers: [{name: a, resources: {requests: {memory: 1GB}}}]}": "quantities must match",
		"kind: Deployment\nspec: {replicas: many, template: " + template + "}":             `"many" is not a number of pods`,
		"kind: Pod\nspec: {containers: [{name: a, resources: {requests: {cpu: -1}}}]}":     "is negative",
	} {
		found, err := Files{Stdin: strings.NewReader(manifest)}.Workloads(Stdin, "mine")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(found[0], " ", found[0].Replicas)
			// The API server takes a limit for the request that is left out.
			if cpu := podutils.PodRequests(found[0].Pod)[apiv1.ResourceCPU]; len(found) != 1 || cpu.Value() != 2 {
				t.Errorf("%q: got %d workloads, the first with %v CPUs", manifest, len(found), cpu.Value())
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", manifest, got, want)
		}
	}
}
