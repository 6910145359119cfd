package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var launchInstances = awsclient.Action{
	Name: "autoscaling:LaunchInstances",
	Buys: "launches that fail at once and leave no request behind, and launches in a chosen zone (both also need ec2:CreateFleet)",
}

// errNotDirectly means that AWS turned a LaunchInstances call down, and launched nothing for it.
var errNotDirectly = errors.New("LaunchInstances was refused")

// launchesDirectly reports whether the role and the group allow LaunchInstances.
func (b *Backend) launchesDirectly(s *state) bool {
	// Choosing zones would override a group's own way of choosing them.
	distribution := s.AvailabilityZoneDistribution
	ownZones := len(s.AvailabilityZones) > 1 && (aws.ToBool(zonalShift(s)) || distribution != nil &&
		distribution.CapacityDistributionStrategy != astypes.CapacityDistributionStrategyBalancedBestEffort)
	return s.LaunchConfigurationName == nil && s.WarmPoolConfiguration == nil && s.onlyMarket() != "" && !ownZones &&
		b.optional.Available(launchInstances)
}

func zonalShift(s *state) *bool {
	if s.AvailabilityZoneImpairmentPolicy == nil {
		return nil
	}
	return s.AvailabilityZoneImpairmentPolicy.ZonalShiftEnabled
}

// launchDirectly spreads a request over the zones as AWS would: emptiest first, and on to the others when one has
// no room. Beside errNotDirectly it returns what earlier calls launched.
func (b *Backend) launchDirectly(ctx context.Context, s *state, request manager.Request) (manager.Launched, error) {
	sizes := s.zoneSizes()
	for zone, size := range sizes {
		if request.Zone != "" && zone != request.Zone && s.rebalances() && sizes[request.Zone]+request.Count > size+1 {
			// The zone was chosen from an older listing, or in the hope of machines that may not come.
			// AZRebalance would answer by terminating a busy node.
			return manager.Launched{}, errNotDirectly
		}
	}
	maps.DeleteFunc(sizes, func(zone string, _ int) bool {
		return !slices.Contains(s.AvailabilityZones, zone) || request.Zone != "" && request.Zone != zone
	})
	if len(sizes) == 0 {
		return manager.Launched{}, errNotDirectly
	}

	var launched manager.Launched
	goal := min(request.Count, s.maximum-s.base)
	for len(launched.Instances) < goal && len(sizes) > 0 {
		var refused, unclear error
		doubtful := 0
		n := goal - len(launched.Instances)
		if s.rebalances() && len(sizes) > 1 && goal <= carefulRounds*len(sizes) {
			n = min(n, levelStep(sizes))
		}
		for _, call := range b.launchRound(ctx, s, shares(sizes, n)) {
			if errors.Is(call.err, errNotDirectly) {
				refused = call.err
				continue
			}
			if call.err != nil {
				unclear, doubtful = call.err, doubtful+call.n
				continue
			}
			instances := b.noteLaunched(s, call.reply.Instances)
			launched.Instances = append(launched.Instances, instances...)
			if sizes[call.zone] += len(instances); len(instances) >= call.n {
				continue
			}
			delete(sizes, call.zone)
			for _, e := range call.reply.Errors {
				where := pricing.Pool{Type: aws.ToString(e.InstanceType), Zone: call.zone, Market: s.onlyMarket()}
				message := aws.ToString(e.ErrorCode) + " - " + aws.ToString(e.ErrorMessage)
				launched.Failure = s.addFailure(launched.Failure, message, where, time.Now())
			}
		}
		if unclear != nil {
			// The machines may exist, and a later absolute write must not take them away.
			b.note(s.name, func(l *ledger) { l.resized(s.desired, s.desired+doubtful*s.weight) })
		}
		if err := cmp.Or(unclear, refused); err != nil {
			return launched, err
		}
	}
	switch len(launched.Instances) {
	case request.Count:
		launched.Failure = nil
	case max(goal, 0):
		launched.Failure = cmp.Or(launched.Failure, full())
	}
	return launched, nil
}

// carefulRounds is how many machines a zone may get by level steps. Each takes a round of calls, so a larger
// request would hold up the core's loop, and is sent whole.
const carefulRounds = 3

