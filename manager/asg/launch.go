package asg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Launch implements manager.Backend.
//
// It prefers LaunchInstances, which is relative, repeatable and leaves nothing unfilled. Otherwise it raises
// desired capacity.
func (b *Backend) Launch(ctx context.Context, group string, request manager.Request) (manager.Launched, error) {
	var (
		launched manager.Launched
		s        *state
	)
	// This outlasts more throttling than the SDK's retries do, as one failed call backs a group off for minutes.
	err := persist(ctx, func() (again bool, err error) {
		switch s, err = b.read(ctx, group); {
		case err != nil:
			return awsclient.IsThrottled(err), err
		case s.suspended("Launch"):
			// AWS would accept the request, and never act on it.
			launched.Failure = &manager.Failure{Class: manager.Configuration, Message: launchSuspended, At: time.Now()}
			return false, nil
		case !b.launchesDirectly(s):
			return false, errNotDirectly
		}
		launched, err = b.launchDirectly(ctx, s, request)
		// Time has passed, and an absolute write needs the freshest read.
		s = nil
		return errors.Is(err, errNotDirectly) && awsclient.IsThrottled(err) && len(launched.Instances) == 0, err
	})
	if !errors.Is(err, errNotDirectly) {
		return launched, err
	}
	if request.Zone != "" {
		if len(launched.Instances) > 0 {
			return launched, nil
		}
		return launched, manager.ErrCannotChooseZone
	}

	missing := request.Count - len(launched.Instances)
	if launched.Unfilled, err = b.raise(ctx, group, s, missing); launched.Unfilled < missing {
		launched.Failure = full()
	}
	return launched, err
}

func full() *manager.Failure {
	return &manager.Failure{
		Class: manager.Quota, At: time.Now(),
		Message: "the group has reached its maximum size, as somebody else has changed it",
	}
}

// raise adds up to n machines to desired capacity, and returns how many the maximum left room for.
// s is a read made just now, or nil.
func (b *Backend) raise(ctx context.Context, group string, s *state, n int) (int, error) {
	added, goal, sent := 0, 0, false
	err := persist(ctx, func() (again bool, err error) {
		defer func() { s = nil }()
		if s == nil {
			if s, err = b.read(ctx, group); err != nil {
				return sent || awsclient.IsThrottled(err), err
			}
		}
		// After a write whose reply was lost, the same figure is sent again, unless somebody has passed it.
		if sent && s.base > goal {
			return false, nil
		}
		if !sent {
			if added = min(n, s.maximum-s.base); added <= 0 {
				added = 0
				return false, nil
			}
			goal = s.base + added
		}
		if err = b.setDesired(ctx, s, goal); err == nil {
			return false, nil
		}
		sent = sent || !awsclient.Refused(err)
		return transient(err), err
	})
	if err != nil {
		return 0, fmt.Errorf("raising the group: %w", err)
	}
	return added, nil
}
