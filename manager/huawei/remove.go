package huawei

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Remove implements manager.Backend. It sends one batch if the group is free, and leaves the rest to Tidy.
func (b *Backend) Remove(ctx context.Context, group string, providerIDs []string, force bool) ([]string, error) {
	l, err := b.refresh(ctx, group)
	if groupGone(err) {
		return providerIDs, nil
	}
	if err != nil {
		return nil, err
	}
	var errs []error
	b.locked(func() {
		for _, m := range l.reading.machines {
			if m.id != "" && slices.ContainsFunc(providerIDs, func(id string) bool { return manager.Key(id) == m.id }) {
				errs = append(errs, l.admit(m, force))
			}
		}
	})
	errs = append(errs, b.advance(ctx, l))

	defer b.lock()()
	stays := map[string]bool{}
	for _, m := range l.reading.machines {
		stays[m.id] = !m.removing() && !l.leaving[m.id]
	}
	return slices.DeleteFunc(slices.Clone(providerIDs), func(id string) bool { return stays[manager.Key(id)] }), errors.Join(errs...)
}

// admit puts a machine in the queue.
func (l *ledger) admit(m machine, force bool) error {
	limits := l.limits()
	switch {
	case m.removing() || l.leaving[m.id]:
		return nil
	case m.manual:
		return fmt.Errorf("%s was added to the group by hand, and removal would leave it running", m.id)
	case m.state != inService:
		// It is not queued, as it could become a busy node while it waits.
		return fmt.Errorf("%s is %s, and only an instance in service can be removed", m.id, m.state)
	case !force && l.staying() <= limits.Min:
		return fmt.Errorf("the group needs %s for its minimum of %d", m.id, limits.Min)
	case l.target() <= limits.Min && l.target()+l.waiting() >= limits.Max:
		return fmt.Errorf("the group needs %s for its minimum of %d, and its maximum leaves no room to replace it first", m.id, limits.Min)
	case l.target() <= limits.Min:
		// The cloud never goes below the minimum, so the replacement comes first.
		l.change++
	}
	if len(l.leaving) == 0 {
		l.progressAt, l.narrowedAt = time.Now(), time.Time{}
	}
	l.leaving[m.id] = true
	return nil
}
