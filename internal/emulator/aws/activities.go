package awsemu

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const activityRetention = 6 * 7 * 24 * time.Hour

func init() { handle("autoscaling:DescribeScalingActivities", (*Emulator).describeScalingActivities) }

type activity struct {
	id, description, reason string
	zone, subnet            string
	start                   time.Time
	running                 astypes.ScalingActivityStatusCode

	// endSerial is zero until the activity ends. It tells a snapshot whether that was before its own time.
	endSerial int
	end       time.Time
	final     astypes.ScalingActivityStatusCode
	message   string
}

func (e *Emulator) begin(g *group, description, reason, zone string, status astypes.ScalingActivityStatusCode) *activity {
	a := &activity{id: e.newUUID(), description: description, reason: reason, zone: zone, subnet: g.subnet(zone), start: e.now, running: status}
	g.activities = append(g.activities, a)
	return a
}

// finish ends an activity, if there is one and it has not ended.
func (e *Emulator) finish(a *activity, status astypes.ScalingActivityStatusCode, message string) {
	if a != nil && a.endSerial == 0 {
		a.endSerial, a.end, a.final, a.message = e.next(), e.now, status, message
	}
}

// seenActivity is an activity as one state of its group shows it.
type seenActivity struct {
	*activity
	in *state
}

func (a seenActivity) finished() bool {
	return a.endSerial != 0 && (a.in.serial == 0 || a.endSerial < a.in.serial)
}

func (a seenActivity) status() astypes.ScalingActivityStatusCode {
	if a.finished() {
		return a.final
	}
	return a.running
}

func (a seenActivity) describe() astypes.Activity {
	out := astypes.Activity{
		ActivityId: &a.id, AutoScalingGroupName: a.in.config.AutoScalingGroupName, AutoScalingGroupARN: a.in.config.AutoScalingGroupARN,
		Description: &a.description, Cause: new("At " + a.start.UTC().Format(time.RFC3339) + " " + a.reason),
		StartTime: &a.start, StatusCode: a.status(), Progress: new(int32(0)), Details: new("{}"),
	}
	if a.zone != "" {
		out.Details = new(fmt.Sprintf(`{"Subnet ID":%q,"Availability Zone":%q,"Availability Zone ID":%q}`, a.subnet, a.zone, ZoneID(a.zone)))
	}
	if a.finished() {
		out.EndTime, out.StatusMessage, out.Progress = &a.end, optional(a.message), new(int32(100))
	}
	if a.in.gone {
		out.AutoScalingGroupState = new("Deleted")
	}
	return out
}

func (e *Emulator) describeScalingActivities(in *autoscaling.DescribeScalingActivitiesInput) (*autoscaling.DescribeScalingActivitiesOutput, error) {
	if len(in.ActivityIds) > 50 {
		return nil, tooMany("activityIds", 50)
	}
	match, err := e.activityFilter(in)
	if err != nil {
		return nil, err
	}
	name, deleted := deref(in.AutoScalingGroupName), deref(in.IncludeDeletedGroups)
	if _, err := e.readable(name); err != nil && name != "" && !deleted {
		return nil, err
	}

	var found []seenActivity
	for _, g := range e.groups {
		s := e.visible(g)
		if name != "" && name != g.name || s.gone && !deleted {
			continue
		}
		for _, a := range slices.Backward(s.activities) {
			if seen := (seenActivity{a, s}); match(seen) {
				found = append(found, seen)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b seenActivity) int {
		switch {
		case a.finished() == b.finished():
			return b.start.Compare(a.start)
		case a.finished():
			return 1
		default:
			return -1
		}
	})

	page, next, err := paginate(e, found, in.MaxRecords, in.NextToken, autoScalingPages(100, 100))
	out := &autoscaling.DescribeScalingActivitiesOutput{Activities: []astypes.Activity{}, NextToken: next}
	for _, a := range page {
		out.Activities = append(out.Activities, a.describe())
	}
	return out, err
}

func (e *Emulator) activityFilter(in *autoscaling.DescribeScalingActivitiesInput) (func(seenActivity) bool, error) {
	from, to := time.Time{}, e.now
	var statuses []string
	for _, filter := range in.Filters {
		var err error
		switch name := deref(filter.Name); name {
		case "StartTimeLowerBound":
			from, err = timeBound(filter)
		case "StartTimeUpperBound":
			to, err = timeBound(filter)
		case "Status":
			statuses = filter.Values
			if deref(in.AutoScalingGroupName) == "" {
				err = invalid("The Status filter requires AutoScalingGroupName.")
			}
		default:
			err = invalid("Filter type %s is not supported.", name)
		}
		if err != nil {
			return nil, err
		}
	}
	return func(a seenActivity) bool {
		// The wire carries milliseconds, so a bound that was read from an activity has to match that activity.
		start := a.start.Truncate(time.Millisecond)
		return !start.Before(from) && !start.After(to) && e.now.Sub(start) <= activityRetention &&
			selects(in.ActivityIds, a.id) && selects(statuses, string(a.status()))
	}, nil
}

func timeBound(filter astypes.Filter) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, strings.Join(filter.Values, " ")); err == nil {
			return t, nil
		}
	}
	return time.Time{}, invalid("The filter %s takes one ISO 8601 timestamp.", deref(filter.Name))
}
