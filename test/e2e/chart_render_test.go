//go:build helm

package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// helm runs with a home of its own, and can reach no cluster but the rig's.
func helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("HELM"), "helm"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + plane.Kubeconfig()}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatalf("put helm on PATH, or name it in HELM: %v", err)
	}
	return string(out), err
}

func mustHelm(t *testing.T, args ...string) string {
	t.Helper()
	out, err := helm(t, args...)
	if err != nil {
		t.Fatalf("helm %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}

func templateArgs(t *testing.T, values string) []string {
	t.Helper()
	return []string{"template", "release", chart, "-f", helmExamples + "aws.yaml", "-f", writeTemp(t, "values.yaml", values)}
}

// rendered holds the chart's documents by kind and name.
type rendered map[string]string

func render(t *testing.T, values string, args ...string) rendered {
	t.Helper()
	documents := rendered{}
	for document := range strings.SplitSeq(mustHelm(t, append(templateArgs(t, values), args...)...), "\n---\n") {
		var object metav1.PartialObjectMetadata
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		documents[object.Kind+"/"+object.Name] = document + "\n"
	}
	return documents
}

func decodeStrictly[T any](t *testing.T, document string) (object T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(document), &object); err != nil || document == "" {
		t.Fatalf("%v in the %T:\n%s", err, object, document)
	}
	return object
}

func TestChartRefusesWrongValuesByName(t *testing.T) {
	for _, tc := range []struct{ values, want string }{
		{`image: {repository: ""}`, "image.repository is required"},
		{`aws: {clusterName: ""}`, "no group is selected"},
		{`aws: {clusterName: "a,b"}`, "clusterName"},
		{`aws: {roleARN: cluster-autoscaler}`, "roleARN"},
		{`replicaCount: 1`, "replicaCount"},
		{`consolidation: {enabled: "false"}`, "enabled"},
		{`cloudProvider: azure`, "cloudProvider"},
		{`expander: cheapest`, "expander"},
		{`groups: [{name: web, min: 3, max: 2}]`, `"web" has a min above its max`},
		{`groups: [{name: web, max: 2}]`, "min"},
		{`config: {group: []}`, "group"},
		{`ocean: {cluster: o-1}`, "ocean.credentialsSecret"},
		{`cloudProvider: huaweicloud`, "are for cloudProvider=aws"},
		{`{cloudProvider: huaweicloud, aws: {clusterName: "", roleARN: ""}, discovery: [x]}`, "cloudConfig.secret"},
		{`{cloudProvider: gke, aws: {clusterName: "", roleARN: ""}, discovery: [x]}`, "gke.cluster"},
		{`serviceAccount: {create: false}`, "annotate your own account"},
		{`priorities: "10: [a]"`, "priority,price"},
		{`extraArgs: [--expander=priority]`, "use expander"},
		{`extraArgs: [--status_config_map_name, -x]`, "use statusConfigMap"},
		{`extraArgs: [--leader-elect=false]`, "set replicas to 1"},
	} {
		if out, err := helm(t, templateArgs(t, tc.values)...); err == nil || !strings.Contains(out, tc.want) {
			t.Errorf("%s: want an error with %q, got %v:\n%.400s", tc.values, tc.want, err, out)
		}
	}
}

func TestChartKeepsValuesAsText(t *testing.T) {
	for _, text := range []string{
		"a\n---\nkind: Secret\nmetadata: {name: added}\n", `x", "--y`, "{{ .Release.Name }}", "$(HOME) $$ #: [", "no", "007", " é\t\r\n\n",
	} {
		values, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		documents := render(t, strings.NewReplacer("TEXT", string(values), "FLAG", `"--x=`+string(values[1:])).Replace(`{
			groups: [{name: TEXT, min: 0, max: 1000000}], extraArgs: [FLAG], env: {A: TEXT, B: 20000000}, podAnnotations: {a: TEXT},
			serviceAccount: {annotations: {a: TEXT}}, config: TEXT, rates: TEXT, expander: "priority,price", priorities: TEXT}`))
		pod := decodeStrictly[appsv1.Deployment](t, documents["Deployment/release"]).Spec.Template
		args, env := pod.Spec.Containers[0].Args, pod.Spec.Containers[0].Env
		config := decodeStrictly[apiv1.ConfigMap](t, documents["ConfigMap/release-config"])
		// The kubelet reads $$ as $.
		escaped := strings.ReplaceAll(text, "$", "$$")
		for name, kept := range map[string]bool{
			"group":              slices.Contains(args, "--nodes=0:1000000:"+escaped),
			"flag":               args[len(args)-1] == "--x="+escaped,
			"variable":           env[0].Value == escaped && env[1].Value == "20000000",
			"pod annotation":     pod.Annotations["a"] == text,
			"account annotation": decodeStrictly[apiv1.ServiceAccount](t, documents["ServiceAccount/release"]).Annotations["a"] == text,
			"config":             config.Data["config.yaml"] == text,
			"rates":              string(config.BinaryData["rates.csv"]) == text,
			"priorities":         decodeStrictly[apiv1.ConfigMap](t, documents["ConfigMap/cluster-autoscaler-priority-expander"]).Data["priorities"] == text,
			"list of objects":    len(documents) == 9,
		} {
			if !kept {
				t.Errorf("%q changed the %s", text, name)
			}
		}
	}
}

func TestChartGrantsFewWritesByDefault(t *testing.T) {
	documents := render(t, "{}")
	var writes []string
	for _, rule := range decodeStrictly[rbacv1.ClusterRole](t, documents["ClusterRole/release"]).Rules {
		for _, verb := range rule.Verbs {
			if !slices.Contains([]string{"get", "list", "watch"}, verb) {
				writes = append(writes, verb+" "+strings.Join(rule.Resources, ","))
			}
		}
	}
	if diff := gocmp.Diff([]string{"update nodes", "create pods/eviction", "create events", "patch events"}, writes); diff != "" {
		t.Errorf("writes across the cluster (-want +got):\n%s", diff)
	}
	for _, rule := range decodeStrictly[rbacv1.Role](t, documents["Role/release"]).Rules {
		if len(rule.ResourceNames) == 0 && !slices.Equal(rule.Verbs, []string{"create"}) {
			t.Errorf("the rule %v is not limited to a name", rule)
		}
	}
}

func TestChartShipsTheAlertsAndDashboardUnchanged(t *testing.T) {
	documents := render(t, `{alerts: {enabled: true}, dashboard: {enabled: true}}`)
	var resource struct{ Spec alertRules }
	if err := yaml.Unmarshal([]byte(documents["PrometheusRule/release"]), &resource); err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(readAlerts(t), resource.Spec); diff != "" {
		t.Errorf("(-file +PrometheusRule):\n%s", diff)
	}
	dashboard := decodeStrictly[apiv1.ConfigMap](t, documents["ConfigMap/release-dashboard"]).Data["plimsoll.json"]
	if diff := gocmp.Diff(readFile(t, dashboardFile), dashboard); diff != "" {
		t.Errorf("(-file +ConfigMap):\n%s", diff)
	}
}

// copyChart returns a copy of the chart as it is in a fresh clone.
func copyChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(chart)); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(filepath.Join(dir, "files", "crds")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestChartSaysHowToGetTheCRDs(t *testing.T) {
	out, err := helm(t, "template", copyChart(t), "-f", helmExamples+"aws.yaml", "--set=crds.install=true")
	if err == nil || !strings.Contains(out, "make crds") {
		t.Errorf("got %v:\n%.400s", err, out)
	}
}
