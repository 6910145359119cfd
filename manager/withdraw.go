package manager

import (
	"context"
	"errors"

	"k8s.io/klog/v2"
)

// Withdraw gives up on at most n awaited machines, oldest first. It never touches an instance.
//
// It does not wait for the cloud, and cannot fail: the core calls it under a lock, and
// abandons its loop on an error. The request is cancelled in the background once that is safe.
func (m *Manager) Withdraw(id string, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if g := m.groups[id]; g != nil {
		m.withdraw(g, n, func(slot) bool { return true })
	}
}

func (m *Manager) withdraw(g *group, n int, match func(slot) bool) {
	if requested := g.dropSlots(n, match); requested > 0 {
		g.standing += requested
		g.unsafe = nil
		g.source.nudge()
	}
	m.publish()
}

// occasion is what the poller has just done or heard of.
type occasion int

const (
	afterWrite occasion = iota
	afterWatching
	afterFullListing
)

// settle makes the writes that nobody waits for. What the backend has called unsafe is tried again, and groups that
// are not Queued are tidied, only after a full listing.
func (m *Manager) settle(ctx context.Context, s *source, when occasion) {
	type chore struct {
		group *group
		id    string
		do    func(context.Context, *View) error
	}
	var chores []chore
	m.mu.Lock()
	for id, g := range m.groups {
		if g.source != s || m.opts.ReadOnly {
			continue
		}
		if tidier, ok := s.Backend.(Tidier); ok && (when == afterFullListing && g.Untidy || when != afterWrite && g.Queued) {
			chores = append(chores, chore{g, id, func(ctx context.Context, _ *View) (err error) {
				m.unlocked(func() { err = tidier.Tidy(ctx, id) })
				return err
			}})
		}
		if g.standing > 0 && (when == afterFullListing || when == afterWrite && g.unsafe == nil) {
			chores = append(chores, chore{g, id, func(ctx context.Context, _ *View) error { return m.cancel(ctx, g) }})
		}
	}
	m.mu.Unlock()

	for _, c := range chores {
		if err := m.write(ctx, c.group, c.do); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).V(2).Info("Cannot settle node group yet", "nodeGroupId", c.id, "err", err)
		}
	}
}

func (m *Manager) cancel(ctx context.Context, g *group) (err error) {
	id, n := g.ID, g.standing
	if n == 0 {
		return nil
	}
	m.unlocked(func() { n, err = g.source.Cancel(ctx, id, n) })
	g.standing -= n
	if err == nil {
		g.unsafe = nil
	} else if errors.As(err, &g.unsafe) {
		return nil
	}
	return err
}
