package gke

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/internal/recent"
)

// lagLimit is the longest that reads are taken to lag a write.
const lagLimit = 2 * time.Minute

// entry is our last write to one machine.
type entry struct {
	removed bool
	// doubtful marks a write that got no answer. Listings leave it to the cloud, and writes assume the worst.
	doubtful bool
}

// ledger holds one group's recent writes, by the machine's name. Backend.mu guards it.
type ledger struct{ *recent.Writes[entry] }

func (b *Backend) ledger(id string) *ledger {
	if b.ledgers[id] == nil {
		b.ledgers[id] = &ledger{recent.New[entry](lagLimit)}
	}
	return b.ledgers[id]
}

func (l *ledger) entries() entries { return maps.Collect(l.All()) }

// caughtUp forgets the launches that members show.
func (l *ledger) caughtUp(members []member) {
	for _, m := range members {
		if e, found := l.Get(m.name); found && !e.removed {
			l.Delete(m.name)
		}
	}
}

type entries map[string]entry

// over gives members as they will be read once the reads have caught up.
func (es entries) over(members []member) []member {
	if len(es) == 0 {
		return members
	}
	unlisted := maps.Clone(es)
	current := make([]member, 0, len(members))
	for _, m := range members {
		delete(unlisted, m.name)
		if e := es[m.name]; e.removed && !e.doubtful {
			if m.state == 0 {
				continue
			}
			m.state = manager.Deleting
		}
		current = append(current, m)
	}
	for _, name := range slices.Sorted(maps.Keys(unlisted)) {
		if e := es[name]; !e.removed && !e.doubtful {
			current = append(current, member{name: name})
		}
	}
	return current
}
