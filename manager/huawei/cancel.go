package huawei

import (
	"context"
	"errors"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Cancel implements manager.Backend.
//
// Lowering the desired count races with the cloud's next attempt to launch. If that wins, the cloud has a machine too
// many, and removes its oldest. So the count is lowered only in a group that is empty, or whose machines are all
// protected.
func (b *Backend) Cancel(ctx context.Context, group string, n int) (int, error) {
	l, err := b.refresh(ctx, group)
	if groupGone(err) {
		return n, nil
	}
	if err != nil {
		return 0, err
	}
	var before *reading
	b.locked(func() { n, before, err = l.withdraw(n) })
	switch {
	case err != nil || n == 0:
		return 0, err
	case before != nil:
		return b.cancelProtected(ctx, l, before, n)
	}
	if err := b.advance(ctx, l); errors.Is(err, errResize) {
		return 0, err
	}
	return n, nil
}

// withdraw returns how many of n machines can be withdrawn now. It has done so, unless it also returns a reading,
// whose machines need protection first.
func (l *ledger) withdraw(n int) (int, *reading, error) {
	r := l.reading
	joining := r.count(func(m machine) bool { return m.counted() && m.id == "" })
	if n = min(n, l.unfilled()-joining); n <= 0 {
		return 0, nil, nil
	}
	switch n = min(n, l.target()-r.Min); {
	case n <= 0:
		return 0, nil, &manager.UnsafeError{Reason: "the group is at its minimum size", Remedy: "lower the group's minimum"}
	case len(r.machines) == 0:
	case l.change > 0:
		n = min(n, l.change)
	case slices.ContainsFunc(r.machines, machine.standby):
		return 0, nil, &manager.UnsafeError{
			Reason: "the group has instances on standby, which its desired count may include", Remedy: "take them off standby, or out of the group",
		}
	case !l.idle():
		return 0, nil, nil
	default:
		return n, r, nil
	}
	l.change -= n
	return n, nil, nil
}

// idle reports whether the reading is the whole truth, and nothing is about to change.
func (l *ledger) idle() bool {
	return l.reading.still() && l.pending() == nil && l.change == 0 && len(l.leaving) == 0
}

func (b *Backend) cancelProtected(ctx context.Context, l *ledger, before *reading, n int) (int, error) {
	if protected, err := b.protect(ctx, l, before); !protected {
		return 0, err
	}
	if _, err := b.refresh(ctx, before.id); err != nil {
		return 0, err
	}
	var unchanged bool
	b.locked(func() {
		unchanged = l.idle() && l.reading.desired == before.desired &&
			slices.EqualFunc(l.reading.machines, before.machines, func(a, b machine) bool { return a.id == b.id })
	})
	if !unchanged {
		return 0, nil
	}
	// It is never queued: by its turn, a machine without protection may have come.
	w := &write{from: before.desired, to: before.desired - n}
	_, err := b.record(l, w, w.from, b.send(ctx, before.id, w))
	defer b.lock()()
	if l.last != w {
		return 0, err
	}
	return n, nil
}
