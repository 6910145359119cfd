package speed

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	podSizes = 30
	// podsPerNode includes one of each DaemonSet.
	podsPerNode, daemonSets = 30, 6
)

// workloads are a cluster's pods and their owners.
type workloads struct {
	pods        apiv1.PodList
	replicaSets appsv1.ReplicaSetList
	daemonSets  appsv1.DaemonSetList
}

func (w *world) deploy(all *workloads) {
	w.serve("pods", &all.pods)
	w.serve("replicasets", &all.replicaSets)
	w.serve("daemonsets", &all.daemonSets)
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: metav1.NamespaceDefault, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(time.Now().Add(-time.Hour)),
	}
}

// podTemplate is for the pods of the named owner.
func podTemplate(kind, name string, milliCPU, bytes int64) apiv1.PodTemplateSpec {
	return apiv1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:          map[string]string{"app": name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}},
		},
		Spec: apiv1.PodSpec{SchedulerName: apiv1.DefaultSchedulerName, Containers: []apiv1.Container{{
			Name: "main", Image: name, Resources: apiv1.ResourceRequirements{Requests: apiv1.ResourceList{
				apiv1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
				apiv1.ResourceMemory: *resource.NewQuantity(bytes, resource.BinarySI),
			}},
		}}},
	}
}

var unschedulable = apiv1.PodStatus{Phase: apiv1.PodPending, Conditions: []apiv1.PodCondition{{
	Type: apiv1.PodScheduled, Status: apiv1.ConditionFalse, Reason: apiv1.PodReasonUnschedulable,
}}}

// addPods adds a pod on each of the nodes, and a pending one for each empty name.
func (all *workloads) addPods(template *apiv1.PodTemplateSpec, nodes []string) {
	for i, node := range nodes {
		pod := apiv1.Pod{ObjectMeta: named(fmt.Sprint(template.Labels["app"], "-", i)), Spec: template.Spec, Status: unschedulable}
		pod.Labels, pod.OwnerReferences = template.Labels, template.OwnerReferences
		if node != "" {
			pod.Spec.NodeName, pod.Status = node, apiv1.PodStatus{Phase: apiv1.PodRunning}
		}
		all.pods.Items = append(all.pods.Items, pod)
	}
}

func (all *workloads) addReplicaSet(template apiv1.PodTemplateSpec, nodes []string) {
	all.replicaSets.Items = append(all.replicaSets.Items, appsv1.ReplicaSet{
		ObjectMeta: named(template.Labels["app"]),
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(len(nodes))), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	})
	all.addPods(&template, nodes)
}

// pendingPods are of 30 sizes, from 0.1 to 1.8 CPUs and 0.25 to 6 GiB. With spread, every third size keeps its zones
// within one pod of each other, and its pods on separate nodes.
func pendingPods(n int, spread bool) *workloads {
	all := &workloads{}
	for size := range int64(podSizes) {
		template := podTemplate("ReplicaSet", fmt.Sprint("app-", size), 100+size*60, (256+size*7%podSizes*200)<<20)
		if siblings := (&metav1.LabelSelector{MatchLabels: template.Labels}); spread && size%3 == 0 {
			template.Spec.TopologySpreadConstraints = []apiv1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: apiv1.LabelTopologyZone, WhenUnsatisfiable: apiv1.DoNotSchedule, LabelSelector: siblings,
			}}
			template.Spec.Affinity = &apiv1.Affinity{PodAntiAffinity: &apiv1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []apiv1.PodAffinityTerm{{TopologyKey: apiv1.LabelHostname, LabelSelector: siblings}},
			}}
		}
		all.addReplicaSet(template, make([]string, n/podSizes))
	}
	return all
}

func (w *world) nodes() []apiv1.Node {
	list, err := w.cluster.CoreV1().Nodes().List(w.ctx, metav1.ListOptions{})
	w.must(err)
	return list.Items
}

// fillNodes runs 30 pods on every node, which take about four fifths of it.
func (w *world) fillNodes() {
	allocatable, byGroup, everywhere := map[string]apiv1.ResourceList{}, map[string][]string{}, []string(nil)
	for _, node := range w.nodes() {
		allocatable[node.Name], everywhere = node.Status.Allocatable, append(everywhere, node.Name)
	}
	for _, machine := range w.machines() {
		byGroup[machine.Group] = append(byGroup[machine.Group], machine.Name)
	}
	all := &workloads{pods: apiv1.PodList{Items: make([]apiv1.Pod, 0, podsPerNode*len(everywhere))}}
	for i := range daemonSets {
		template := podTemplate("DaemonSet", fmt.Sprint("agent-", i), 20, 32<<20)
		// Real agents have long specs, which every group's template repeats.
		for n := range 20 {
			name, spec := fmt.Sprint("setting-", n), &template.Spec
			spec.Containers[0].Env = append(spec.Containers[0].Env, apiv1.EnvVar{Name: name, Value: "true"})
			if n < 8 {
				spec.Volumes = append(spec.Volumes, apiv1.Volume{Name: name, VolumeSource: apiv1.VolumeSource{HostPath: &apiv1.HostPathVolumeSource{Path: "/var"}}})
				spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, apiv1.VolumeMount{Name: name, MountPath: "/" + name})
			}
		}
		all.daemonSets.Items = append(all.daemonSets.Items,
			appsv1.DaemonSet{ObjectMeta: named(template.Labels["app"]), Spec: appsv1.DaemonSetSpec{Template: template}})
		all.addPods(&template, everywhere)
	}
	for _, nodes := range byGroup {
		room := allocatable[nodes[0]]
		for range podsPerNode - daemonSets {
			name := fmt.Sprint("app-", len(all.replicaSets.Items))
			all.addReplicaSet(podTemplate("ReplicaSet", name, room.Cpu().MilliValue()/podsPerNode, room.Memory().Value()/podsPerNode), nodes)
		}
	}
	w.deploy(all)
}
