package manager

// Queuer is a Tidier whose writes may leave work that cannot wait for the next full listing.
type Queuer interface {
	// Queued is the group's Group.Queued as of now. It makes no call.
	Queued(group string) bool
}

// noteQueued has a group watched from the write that queues it. The caller holds m.mu.
func (g *group) noteQueued() {
	if queuer, ok := g.source.Backend.(Queuer); ok && !g.Queued && queuer.Queued(g.ID) {
		g.Queued = true
		g.source.nudge()
	}
}
