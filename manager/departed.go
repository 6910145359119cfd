package manager

import (
	"context"
	"errors"
	"slices"
)

// NodeKeeper is a Backend for self-built clusters, where no cloud controller may be there to delete Nodes.
type NodeKeeper interface {
	// Deleted returns those of the provider IDs whose machines are sure to be gone, also beside an error. It is asked
	// only about machines that are in no group, and never writes.
	Deleted(ctx context.Context, providerIDs []string) ([]string, error)
}

// KeepsNodes reports whether any backend is a NodeKeeper.
func (m *Manager) KeepsNodes() bool {
	return slices.ContainsFunc(m.opts.Backends, func(backend Backend) bool {
		_, keeps := backend.(NodeKeeper)
		return keeps
	})
}

// Deleted returns those of the provider IDs whose Nodes are ours to delete. A read-only process has none.
func (m *Manager) Deleted(ctx context.Context, providerIDs []string) (deleted []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for _, backend := range m.opts.Backends {
		if keeper, keeps := backend.(NodeKeeper); keeps && !m.opts.ReadOnly {
			ids, failure := keeper.Deleted(ctx, providerIDs)
			deleted, err = append(deleted, ids...), errors.Join(err, failure)
		}
	}
	return deleted, err
}
