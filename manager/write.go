package manager

import (
	"context"
	"errors"
	"fmt"
)

var errNoGroup = errors.New("the group no longer exists, or is no longer selected")

// lookup returns a group that is still managed. The caller holds m.mu.
func (m *Manager) lookup(id string) (*group, error) {
	g := m.groups[id]
	if g == nil {
		return nil, errNoGroup
	}
	return g, nil
}

// write runs one change of a group, alone and under a deadline, and publishes the result. change is called with
// m.mu held, and makes its call to the cloud through m.unlocked.
func (m *Manager) write(ctx context.Context, g *group, change func(context.Context, *View) error) error {
	select {
	case g.gate <- struct{}{}:
		defer func() { <-g.gate }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.groups[g.ID] != g {
		return errNoGroup
	}
	view := m.view(g, m.Snapshot())
	switch {
	case m.opts.ReadOnly:
		return errors.New("this process is read-only")
	case view.ReadOnly != "":
		return fmt.Errorf("the group is left alone: %s", view.ReadOnly)
	}

	g.writing = true
	err := change(ctx, view)
	m.clock++
	g.writing, g.written = false, m.clock
	g.noteQueued()
	m.publish()
	return err
}

func (m *Manager) unlocked(call func()) {
	m.mu.Unlock()
	defer m.mu.Lock()
	call()
}
