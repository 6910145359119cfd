package gke

import (
	"maps"
	"slices"
	"time"
)

// refusedFor is how long a refusal is believed.
const refusedFor = 5 * time.Minute

// cache holds things that never change, for as long as they are asked for.
type cache[K comparable, V any] map[K]*cached[V]

type cached[V any] struct {
	value V
	err   error
	at    time.Time
}

// fill loads the keys of wanted that it lacks, side by side, and forgets all others. wanted says how to load each.
func (c *cache[K, V]) fill(wanted map[K]func() (V, error)) {
	next := make(cache[K, V], len(wanted))
	for key := range wanted {
		if known := (*c)[key]; known != nil && (known.err == nil || !transient(known.err) && time.Since(known.at) < refusedFor) {
			next[key] = known
			delete(wanted, key)
		} else {
			next[key] = &cached[V]{at: time.Now()}
		}
	}
	each(slices.Collect(maps.Keys(wanted)), func(key K) { next[key].value, next[key].err = wanted[key]() })
	*c = next
}
