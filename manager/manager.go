package manager

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

const (
	// MaxAge is how long a backend's last listing stays good enough to act on. After that its groups keep
	// their size until it answers again.
	MaxAge = 5 * time.Minute
	// SoldOutFor is how long a pool that had no capacity is avoided.
	SoldOutFor = 3 * time.Minute

	listTimeout  = 2 * time.Minute
	writeTimeout = 30 * time.Second
	// startPatience is how long a silent backend may keep those that answered from starting.
	startPatience = 30 * time.Second
)

// Options configures a Manager.
type Options struct {
	Backends []Backend
	// Tags returns tags that override a group's own. It may be nil.
	Tags func(group string) map[string]string
	// ReadOnly forbids every write to a cloud.
	ReadOnly bool
}

// Manager serves the groups of its backends from memory, and changes their sizes.
type Manager struct {
	opts     Options
	snapshot atomic.Pointer[Snapshot]
	stop     context.CancelFunc
	pollers  sync.WaitGroup

	// mu guards everything below, and the groups and sources. It is never held across a call to a cloud.
	mu      sync.Mutex
	sources []*source
	groups  map[string]*group
	builder *templates.Builder
	// followers are told of each snapshot.
	followers []func(*Snapshot)
	// clock ticks at the end of each write, so that a listing can tell which writes it may have missed.
	clock        uint64
	placeholders uint64
	soldOut      map[pricing.Pool]time.Time
	// terminated holds, by instance key, when a machine was last seen on its way out.
	terminated map[string]time.Time
}

// New lists the backends, and keeps doing so in the background until ctx ends or Close is called.
//
// It returns once the groups are known, because the core uses them before its first refresh. It waits out
// throttling and outages, and fails only when every backend is misconfigured, or one fatally so.
func New(ctx context.Context, opts Options) (*Manager, error) {
	if len(opts.Backends) == 0 {
		return nil, errors.New("no backend is configured")
	}
	m := &Manager{
		opts:       opts,
		groups:     map[string]*group{},
		builder:    templates.NewBuilder(templates.Options{}),
		soldOut:    map[pricing.Pool]time.Time{},
		terminated: map[string]time.Time{},
	}
	for _, backend := range opts.Backends {
		m.sources = append(m.sources, &source{Backend: backend, wake: make(chan struct{}, 1)})
	}
	m.publish()

	ctx, m.stop = context.WithCancel(ctx)
	started := make(chan error, len(m.sources))
	for _, s := range m.sources {
		m.pollers.Go(func() { m.poll(ctx, s, sync.OnceFunc(func() { started <- s.err })) })
	}
	if err := awaitStart(ctx, started, len(m.sources)); err != nil {
		m.Close()
		return nil, fmt.Errorf("loading node groups: %w", err)
	}
	return m, nil
}

// awaitStart waits for n verdicts, or for startPatience after the first good one.
func awaitStart(ctx context.Context, verdicts <-chan error, n int) error {
	var (
		refusals []error
		patience <-chan time.Time
	)
	for range n {
		select {
		case err := <-verdicts:
			if setup, ok := errors.AsType[*SetupError](err); ok && setup.Fatal {
				return err
			}
			if err != nil {
				refusals = append(refusals, err)
			} else if patience == nil {
				patience = time.After(startPatience)
			}
		case <-patience:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if len(refusals) < n {
		return nil
	}
	return errors.Join(refusals...)
}

// Close stops the background work and waits for it.
func (m *Manager) Close() {
	m.stop()
	m.pollers.Wait()
}

// Snapshot returns the current state.
func (m *Manager) Snapshot() *Snapshot {
	return m.snapshot.Load()
}
