package ocean

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/internal/ec2failure"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	// logTimeout bounds the search for the reason of a short launch, and clockSlack allows for Spot's clock.
	logTimeout = 3 * time.Second
	clockSlack = 2 * time.Second
)

// Launch implements manager.Backend.
func (b *Backend) Launch(ctx context.Context, group string, request manager.Request) (launched manager.Launched, err error) {
	if request.Zone != "" {
		return launched, manager.ErrCannotChooseZone
	}
	err = b.write(ctx, group, func(c *cluster, spec *launchSpec) (err error) {
		if reason := c.noLaunch(spec); reason != "" {
			launched.Failure = &manager.Failure{Class: manager.Configuration, Message: reason, At: time.Now()}
			return nil
		}
		bounds := c.bounds(spec, c.census())
		if n := min(request.Count, bounds.room); n > 0 {
			launched, err = c.launch(ctx, group, n)
		}
		if request.Count > bounds.room && launched.Failure == nil {
			launched.Failure = &manager.Failure{
				Class: manager.Quota, At: time.Now(),
				Message: cmp.Or(bounds.clusterFull, "the launch spec or its Ocean cluster has reached a limit"),
			}
		}
		return err
	})
	return launched, err
}

// launch sends one request, and accounts for each of its n machines as launched, in doubt or refused.
func (c *cluster) launch(ctx context.Context, spec string, n int) (launched manager.Launched, _ error) {
	began := time.Now()
	reply, failed := call[struct{ NewInstances []node }](ctx, c.client, request{
		method: http.MethodPut, route: routeLaunch, id: spec, timeout: launchTimeout,
		body: json.RawMessage(fmt.Sprintf(`{"launchRequest":{"amount":%d}}`, n)),
	})
	if failed != nil && failed.futile() {
		return launched, failed
	}

	reason := "the reply did not name the instances"
	for _, item := range reply.Response.Items {
		for _, fresh := range item.NewInstances {
			if _, known := c.firstSeen[fresh.InstanceID]; fresh.InstanceID == "" {
				launched.Unfilled++
			} else if !known {
				fresh.LaunchSpecID, c.firstSeen[fresh.InstanceID] = spec, time.Now()
				c.launched.Put(fresh.InstanceID, fresh)
				c.current = append(c.current, fresh)
				launched.Instances = append(launched.Instances, c.instance(fresh))
			}
		}
	}
	switch short := n - len(launched.Instances) - launched.Unfilled; {
	case short <= 0:
	case failed != nil && failed.unclear():
		// A transport's own words change from call to call, and this may end up in a finding.
		if launched.Unfilled, reason = launched.Unfilled+short, "no reply"; failed.status != 0 {
			reason = fmt.Sprint("HTTP ", failed.status)
		}
	case failed != nil:
		launched.Failure = c.failure(spec, failed.code+": "+failed.message)
		// Spot does not promise that an error comes before any launch.
		c.ledger(spec).doubt(short, doubt{withdrawn: true})
	case reply.Response.Items == nil:
		launched.Unfilled += short
	default:
		launched.Failure = c.shortfall(ctx, spec, began)
	}
	c.ledger(spec).doubt(launched.Unfilled, doubt{reason: reason})
	return launched, nil
}

// shortfall looks in the cluster's log for EC2's reason, which a short reply lacks.
func (c *cluster) shortfall(ctx context.Context, spec string, since time.Time) *manager.Failure {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	events, _ := get[struct{ Message string }](ctx, c.client, request{route: routeLog, id: c.id, query: url.Values{
		"fromDate": {strconv.FormatInt(since.Add(-clockSlack).UnixMilli(), 10)}, "resourceId": {spec},
	}}) // The reason is a bonus.
	for _, event := range events {
		if ec2failure.Class(event.Message) != manager.Configuration {
			return c.failure(spec, event.Message)
		}
	}
	return &manager.Failure{Class: manager.Capacity, Message: "Ocean launched fewer nodes than were asked for, and gave no reason", At: time.Now()}
}

// failure takes the pools that a message leaves open to be all of the launch spec's, in the market that comes next.
// It does not assume that Ocean tried on-demand too, as that would close those pools to the groups to fall back on.
func (c *cluster) failure(spec, message string) *manager.Failure {
	failure := &manager.Failure{Class: ec2failure.Class(message), Message: message, At: time.Now()}
	p := c.ledger(spec).description.Purchase
	where, soldOut := ec2failure.SoldOut(message, pricing.Pool{})
	if !soldOut || p == nil {
		return failure
	}
	market := cmp.Or(where.Market, p.NextMarket(c.census().live[spec]))
	for _, shape := range p.Types {
		for _, zone := range p.Zones {
			if cmp.Or(where.Type, shape.Type) == shape.Type && cmp.Or(where.Zone, zone) == zone {
				failure.SoldOut = append(failure.SoldOut, pricing.Pool{Type: shape.Type, Zone: zone, Market: market})
			}
		}
	}
	return failure
}

// Cancel implements manager.Backend. It makes no call, as Ocean holds no request that could be withdrawn.
func (b *Backend) Cancel(ctx context.Context, group string, n int) (withdrawn int, err error) {
	c := b.home(group)
	if c == nil {
		return n, nil
	}
	err = c.locked(ctx, func() error {
		withdrawn = c.ledger(group).withdraw(n)
		return nil
	})
	return withdrawn, err
}
