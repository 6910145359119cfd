package huawei

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// The machines of a group cost a call of their own, so they are read when its row changes. A few groups that are
// at rest are read too in each full listing, by turns, in case one machine has replaced another unseen.
const (
	machinesPerListing = 3
	// tagsPerListing does the same for tags, where rows lack them.
	tagsPerListing = 2
	turnAfter      = time.Minute
)

// entry is a group on its way through a listing.
type entry struct {
	row
	*ledger
}

// List implements manager.Backend.
func (b *Backend) List(ctx context.Context, only []string) (manager.Listing, error) {
	b.listing.Lock()
	defer b.listing.Unlock()
	var listing manager.Listing
	entries, narrow, err := b.watch(ctx, only)
	if !narrow {
		entries, listing.Findings, err = b.discover(ctx)
	}
	if err != nil {
		return listing, err
	}
	if len(only) > 0 {
		entries = slices.DeleteFunc(entries, func(e entry) bool { return !slices.Contains(only, e.id) })
	}
	if entries, err = b.update(ctx, entries, !narrow); err != nil {
		return listing, err
	}
	b.refreshCatalogue(ctx, entries)
	b.locked(func() {
		for _, e := range entries {
			b.describe(e.ledger)
		}
	})
	b.locate(ctx, entries)
	_ = each(entries, func(e entry) error { return b.explain(ctx, e.ledger) }) // A failure to read the log delays a back-off, no more.

	defer b.lock()()
	for _, e := range entries {
		listing.Groups = append(listing.Groups, b.group(e.ledger))
	}
	for _, denied := range b.denials {
		listing.Findings = append(listing.Findings, denied.finding())
	}
	return listing, context.Cause(ctx)
}

// each visits items side by side, and returns the first error.
func each[T any](items []T, visit func(T) error) error {
	var workers errgroup.Group
	workers.SetLimit(huaweiclient.Parallel)
	for _, item := range items {
		workers.Go(func() error { return visit(item) })
	}
	return workers.Wait()
}

// watch reads the rows of a few groups that are known already. It reports whether only names such groups.
func (b *Backend) watch(ctx context.Context, only []string) (entries []entry, narrow bool, err error) {
	b.locked(func() {
		for _, id := range only {
			if l := b.ledgers[id]; l != nil && l.reading != nil {
				entries = append(entries, entry{row{id: id}, l})
			}
		}
	})
	if len(only) == 0 || len(entries) < len(only) || len(only) > huaweiclient.Parallel {
		return nil, false, nil
	}
	err = each(only, func(id string) (err error) {
		if entries[slices.Index(only, id)].row, err = b.readRow(ctx, id); groupGone(err) {
			return nil
		}
		return err
	})
	return slices.DeleteFunc(entries, func(e entry) bool { return e.id == "" }), true, listError("as:groups:get", err)
}

// discover reads every row, and returns the groups that are selected.
func (b *Backend) discover(ctx context.Context) ([]entry, []finding.Finding, error) {
	selection := b.opts.Selection
	if len(selection.Named)+len(selection.Tags) == 0 {
		return nil, nil, &manager.SetupError{
			Cause: "no group is selected", Remedy: "give --nodes=MIN:MAX:NAME or --node-group-auto-discovery=asg:tag=KEY[=VALUE]",
		}
	}
	rows, err := b.readRows(ctx)
	if err != nil {
		return nil, nil, listError("as:groups:list", err)
	}
	named, findings, err := b.resolve(rows)
	if err != nil {
		return nil, nil, err
	}
	var entries []entry
	b.locked(func() {
		ledgers := map[string]*ledger{}
		for _, r := range rows {
			l := b.ledgers[r.id]
			if l == nil {
				l = newLedger()
			}
			l.named, l.narrow = nil, selection.Narrow
			if limits, found := named[r.id]; found {
				l.named = &limits
			}
			if l.named != nil || len(selection.Tags) > 0 {
				entries, ledgers[r.id] = append(entries, entry{r, l}), l
			}
		}
		b.ledgers = ledgers
	})
	if err := b.updateTags(ctx, entries, slices.ContainsFunc(rows, func(r row) bool { return len(r.tags) > 0 })); err != nil {
		return nil, nil, listError("as:tags:get", err)
	}
	defer b.lock()()
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.named == nil && !selection.matches(e.ledger.tags) })
	if len(entries) == 0 && len(selection.Tags) > 0 {
		findings = append(findings, finding.Finding{
			Code: CodeNoGroups, Severity: finding.Error,
			Cause:  fmt.Sprintf("no scaling group has all of the tags %v", slices.Sorted(maps.Keys(selection.Tags))),
			Remedy: "tag the groups, or correct --node-group-auto-discovery",
		})
	}
	return entries, findings, nil
}