// levelStep is the most machines that a round can launch and leave the zones no more uneven, whichever calls fail.
func levelStep(sizes map[string]int) int {
	fullest, short := slices.Max(slices.Collect(maps.Values(sizes))), 0
	for _, size := range sizes {
		short += fullest - size
	}
	return cmp.Or(short, len(sizes))
}

// shares divides n machines between zones so as to keep them level.
func shares(sizes map[string]int, n int) map[string]int {
	zones, added := slices.Sorted(maps.Keys(sizes)), map[string]int{}
	for range n {
		added[slices.MinFunc(zones, func(a, b string) int { return cmp.Compare(sizes[a]+added[a], sizes[b]+added[b]) })]++
	}
	return added
}

type zonalCall struct {
	zone  string
	n     int
	reply *autoscaling.LaunchInstancesOutput
	err   error
}

// launchRound makes one call for each zone, all at once. A process that died between them would leave the zones uneven.
func (b *Backend) launchRound(ctx context.Context, s *state, counts map[string]int) []zonalCall {
	calls := make([]zonalCall, len(counts))
	var wg sync.WaitGroup
	for i, zone := range slices.Sorted(maps.Keys(counts)) {
		call := &calls[i]
		call.zone, call.n = zone, min(counts[zone], pageSize)
		wg.Go(func() { call.reply, call.err = b.launchIn(ctx, s, zone, call.n) })
	}
	wg.Wait()
	return calls
}

// launchIn makes one request. The token makes it safe to send again after a lost reply.
func (b *Backend) launchIn(ctx context.Context, s *state, zone string, n int) (*autoscaling.LaunchInstancesOutput, error) {
	input := &autoscaling.LaunchInstancesInput{
		AutoScalingGroupName: &s.name,
		AvailabilityZones:    []string{zone},
		RequestedCapacity:    aws.Int32(int32(n * s.weight)),
		ClientToken:          aws.String(string(uuid.NewUUID())),
	}
	var reply *autoscaling.LaunchInstancesOutput
	unclear := false
	err := persist(ctx, func() (bool, error) {
		err := b.optional.Try(launchInstances, func() (err error) {
			if reply, err = b.api.LaunchInstances(ctx, input, once); err != nil {
				return err
			}
			return fleetDenial(reply)
		})
		if err == nil || errors.Is(err, awsclient.ErrUnavailable) {
			return false, err
		}
		unclear = unclear || !awsclient.Refused(err)
		// A request that was surely refused is planned again from a new read.
		return unclear && transient(err), err
	})
	switch {
	case err == nil:
		return reply, nil
	case !unclear:
		return nil, fmt.Errorf("%w: %w", errNotDirectly, err)
	}
	return nil, fmt.Errorf("launching in %s: %w", zone, err)
}

// fleetDenial turns a missing ec2:CreateFleet, which AWS may report as a failed launch, into a denial.
func fleetDenial(reply *autoscaling.LaunchInstancesOutput) error {
	for _, e := range reply.Errors {
		if code := aws.ToString(e.ErrorCode); len(reply.Instances) == 0 && (code == "UnauthorizedOperation" || strings.HasPrefix(code, "AccessDenied")) {
			return &smithy.GenericAPIError{Code: code}
		}
	}
	return nil
}

func (b *Backend) noteLaunched(s *state, collections []astypes.InstanceCollection) []manager.Instance {
	var instances []manager.Instance
	b.note(s.name, func(l *ledger) {
		for _, collection := range collections {
			for _, id := range collection.InstanceIds {
				instance := astypes.Instance{
					InstanceId: &id, InstanceType: collection.InstanceType, AvailabilityZone: collection.AvailabilityZone,
					LifecycleState: astypes.LifecycleStatePending, WeightedCapacity: aws.String(strconv.Itoa(s.weight)),
				}
				l.launched.Put(id, instance)
				instances = append(instances, s.instance(instance))
			}
		}
		if len(instances) > 0 {
			from := s.desired
			s.desired += len(instances) * s.weight
			l.resized(from, s.desired)
		}
	})
	return instances
}
