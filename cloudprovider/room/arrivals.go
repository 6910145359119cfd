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
)

// arrivals remembers when the cluster gained and lost pods. It follows the informer, as a walk over all pods in each
// loop would cost more than the rest of the provider.
type arrivals struct {
	// cutoff is the priority below which the core buys nothing for a pod.
	cutoff int

	mu   sync.Mutex
	pods int
	// open is by shape. It has the spell that began at since, when there were so many pods before.
	open   map[string]*influx
	since  time.Time
	before int
	spells []spell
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
	shape, sample := shapeOf(pod)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.close(); a.open == nil {
		a.open, a.since, a.before = map[string]*influx{}, time.Now(), a.pods
	}
	in := cmp.Or(a.open[shape], &influx{shape: shape, sample: sample})
	in.net, in.most = in.net+step, max(in.most, in.net+step)
	a.open[shape], a.pods = in, a.pods+step
}

// close ends the open spell if its time is up, and forgets the old ones.
func (a *arrivals) close() {
	a.spells = slices.DeleteFunc(a.spells, func(s spell) bool { return time.Since(s.began) > recall })
	if a.open == nil || time.Since(a.since) < spellLasts {
		return
	}
	s, came, went := spell{began: a.since}, 0, 0
	for _, in := range slices.SortedFunc(maps.Values(a.open), func(x, y *influx) int {
		return cmp.Or(y.most-x.most, cmp.Compare(x.shape, y.shape))
	}) {
		came, went = came+in.most, went+max(-in.net, 0)
		if in.most > 0 && len(s.influx) < mostShapes {
			s.influx = append(s.influx, *in)
		}
	}
	// A change by over half needs other nodes under any autoscaler, and says nothing about room.
	if change := max(came, went); change > 0 && 2*change <= a.before && time.Since(s.began) <= recall {
		a.spells = append(a.spells, s)
	}
	a.open = nil
}

// recent returns the spells of the last day, oldest first, and the number of pods now.
func (a *arrivals) recent() (spells []spell, pods int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.close()
	return slices.Clone(a.spells), a.pods
}
