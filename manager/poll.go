package manager

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

const (
	// listEvery is the time between full listings.
	listEvery = 30 * time.Second
	// Groups that await machines are listed sooner: at first after watchFirst, then less and less often.
	watchFirst = 500 * time.Millisecond
	watchLast  = 10 * time.Second
	// doubtLasts is the core's wait before it buys for the pods of a lost node.
	doubtLasts = 2 * time.Second
	// watchQueued is the pause for a group whose writes wait.
	watchQueued = 5 * time.Second
	// watchPerGroup spaces those listings out when many groups wait, as each costs a call of its own.
	watchPerGroup = 200 * time.Millisecond
	// A failed listing is retried after up to twice these pauses.
	retryFirst = time.Second
	retryLast  = 15 * time.Second
	// logErrorEvery keeps a lasting failure, whose cause may change, in sight.
	logErrorEvery = time.Minute
)

// source is a backend and the state of its listings. Manager.mu guards the fields that change.
type source struct {
	Backend
	// wake tells the poller that a write has left it something to do.
	wake     chan struct{}
	listedAt time.Time
	err      error
	loggedAt time.Time
	findings []finding.Finding
}

func (s *source) stale() bool { return time.Since(s.listedAt) > MaxAge }

func (s *source) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// poll keeps one backend's groups fresh. It calls started once they are loaded, or sure not to be.
func (m *Manager) poll(ctx context.Context, s *source, started func()) {
	var only []string
	pause := retryFirst
	for ctx.Err() == nil {
		err := m.list(ctx, s, only)
		if err == nil || errors.Is(err, ErrMisconfigured) {
			started()
		}
		if err != nil {
			sleep(ctx, wait.Jitter(pause, 1))
			only, pause = nil, min(2*pause, retryLast)
			continue
		}
		pause = retryFirst
		if len(only) == 0 {
			m.settle(ctx, s, afterFullListing)
		} else {
			m.settle(ctx, s, afterWatching)
		}
		only = m.awaitListing(ctx, s)
	}
}

// awaitListing sleeps until a listing is due, and returns the groups that it should cover: none for all.
func (m *Manager) awaitListing(ctx context.Context, s *source) []string {
	due := s.listedAt.Add(listEvery)
	var only []string
	for {
		if watched, pause := m.watched(s); len(watched) > 0 {
			if soon := time.Now().Add(pause); soon.Before(due) {
				due, only = soon, watched
			} else if only != nil {
				only = watched
			}
		}
		select {
		case <-s.wake:
			m.settle(ctx, s, afterWrite)
		case <-time.After(time.Until(due)):
			return only
		case <-ctx.Done():
			return nil
		}
	}
}

// Doubt has the group of a machine that may have ended watched for a moment. It ignores those known to have.
func (m *Manager) Doubt(providerID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if view, instance := m.Snapshot().Lookup(providerID); view != nil && instance.State != Deleting {
		g := m.groups[view.ID]
		g.doubted = time.Now()
		g.source.nudge()
	}
}

// watched returns the groups that await machines or writes, or are in doubt, and how soon to look at them.
func (m *Manager) watched(s *source) ([]string, time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var ids []string
	pause := watchLast
	for id, g := range m.groups {
		since := g.awaitedSince()
		if time.Since(g.doubted) < doubtLasts {
			since = g.doubted
		}
		if g.source != s || since.IsZero() && !g.Queued {
			continue
		}
		ids = append(ids, id)
		if g.Queued {
			pause = min(pause, watchQueued)
		}
		if !since.IsZero() {
			pause = min(pause, max(time.Since(since)/4, watchFirst))
		}
	}
	slices.Sort(ids)
	return ids, max(pause, time.Duration(len(ids))*watchPerGroup)
}

func (m *Manager) list(ctx context.Context, s *source, only []string) error {
	m.mu.Lock()
	began := m.clock
	m.mu.Unlock()

	callCtx, cancel := context.WithTimeout(ctx, listTimeout)
	listing, err := s.List(callCtx, only)
	cancel()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.publish()
	switch logger := klog.FromContext(ctx); {
	case err != nil && (s.err == nil || time.Since(s.loggedAt) >= logErrorEvery):
		s.loggedAt = time.Now()
		logger.Error(err, "Cannot list node groups; retrying", "backend", s.Name())
	case err == nil && s.err != nil:
		logger.Info("Listing node groups works again", "backend", s.Name())
	}
	if s.err = err; err == nil {
		m.apply(klog.FromContext(ctx), s, listing, only, began)
	}
	return err
}

// apply takes in a listing that began at the given clock.
func (m *Manager) apply(logger klog.Logger, s *source, listing Listing, only []string, began uint64) {
	if len(only) == 0 {
		s.listedAt, s.findings = time.Now(), slices.Clone(listing.Findings)
	}
	listed := make(map[string]bool, len(listing.Groups))
	for _, l := range listing.Groups {
		listed[l.ID] = true
		g := m.groups[l.ID]
		if g == nil {
			g = newGroup(s)
			m.groups[l.ID] = g
			logger.Info("Found node group", "nodeGroupId", l.ID, "min", l.Min, "max", l.Max, "instances", len(l.Instances))
		}
		switch {
		case g.source != s:
			s.findings = append(s.findings, duplicateFinding(l.ID, g.source, s))
		case !g.writing && g.written <= began:
			m.adopt(g, l)
		}
	}
	asked := sets.New(only...)
	for id, g := range m.groups {
		if g.source == s && !listed[id] && !g.writing && (len(only) == 0 || asked.Has(id)) {
			delete(m.groups, id)
			logger.Info("Node group is gone, or no longer selected", "nodeGroupId", id)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
