package sim

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apiv1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Kind is the kind of controller that runs a workload.
type Kind string

// The kinds of workload. The zero value is a Deployment.
const (
	Deployment Kind = "Deployment"
	// StatefulSet pods each have a volume, which ties them to the zone where they first run.
	StatefulSet Kind = "StatefulSet"
	// Job pods finish after RunTime, and start over if they are stopped before that.
	Job Kind = "Job"
	// DaemonSet ignores Replicas.
	DaemonSet Kind = "DaemonSet"
)

// WorkloadLabel is the label by which a pod names its workload.
const WorkloadLabel = "app"

// Workload is a set of equal pods in the default namespace.
type Workload struct {
	Name     string `json:"name"`
	Kind     Kind   `json:"kind"`
	Replicas int    `json:"replicas"`
	// CPU, Memory and Resources are each pod's requests, as quantities such as 500m or 2Gi.
	CPU       string                        `json:"cpu"`
	Memory    string                        `json:"memory"`
	Resources map[apiv1.ResourceName]string `json:"resources"`

	NodeSelector map[string]string  `json:"nodeSelector"`
	Tolerations  []apiv1.Toleration `json:"tolerations"`
	Labels       map[string]string  `json:"labels"`
	Annotations  map[string]string  `json:"annotations"`
	// SpreadZones keeps the number of pods in any two zones within one.
	SpreadZones bool `json:"spreadZones"`
	OnePerNode  bool `json:"onePerNode"`
	// MaxUnavailable, if set, makes a disruption budget.
	MaxUnavailable *int32 `json:"maxUnavailable"`
	// VolumeZone gives a StatefulSet volumes that already exist in that zone.
	VolumeZone string `json:"volumeZone"`

	RunTime time.Duration `json:"-"`
	// Customize sets whatever else the pods need.
	Customize func(*apiv1.PodSpec) `json:"-"`
}

func (w *Workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{WorkloadLabel: w.Name}}
}

func (w *Workload) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: w.Name, Namespace: metav1.NamespaceDefault}
}

func (w *Workload) template() (apiv1.PodTemplateSpec, error) {
	texts := map[apiv1.ResourceName]string{apiv1.ResourceCPU: cmp.Or(w.CPU, "0"), apiv1.ResourceMemory: cmp.Or(w.Memory, "0")}
	maps.Copy(texts, w.Resources)
	requests := apiv1.ResourceList{}
	for name, text := range texts {
		quantity, err := parseQuantity(text)
		if err != nil || quantity.Sign() < 0 {
			return apiv1.PodTemplateSpec{}, fmt.Errorf("workload %s: %s is %q: write a quantity such as 500m or 2Gi", w.Name, name, text)
		}
		if !quantity.IsZero() {
			requests[name] = quantity
		}
	}
	spec := apiv1.PodSpec{
		SchedulerName: apiv1.DefaultSchedulerName,
		Containers:    []apiv1.Container{{Name: "main", Image: w.Name, Resources: apiv1.ResourceRequirements{Requests: requests}}},
		NodeSelector:  w.NodeSelector,
		Tolerations:   w.Tolerations,
	}
	if w.SpreadZones {
		spec.TopologySpreadConstraints = []apiv1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: apiv1.LabelTopologyZone, WhenUnsatisfiable: apiv1.DoNotSchedule, LabelSelector: w.selector(),
		}}
	}
	if w.OnePerNode {
		spec.Affinity = &apiv1.Affinity{PodAntiAffinity: &apiv1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []apiv1.PodAffinityTerm{{
				TopologyKey: apiv1.LabelHostname, LabelSelector: w.selector(),
			}},
		}}
	}
	if w.Customize != nil {
		w.Customize(&spec)
	}
	return apiv1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Labels: labels.Merge(w.Labels, w.selector().MatchLabels), Annotations: w.Annotations},
		Spec:       spec,
	}, nil
}

// outlandish matches quantities so long, large or small that arithmetic on them could take hours.
var outlandish = regexp.MustCompile(`[eE][-+]?\d{3}|.{32}`)

func parseQuantity(text string) (resource.Quantity, error) {
	if outlandish.MatchString(text) {
		return resource.Quantity{}, resource.ErrNumeric
	}
	return resource.ParseQuantity(text)
}

// owner is the object that the pods name as their controller. The core drains no pod whose owner it cannot find.
func (w *Workload) owner(template apiv1.PodTemplateSpec, replicas *int32) (object, error) {
	kind := func(group fmt.Stringer, name string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: group.String(), Kind: name}
	}
	switch w.Kind {
	case "", Deployment:
		return &appsv1.ReplicaSet{
			TypeMeta: kind(appsv1.SchemeGroupVersion, "ReplicaSet"), ObjectMeta: w.meta(),
			Spec: appsv1.ReplicaSetSpec{Replicas: replicas, Selector: w.selector(), Template: template},
		}, nil
	case StatefulSet:
		return &appsv1.StatefulSet{
			TypeMeta: kind(appsv1.SchemeGroupVersion, "StatefulSet"), ObjectMeta: w.meta(),
			Spec: appsv1.StatefulSetSpec{Replicas: replicas, Selector: w.selector(), Template: template},
		}, nil
	case Job:
		return &batchv1.Job{
			TypeMeta: kind(batchv1.SchemeGroupVersion, "Job"), ObjectMeta: w.meta(),
			Spec: batchv1.JobSpec{Parallelism: replicas, Selector: w.selector(), Template: template},
		}, nil
	case DaemonSet:
		return &appsv1.DaemonSet{
			TypeMeta: kind(appsv1.SchemeGroupVersion, "DaemonSet"), ObjectMeta: w.meta(),
			Spec: appsv1.DaemonSetSpec{Selector: w.selector(), Template: template},
		}, nil
	default:
		return nil, fmt.Errorf("workload %s: kind is %q: use Deployment, StatefulSet, Job or DaemonSet", w.Name, w.Kind)
	}
}

func (w *Workload) budget() *policyv1.PodDisruptionBudget {
	if w.MaxUnavailable == nil {
		return nil
	}
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: w.meta(),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: w.selector(), MaxUnavailable: new(intstr.FromInt32(*w.MaxUnavailable))},
	}
}
