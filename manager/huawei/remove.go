package huawei

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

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
	asked := sets.New[string]()
	for _, providerID := range providerIDs {
		asked.Insert(manager.Key(providerID))
	}
	var (
		errs         []error
		replacements int
	)
	b.locked(func() {
		before := l.change
		for _, m := range l.reading.machines {
			if m.id != "" && asked.Has(m.id) {
				errs = append(errs, l.admit(m, force))
			}
		}
		replacements = l.change - before
	})
	errs = append(errs, b.advance(ctx, l))

	defer b.lock()()
	if len(l.left(asked)) > 0 {
		// On an error the core uncordons every node of its call, so none of them may be removed later.
		w := value(l.pending())
		maps.DeleteFunc(l.leaving, func(id string, _ bool) bool { return asked.Has(id) && (w.unclear || !slices.Contains(w.machines, id)) })
		l.change -= min(replacements, max(l.change, 0))
	}
	left := l.left(asked)
	return slices.DeleteFunc(slices.Clone(providerIDs), func(id string) bool { return left.Has(manager.Key(id)) }), errors.Join(errs...)
}

// left returns those of the machines that are neither gone nor going.
func (l *ledger) left(ids sets.Set[string]) sets.Set[string] {
	left := sets.New[string]()
	for _, m := range l.reading.machines {
		if ids.Has(m.id) && !m.removing() && !l.leaving[m.id] {
			left.Insert(m.id)
		}
	}
	return left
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
