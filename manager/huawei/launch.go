package huawei

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Launch implements manager.Backend. It raises the desired count and does not wait for machines.
func (b *Backend) Launch(ctx context.Context, group string, request manager.Request) (manager.Launched, error) {
	if request.Zone != "" {
		return manager.Launched{}, manager.ErrCannotChooseZone
	}
	l, err := b.refresh(ctx, group)
	if err != nil {
		return manager.Launched{}, err
	}
	var launched manager.Launched
	b.locked(func() {
		most := l.limits().Max
		if launched.Unfilled = max(min(request.Count, most-(l.floor()+l.change-l.waiting())), 0); launched.Unfilled < request.Count {
			launched.Failure = &manager.Failure{
				Class: manager.Configuration, Message: fmt.Sprintf("the group has reached its maximum of %d", most), At: time.Now(),
			}
		}
		l.change += launched.Unfilled
		l.failuresSince, l.failure, l.refusal = time.Now().Add(-clockSlack), nil, nil
	})
	if err := b.advance(ctx, l); errors.Is(err, errResize) {
		b.locked(func() { l.change = max(l.change-launched.Unfilled, 0) })
		return manager.Launched{}, err
	}
	var unclear bool
	if b.locked(func() { unclear = value(l.pending()).unclear }); unclear {
		// A raise is safe to send again, and pods are waiting. If this fails too, it stays in the ledger.
		_ = b.Tidy(ctx, group)
	}
	return launched, nil
}
