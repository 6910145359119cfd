package describe

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// moving is the lifetime of an answer that can change while the group does not, and lasting that of one that
	// changes only by deletion.
	moving  = 50 * time.Second
	lasting = 24 * time.Hour

	firstRetry = 4 * time.Second
	// slowestRetry is for a fault that should pass, and slowestRecheck for one that somebody has to fix.
	slowestRetry   = 2 * time.Minute
	slowestRecheck = 10 * time.Minute

	// A load waits firstPatience for answers never asked for before. For the rest it waits leastPatience, and
	// longer, up to mostPatience, only after that has proved too short.
	firstPatience = 10 * time.Second
	leastPatience = 2 * time.Second
	mostPatience  = 8 * time.Second

	callsAtOnce = 24
)

// news is what a listing shows about a group, and so how far to trust the moving answers behind it.
type news int

const (
	quiet news = iota
	// growing puts an expired answer first in line for the budget.
	growing
	// edited has it read again at once.
	edited
)

// answer is what AWS said about one key.
type answer[V any] struct {
	value    V
	lifetime time.Duration
	// extraCalls is how many calls beyond the first it took.
	extraCalls int
}

// entry is the last good answer for a key, and how the latest attempt to read it went.
type entry[V any] struct {
	answer[V]
	known    bool
	err      error
	verdict  verdict
	failures int

	due, used time.Time
	// suspect is set, until AWS answers, when there is reason to think that the answer has changed.
	suspect bool
	// asked and queued are the rounds in which the entry was last needed and last loaded.
	asked, queued int
}

// awaited reports whether there is no answer yet, and one can be expected.
func (e *entry[V]) awaited() bool { return !e.known && e.verdict == undecided }

func (e *entry[V]) denied() bool { return e.verdict == forbidden }

// doubt has the entry loaded as soon as it is asked for, whatever the budget.
func (e *entry[V]) doubt() { e.suspect, e.due = true, time.Time{} }

// loader is a cache, whatever its keys and values.
type loader interface {
	// begin starts a round, in which each entry is loaded at most once.
	begin()
	// refreshOldest queues the longest expired entry that this round needs, and returns the calls that it will cost.
	refreshOldest() int
	pending() bool
	// load reads what is queued. It touches no other cache.
	load(ctx context.Context)
	forget()
	// deniedAction is the cache's IAM action if some entry is refused for the lack of it.
	deniedAction() string
}

// cache holds the answers to one kind of call.
type cache[K comparable, V any] struct {
	action string
	// batch is how many keys one fetch may take. A key that fetch leaves out does not exist.
	batch int
	fetch func(context.Context, []K) (map[K]answer[V], error)

	entries  map[K]*entry[V]
	round    int
	queue    []K
	expired  []K
	patience time.Duration
}

func newCache[K comparable, V any](action string, batch int, fetch func(context.Context, []K) (map[K]answer[V], error)) *cache[K, V] {
	return &cache[K, V]{action: action, batch: batch, fetch: fetch, entries: map[K]*entry[V]{}, patience: leastPatience}
}

// newSingleCache is for a call that takes one key.
func newSingleCache[K comparable, V any](action string, fetch func(context.Context, K) (answer[V], error)) *cache[K, V] {
	return newCache(action, 1, func(ctx context.Context, keys []K) (map[K]answer[V], error) {
		a, err := fetch(ctx, keys[0])
		return map[K]answer[V]{keys[0]: a}, err
	})
}

// get returns what is known about key, and notes whether it needs loading.
func (c *cache[K, V]) get(key K, n news) *entry[V] {
	e := c.entries[key]
	if e == nil {
		e = &entry[V]{}
		c.entries[key] = e
	}
	if n == edited && e.queued != c.round && e.lifetime <= moving && !e.denied() {
		e.doubt()
	}
	now := time.Now()
	switch {
	case e.queued == c.round, now.Before(e.due):
	case e.suspect, e.awaited():
		c.enqueue(key)
	default:
		if n == growing {
			e.due = time.Time{}
		}
		if e.asked != c.round {
			c.expired = append(c.expired, key)
		}
	}
	e.asked, e.used = c.round, now
	return e
}

func (c *cache[K, V]) enqueue(key K) {
	c.entries[key].queued = c.round
	c.queue = append(c.queue, key)
}

func (c *cache[K, V]) begin() {
	c.round++
	c.expired = c.expired[:0]
}

func (c *cache[K, V]) refreshOldest() (calls int) {
	c.expired = slices.DeleteFunc(c.expired, func(key K) bool { return c.entries[key].queued == c.round })
	slices.SortStableFunc(c.expired, func(a, b K) int { return c.entries[a].due.Compare(c.entries[b].due) })
	for _, key := range c.expired[:min(c.batch, len(c.expired))] {
		c.enqueue(key)
		calls = max(calls, 1+c.entries[key].extraCalls)
	}
	return calls
}

func (c *cache[K, V]) pending() bool { return len(c.queue) > 0 }

func (c *cache[K, V]) load(ctx context.Context) {
	patience := c.patience
	if slices.ContainsFunc(c.queue, func(key K) bool { return !c.entries[key].known && c.entries[key].err == nil }) {
		patience = firstPatience
	}
	// One silent service must leave time for the loads that follow, and for the caller.
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/2)
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	batches := slices.Collect(slices.Chunk(c.queue, c.batch))
	answers, errs := make([]map[K]answer[V], len(batches)), make([]error, len(batches))
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for i, keys := range batches {
		calls.Go(func() error {
			if errs[i] = ctx.Err(); errs[i] == nil {
				answers[i], errs[i] = c.fetch(ctx, keys)
			}
			return nil
		})
	}
	_ = calls.Wait() // each call's error is in errs
	c.patience = min(max(2*time.Since(start), leastPatience), mostPatience)

	allowed := false
	for i, keys := range batches {
		for _, key := range keys {
			e := c.entries[key]
			allowed = allowed || errs[i] == nil && e.denied()
			a, found := answers[i][key]
			switch {
			case errs[i] != nil:
				e.fail(errs[i])
			case !found:
				e.fail(errNotFound)
			default:
				e.answer, e.known, e.due = a, true, after(a.lifetime)
				e.err, e.verdict, e.failures, e.suspect = nil, undecided, 0, false
			}
		}
	}
	c.queue = nil
	for _, e := range c.entries {
		// Once the policy has been fixed for one entry, the rest need not wait for the budget.
		if allowed && e.denied() {
			e.doubt()
		}
	}
}

func (e *entry[V]) fail(err error) {
	// A passing fault says nothing against an earlier refusal, and must not take away what was built on it. Running
	// out of patience says less than any earlier error.
	if v := judge(err); v != undecided {
		e.err, e.verdict, e.suspect = err, v, false
	} else if e.err == nil || e.verdict == undecided && !errors.Is(err, context.DeadlineExceeded) {
		e.err = err
	}
	first, slowest := firstRetry, slowestRetry
	if e.verdict != undecided {
		slowest = slowestRecheck
	}
	if e.denied() {
		first = moving
	}
	e.due = after(min(first<<min(e.failures, 10), slowest))
	e.failures++
}

func (c *cache[K, V]) forget() {
	maps.DeleteFunc(c.entries, func(_ K, e *entry[V]) bool { return time.Since(e.used) > forgetAfter })
}

func (c *cache[K, V]) deniedAction() string {
	for _, e := range c.entries {
		if e.denied() {
			return c.action
		}
	}
	return ""
}

// after is a time between d and a fifth more from now, so that entries loaded together do not expire together.
func after(d time.Duration) time.Time {
	return time.Now().Add(d + rand.N(d/5+1))
}
