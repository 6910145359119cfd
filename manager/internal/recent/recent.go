// Package recent remembers a backend's writes to single machines, for as long as the cloud's reads may lag them.
package recent

import (
	"iter"
	"maps"
	"slices"
	"time"
)

// Writes holds one value for each machine, by ID. It is not safe for concurrent use.
type Writes[T any] struct {
	lifetime time.Duration
	entries  map[string]entry[T]
}

type entry[T any] struct {
	value T
	at    time.Time
}

// New returns Writes that forget each entry after lifetime.
func New[T any](lifetime time.Duration) *Writes[T] {
	return &Writes[T]{lifetime: lifetime, entries: map[string]entry[T]{}}
}

// Put records a write as of now.
func (w *Writes[T]) Put(id string, value T) { w.entries[id] = entry[T]{value, time.Now()} }

// Delete forgets a write.
func (w *Writes[T]) Delete(id string) { delete(w.entries, id) }

// Get returns a write that has not expired.
func (w *Writes[T]) Get(id string) (value T, found bool) {
	if e, found := w.entries[id]; found && !w.expired(id, e) {
		return e.value, true
	}
	return value, false
}

// All drops the writes that have expired, and yields the others in order of ID.
func (w *Writes[T]) All() iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		maps.DeleteFunc(w.entries, w.expired)
		for _, id := range slices.Sorted(maps.Keys(w.entries)) {
			if !yield(id, w.entries[id].value) {
				return
			}
		}
	}
}

// Unlisted forgets the launches that a read has caught up with, and returns the rest.
func (w *Writes[T]) Unlisted(listed []T, id func(T) string) []T {
	for _, machine := range listed {
		w.Delete(id(machine))
	}
	var rest []T
	for _, machine := range w.All() {
		rest = append(rest, machine)
	}
	return rest
}

func (w *Writes[T]) expired(_ string, e entry[T]) bool { return time.Since(e.at) > w.lifetime }
