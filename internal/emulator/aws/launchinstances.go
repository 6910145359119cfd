package awsemu

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const (
	tokenLifetime   = 8 * time.Hour
	launchesPerCall = 100
)

func init() { handle("autoscaling:LaunchInstances", (*Emulator).launchInstances) }

// launchRecord is what a client token stands for.
type launchRecord struct {
	in  *autoscaling.LaunchInstancesInput
	out *autoscaling.LaunchInstancesOutput
	// replied is when the first call ends, given its latency.
	replied time.Time
}

func (e *Emulator) launchInstances(in *autoscaling.LaunchInstancesInput) (*autoscaling.LaunchInstancesOutput, error) {
	token := deref(in.ClientToken)
	if token == "" {
		return nil, missing("clientToken")
	}
	if len(token) > 64 {
		return nil, tooMany("clientToken", 64)
	}
	if record, ok := e.tokens[token]; ok && e.now.Sub(record.replied) < tokenLifetime {
		return record.replay(in, e.now)
	}
	g, err := e.writable(deref(in.AutoScalingGroupName))
	if err != nil {
		return nil, err
	}
	if err := g.checkLaunch(in); err != nil {
		return nil, err
	}
	zone, err := g.requestedZone(in)
	if err != nil {
		return nil, err
	}

	requested := int(*in.RequestedCapacity)
	shares := e.shares(g, requested)
	market := shares[slices.IndexFunc(shares, func(s share) bool { return s.units > 0 })].market
	marketType, subnet, zoneID := marketTypes[market], g.subnet(zone), ZoneID(zone)
	reason := fmt.Sprintf("an instance was launched in response to a user request for a capacity of %d.", requested)
	out := &autoscaling.LaunchInstancesOutput{AutoScalingGroupName: in.AutoScalingGroupName, ClientToken: in.ClientToken}
	launched := 0
	for n := 0; n < launchesPerCall && launched < requested; n++ {
		i, failures := e.launch(g, zone, market, reason)
		if i == nil {
			for _, f := range failures {
				out.Errors = append(out.Errors, astypes.LaunchInstancesError{
					ErrorCode: &f.code, ErrorMessage: &f.text, InstanceType: &f.pool.Type,
					AvailabilityZone: &zone, AvailabilityZoneId: &zoneID, SubnetId: &subnet, MarketType: &marketType,
				})
				if f.code == noCapacity && in.RetryStrategy == astypes.RetryStrategyRetryWithGroupConfiguration {
					launched = requested
				}
			}
			break
		}
		launched += i.Weight
		at := slices.IndexFunc(out.Instances, func(c astypes.InstanceCollection) bool { return *c.InstanceType == i.Type })
		if at < 0 {
			at = len(out.Instances)
			out.Instances = append(out.Instances, astypes.InstanceCollection{
				InstanceType: &i.Type, AvailabilityZone: &zone, AvailabilityZoneId: &zoneID, SubnetId: &subnet, MarketType: &marketType,
			})
		}
		out.Instances[at].InstanceIds = append(out.Instances[at].InstanceIds, i.ID)
	}
	g.raise(launched)
	e.changed(g, ScaledInByAPI)
	e.tokens[token] = launchRecord{in, out, e.now.Add(e.faults.latency / 2)}
	return out, nil
}

var marketTypes = map[Market]string{OnDemand: "OnDemand", Spot: "Spot", CapacityBlock: "CapacityBlock"}

func (r launchRecord) replay(in *autoscaling.LaunchInstancesInput, now time.Time) (*autoscaling.LaunchInstancesOutput, error) {
	switch {
	case !reflect.DeepEqual(in, r.in):
		return nil, refuse("IdempotentParameterMismatch", "The client token was used before with different parameters.")
	case now.Before(r.replied):
		return nil, &refusal{http.StatusInternalServerError, "IdempotentCallInProgress", "A call with the same client token is in progress."}
	}
	return r.out, nil
}

func (g *group) checkLaunch(in *autoscaling.LaunchInstancesInput) error {
	base, percent := g.onDemandPolicy()
	requested := int(deref(in.RequestedCapacity))
	switch {
	case requested < 1:
		return invalid("RequestedCapacity must be at least 1.")
	case in.RetryStrategy != "" && !slices.Contains(in.RetryStrategy.Values(), in.RetryStrategy):
		return invalid("The retry strategy %s is not valid.", in.RetryStrategy)
	case g.config.LaunchConfigurationName != nil:
		return refuse("UnsupportedOperation", "LaunchInstances does not support groups with a launch configuration.")
	case g.config.WarmPoolConfiguration != nil:
		return refuse("UnsupportedOperation", "LaunchInstances does not support groups with a warm pool.")
	case percent < 100 && (percent > 0 || base > 0):
		return refuse("UnsupportedOperation", "LaunchInstances does not support groups that mix Spot and On-Demand Instances.")
	case g.suspended("Launch"):
		return invalid("The Launch process is suspended for AutoScalingGroup %s.", g.name)
	case g.desired+requested > g.max():
		return invalid("The requested capacity %d would take the desired capacity above max value %d for the AutoScalingGroup.", requested, g.max())
	}
	return nil
}

// requestedZone finds the one zone of the group that fits all the names, IDs and subnets given.
func (g *group) requestedZone(in *autoscaling.LaunchInstancesInput) (string, error) {
	if len(in.AvailabilityZones) > 0 && len(in.AvailabilityZoneIds) > 0 {
		return "", invalid("Specify either AvailabilityZones or AvailabilityZoneIds, but not both.")
	}
	given := slices.Concat(in.AvailabilityZones, in.AvailabilityZoneIds, in.SubnetIds)
	zones := slices.DeleteFunc(slices.Clone(g.config.AvailabilityZones), func(zone string) bool {
		return slices.ContainsFunc(given, func(name string) bool { return name != zone && name != ZoneID(zone) && name != g.subnet(zone) })
	})
	if len(zones) != 1 {
		return "", invalid("The request must name exactly one Availability Zone of AutoScalingGroup %s.", g.name)
	}
	return zones[0], nil
}
