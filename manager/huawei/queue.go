package huawei

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"
	"k8s.io/klog/v2"

	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// The sources give both as the most instances in one batch. Each batch costs a turn of the lock, so the larger is
// tried until it is refused.
const (
	largeBatch = 50
	smallBatch = 10
)

var errResize = errors.New("setting the desired count")

// lockedOut reports whether a write was refused only because its group is busy.
func lockedOut(err error) bool {
	return huaweiclient.HasCode(err, "AS.0003", "AS.2033", "AS.0034", "AS.0026")
}

// Queued implements manager.Queuer.
func (b *Backend) Queued(group string) bool {
	defer b.lock()()
	l := b.ledgers[group]
	return l != nil && l.queued()
}

// Tidy implements manager.Tidier. It sends what has waited, and takes our protection off.
func (b *Backend) Tidy(ctx context.Context, group string) error {
	var idle bool
	b.locked(func() {
		l := b.ledgers[group]
		idle = l == nil || l.reading == nil || l.next(b.batchSize) == nil && !l.protection.due()
	})
	if idle {
		return nil
	}
	l, err := b.refresh(ctx, group)
	if err != nil {
		return err
	}
	if err := b.advance(ctx, l); err != nil {
		return err
	}
	return b.unprotect(ctx, l)
}

// next is the write to make now, or nil. Raises go first, as pods wait for them.
func (l *ledger) next(batchSize int) *write {
	r, pending := l.reading, l.pending()
	if pending != nil && !pending.raises() || l.lockedOut && r.scaling {
		return nil
	}
	floor := l.floor()
	to := min(floor+max(l.change, 0), r.Max)
	// Without the last case, the cloud would choose a machine to make up for one that came late.
	if to > r.desired && (to > floor || value(pending).unclear || pending == nil && l.guarded() && r.count(machine.counted) > r.desired) {
		return &write{from: r.desired, to: to}
	}
	if pending != nil || r.scaling {
		return nil
	}
	if to := max(r.desired+l.change, r.Min); to < r.desired {
		return &write{from: r.desired, to: to}
	}

	if time.Since(l.narrowedAt) < patience {
		batchSize = l.narrowedTo
	}
	batchSize = min(batchSize, min(r.count(machine.counted), r.desired)-r.Min)
	var ids []string
	for _, m := range r.machines {
		if _, refused := l.refused.Get(m.id); l.leaving[m.id] && m.state == inService && !refused && len(ids) < batchSize {
			ids = append(ids, m.id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return &write{from: r.desired, to: r.desired - len(ids), machines: ids}
}

// advance sends the next write, if there is one. Whatever may work later stays in the ledger, and is no error.
func (b *Backend) advance(ctx context.Context, l *ledger) error {
	for {
		var (
			w     *write
			id    string
			floor int
		)
		b.locked(func() {
			if w, id, floor = l.next(b.batchSize), l.reading.id, l.floor(); w == nil && l.pending() == nil && len(l.leaving) == 0 {
				// Somebody else has taken the group to one of its limits.
				if r := l.reading; l.change > 0 && r.desired >= r.Max || l.change < 0 && r.desired <= r.Min {
					l.change = 0
				}
			}
		})
		if w == nil {
			return nil
		}
		err := b.send(ctx, id, w)
		if err != nil {
			klog.FromContext(ctx).V(2).Info("A write was not confirmed", "nodeGroupId", id, "desired", w.to, "removals", len(w.machines), "err", err)
		}
		if again, err := b.record(l, w, floor, err); !again {
			return err
		}
	}
}

func (b *Backend) send(ctx context.Context, id string, w *write) error {
	if len(w.machines) > 0 {
		_, err := b.client.AS(ctx).BatchRemoveScalingInstances(&model.BatchRemoveScalingInstancesRequest{
			ScalingGroupId: id, Body: &model.BatchRemoveInstancesOption{
				InstancesId: w.machines, Action: model.GetBatchRemoveInstancesOptionActionEnum().REMOVE,
				// The default leaves the machines running.
				InstanceDelete: new(model.GetBatchRemoveInstancesOptionInstanceDeleteEnum().YES),
			},
		})
		return err
	}
	_, err := b.client.AS(ctx).UpdateScalingGroup(&model.UpdateScalingGroupRequest{
		ScalingGroupId: id, Body: &model.UpdateScalingGroupOption{DesireInstanceNumber: new(int32(w.to))},
	})
	if huaweiclient.HasCode(err, "AS.2028") {
		// It has that count already.
		return nil
	}
	return err
}

// record takes in the outcome of a write, and reports whether a smaller one should follow at once.
func (b *Backend) record(l *ledger, w *write, floor int, err error) (again bool, _ error) {
	w.order, w.at = b.tick(), time.Now()
	defer b.lock()()
	switch l.lockedOut = lockedOut(err); {
	case l.lockedOut, huaweiclient.Throttled(err):
		return false, nil
	case huaweiclient.Refused(err) && len(w.machines) > 0:
		return b.removalRefused(l, w.machines, err)
	case huaweiclient.Refused(err):
		if pending := l.pending(); pending != nil {
			pending.unclear = false
		}
		if l.change = max(l.change, 0); l.change > 0 {
			l.refusal = &manager.Failure{Class: manager.Configuration, Message: "the resize was refused: " + huaweiclient.Reason(err), At: w.at}
		}
		if huaweiclient.Denied(err) {
			err = fmt.Errorf("allow as:groups:update, which upstream does not need: %w", err)
		}
		return false, fmt.Errorf("%w to %d: %w", errResize, w.to, err)
	}

	l.last, w.unclear = w, err != nil
	switch {
	case w.raises():
		l.change, l.refusal = l.change-max(w.to-floor, 0), nil
	case len(w.machines) == 0:
		l.change, l.withdrewAt = 0, w.at
	case err == nil:
		for _, id := range w.machines {
			b.deleted.Put(id, l)
		}
	}
	return false, nil
}

// removalRefused narrows the batch down to the machine at fault, which the cloud does not name.
func (b *Backend) removalRefused(l *ledger, ids []string, err error) (again bool, _ error) {
	changed := huaweiclient.HasCode(err, "AS.4006", "AS.4015", "AS.4030")
	switch {
	case huaweiclient.Denied(err):
		clear(l.leaving)
	case len(ids) > smallBatch && !changed:
		b.batchSize = smallBatch
		return true, nil
	case len(ids) > 1:
		l.narrowedTo, l.narrowedAt = len(ids)/2, time.Now()
		return true, nil
	case changed:
		// A later read will say what has become of it.
		l.refused.Put(ids[0], struct{}{})
		l.narrowedAt = time.Time{}
		return true, nil
	default:
		delete(l.leaving, ids[0])
	}
	l.stuckAt = time.Now()
	return false, fmt.Errorf("removing instances: %w", err)
}
