package gke

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	compute "google.golang.org/api/compute/v1"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// cancelWithin bounds the time from seeing that a member has no machine to deleting it. No machine becomes a node
// that quickly.
const cancelWithin = 20 * time.Second

// Remove implements manager.Backend.
func (b *Backend) Remove(ctx context.Context, id string, providerIDs []string, force bool) (gone []string, err error) {
	d, err := b.begin(ctx, id)
	if err != nil {
		return nil, err
	}
	states := make(map[string]manager.State, len(d.members))
	for _, m := range d.members {
		states[m.name] = m.state
	}
	spare, spareMachines := d.spare()

	var (
		names    []string
		refusals []error
	)
	spelling := map[string]string{}
	for _, providerID := range providerIDs {
		name := manager.Key(providerID)
		switch state, isMember := states[name]; {
		case state == manager.Deleting, !isMember && d.written[name].removed:
			gone = append(gone, providerID)
		case !isMember:
			if err := d.confirmGone(ctx, name); err != nil {
				refusals = append(refusals, err)
			} else {
				gone = append(gone, providerID)
			}
		case d.written[name].removed:
			// An earlier attempt got no answer, and has been counted already.
			names, spelling[name] = append(names, name), providerID
		case !force && state != 0 && d.noRemoval != "":
			refusals = append(refusals, fmt.Errorf("%s is kept: %s", name, d.noRemoval))
		case !force && (spare <= 0 || state != 0 && spareMachines <= 0):
			refusals = append(refusals, fmt.Errorf("%s is needed for the minimum of %d", name, d.limits.Min))
		default:
			names, spelling[name] = append(names, name), providerID
			if spare--; state != 0 {
				spareMachines--
			}
		}
	}

	deleted, err := d.delete(ctx, names)
	for _, name := range deleted {
		gone = append(gone, spelling[name])
	}
	if err == nil && force {
		_, err = d.create(ctx, min(len(deleted), -spare))
	}
	return gone, errors.Join(append(refusals, err)...)
}

// spare is how far the group is above its minimum: in members, and in members that have a machine.
func (d *draft) spare() (members, machines int) {
	for _, m := range d.members {
		if m.state != manager.Deleting && !d.written[m.name].removed {
			if members++; m.state != 0 {
				machines++
			}
		}
	}
	return members - d.limits.Min, machines - d.limits.Min
}

// confirmGone tells a machine that was deleted from one that was only taken out of its group.
func (d *draft) confirmGone(ctx context.Context, name string) error {
	_, err := d.vm(ctx, name)
	switch {
	case notFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("looking for %s: %w", name, err)
	}
	return fmt.Errorf("%s exists, but is no longer in the instance group", name)
}

func (d *draft) vm(ctx context.Context, name string) (*compute.Instance, error) {
	return call(ctx, d.Client.compute.Instances.Get(d.mig.project, d.mig.zone, name).Fields("status"), nil)
}

// Cancel implements manager.Backend. It names members that have no machine, so no other can be hit. The group's word
// for that may be old, so each machine is looked for as well.
func (b *Backend) Cancel(ctx context.Context, id string, n int) (int, error) {
	d, err := b.begin(ctx, id)
	if err != nil {
		return 0, err
	}
	type candidate struct {
		name string
		idle bool
		err  error
	}
	var candidates []*candidate
	spare, _ := d.spare()
	for _, m := range d.members {
		if m.state == 0 {
			candidates = append(candidates, &candidate{name: m.name})
		}
	}
	n = min(n, len(candidates))
	atMinimum := &manager.UnsafeError{Reason: "the group is at its minimum size", Remedy: "lower the group's minimum"}
	if n > 0 && spare <= 0 {
		return 0, atMinimum
	}

	ctx, cancel := context.WithTimeout(ctx, cancelWithin)
	defer cancel()
	each(candidates, func(c *candidate) {
		vm, err := d.vm(ctx, c.name)
		if c.idle = notFound(err) || err == nil && slices.Contains([]string{"STOPPING", "STOPPED", "TERMINATED"}, vm.Status); !c.idle {
			c.err = err
		}
	})
	var names []string
	for _, c := range candidates {
		if c.err != nil {
			err = fmt.Errorf("looking for %s: %w", c.name, c.err)
		} else if c.idle && len(names) < min(n, spare) {
			names = append(names, c.name)
		}
	}
	deleted, deleteErr := d.delete(ctx, names)
	switch {
	case deleteErr != nil || len(deleted) == n:
		err = deleteErr
	case len(deleted) == spare:
		err = atMinimum
	case err == nil:
		err = &manager.UnsafeError{Reason: "a machine is starting for it", Remedy: "nothing: it is removed as a node, or withdrawn if it fails"}
	case !transient(err):
		err = &manager.UnsafeError{Reason: "its machines cannot be looked for: " + reason(err), Remedy: "grant compute.instances.get"}
	}
	return len(deleted), err
}
