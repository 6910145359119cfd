package awsprice

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var (
	describeInstances = awsclient.Action{
		Name: "ec2:DescribeInstances", Buys: "the market of each node, and the use of Reserved Instances and Savings Plans",
	}
	describeReservations = awsclient.Action{Name: "ec2:DescribeCapacityReservations", Buys: "free slots in capacity reservations"}
)

const (
	usageInterval = 5 * time.Minute
	// termsInterval is for Reserved Instances and Savings Plans, which are bought rarely and say when they end.
	termsInterval = time.Hour
	// usageLifetime is how long a list of instances is trusted when it cannot be read again.
	usageLifetime = time.Hour
)

// accountReader gathers what an account has paid for and what it runs.
type accountReader struct {
	*Source

	// mu guards the parts, which two goroutines replace. It is never held across a call.
	mu                            sync.Mutex
	reservations, reserved, plans []pricing.Commitment
	instances                     map[string]pricing.Key
	usageAt                       time.Time

	// These belong to the job that reads usage.
	instancesAt time.Time
	accountID   string
}

// publish changes some of the parts, and gives the Book the whole.
func (a *accountReader) publish(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	a.book.SetAccount(pricing.Account{
		Commitments: slices.Concat(a.reservations, a.reserved, a.plans), Instances: a.instances, At: a.usageAt,
	})
}

func (a *accountReader) jobs() []job {
	return []job{
		{name: "usage", every: usageInterval, run: a.readUsage},
		{name: "Reserved Instances", every: termsInterval, run: a.readReserved},
	}
}

// readUsage lists instances before reservations. A machine that starts between the two is then counted twice
// rather than never, which errs toward the full price.
func (a *accountReader) readUsage(ctx context.Context, r *reading) {
	start := time.Now()
	var instances map[string]pricing.Key
	err := r.try(describeInstances, func() (err error) { instances, err = a.listInstances(ctx, r); return err })
	if err == nil {
		a.instancesAt = start
	}
	keepOld := err != nil && !errors.Is(err, awsclient.ErrUnavailable) && start.Sub(a.instancesAt) < usageLifetime

	// Free slots go by the minute, so those that cannot be read again count as taken.
	var reservations []pricing.Commitment
	_ = r.try(describeReservations, func() (err error) { reservations, err = a.listReservations(ctx, r); return err })

	a.publish(func() {
		r.changed = changes(a.reservations, reservations)
		a.reservations, a.usageAt = reservations, start
		if !keepOld {
			a.instances = instances
		}
	})
}

// changes counts the commitments that were added, resized or dropped.
func changes(before, after []pricing.Commitment) int {
	amounts := map[string]float64{}
	for _, c := range before {
		amounts[c.ID] = c.Amount
	}
	changed := 0
	for _, c := range after {
		if amounts[c.ID] != c.Amount {
			changed++
		}
		delete(amounts, c.ID)
	}
	return changed + len(amounts)
}

func filter(name string, values ...string) []ec2types.Filter {
	return []ec2types.Filter{{Name: aws.String(name), Values: values}}
}

func (a *accountReader) listInstances(ctx context.Context, r *reading) (map[string]pricing.Key, error) {
	input := ec2.DescribeInstancesInput{
		Filters: filter("instance-state-name", "pending", "running"), MaxResults: aws.Int32(1000),
		// Instances that other services manage may be hidden, and use commitments all the same.
		IncludeManagedResources: aws.Bool(true),
	}
	instances := map[string]pricing.Key{}
	err := r.pages(func(token *string) (*string, error) {
		input.NextToken = token
		page, err := a.options.Clients.EC2.DescribeInstances(ctx, &input)
		if awsclient.Code(err) == "UnknownParameter" {
			input.IncludeManagedResources = nil
			page, err = a.options.Clients.EC2.DescribeInstances(ctx, &input)
		}
		if err != nil {
			return nil, err
		}
		for _, launch := range page.Reservations {
			a.accountID = cmp.Or(aws.ToString(launch.OwnerId), a.accountID)
			for _, instance := range launch.Instances {
				instances[aws.ToString(instance.InstanceId)] = instanceKey(instance)
			}
		}
		return page.NextToken, nil
	})
	if err != nil {
		return nil, err
	}
	return instances, nil
}

func instanceKey(instance ec2types.Instance) pricing.Key {
	key := pricing.Key{
		Pool:    pricing.Pool{Type: string(instance.InstanceType), Market: pricing.OnDemand},
		Windows: strings.EqualFold(string(instance.Platform), "windows"),
	}
	if instance.Placement != nil {
		key.Zone = aws.ToString(instance.Placement.AvailabilityZone)
	}
	switch instance.InstanceLifecycle {
	case ec2types.InstanceLifecycleTypeSpot:
		key.Market = pricing.Spot
	case ec2types.InstanceLifecycleTypeCapacityBlock:
		key.Market = pricing.CapacityBlock
	}
	return key
}

func (a *accountReader) listReservations(ctx context.Context, r *reading) ([]pricing.Commitment, error) {
	input := ec2.DescribeCapacityReservationsInput{Filters: filter("state", "active"), MaxResults: aws.Int32(1000)}
	var reservations []pricing.Commitment
	err := r.pages(func(token *string) (*string, error) {
		input.NextToken = token
		page, err := a.options.Clients.EC2.DescribeCapacityReservations(ctx, &input)
		if err != nil {
			return nil, err
		}
		for _, cr := range page.CapacityReservations {
			offer, plain := offerOf(aws.ToString(cr.InstanceType), string(cr.InstancePlatform))
			if !plain || !a.paysForFreeSlots(cr) || cr.Tenancy == ec2types.CapacityReservationTenancyDedicated {
				continue
			}
			reservations = append(reservations, pricing.Commitment{
				ID: aws.ToString(cr.CapacityReservationId), Zone: aws.ToString(cr.AvailabilityZone), End: aws.ToTime(cr.EndDate),
				Amount: float64(aws.ToInt32(cr.AvailableInstanceCount)), Units: map[pricing.Offer]float64{offer: 1},
				Reservation: true,
				Targeted: cr.InstanceMatchCriteria != ec2types.InstanceMatchCriteriaOpen ||
					aws.ToString(cr.PlacementGroupArn) != "" || aws.ToString(cr.OutpostArn) != "" || aws.ToBool(cr.Interruptible),
			})
		}
		return page.NextToken, nil
	})
	if err != nil {
		return nil, err
	}
	return reservations, nil
}

// paysForFreeSlots is false for a reservation that another account shares, since using that adds to this
// account's bill. Groups that use a Capacity Block are priced as prepaid anyway.
func (a *accountReader) paysForFreeSlots(cr ec2types.CapacityReservation) bool {
	payer := cmp.Or(aws.ToString(cr.UnusedReservationBillingOwnerId), aws.ToString(cr.OwnerId))
	return aws.ToInt32(cr.AvailableInstanceCount) > 0 && cr.ReservationType != ec2types.CapacityReservationTypeCapacityBlock &&
		(a.accountID == "" || payer == a.accountID)
}
