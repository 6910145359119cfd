package rig

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const workloadLabel = "app"

// Workload is a Deployment whose pods run only on their Cluster's nodes.
type Workload struct {
	Name     string
	Replicas int32
	// CPU is each pod's request, as a quantity.
	CPU string
	// Edit, if set, has the last word on the pods.
	Edit func(*apiv1.PodTemplateSpec)
}

// Deploy creates a workload.
func (c *Cluster) Deploy(w Workload) {
	c.t.Helper()
	labels := map[string]string{workloadLabel: w.Name}
	template := apiv1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: apiv1.PodSpec{
			NodeSelector: map[string]string{ClusterLabel: c.Name},
			Containers: []apiv1.Container{{
				Name: w.Name, Image: "never-pulled",
				Resources: apiv1.ResourceRequirements{Requests: apiv1.ResourceList{apiv1.ResourceCPU: resource.MustParse(w.CPU)}},
			}},
		},
	}
	if w.Edit != nil {
		w.Edit(&template)
	}
	c.Must("deploying "+w.Name, errOf(c.Client.AppsV1().Deployments(c.Name).Create(c.t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Spec:       appsv1.DeploymentSpec{Replicas: &w.Replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}, metav1.CreateOptions{})))
}

// Scale sets a workload's number of pods.
func (c *Cluster) Scale(workload string, replicas int) {
	c.t.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	c.Must("scaling "+workload, errOf(c.Client.AppsV1().Deployments(c.Name).Patch(c.t.Context(), workload, types.MergePatchType, patch, metav1.PatchOptions{})))
}

// Pods returns a workload's pods, those that are being deleted included.
func (c *Cluster) Pods(workload string) []apiv1.Pod {
	c.t.Helper()
	pods, err := c.Client.CoreV1().Pods(c.Name).List(c.t.Context(), metav1.ListOptions{LabelSelector: workloadLabel + "=" + workload})
	c.Must("listing the pods of "+workload, err)
	return pods.Items
}

// AwaitRunning waits until exactly n of a workload's pods run and are not being deleted.
func (c *Cluster) AwaitRunning(workload string, n int) {
	c.t.Helper()
	c.Await(fmt.Sprintf("%d pods of %s run", n, workload), func(context.Context) error {
		running := 0
		for _, pod := range c.Pods(workload) {
			if pod.Status.Phase == apiv1.PodRunning && pod.DeletionTimestamp == nil {
				running++
			}
		}
		if running != n {
			return fmt.Errorf("%d run", running)
		}
		return nil
	})
}
