package sim

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/reference"
)

// Event is a Kubernetes event from the autoscaler, with its repeats counted.
type Event struct {
	// Kind and Name identify the object that the event is about.
	Kind, Name            string
	Type, Reason, Message string
	First                 time.Time
	Count                 int
}

// eventLog keeps events itself, as the core's recorder drops them when its client is a fake.
type eventLog struct {
	mu     sync.Mutex
	events []Event
	// index is keyed by events with no First and no Count.
	index map[Event]int
}

// recorder is one process's way into the log.
type recorder struct {
	log   *eventLog
	alive func() bool
}

func (r recorder) Event(object runtime.Object, eventType, reason, message string) {
	about, err := reference.GetReference(scheme.Scheme, object)
	if err != nil || !r.alive() {
		// The real recorder drops such an event too.
		return
	}
	event := Event{Kind: about.Kind, Name: about.Name, Type: eventType, Reason: reason, Message: message}
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	i, seen := r.log.index[event]
	if !seen {
		i = len(r.log.events)
		r.log.index[event] = i
		event.First = time.Now()
		r.log.events = append(r.log.events, event)
	}
	r.log.events[i].Count++
}

func (r recorder) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	r.Event(object, eventType, reason, fmt.Sprintf(format, args...))
}

func (r recorder) AnnotatedEventf(object runtime.Object, _ map[string]string, eventType, reason, format string, args ...any) {
	r.Eventf(object, eventType, reason, format, args...)
}
