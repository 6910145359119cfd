//go:build helm

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apiv1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

// The tests of this file run alone, because CRDs and the chart's look at leases span the control plane.

const (
	crdsPath    = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	releaseName = "plimsoll"
)

// release is the chart, installed by Helm in a namespace that admits only hardened pods.
type release struct {
	*world
	namespace string
}

func newRelease(w *world) *release {
	w.t.Helper()
	namespace, err := w.Client.CoreV1().Namespaces().Create(w.t.Context(), &apiv1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "chart-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{})
	w.Must("creating a namespace", err)
	w.t.Cleanup(func() {
		lasting := context.WithoutCancel(w.t.Context())
		w.Must("deleting the release's namespace", errors.Join(
			w.Client.CoordinationV1().Leases(namespace.Name).DeleteCollection(lasting, metav1.DeleteOptions{}, metav1.ListOptions{}),
			w.Client.CoreV1().Namespaces().Delete(lasting, namespace.Name, metav1.DeleteOptions{}),
		))
	})
	return &release{world: w, namespace: namespace.Name}
}

// installArgs keep the pods off every node, as the rig runs the binary in their place.
func (r *release) installArgs(chart string, args ...string) []string {
	return append([]string{"upgrade", "--install", releaseName, chart, "--namespace", r.namespace, "--set=nodeSelector.rig=none"}, args...)
}

func (r *release) uninstall(t *testing.T) {
	t.Helper()
	mustHelm(t, "uninstall", releaseName, "--namespace", r.namespace)
}

// awaitPod returns one of the two pods, once Pod Security has admitted both and their budget has found them.
func (r *release) awaitPod() (pod apiv1.Pod) {
	r.t.Helper()
	r.Await("two pods are admitted, under a disruption budget", func(ctx context.Context) error {
		pods, err := r.Client.CoreV1().Pods(r.namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		budget, err := r.Client.PolicyV1().PodDisruptionBudgets(r.namespace).Get(ctx, releaseName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if len(pods.Items) != 2 || budget.Status.ExpectedPods != 2 {
			return fmt.Errorf("there are %d, and the budget expects %d:\n%s", len(pods.Items), budget.Status.ExpectedPods, r.Events(r.namespace))
		}
		pod = pods.Items[0]
		return nil
	})
	return pod
}

// run does the kubelet's part: it starts the binary with the pod's arguments, files and service account.
func (r *release) run(pod apiv1.Pod) *rig.Autoscaler {
	r.t.Helper()
	ctx, dir, container := r.t.Context(), r.t.TempDir(), pod.Spec.Containers[0]
	var moves []string
	for _, volume := range pod.Spec.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		files, err := r.Client.CoreV1().ConfigMaps(r.namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		r.Must("reading a volume", err)
		for name, content := range files.Data {
			r.Must("mounting "+name, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		for name, content := range files.BinaryData {
			r.Must("mounting "+name, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
		for _, mount := range container.VolumeMounts {
			if mount.Name == volume.Name {
				moves = append(moves, "="+mount.MountPath, "="+dir)
			}
		}
	}

	token, err := r.Client.CoreV1().ServiceAccounts(r.namespace).CreateToken(ctx, pod.Spec.ServiceAccountName,
		&authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	r.Must("asking for a token", err)
	config, err := clientcmd.LoadFromFile(plane.Kubeconfig())
	r.Must("reading the kubeconfig", err)
	for _, user := range config.AuthInfos {
		user.Token = token.Status.Token
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	r.Must("writing a kubeconfig", clientcmd.WriteToFile(*config, kubeconfig))

	args := []string{"--kubeconfig=" + kubeconfig}
	for _, arg := range container.Args {
		args = append(args, strings.NewReplacer(moves...).Replace(arg))
	}
	return r.StartAutoscaler(rig.AutoscalerOptions{Binary: binary, OnlyArgs: true, Args: args})
}

// post creates an object, as soon as its kind is served.
func (r *release) post(path, object string) {
	r.t.Helper()
	r.Await(path+" accepts an object", func(ctx context.Context) error {
		return r.Client.Discovery().RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/yaml").Body([]byte(object)).Do(ctx).Error()
	})
}

func (r *release) awaitText(path, want string) {
	r.t.Helper()
	r.Await(path+" shows "+want, func(ctx context.Context) error {
		object, err := r.Client.Discovery().RESTClient().Get().AbsPath(path).DoRaw(ctx)
		if err == nil && !strings.Contains(string(object), want) {
			return fmt.Errorf("it is %s", object)
		}
		return err
	})
}

// removeCRD fails the test if the CRD has gone already.
func (r *release) removeCRD(name string) {
	r.t.Helper()
	client := r.Client.Discovery().RESTClient()
	r.Must("deleting the CRD "+name, client.Delete().AbsPath(crdsPath, name).Do(r.t.Context()).Error())
	r.Await(name+" has gone", func(ctx context.Context) error {
		if err := client.Get().AbsPath(crdsPath, name).Do(ctx).Error(); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}

func TestChartInstallsAnAutoscalerThatScales(t *testing.T) {
	r := newRelease(newWorld(t, rig.ClusterOptions{}))
	// Each of the first three would win if the chart lost one of the files.
	r.addGroup("low-priority", "t3a.xlarge", 0)
	r.addGroup("dear-by-config", "c6a.xlarge", 0)
	r.addGroup("dear-by-rates", "m6a.xlarge", 0)
	r.addGroup("wanted", "r6a.xlarge", 0)
	mustHelm(t, r.installArgs(chart, "-f", helmExamples+"aws.yaml", "-f", writeTemp(t, "values.yaml", `
expander: priority,price
priorities: "{10: [low-priority], 20: [dear-.*, wanted]}"
config: {groups: [{name: dear-by-config, pricePerHour: 0.9}]}
rates: "Type,Price\nm6a.xlarge,0.9\n"
leaseName: own-lease
statusConfigMap: own-status
`))...)
	autoscaler := r.run(r.awaitPod())

	r.Deploy(rig.Workload{Name: "web", Replicas: 1, CPU: "3"})
	r.AwaitRunning("web", 1)
	r.awaitText("/api/v1/namespaces/"+r.namespace+"/configmaps/own-status", "wanted")
	r.Scale("web", 0)
	r.awaitSizes(sizes{})
	r.wantBought(map[string]int{"wanted": 1})
	if code := autoscaler.Terminate(); code != 0 {
		t.Errorf("got exit code %d", code)
	}
	r.uninstall(t)
}

func TestChartBringsTheCRDsAndRightsOfTheCoresFeatures(t *testing.T) {
	withCRDs := copyChart(t)
	if out, err := exec.CommandContext(t.Context(), repository+"/hack/chart-crds.sh", withCRDs).CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	r := newRelease(newWorld(t, rig.ClusterOptions{}))
	r.addGroup("only", "m6a.xlarge", 1)
	mustHelm(t, r.installArgs(withCRDs, "-f", helmExamples+"aws.yaml",
		"--set=crds.install=true,capacityBuffers=true,capacityQuotas=true,provisioningRequests=true")...)

	const group = "autoscaling.x-k8s.io"
	objects := map[string]string{
		"capacityquotas":       "/apis/" + group + "/v1beta1/capacityquotas",
		"capacitybuffers":      "/apis/" + group + "/v1beta1/namespaces/" + r.Name + "/capacitybuffers",
		"provisioningrequests": "/apis/" + group + "/v1/namespaces/" + r.Name + "/provisioningrequests",
	}
	r.post("/api/v1/namespaces/"+r.Name+"/podtemplates", fmt.Sprintf(`{metadata: {name: unit}, template: {spec: {nodeSelector: {%s: %s},
		containers: [{name: unit, image: never-pulled, resources: {requests: {cpu: "1"}}}]}}}`, rig.ClusterLabel, r.Name))
	object := "{apiVersion: " + group + "/%s, kind: %s, metadata: {name: one}, spec: %s}"
	r.post(objects["capacityquotas"], fmt.Sprintf(object, "v1beta1", "CapacityQuota", `{limits: {resources: {cpu: "64"}}}`))
	r.post(objects["capacitybuffers"], fmt.Sprintf(object, "v1beta1", "CapacityBuffer", `{podTemplateRef: {name: unit}, replicas: 1}`))
	r.post(objects["provisioningrequests"], fmt.Sprintf(object, "v1", "ProvisioningRequest",
		`{provisioningClassName: check-capacity.autoscaling.x-k8s.io, podSets: [{podTemplateRef: {name: unit}, count: 1}]}`))

	autoscaler := r.run(r.awaitPod())
	r.awaitText(objects["capacityquotas"]+"/one", `"used":{"resources":{"cpu":"4"}}`)
	r.awaitText(objects["capacitybuffers"]+"/one", `"type":"Provisioning"`)
	r.awaitText(objects["provisioningrequests"]+"/one", `"type":"Provisioned"`)
	autoscaler.Terminate()

	r.uninstall(t)
	for plural := range objects {
		r.removeCRD(plural + "." + group)
	}
}

func TestChartInstallsEachExampleWithMonitoring(t *testing.T) {
	w := newWorld(t, rig.ClusterOptions{})
	// These stand in for the Prometheus Operator's, and check only the metadata.
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		r, plural := &release{world: w}, strings.ToLower(kind)+"s"
		r.post(crdsPath, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.monitoring.coreos.com},
			spec: {group: monitoring.coreos.com, scope: Namespaced, names: {plural: %[1]s, kind: %[2]s}, versions: [
			{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, kind))
		r.awaitText("/apis/monitoring.coreos.com/v1", plural)
		defer r.removeCRD(plural + ".monitoring.coreos.com")
	}
	for _, files := range [][]string{{"aws"}, {"aws", "ocean"}, {"huawei"}, {"gke"}} {
		values := []string{"--set=serviceMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true"}
		for _, file := range files {
			values = append(values, "-f", helmExamples+file+".yaml")
		}
		mustHelm(t, append([]string{"lint", "--strict", chart}, values...)...)
		r := newRelease(w)
		mustHelm(t, r.installArgs(chart, values...)...)
		r.awaitPod()
		r.uninstall(t)
	}
}

func TestChartStaysOutBesideAnAutoscalerInAnotherNamespace(t *testing.T) {
	r := newRelease(newWorld(t, rig.ClusterOptions{}))
	for _, tc := range []struct {
		name, namespace, holder string
		age                     time.Duration
		allow, refused          bool
	}{
		{name: "held elsewhere", namespace: r.Name, holder: "upstream", refused: true},
		{name: "held elsewhere, and allowed", namespace: r.Name, holder: "upstream", allow: true},
		{name: "released", namespace: r.Name},
		{name: "left behind", namespace: r.Name, holder: "upstream", age: time.Hour},
		{name: "shared", namespace: r.namespace, holder: "upstream"},
	} {
		leases := r.Client.CoordinationV1().Leases(tc.namespace)
		lease, err := leases.Create(t.Context(), &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: "cluster-autoscaler"},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &tc.holder, RenewTime: new(metav1.NewMicroTime(time.Now().Add(-tc.age)))},
		}, metav1.CreateOptions{})
		r.Must("creating a lease", err)
		out, err := helm(t, r.installArgs(chart, "-f", helmExamples+"aws.yaml", "--dry-run=server", fmt.Sprint("--set=allowOtherAutoscaler=", tc.allow))...)
		if (err != nil) != tc.refused || strings.Contains(out, r.Name+"/cluster-autoscaler") != tc.refused {
			t.Errorf("%s: got %v:\n%.400s", tc.name, err, out)
		}
		r.Must("deleting the lease", leases.Delete(t.Context(), lease.Name, metav1.DeleteOptions{}))
	}
}
