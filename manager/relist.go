package manager

import "context"

// Relist lists one group now, for a caller that knows it to have changed. It is only for a backend in memory, as the
// listing may overlap another.
func (m *Manager) Relist(ctx context.Context, id string) error {
	m.mu.Lock()
	g, err := m.lookup(id)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	return m.list(ctx, g.source, []string{id})
}
