package huawei

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var listActivities = action{"as:acivityLogs:list", "noticing a failed launch before it times out"} // As Huawei spells it.

// Huawei publishes no list of reasons, so they are matched loosely, in English and Chinese. The first match wins.
var failureClasses = []struct {
	text  *regexp.Regexp
	class manager.FailureClass
}{
	{regexp.MustCompile(`(?i)quota|balance|arrears|配额|余额|欠费`), manager.Quota},
	{regexp.MustCompile(`(?i)(insufficient|not enough|no more|no available)\b.*\bIPs?\b|\bIPs?\b.*(insufficient|not enough|exhausted)|IP.*不足`), manager.Subnet},
	{regexp.MustCompile(`(?i)sold.?out|sell.?out|insufficient|not enough|no valid host|out of stock|售罄|资源不足`), manager.Capacity},
}

// explain looks in the activity log for the reason why a group lacks machines.
func (b *Backend) explain(ctx context.Context, l *ledger) error {
	var (
		id       string
		since    time.Time
		purchase *pricing.Purchase
		short    bool
	)
	b.locked(func() {
		if short = l.unfilled() > 0; !short {
			l.failuresSince, l.failure = time.Now().Add(-clockSlack), nil
		}
		id, since, purchase = l.reading.id, l.failuresSince, l.description.purchase
	})
	if !short {
		return nil
	}
	from := slices.MaxFunc([]time.Time{since, time.Now().Add(-patience)}, time.Time.Compare).Truncate(time.Second)
	return b.try(listActivities, func() error {
		activities, err := allPages(func(a model.ScalingActivityLogV2) *string { return a.Id },
			func(start, limit *int32) (*[]model.ScalingActivityLogV2, *int32, error) {
				page, err := b.client.AS(ctx).ListScalingActivityV2Logs(&model.ListScalingActivityV2LogsRequest{
					ScalingGroupId: id, StartTime: new(from.UTC().Format(time.RFC3339)), StartNumber: start, Limit: limit,
				})
				return value(page).ScalingActivityLog, value(page).TotalNumber, err
			})
		defer b.lock()()
		if err == nil && l.failuresSince.Equal(since) {
			l.failure = lastFailure(activities, from, purchase)
		}
		return err
	})
}

// lastFailure is nil unless the last attempt to launch has failed, in whole or in part.
func lastFailure(activities []model.ScalingActivityLogV2, since time.Time, purchase *pricing.Purchase) (failure *manager.Failure) {
	start := func(a model.ScalingActivityLogV2) time.Time { return time.Time(value(a.StartTime)) }
	slices.SortStableFunc(activities, func(a, b model.ScalingActivityLogV2) int { return start(a).Compare(start(b)) })
	for _, a := range activities {
		status, failed := value(a.Status).Value(), value(a.InstanceFailedList)
		switch kind := value(a.Type); {
		case start(a).Before(since), status == "DOING", kind != "" && kind != "NORMAL" && kind != "DIFF":
		case a.DesireValue != nil && *a.DesireValue < value(a.InstanceValue):
		case len(failed) > 0:
			words := []string{value(failed[0].FailedReason), value(failed[0].FailedDetails)}
			failure = newFailure(strings.Trim(strings.Join(words, ": "), ": "), start(a), purchase)
		case status == "FAIL":
			failure = newFailure(value(a.Description), start(a), purchase)
		default:
			failure = nil
		}
	}
	return failure
}

func newFailure(message string, at time.Time, p *pricing.Purchase) *manager.Failure {
	failure := &manager.Failure{Class: manager.Configuration, Message: cmp.Or(message, "the activity log gives no reason"), At: at}
	for _, known := range failureClasses {
		if known.text.MatchString(message) {
			failure.Class = known.class
			break
		}
	}
	if failure.Class != manager.Capacity || p == nil {
		return failure
	}
	// The cloud gives up only after it has tried each of the group's flavors and zones.
	for _, shape := range p.Types {
		for _, zone := range p.Zones {
			failure.SoldOut = append(failure.SoldOut, pricing.Pool{Type: shape.Type, Zone: zone, Market: p.NextMarket(0)})
		}
	}
	return failure
}
