package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/daemon"
)

// controller is a deployed workload.
type controller struct {
	Workload
	template apiv1.PodTemplateSpec
	owner    object
	// ownerReplicas is the owner's own field.
	ownerReplicas *int32
	budget        *policyv1.PodDisruptionBudget
	// pods are in the order of their creation.
	pods    []*pod
	created int
	// claims are keyed by the name of their pod, which they outlive.
	claims map[string]*apiv1.PersistentVolumeClaim
}

func newController(w Workload) (*controller, error) {
	template, err := w.template()
	if err != nil {
		return nil, err
	}
	c := &controller{
		Workload: w, template: template, ownerReplicas: new(int32), budget: w.budget(),
		claims: map[string]*apiv1.PersistentVolumeClaim{},
	}
	c.owner, err = w.owner(template, c.ownerReplicas)
	return c, err
}

func (c *controller) running() (count int) {
	for _, p := range c.pods {
		if p.running() {
			count++
		}
	}
	return count
}

func (c *controller) disruptionsAllowed() int32 {
	return max(*c.MaxUnavailable-int32(c.Replicas-c.running()), 0)
}

func (c *cluster) controller(name string) *controller {
	for _, controller := range c.controllers {
		if controller.Name == name {
			return controller
		}
	}
	return nil
}

func (c *cluster) setReplicas(controller *controller, replicas int) {
	controller.Replicas, *controller.ownerReplicas, c.changed = replicas, int32(replicas), true
	c.must(c.store.save(controller.owner))
}

func (c *cluster) publishBudget(controller *controller) {
	budget := controller.budget
	if budget == nil {
		return
	}
	if allowed := controller.disruptionsAllowed(); budget.UID == "" || allowed != budget.Status.DisruptionsAllowed {
		budget.Status.DisruptionsAllowed = allowed
		c.must(c.store.save(budget))
	}
}

func (c *cluster) createPod(controller *controller, number int) *pod {
	p := &pod{controller: controller, Pod: &apiv1.Pod{
		ObjectMeta: controller.template.ObjectMeta,
		Spec:       controller.template.Spec,
		Status:     apiv1.PodStatus{Phase: apiv1.PodPending},
	}}
	p.Name = controller.podName(number)
	p.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(controller.owner, controller.owner.GetObjectKind().GroupVersionKind()),
	}
	if controller.Kind == StatefulSet {
		p.Spec.Volumes = append(slices.Clip(p.Spec.Volumes), c.volume(controller, p.Name))
	}
	c.must(c.store.save(p.Pod))
	controller.created++
	controller.pods, c.pods[p.Name], c.changed = append(controller.pods, p), p, true
	return p
}

func (c *controller) podName(number int) string { return fmt.Sprintf("%s-%d", c.Name, number) }

// coverNodes runs a DaemonSet's pod on each node that should have one.
func (c *cluster) coverNodes(ctx context.Context, controller *controller) {
	covered := map[string]bool{}
	for _, p := range controller.pods {
		covered[p.Spec.NodeName] = true
	}
	for _, name := range c.nodeNames() {
		if covered[name] {
			continue
		}
		if run, _ := daemon.NodeShouldRunDaemonPod(klog.FromContext(ctx), c.nodes[name], controller.owner.(*appsv1.DaemonSet)); run {
			c.bind(ctx, c.createPod(controller, controller.created), c.nodes[name])
		}
	}
}

func (c *cluster) keepReplicas(ctx context.Context, controller *controller) {
	live := slices.DeleteFunc(slices.Clone(controller.pods), func(p *pod) bool { return p.stopping })
	if controller.Kind == StatefulSet {
		// A pod comes back under its own name, so only once the old one has gone.
		for ordinal := range controller.Replicas {
			p := c.pods[controller.podName(ordinal)]
			if p == nil {
				c.createPod(controller, ordinal)
			}
			live = slices.DeleteFunc(live, func(other *pod) bool { return other == p })
		}
		c.retire(ctx, live)
		return
	}
	for range controller.Replicas - len(live) {
		c.createPod(controller, controller.created)
	}
	if surplus := len(live) - controller.Replicas; surplus > 0 {
		c.retire(ctx, firstToGo(live)[:surplus])
	}
}

// firstToGo orders pods as a ReplicaSet does when it shrinks: pending, then most crowded, then newest.
func firstToGo(pods []*pod) []*pod {
	crowd := map[string]int{}
	for _, p := range pods {
		crowd[p.Spec.NodeName]++
	}
	crowd[""] = len(pods) + 1
	slices.Reverse(pods)
	slices.SortStableFunc(pods, func(a, b *pod) int { return cmp.Compare(crowd[b.Spec.NodeName], crowd[a.Spec.NodeName]) })
	return pods
}

func (c *cluster) retire(ctx context.Context, pods []*pod) {
	for _, p := range pods {
		if p.Spec.NodeName == "" {
			c.deletePod(ctx, p)
		} else {
			c.stopPod(p)
		}
	}
}
