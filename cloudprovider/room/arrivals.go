package room

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
)

const (
	// spellLasts is the time within which pods count as coming together, or as replacing those that went.
	spellLasts = 10 * time.Minute
	// recall is how long a spell is remembered, as work follows the day.
	recall = 24 * time.Hour
	// mostShapes bounds what is kept of a spell, and what a search weighs.
	mostShapes = 12
	// mostQueued bounds the changes that are kept while the core's loop is held up.
	mostQueued = 20_000
)

// arrivals remembers when the cluster gained and lost pods. It follows the informer, as a walk over all pods in each
// loop would cost more than the rest of the provider.
type arrivals struct {
	// cutoff is the priority below which the core buys nothing for a pod.
	cutoff int

	// The informer's goroutine only queues its changes, as the core's loop writes to the containers of cached pods.
	mu    sync.Mutex
	pods  int
	queue []change

	// open is by shape. It has the spell that began with first.
	open   map[string]*influx
	first  change
	spells []spell
}

// change is a pod that came, with a step of 1, or went, with -1. There were so many pods before.
type change struct {
	pod          *apiv1.Pod
	at           time.Time
	step, before int
}

// spell is a change in the cluster's pods. It has no influx if they only went.
type spell struct {
	began  time.Time
	influx []influx
}

// influx is the pods of one shape in one spell.
type influx struct {
	shape  string
	sample *apiv1.Pod
	// net is those that came less those that went, and most its highest value.
	net, most int
}

// shapeOf is equal for pods that need the same room, whoever owns them. So an evicted pod's successor is no influx,
// and a rollout is one only by its surge. The sample has nothing but the shape.
func shapeOf(pod *apiv1.Pod) (shape string, sample *apiv1.Pod) {
	sample, shape = measure.Terms(pod)
	sample.Spec.Containers = []apiv1.Container{{Resources: apiv1.ResourceRequirements{Requests: podutils.PodRequests(pod)}}}
	axes := measure.AxesOf([]*apiv1.Pod{sample})
	return fmt.Sprint(axes, axes.Size(sample), shape), sample
}

// counts is true of a pod that the core would buy a node for, and false of nil.
func (a *arrivals) counts(pod *apiv1.Pod) bool {
	return pod != nil && measure.NeedsPlace(pod) && pod.Status.Phase != apiv1.PodSucceeded && pod.Status.Phase != apiv1.PodFailed &&
		(pod.Spec.Priority == nil || int(*pod.Spec.Priority) >= a.cutoff)
}

// OnAdd does not take the pods that were there at the start for new.
func (a *arrivals) OnAdd(added any, listed bool) {
	if pod := added.(*apiv1.Pod); !listed {
		a.note(nil, pod)
	} else if a.counts(pod) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.pods++
	}
}

// OnUpdate sees pods end.
func (a *arrivals) OnUpdate(old, pod any) { a.note(old.(*apiv1.Pod), pod.(*apiv1.Pod)) }

// OnDelete sees the pods go that did not end first.
func (a *arrivals) OnDelete(deleted any) {
	if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
		deleted = missed.Obj
	}
	pod, _ := deleted.(*apiv1.Pod)
	a.note(pod, nil)
}

// note takes a pod before and after a change.
func (a *arrivals) note(old, pod *apiv1.Pod) {
	step := 1
	switch was, is := a.counts(old), a.counts(pod); {
	case was == is:
		return
	case was:
		pod, step = old, -1
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.queue) < mostQueued {
		a.queue = append(a.queue, change{pod: pod, at: time.Now(), step: step, before: a.pods})
	}
	a.pods += step
}

// recent takes in the queue. It returns the spells of the last day, oldest first, and the number of pods now.
func (a *arrivals) recent() ([]spell, int) {
	a.mu.Lock()
	queue, pods := a.queue, a.pods
	a.queue = nil
	a.mu.Unlock()
	for _, c := range queue {
		if a.close(c.at); a.open == nil {
			a.open, a.first = map[string]*influx{}, c
		}
		shape, sample := shapeOf(c.pod)
		in := cmp.Or(a.open[shape], &influx{shape: shape, sample: sample})
		in.net, in.most = in.net+c.step, max(in.most, in.net+c.step)
		a.open[shape] = in
	}
	a.close(time.Now())
	a.spells = slices.DeleteFunc(a.spells, func(s spell) bool { return time.Since(s.began) > recall })
	return a.spells, pods
}

// close ends the open spell if its time is up by then.
func (a *arrivals) close(then time.Time) {
	if a.open == nil || then.Sub(a.first.at) < spellLasts {
		return
	}
	s, came, went := spell{began: a.first.at}, 0, 0
	for _, in := range slices.SortedFunc(maps.Values(a.open), func(x, y *influx) int {
		return cmp.Or(y.most-x.most, cmp.Compare(x.shape, y.shape))
	}) {
		came, went = came+in.most, went+max(-in.net, 0)
		if in.most > 0 && len(s.influx) < mostShapes {
			s.influx = append(s.influx, *in)
		}
	}
	// A change by over half needs other nodes under any autoscaler, and says nothing about room.
	if moved := max(came, went); moved > 0 && 2*moved <= a.first.before {
		a.spells = append(a.spells, s)
	}
	a.open = nil
}