// updateTags takes the tags from the rows if any row has one, and otherwise asks for them.
func (b *Backend) updateTags(ctx context.Context, entries []entry, inRows bool) error {
	if inRows {
		defer b.lock()()
		for _, e := range entries {
			e.setTags(e.row.tags, time.Time{})
		}
		return nil
	}
	return each(b.due(entries, tagsPerListing, func(e entry) time.Time { return e.tagsAt }), func(e entry) error {
		tags, err := b.readTags(ctx, e.id)
		defer b.lock()()
		if err == nil {
			e.setTags(tags, time.Now())
		} else if groupGone(err) || e.ledger.tags != nil {
			err = nil
		}
		return err
	})
}

func (l *ledger) setTags(tags map[string]string, at time.Time) {
	if _, found := tags[journalTag]; found && l.protection.at.IsZero() {
		l.protection = protection{true, time.Now()}
	}
	delete(tags, journalTag)
	l.tags, l.tagsAt = tags, at
}

// due returns the entries for which readAt is zero, and up to n of those that have waited longest.
func (b *Backend) due(entries []entry, n int, readAt func(entry) time.Time) (due []entry) {
	defer b.lock()()
	var old []entry
	for _, e := range entries {
		if at := readAt(e); at.IsZero() {
			due = append(due, e)
		} else if time.Since(at) >= turnAfter {
			old = append(old, e)
		}
	}
	slices.SortStableFunc(old, func(a, b entry) int { return readAt(a).Compare(readAt(b)) })
	return append(due, old[:min(n, len(old))]...)
}

// update gives each ledger its row and machines, and leaves out the groups that have gone meanwhile.
func (b *Backend) update(ctx context.Context, entries []entry, full bool) ([]entry, error) {
	turns := 0
	if full {
		turns = machinesPerListing
	}
	read := map[string]bool{}
	for _, e := range b.due(entries, turns, func(e entry) time.Time {
		switch {
		case e.atRest(e.row) && e.current > 0:
			return e.reading.machinesAt
		case e.whole && e.row.desired == 0 && e.current == 0 && !e.scaling && len(value(e.reading).machines) == 0:
			return time.Now() // There is nothing to read.
		}
		return time.Time{}
	}) {
		read[e.id] = true
	}

	gone := map[string]bool{}
	err := each(entries, func(e entry) (err error) {
		r := &reading{row: e.row, machinesAt: e.at}
		if !e.whole {
			err = errEmptyReply
		} else if read[e.id] {
			r.machines, err = b.readMachines(ctx, e.id)
		}
		defer b.lock()()
		if !read[e.id] && e.reading != nil {
			r.machines, r.machinesAt = e.reading.machines, e.reading.machinesAt
		}
		switch gone[e.id] = groupGone(err); {
		case err == nil:
			e.observe(r)
		case e.reading == nil:
			// Nothing is known, so it is neither given placeholders nor trusted for a while.
			e.reading, e.unreadable = &reading{row: row{id: e.id, name: e.name, zones: e.zones, sizes: sizes{config: e.config}}}, err
		case e.unreadable == nil:
			e.unreadableAt = time.Now()
		}
		e.unreadable = err
		return err
	})
	defer b.lock()()
	entries = slices.DeleteFunc(entries, func(e entry) bool { return gone[e.id] })
	readable := slices.ContainsFunc(entries, func(e entry) bool { return read[e.id] && e.unreadable == nil })
	if ctx.Err() != nil || huaweiclient.Denied(err) && !readable && full && len(read) == len(entries) {
		return nil, listError("as:instances:list", errors.Join(err, context.Cause(ctx)))
	}
	return entries, nil
}

// listError tells the errors that waiting will not cure from the others.
func listError(permission string, err error) error {
	switch {
	case err == nil:
		return nil
	case huaweiclient.Refused(err):
		return &manager.SetupError{
			Cause:  fmt.Sprintf("%s is refused (%s)", permission, huaweiclient.Reason(err)),
			Remedy: "check the keys, project-id and as-endpoint in the cloud-config file, and allow " + permission + " for the key's user", Err: err,
		}
	}
	return fmt.Errorf("%s: %w", permission, err)
}
