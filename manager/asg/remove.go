package asg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// singlyFor is how long an endpoint that knows no batches is spared them.
const singlyFor = 30 * time.Minute

// Remove implements manager.Backend.
//
// A termination has no token, and repeating it may lower desired capacity twice, at the cost of a busy node. So
// after an unclear outcome no other is sent until reads have had time to show what happened.
func (b *Backend) Remove(ctx context.Context, group string, providerIDs []string, force bool) ([]string, error) {
	gone := map[string]bool{}
	err := persist(ctx, func() (bool, error) {
		s, err := b.read(ctx, group)
		if errors.Is(err, errNoGroup) {
			s, err = &state{}, nil
		}
		if err != nil {
			return awsclient.IsThrottled(err), err
		}
		return b.removeOnce(ctx, s, providerIDs, force, gone)
	})
	return slices.DeleteFunc(slices.Clone(providerIDs), func(id string) bool { return !gone[manager.Key(id)] }), err
}

// removeOnce adds the instance IDs that it is done with to gone.
func (b *Backend) removeOnce(ctx context.Context, s *state, providerIDs []string, force bool, gone map[string]bool) (again bool, _ error) {
	stages := make(map[string]stage, len(s.Instances))
	for _, instance := range s.Instances {
		stages[aws.ToString(instance.InstanceId)] = stageOf(instance)
	}
	var (
		ids      []string
		problems []error
	)
	for _, providerID := range providerIDs {
		id := manager.Key(providerID)
		switch stage, listed := stages[id]; {
		case !listed || stage == ending || stage == warm:
			gone[id] = true
		case stage == aside:
			problems = append(problems, fmt.Errorf("%s is on standby or being detached", id))
		case s.unclear:
			again = true
			problems = append(problems, fmt.Errorf("%s must wait until a read shows what an earlier termination did", id))
		case s.contested:
			again = true
			problems = append(problems, fmt.Errorf("somebody else has just resized the group too, so AWS may be terminating %s already", id))
		case !slices.Contains(ids, id):
			ids = append(ids, id)
		}
	}

	// Desired capacity is not lowered for machines above it, or AWS would remove others in their place. Nor is it
	// lowered for those that go only by force, which AWS therefore replaces.
	unneeded := min(s.arrangeLevel(ids), s.surplus()+max(s.assured-s.minimum, 0))
	lowering := max(unneeded-s.surplus(), 0)
	if !force && unneeded < len(ids) {
		problems = append(problems, fmt.Errorf("the group has changed, and without %s it would be below its minimum or set off AZRebalance",
			strings.Join(ids[unneeded:], ", ")))
		ids = ids[:unneeded]
	}
	for _, part := range []struct {
		ids   []string
		units int
	}{{ids[:lowering], s.weight}, {ids[lowering:], 0}} {
		for chunk := range slices.Chunk(part.ids, b.batchSize()) {
			if retry, err := b.terminate(ctx, s.name, chunk, part.units); err != nil {
				// The rest were chosen on the assumption that these would go.
				return again || retry, errors.Join(append(problems, err)...)
			}
			for _, id := range chunk {
				gone[id] = true
			}
		}
	}
	return again, errors.Join(problems...)
}

// arrangeLevel moves to the front the instances that can go without leaving the zones uneven, and counts them.
func (s *state) arrangeLevel(ids []string) int {
	if !s.rebalances() {
		return len(ids)
	}
	sizes, zones := s.zoneSizes(), map[string]string{}
	for _, instance := range s.live {
		zones[aws.ToString(instance.InstanceId)] = aws.ToString(instance.AvailabilityZone)
	}
	for n := range ids {
		fullest := slices.Max(slices.Collect(maps.Values(sizes)))
		i := slices.IndexFunc(ids[n:], func(id string) bool { return sizes[zones[id]] == fullest })
		if i < 0 {
			return n
		}
		ids[n], ids[n+i] = ids[n+i], ids[n]
		sizes[zones[ids[n]]]--
	}
	return len(ids)
}

func (b *Backend) batchSize() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Now().Before(b.singlyUntil) {
		return 1
	}
	return pageSize
}

// terminate makes one call. Each instance lowers desired capacity by units.
func (b *Backend) terminate(ctx context.Context, group string, ids []string, units int) (again bool, _ error) {
	input := &autoscaling.TerminateInstanceInAutoScalingGroupInput{ShouldDecrementDesiredCapacity: aws.Bool(units > 0)}
	batch := len(ids) > 1
	if batch {
		input.AutoScalingGroupName, input.InstanceIds = &group, ids
	} else {
		input.InstanceId = &ids[0]
	}
	note := func(units int, unclear bool) {
		b.note(group, func(l *ledger) {
			for _, id := range ids {
				l.terminate(id, units, unclear)
			}
		})
	}

	_, err := b.api.TerminateInstanceInAutoScalingGroup(ctx, input, once)
	if err == nil {
		note(units, false)
		return false, nil
	}
	invalid := awsclient.Refused(err) && !transient(err) && !awsclient.IsDenied(err)
	absent := invalid && strings.Contains(err.Error(), "Instance Id not found")
	again = transient(err)
	switch {
	case absent && !batch:
		note(0, false)
		return false, nil
	case batch && (absent || invalid && strings.Contains(err.Error(), "min size")):
		// AWS does not say whether the instances before the offending one were terminated.
		note(units, true)
		again = true
	case batch && (invalid || awsclient.IsUnknownAction(err)):
		b.mu.Lock()
		b.singlyUntil = time.Now().Add(singlyFor)
		b.mu.Unlock()
		again = true
	case !awsclient.Refused(err):
		note(units, true)
	}
	return again, fmt.Errorf("terminating %s: %w", strings.Join(ids, ", "), err)
}
