package bench

import (
	"cmp"
	"slices"
	"sync"
	"testing"
	"time"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

// census follows a real cluster's nodes, and every pod that its Deployments have had.
type census struct {
	nodes cache.Store

	mu    sync.Mutex
	lives map[types.UID]*life
}

// life is timed by when changes are seen, as the API's times are whole seconds.
type life struct {
	pod *apiv1.Pod
	// The pod waits from born to placed, which is also set if it is deleted while it waits.
	born, placed time.Time
	gone         bool
}

func startCensus(t *testing.T, cluster *rig.Cluster) *census {
	factory := informers.NewSharedInformerFactoryWithOptions(cluster.Client, 0, informers.WithNamespace(cluster.Name))
	c := &census{nodes: factory.Core().V1().Nodes().Informer().GetStore(), lives: map[types.UID]*life{}}
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { c.note(pod.(*apiv1.Pod), false) },
		UpdateFunc: func(_, pod any) { c.note(pod.(*apiv1.Pod), false) },
		DeleteFunc: func(pod any) {
			if missed, ok := pod.(cache.DeletedFinalStateUnknown); ok {
				pod = missed.Obj
			}
			c.note(pod.(*apiv1.Pod), true)
		},
	})
	cluster.Must("watching pods", err)
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	return c
}

func (c *census) note(pod *apiv1.Pod, gone bool) {
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.lives[pod.UID]
	if l == nil {
		l = &life{born: time.Now()}
		c.lives[pod.UID] = l
	}
	l.pod, l.gone = pod, gone
	if l.placed.IsZero() && (gone || pod.Spec.NodeName != "") {
		l.placed = time.Now()
	}
}

// view counts every pod beyond those that were asked for as moved, however the autoscaler removed the one before.
// A pod that the scheduler preempted to make room for the DaemonSet is not the autoscaler's doing.
func (c *census) view(askedFor int) (v view) {
	for _, node := range c.nodes.List() {
		v.nodes = append(v.nodes, node.(*apiv1.Node))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	created := 0
	for _, l := range c.lives {
		if !slices.ContainsFunc(l.pod.Status.Conditions, func(condition apiv1.PodCondition) bool {
			return condition.Reason == apiv1.PodReasonPreemptionByScheduler
		}) {
			created++
		}
		if !l.gone {
			v.pods = append(v.pods, l.pod)
		}
		waited := cmp.Or(l.placed, time.Now()).Sub(l.born)
		v.waited, v.longest = v.waited+waited, max(v.longest, waited)
	}
	v.moved = max(created-askedFor, 0)
	return v
}
