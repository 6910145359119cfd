package wire

import (
	"slices"
	"time"
)

// longestLag is how far back a History reaches.
const longestLag = 10 * time.Minute

// History holds the states that something has been in, for reads that lag. It is not safe for concurrent use.
type History[T any] struct{ states []state[T] }

type state[T any] struct {
	since time.Time
	value T
}

// Record adds the newest state. The value must not change afterwards.
func (h *History[T]) Record(since time.Time, value T) {
	h.states = append(h.states, state[T]{since, value})
	for len(h.states) > 1 && since.Sub(h.states[1].since) > longestLag {
		h.states = h.states[1:]
	}
}

// At returns the state at a moment, or the oldest one known.
func (h *History[T]) At(moment time.Time) T {
	for _, s := range slices.Backward(h.states) {
		if !s.since.After(moment) {
			return s.value
		}
	}
	return h.states[0].value
}
