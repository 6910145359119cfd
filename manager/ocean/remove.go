package ocean

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const (
	// settlePause lets a detach whose reply was lost take effect before the cluster is read again.
	settlePause = 2 * time.Second
	// batchSize is our own choice, as Spot states no limit.
	batchSize = 50
)

// Remove implements manager.Backend.
//
// Whatever a batch has left gets a call of its own. Force changes nothing, as Ocean does not go below a minimum.
func (b *Backend) Remove(ctx context.Context, group string, providerIDs []string, _ bool) (gone []string, err error) {
	err = b.write(ctx, group, func(c *cluster, _ *launchSpec) error {
		var problems []error
		for chunk := range slices.Chunk(providerIDs, batchSize) {
			batchErr := c.removeBatch(ctx, group, chunk)
			for _, providerID := range chunk {
				err := batchErr
				if err == nil {
					err = c.remove(ctx, group, manager.Key(providerID))
				}
				if err != nil {
					problems = append(problems, fmt.Errorf("detaching %s: %w", manager.Key(providerID), err))
				} else {
					gone = append(gone, providerID)
				}
			}
		}
		return errors.Join(problems...)
	})
	return gone, err
}

// removeBatch detaches in one call those of the instances that may go. The reply does not say which of them were
// detached, so the cluster is read again. After an error, nothing more must be sent for them.
func (c *cluster) removeBatch(ctx context.Context, group string, providerIDs []string) error {
	var ids []string
	for _, providerID := range providerIDs {
		id := manager.Key(providerID)
		// No read could show what became of a node that Ocean does not list.
		_, unlisted := c.launched.Get(id)
		if due, _ := c.removable(group, id, len(ids)); due && !unlisted && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) < 2 || c.singly {
		return nil
	}
	target := c.target
	failed := c.detach(ctx, ids...)
	if failed != nil && failed.futile() {
		return failed
	}
	lowered := func() int { return int(target - c.target) }
	err := c.read(ctx)
	if err != nil || lowered() < len(ids) {
		_ = sleep(ctx, settlePause) // The read fails if the context has ended.
		err = c.read(ctx)
	}
	left := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return c.index(id) < 0 })
	switch {
	case err != nil && failed != nil:
		return errors.Join(failed, err)
	case err != nil:
		c.target = target - float64(len(ids))
	case lowered() >= len(ids):
	case failed != nil && lowered() <= 0:
		return nil
	default:
		c.singly = c.singly || failed == nil
		if lowered() > 0 && lowered() == len(ids)-len(left) {
			ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(left, id) })
		}
		// Otherwise any of them may have gone, and a repeat might lower the target twice. Those that stay are
		// members again after detachedFor.
	}
	for _, id := range ids {
		c.noteDetached(id)
	}
	return nil
}

func (c *cluster) remove(ctx context.Context, group, id string) error {
	var failed *callError
	for range attempts {
		if due, err := c.removable(group, id, 0); !due {
			return err
		}
		target := c.target
		if failed = c.detach(ctx, id); failed == nil {
			c.target--
			c.noteDetached(id)
			return nil
		}
		if failed.futile() {
			break
		}

		// A detached node may stay listed for minutes, but the cluster's target shows the decrement. Without this
		// look, a repeat might lower the target twice.
		if failed.unclear() {
			_ = sleep(ctx, settlePause) // The read fails if the context has ended.
		}
		if err := c.read(ctx); err != nil {
			return errors.Join(failed, err)
		}
		_, unlisted := c.launched.Get(id)
		switch {
		case failed.unclear() && c.target < target:
			c.noteDetached(id)
			return nil
		case failed.rejected() && unlisted:
			// Ocean neither lists nor knows it. Should it be listed after all, it is a member again.
			c.forget(id)
			return nil
		case failed.rejected() && c.index(id) >= 0:
			return failed
		}
	}
	return failed
}

// removable is false, with no error, for an instance that is gone already. The call itself checks nothing: it takes
// any instance of the cluster. ahead counts those that go before it.
func (c *cluster) removable(group, id string, ahead int) (bool, error) {
	i, spec := c.index(id), c.spec(group)
	switch {
	case i < 0 || c.isDetached(c.current[i]):
		return false, nil
	case spec == nil:
		return false, errNoGroup
	case c.current[i].LaunchSpecID != group:
		return false, errors.New("it belongs to another launch spec")
	case c.readOnly() != "":
		return false, errors.New(c.readOnly())
	case c.rolling(group):
		return false, errors.New("the group keeps its nodes while " + rollInProgress)
	}
	if bounds := c.bounds(spec, c.census()); bounds.live-ahead <= bounds.Min {
		return false, errors.New("the launch spec or its Ocean cluster is at its minimum size")
	}
	return true, nil
}

func (c *cluster) detach(ctx context.Context, ids ...string) *callError {
	list, _ := json.Marshal(ids) // Strings always marshal.
	// Neither switch has a documented default.
	r := request{method: http.MethodPut, route: routeDetach, id: c.id, body: json.RawMessage(
		`{"instancesToDetach":` + string(list) + `,"shouldTerminateInstances":true,"shouldDecrementTargetCapacity":true}`)}
	reply, failed := call[struct{}](ctx, c.client, r)
	if failed == nil && reply.Response.Status == nil {
		// Spot's own reply has a status and nothing else.
		return &callError{request: r.String(), status: http.StatusOK, message: "the reply is empty"}
	}
	return failed
}

func (c *cluster) index(id string) int {
	return slices.IndexFunc(c.current, func(n node) bool { return n.InstanceID == id })
}

func (c *cluster) noteDetached(id string) {
	c.detached.Put(id, struct{}{})
	c.launched.Delete(id)
}

func (c *cluster) forget(id string) {
	c.launched.Delete(id)
	c.current = slices.DeleteFunc(c.current, func(n node) bool { return n.InstanceID == id })
}
