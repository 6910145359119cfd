package asg

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Cancel implements manager.Backend.
//
// Lowering desired capacity races with AWS's next launch. If that wins, AWS has a machine too many and removes
// one of its own choosing. So desired capacity is lowered only when the late machine is the sole candidate: the
// group has no other, or all others are protected.
func (b *Backend) Cancel(ctx context.Context, group string, n int) (int, error) {
	s, err := b.read(ctx, group)
	if errors.Is(err, errNoGroup) {
		return n, nil
	}
	if err != nil {
		return 0, err
	}
	if min(n, s.unfilled()) == 0 {
		return 0, nil
	}
	if s.wanted <= s.minimum {
		return 0, &manager.UnsafeError{Reason: "the group is at its minimum size", Remedy: "lower the group's minimum"}
	}

	if len(s.live) > 0 {
		protected := s
		if err := b.protect(ctx, protected); err != nil {
			return 0, err
		}
		if s, err = b.read(ctx, group); err != nil {
			return 0, err
		}
		if s.wanted != protected.wanted || len(s.live) != len(protected.live) {
			// The group moved meanwhile. The next listing shows what is left to withdraw.
			return 0, nil
		}
	}
	n = min(n, s.unfilled(), s.wanted-s.minimum)
	if n <= 0 {
		return 0, nil
	}
	if err := b.setDesired(ctx, s, s.wanted-n); err != nil {
		return 0, fmt.Errorf("withdrawing unfilled capacity: %w", err)
	}
	return n, nil
}
