package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// batchWindow lets removals gather: the core deletes a group's nodes side by side, with one call for each.
const batchWindow = 100 * time.Millisecond

// removal is one call to Backend.Remove, shared by all who asked in time.
type removal struct {
	providerIDs []string
	force       bool
	// done is closed once gone and err are set.
	done chan struct{}
	gone []string
	err  error
}

// Remove terminates instances of a group and withdraws placeholders. Those already gone are no error.
// Unless forced, it refuses to take the group below its minimum.
func (m *Manager) Remove(ctx context.Context, id string, providerIDs []string, force bool) error {
	if err := m.remove(ctx, id, providerIDs, force); err != nil {
		return fmt.Errorf("removing nodes of group %s: %w", id, err)
	}
	return nil
}

func (m *Manager) remove(ctx context.Context, id string, providerIDs []string, force bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	g, err := m.lookup(id)
	if err != nil {
		return err
	}
	machines, err := m.admit(g, providerIDs, force)
	if err != nil || len(machines) == 0 {
		return err
	}

	for _, providerID := range machines {
		g.leaving[Key(providerID)]++
	}
	first := g.batches[force] == nil
	if first {
		g.batches[force] = &removal{force: force, done: make(chan struct{})}
	}
	batch := g.batches[force]
	batch.providerIDs = append(batch.providerIDs, machines...)
	m.unlocked(func() {
		if first {
			m.flush(ctx, g, batch)
		}
		<-batch.done
	})

	for _, providerID := range machines {
		key := Key(providerID)
		if g.leaving[key]--; g.leaving[key] == 0 {
			delete(g.leaving, key)
		}
		if !slices.Contains(batch.gone, providerID) {
			err = cmp.Or(batch.err, errors.New("the cloud did not confirm the removal"))
		}
	}
	return err
}

// admit withdraws the placeholders among providerIDs, and returns the machines that are left to terminate.
func (m *Manager) admit(g *group, providerIDs []string, force bool) ([]string, error) {
	if slices.ContainsFunc(providerIDs, isPlaceholder) {
		// No minimum applies: a placeholder that cannot be deleted would come back in every loop.
		m.withdraw(g, len(providerIDs), func(s slot) bool { return slices.Contains(providerIDs, s.providerID) })
	}

	snapshot := m.Snapshot()
	var machines []string
	fewer := map[string]bool{}
	for _, providerID := range providerIDs {
		switch view, instance := snapshot.Lookup(providerID); {
		case isPlaceholder(providerID) || snapshot.Gone(providerID):
		case Key(providerID) == "":
			return nil, errors.New("a node has no provider ID")
		case view == nil:
			// It has left the listing, but only the backend can tell whether it is gone.
			machines = append(machines, providerID)
		case view.ID != g.ID:
			return nil, fmt.Errorf("%s belongs to group %s", providerID, view.ID)
		default:
			machines = append(machines, providerID)
			fewer[Key(instance.ProviderID)] = true
		}
	}
	if force || len(fewer) == 0 {
		return machines, nil
	}

	view := snapshot.Group(g.ID)
	left := 0
	for _, instance := range view.Instances {
		if key := Key(instance.ProviderID); instance.State != Deleting && !fewer[key] && g.leaving[key] == 0 {
			left++
		}
	}
	if left < view.Min {
		return nil, fmt.Errorf("that would leave %d, below the minimum of %d", left, view.Min)
	}
	return machines, nil
}

// flush sends a batch, which stays open to newcomers until it is its turn to write.
func (m *Manager) flush(ctx context.Context, g *group, batch *removal) {
	defer close(batch.done)
	seal := func() {
		if g.batches[batch.force] == batch {
			delete(g.batches, batch.force)
		}
	}
	sleep(ctx, batchWindow)
	batch.err = m.write(ctx, g, func(ctx context.Context, view *View) (err error) {
		seal()
		slices.Sort(batch.providerIDs)
		m.unlocked(func() {
			batch.gone, err = g.source.Remove(ctx, view.ID, slices.Compact(batch.providerIDs), batch.force)
		})
		m.markDeleting(g, batch.gone)
		return err
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	seal()
}

func (m *Manager) markDeleting(g *group, providerIDs []string) {
	gone := make(map[string]bool, len(providerIDs))
	for _, providerID := range providerIDs {
		gone[Key(providerID)] = true
	}
	for i, instance := range g.Instances {
		if key := Key(instance.ProviderID); gone[key] {
			g.Instances[i].State = Deleting
			m.terminated[key] = time.Now()
		}
	}
}
