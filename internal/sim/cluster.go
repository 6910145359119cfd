package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	apiv1 "k8s.io/api/core/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
)

// podShutdown is how long a pod takes to stop, during which it keeps its place on the node.
const podShutdown = 10 * time.Second

// cluster plays the control plane. It alone writes pods, so it reads them from its own fields.
type cluster struct {
	t     testing.TB
	store *store

	// mu guards the rest against evictions and inspection, which come from other goroutines.
	mu          sync.Mutex
	scheduler   *scheduler
	nodes       map[string]*apiv1.Node
	pods        map[string]*pod
	controllers []*controller
	// changed is set by anything that the controllers or the scheduler may have to act on.
	changed bool
	// due is the earliest of the pods' ends.
	due time.Time

	waits     []time.Duration
	evictions int
	samples   []Sample
	// waiting counts the pods that fit no node, and mostWaiting is its peak since the last sample.
	waiting, mostWaiting int
}

// pod is a pod's object, which is replaced and never changed, with what the controllers know about it.
type pod struct {
	*apiv1.Pod
	controller *controller
	// stopping is set before the object shows it.
	stopping bool
	// end is when the pod will have finished or stopped. It is zero for one that runs on.
	end time.Time
}

func (p *pod) running() bool { return p.Spec.NodeName != "" && !p.stopping }

func (c *cluster) must(err error) {
	if err != nil {
		c.t.Helper()
		c.t.Fatalf("simulator: %v", err)
	}
}

// step plays one round, and reports whether a pod became unschedulable. Pods are scheduled in the round after
// their creation, by when the scheduler's informers have seen their owners and volumes.
func (c *cluster) step(ctx context.Context) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.followNodes(ctx)
	if !c.changed && (c.due.IsZero() || time.Now().Before(c.due)) {
		return false
	}
	c.changed, c.due = false, time.Time{}
	for _, controller := range c.controllers {
		c.endPods(ctx, controller)
	}
	for _, controller := range c.controllers {
		if controller.Kind == DaemonSet {
			c.coverNodes(ctx, controller)
		}
	}
	unschedulable := c.schedule(ctx)
	for _, controller := range c.controllers {
		if controller.Kind != DaemonSet {
			c.keepReplicas(ctx, controller)
			c.publishBudget(controller)
		}
	}
	return unschedulable
}

func (c *cluster) followNodes(ctx context.Context) {
	logger := klog.FromContext(ctx)
	for _, name := range c.store.takeChangedNodes() {
		c.changed = true
		old := c.nodes[name]
		node, err := c.store.node(name)
		if apierrors.IsNotFound(err) {
			if old != nil {
				delete(c.nodes, name)
				c.must(c.scheduler.RemoveNode(logger, old))
			}
			continue
		}
		c.must(err)
		c.nodes[name] = node
		if old == nil {
			c.scheduler.AddNode(logger, node)
		} else {
			c.scheduler.UpdateNode(logger, old, node)
		}
	}
}

func (c *cluster) nodeNames() []string { return slices.Sorted(maps.Keys(c.nodes)) }

// endPods deletes the pods that have finished, have stopped or have lost their node.
func (c *cluster) endPods(ctx context.Context, controller *controller) {
	for _, p := range slices.Clone(controller.pods) {
		ended := !p.end.IsZero() && !time.Now().Before(p.end)
		if ended && !p.stopping {
			c.setReplicas(controller, max(controller.Replicas-1, 0))
		}
		if ended || p.Spec.NodeName != "" && c.nodes[p.Spec.NodeName] == nil {
			c.deletePod(ctx, p)
			continue
		}
		if p.stopping && p.DeletionTimestamp == nil {
			c.updatePod(p, func(pod *apiv1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(p.end)) })
			// The scheduler's cache needs this too, as spreading leaves out pods that are stopping.
			c.must(c.scheduler.UpdatePod(klog.FromContext(ctx), p.Pod, p.Pod))
		}
		if !p.end.IsZero() && (c.due.IsZero() || p.end.Before(c.due)) {
			c.due = p.end
		}
	}
}

