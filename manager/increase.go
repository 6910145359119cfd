package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Increase adds machines to a group. Those that the cloud refuses stay in its target size, as failed
// placeholders, until they are removed.
func (m *Manager) Increase(ctx context.Context, id string, request Request) error {
	m.mu.Lock()
	g, err := m.lookup(id)
	m.mu.Unlock()
	if err == nil {
		err = m.write(ctx, g, func(ctx context.Context, view *View) error { return m.increase(ctx, g, view, request) })
		g.source.nudge()
	}
	if err != nil {
		return fmt.Errorf("growing group %s by %d: %w", id, request.Count, err)
	}
	return nil
}

func (m *Manager) increase(ctx context.Context, g *group, view *View, request Request) error {
	switch {
	case request.Count <= 0:
		return errors.New("the increase must be positive")
	case view.Target+request.Count > view.Max:
		return fmt.Errorf("it has %d machines and a maximum of %d", view.Target, view.Max)
	}

	// What the cloud still owes is used up first. It may come in any zone, so it cannot meet a zonal request.
	reused := 0
	if request.Zone == "" {
		reused = min(g.standing, request.Count)
	}
	request.Count -= reused

	var (
		launched Launched
		err      error
	)
	if request.Count > 0 {
		m.unlocked(func() { launched, err = g.source.Launch(ctx, view.ID, request) })
	}
	if errors.Is(err, ErrCannotChooseZone) {
		// An error would back the group off for every pod. The next loop plans without zones.
		g.ChoosesZone = false
		return nil
	}
	if err != nil {
		return err
	}

	g.standing -= reused
	g.Instances = slices.Concat(g.Instances, launched.Instances)
	m.addSlots(g, reused+launched.Unfilled, slot{})
	if refused := request.Count - len(launched.Instances) - launched.Unfilled; refused > 0 {
		if launched.Failure == nil {
			launched.Failure = &Failure{Class: Capacity, Message: "fewer machines came than were asked for", At: time.Now()}
		}
		m.addSlots(g, refused, slot{refused: true, failure: launched.Failure})
	}
	if launched.Failure != nil {
		m.noteFailure(g, launched.Failure)
	}
	return nil
}
