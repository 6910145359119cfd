package asg

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/internal/ec2failure"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var describeActivities = awsclient.Action{
	Name: "autoscaling:DescribeScalingActivities", Buys: "noticing a failed launch before it times out",
}

// recentFailure explains a shortfall that began at since. It is nil if no launch has failed, or one has
// succeeded afterwards.
func (b *Backend) recentFailure(ctx context.Context, s *state, since time.Time) (*manager.Failure, error) {
	var activities []astypes.Activity
	err := b.optional.Try(describeActivities, func() error {
		pages := autoscaling.NewDescribeScalingActivitiesPaginator(b.api, &autoscaling.DescribeScalingActivitiesInput{
			AutoScalingGroupName: &s.name, MaxRecords: aws.Int32(pageSize),
		})
		// A page may be short, or empty. Finished activities come newest first.
		past := func(a astypes.Activity) bool { return a.EndTime != nil && aws.ToTime(a.StartTime).Before(since) }
		for pages.HasMorePages() && len(activities) < pageSize && !slices.ContainsFunc(activities, past) {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			activities = append(activities, page.Activities...)
		}
		return nil
	})

	// Unfinished activities come first, whatever their age.
	slices.SortStableFunc(activities, func(a, b astypes.Activity) int {
		return aws.ToTime(a.StartTime).Compare(aws.ToTime(b.StartTime))
	})
	var failure *manager.Failure
	for _, activity := range activities {
		at, description := aws.ToTime(activity.StartTime), aws.ToString(activity.Description)
		if at.Before(since) || !strings.HasPrefix(description, "Launching") || strings.Contains(description, "into warm pool") {
			continue
		}
		switch activity.StatusCode {
		case astypes.ScalingActivityStatusCodeFailed, astypes.ScalingActivityStatusCodeCancelled:
			var details struct {
				Zone string `json:"Availability Zone"`
			}
			_ = json.Unmarshal([]byte(aws.ToString(activity.Details)), &details) // The zone is a bonus.
			message := cmp.Or(aws.ToString(activity.StatusMessage), description)
			failure = s.addFailure(failure, message, pricing.Pool{Zone: details.Zone}, at)
		default:
			// A launch from the same round as the failure only shows that the request was met in part.
			if failure != nil && at.Sub(failure.At) > clockSlack {
				failure = nil
			}
		}
	}
	return failure, err
}

// addFailure returns the failure that a message describes. It keeps the sold-out pools of the earlier one, which
// may be nil. where holds as much as AWS said, apart from the message, about the pool that it tried.
func (s *state) addFailure(earlier *manager.Failure, message string, where pricing.Pool, at time.Time) *manager.Failure {
	failure := &manager.Failure{Class: ec2failure.Class(message), Message: message, At: at}
	if earlier != nil && at.Sub(earlier.At) < manager.SoldOutFor {
		failure.SoldOut = earlier.SoldOut
	}
	where, soldOut := ec2failure.SoldOut(message, where)
	if !soldOut || s.Purchase == nil {
		return failure
	}

	if len(s.AvailabilityZones) == 1 {
		where.Zone = s.AvailabilityZones[0]
	}
	where.Market = cmp.Or(where.Market, s.onlyMarket(), pricing.OnDemand)
	for _, shape := range s.Purchase.Types {
		// Where AWS names no type, it has tried all of the group's.
		pool := pricing.Pool{Type: cmp.Or(where.Type, shape.Type), Zone: where.Zone, Market: where.Market}
		if pool.Zone != "" && !slices.Contains(failure.SoldOut, pool) {
			failure.SoldOut = append(failure.SoldOut, pool)
		}
	}
	return failure
}
