package objects

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	defaults "k8s.io/kubernetes/pkg/apis/core/v1"
	strictjson "sigs.k8s.io/json"
)

// MaxManifest is the most bytes in a file of workloads.
const MaxManifest = 16 << 20

// Workload is some equal pods.
type Workload struct {
	Kind     string
	Pod      *apiv1.Pod
	Replicas int
}

// String names the workload as kubectl would, with its namespace.
func (w Workload) String() string {
	return strings.ToLower(w.Kind) + " " + w.Pod.Namespace + "/" + w.Pod.Name
}

// Workloads reads the Pods of a manifest, and whatever has a pod template, as the API server would complete them.
// Those without a namespace get the one given.
func (f Files) Workloads(path, namespace string) ([]Workload, error) {
	found, err := readFile(f, path, MaxManifest, func(d document) ([]Workload, error) { return workloadOf(d, namespace) })
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s has no Pod, and nothing with a pod template, such as a Deployment or a Job", path)
	}
	return found, err
}

func workloadOf(d document, namespace string) ([]Workload, error) {
	var owner unstructured.Unstructured
	if err := json.Unmarshal(d.data, &owner.Object); err != nil {
		return nil, err
	}
	name := cmp.Or(owner.GetName(), strings.TrimSuffix(owner.GetGenerateName(), "-"), "unnamed")
	fail := func(err error) ([]Workload, error) { return nil, fmt.Errorf("%s %q: %w", d.Kind, name, err) }

	// The template is at the end of this path, or of its start, beside the count.
	holder, template := owner.Object, owner.Object
	for _, field := range []string{"spec", "jobTemplate", "spec"} {
		if inner, found := holder[field].(map[string]any); found && d.Kind != Pods.Kind {
			holder = inner
		}
	}
	if d.Kind != Pods.Kind {
		template, _ = holder["template"].(map[string]any)
	}
	if _, found, _ := unstructured.NestedFieldNoCopy(template, "spec", "containers"); !found {
		if d.Kind == Pods.Kind {
			return fail(errors.New("it has no spec.containers"))
		}
		return nil, nil
	}
	data, err := json.Marshal(map[string]any{"metadata": template["metadata"], "spec": template["spec"]})
	if err != nil {
		return fail(err)
	}
	// A misspelt or misplaced field would otherwise give a sure answer about another pod.
	pod := &apiv1.Pod{}
	unknown, err := strictjson.UnmarshalStrict(data, pod, strictjson.DisallowUnknownFields)
	if err != nil {
		return fail(err)
	}
	if len(unknown) > 0 {
		return fail(fmt.Errorf("the pod has an %w: correct its spelling or its indentation", unknown[0]))
	}
	w := Workload{Kind: d.Kind, Pod: pod, Replicas: 1}
	if count := cmp.Or(holder["replicas"], holder["parallelism"]); count != nil {
		if w.Replicas, err = strconv.Atoi(fmt.Sprint(count)); err != nil || w.Replicas < 0 {
			return fail(fmt.Errorf("%q is not a number of pods", fmt.Sprint(count)))
		}
	}
	if completions, found := holder["completions"].(int64); found && completions >= 0 {
		w.Replicas = min(w.Replicas, int(completions))
	}
	pod.Name, pod.Namespace = name, cmp.Or(owner.GetNamespace(), namespace)
	if d.Kind != Pods.Kind {
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: d.APIVersion, Kind: strings.Replace(d.Kind, "Deployment", ReplicaSets.Kind, 1),
			Name: name, UID: types.UID(w.String()), Controller: new(true),
		}}
	}
	defaults.SetObjectDefaults_Pod(pod)
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for resource, amount := range container.Resources.Requests {
			if amount.Sign() < 0 {
				return fail(fmt.Errorf("the request for %s is negative", resource))
			}
		}
	}
	return []Workload{w}, nil
}