func (c *cluster) schedule(ctx context.Context) (unschedulable bool) {
	var queue []*pod
	for _, controller := range c.controllers {
		for _, p := range controller.pods {
			if p.Spec.NodeName == "" {
				queue = append(queue, p)
			}
		}
	}
	slices.SortStableFunc(queue, func(a, b *pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	// Where one pod does not fit, nor do its equals. Any later binding brings another round.
	full := map[*controller]bool{}
	c.waiting = 0
	for _, p := range queue {
		if !full[p.controller] {
			node, err := c.scheduler.place(ctx, p.Pod)
			c.must(err)
			if node != nil {
				c.bind(ctx, p, node)
				continue
			}
			full[p.controller] = p.controller.Kind != StatefulSet
		}
		c.waiting++
		if len(p.Status.Conditions) == 0 {
			unschedulable = true
			c.updatePod(p, func(pod *apiv1.Pod) {
				pod.Status.Conditions = []apiv1.PodCondition{{
					Type: apiv1.PodScheduled, Status: apiv1.ConditionFalse, Reason: apiv1.PodReasonUnschedulable,
					LastTransitionTime: metav1.Now(),
				}}
			})
		}
	}
	c.mostWaiting = max(c.mostWaiting, c.waiting)
	return unschedulable
}

func (c *cluster) bind(ctx context.Context, p *pod, node *apiv1.Node) {
	c.updatePod(p, func(pod *apiv1.Pod) {
		pod.Spec.NodeName = node.Name
		kubelet.StartPod(pod)
	})
	c.must(c.scheduler.AddPod(klog.FromContext(ctx), p.Pod))
	c.changed = true
	switch p.controller.Kind {
	case DaemonSet:
		return
	case StatefulSet:
		c.provision(p.controller.claims[p.Name], node.Labels[apiv1.LabelTopologyZone])
	case Job:
		p.end = time.Now().Add(p.controller.RunTime)
	}
	c.waits = append(c.waits, time.Since(p.CreationTimestamp.Time))
}

func (c *cluster) updatePod(p *pod, change func(*apiv1.Pod)) {
	p.Pod = new(*p.Pod)
	change(p.Pod)
	c.must(c.store.save(p.Pod))
}

func (c *cluster) stopPod(p *pod) {
	p.stopping, p.end, c.changed = true, time.Now().Add(podShutdown), true
}

func (c *cluster) deletePod(ctx context.Context, p *pod) {
	if p.Spec.NodeName != "" {
		c.must(c.scheduler.RemovePod(klog.FromContext(ctx), p.Pod))
	} else {
		c.changed = true
	}
	c.must(c.store.remove(p.Pod))
	delete(c.pods, p.Name)
	p.controller.pods = slices.DeleteFunc(p.controller.pods, func(other *pod) bool { return other == p })
}

// evict serves the eviction API.
func (c *cluster) evict(action k8stesting.Action) (bool, runtime.Object, error) {
	if action.GetSubresource() != "eviction" {
		return false, nil, nil
	}
	eviction := action.(k8stesting.CreateAction).GetObject().(*policyv1beta1.Eviction)
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pods[eviction.Name]
	switch {
	case p == nil:
		return true, nil, apierrors.NewNotFound(apiv1.Resource("pods"), eviction.Name)
	case !p.running():
	case p.controller.budget != nil && p.controller.disruptionsAllowed() == 0:
		return true, nil, apierrors.NewTooManyRequests(fmt.Sprintf("the budget of %s allows no disruption", p.controller.Name), 0)
	default:
		c.stopPod(p)
		if p.controller.Kind != DaemonSet {
			c.evictions++
		}
	}
	return true, eviction, nil
}
