package consolidate

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	apiv1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
)

const (
	// glance is how often the usher looks for successors, and how long it lets a drain's evictions gather.
	glance = 200 * time.Millisecond
	// successorDelay is ample for a controller to replace a pod, and for the scheduler to place that.
	successorDelay = 10 * time.Second
)

// seating is what an action needs of the usher. It is not changed once it is published.
type seating struct {
	shuns map[string]shun
	// seats has a place for each pod that may be evicted now.
	seats map[types.NamespacedName]seat
}

type seat struct {
	pod  *apiv1.Pod
	node string
}

// eviction is a call of the core's that waits for its turn.
type eviction struct {
	seat
	// The core makes the call once turn is closed, and sends its outcome.
	turn    chan struct{}
	outcome chan error
}

// usher has the scheduler put evicted pods where an action has planned them. It keeps the planned nodes softly
// tainted, opens one at a time, and lets through the evictions of the pods that are meant for it.
type usher struct {
	clients cacontext.AutoscalingKubeClients
	// patience is how long a drain's evictions may be held, so that the core has time left to retry some.
	patience time.Duration

	seating   atomic.Pointer[seating]
	changed   chan struct{}
	evictions chan eviction
	stopped   chan struct{}
	// written has the taints that the cache may not show yet.
	written map[string]shun
}

func startUsher(ctx context.Context, clients cacontext.AutoscalingKubeClients, patience time.Duration) *usher {
	u := &usher{
		clients: clients, patience: patience, written: map[string]shun{},
		changed: make(chan struct{}, 1), evictions: make(chan eviction), stopped: make(chan struct{}),
	}
	u.seating.Store(&seating{})
	go u.run(ctx)
	return u
}

// follow publishes a seating, and has the taints brought in line with it.
func (u *usher) follow(s *seating) {
	u.seating.Store(s)
	select {
	case u.changed <- struct{}{}:
	default:
	}
}

// pace makes the core's call to evict a pod, in its turn if the pod has a seat.
func (u *usher) pace(pod types.NamespacedName, evict func() error) error {
	s, found := u.seating.Load().seats[pod]
	if !found {
		return evict()
	}
	e := eviction{seat: s, turn: make(chan struct{}), outcome: make(chan error, 1)}
	select {
	case u.evictions <- e:
		<-e.turn
	case <-u.stopped:
	}
	err := evict()
	e.outcome <- err
	return err
}

func (u *usher) run(ctx context.Context) {
	defer close(u.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case <-u.changed:
			u.taint(ctx, "")
		case first := <-u.evictions:
			time.Sleep(glance)
			u.serve(ctx, []eviction{first})
		}
	}
}

// serve gives each node its turn, until no eviction is waiting.
func (u *usher) serve(ctx context.Context, queue []eviction) {
	patient, cancel := context.WithTimeout(ctx, u.patience)
	defer cancel()
	for queue = u.gather(queue); len(queue) > 0; queue = u.gather(queue) {
		node := queue[0].node
		var batch []eviction
		queue = slices.DeleteFunc(queue, func(e eviction) bool {
			due := e.node == node || patient.Err() != nil
			if due {
				batch = append(batch, e)
			}
			return due
		})
		u.taint(ctx, node)
		u.seat(patient, batch)
	}
}

func (u *usher) gather(queue []eviction) []eviction {
	for {
		select {
		case e := <-u.evictions:
			queue = append(queue, e)
		default:
			return queue
		}
	}
}

// seat lets evictions go, and waits until the scheduler has dealt with the successors of their pods.
func (u *usher) seat(ctx context.Context, batch []eviction) {
	owners := sets.New[types.UID]()
	for _, e := range batch {
		owners.Insert(measure.Owner(e.pod))
	}
	before := u.dealtWith(owners)
	for _, e := range batch {
		close(e.turn)
	}
	evicted, limit := 0, successorDelay
	for _, e := range batch {
		if owner := metav1.GetControllerOfNoCopy(e.pod); <-e.outcome == nil && owner != nil {
			// Only a ReplicaSet is sure to replace a pod before it has ended.
			if evicted++; owner.Kind != "ReplicaSet" {
				grace := ptr.Deref(e.pod.Spec.TerminationGracePeriodSeconds, apiv1.DefaultTerminationGracePeriodSeconds)
				limit = max(limit, successorDelay+time.Duration(grace)*time.Second)
			}
		}
	}
	// A successor that is late goes wherever the scheduler likes, and the next drain is planned around it.
	_ = wait.PollUntilContextTimeout(ctx, glance, limit, true, func(context.Context) (bool, error) {
		return u.dealtWith(owners).Difference(before).Len() >= evicted, nil
	})
}

// dealtWith returns the owners' pods that the scheduler has bound or refused.
func (u *usher) dealtWith(owners sets.Set[types.UID]) sets.Set[types.UID] {
	pods, _ := u.clients.AllPodLister().List() // Listing a cache does not fail.
	dealt := sets.New[types.UID]()
	for _, pod := range pods {
		if owners.Has(measure.Owner(pod)) && (pod.Spec.NodeName != "" || len(pod.Status.Conditions) > 0) {
			dealt.Insert(pod.UID)
		}
	}
	return dealt
}

// taint brings all nodes in line with the seating, but for one that is opened. A failure is tried again next loop.
func (u *usher) taint(ctx context.Context, opened string) {
	shuns := u.seating.Load().shuns
	nodes, _ := u.clients.AllNodeLister().List() // Listing a cache does not fail.
	for _, node := range nodes {
		has, found := u.written[node.Name]
		if !found {
			has = shunOf(node)
		}
		wanted := shuns[node.Name]
		if node.Name == opened {
			wanted = open
		}
		if has == wanted || taints.HasToBeDeletedTaint(node) {
			continue
		}
		if err := retaint(ctx, u.clients.ClientSet, node, wanted); err == nil {
			u.written[node.Name] = wanted
		} else if !apierrors.IsNotFound(err) && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot change the soft taints", "node", klog.KObj(node))
		}
	}
	if len(shuns) == 0 {
		clear(u.written)
	}
}
