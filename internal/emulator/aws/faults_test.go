package awsemu_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
)

func TestReadLag(t *testing.T) {
	scenario(t, "reads show one earlier state", spec{}, func(w world) {
		w.SetReadLag(time.Minute)
		w.ok(w.setDesired(1))
		w.SetTags("g", map[string]string{"new": ""})
		time.Sleep(59 * time.Second)
		w.shows("0")
		w.equal(len(w.activities())+len(w.describe().Tags), 0)
		_, err := w.ec2.DescribeInstances(w.t.Context(), &ec2.DescribeInstancesInput{InstanceIds: w.ids()})
		w.refused(err, "InvalidInstanceID.NotFound")

		time.Sleep(2 * time.Second)
		w.shows("1 Pending")
		w.equal(w.activities()[0].StatusCode, astypes.ScalingActivityStatusCodePreInService)
		w.SetReadLag(time.Hour)
		w.shows("1 Pending")
		w.SetReadLag(0)
		w.shows("1 InService")
		w.equal(w.activities()[0].StatusCode, astypes.ScalingActivityStatusCodeSuccessful)
	})
}

// callEachService returns the errors of one call each to Auto Scaling, EC2 and EKS.
func (w world) callEachService() []error {
	_, ec2Err := w.ec2.DescribeAvailabilityZones(w.t.Context(), nil)
	_, eksErr := w.eks.DescribeNodegroup(w.t.Context(), &eks.DescribeNodegroupInput{ClusterName: new("test"), NodegroupName: new("managed")})
	return []error{w.setDesired(1), ec2Err, eksErr}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct {
		name    string
		arrange func(world)
		want    []string
	}{
		{"throttled", func(w world) { w.Throttle(awsemu.Always) }, []string{"Throttling: Rate exceeded", "RequestLimitExceeded", "TooManyRequestsException"}},
		{"throttled once", func(w world) { w.Throttle(1) }, []string{"", "RequestLimitExceeded", ""}},
		{"denied", func(w world) { w.AllowOnly() }, []string{"AccessDenied:", "UnauthorizedOperation", "AccessDeniedException"}},
		{"one denied", func(w world) { w.Deny("DescribeNodegroup") }, []string{"", "", "eks:DescribeNodegroup"}},
		{"upstream's role", world.AllowOnlyUpstream, []string{"", "UnauthorizedOperation", ""}},
		{"unknown", func(w world) { w.MakeUnknown("SetDesiredCapacity") }, []string{"InvalidAction", "", ""}},
		{"read-only", func(w world) { w.RefuseWrites(true) }, []string{"AccessDenied", "", ""}},
		{"outage", func(w world) { w.SetOutage(true) }, []string{"ServiceUnavailable", "ServiceUnavailable", "ServiceUnavailable"}},
	} {
		scenario(t, test.name, spec{}, func(w world) {
			w.AddManagedGroup(spec{Name: "managed"})
			test.arrange(w)
			errs := w.callEachService()
			for n, err := range errs {
				if test.want[n] == "" {
					w.ok(err)
				} else {
					w.refused(err, test.want[n])
				}
			}
			w.equal(w.Group("g").Desired == 1, errs[0] == nil)
			w.ClearFaults()
			w.Allow()
			w.ok(errors.Join(w.callEachService()...))
		})
	}
	scenario(t, "LaunchInstances needs CreateFleet", spec{}, func(w world) {
		w.AllowOnlyUpstream()
		w.Allow("LaunchInstances")
		_, err := w.launch("t", 1, "")
		w.refused(err, "ec2:CreateFleet")
	})
}

func TestUnclearOutcomes(t *testing.T) {
	scenario(t, "a lost reply", spec{}, func(w world) {
		w.LoseReplies(1, "SetDesiredCapacity")
		w.shows("0")
		w.equal(errors.Is(w.setDesired(2), syscall.ECONNRESET), true)
		w.shows("2")
		call := w.Calls("SetDesiredCapacity")[0]
		w.equal([]any{call.Lost, call.Region, *call.Input.(*autoscaling.SetDesiredCapacityInput).DesiredCapacity}, []any{true, "us-east-1", int32(2)})
		w.contains(call.UserAgent, "aws-sdk-go-v2/")
	})
	scenario(t, "a deadline on either side of the write", spec{}, func(w world) {
		w.SetLatency(10 * time.Second)
		for want, timeout := range []time.Duration{4 * time.Second, 6 * time.Second} {
			ctx, cancel := context.WithTimeout(w.t.Context(), timeout)
			_, err := w.asg.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: new("g"), DesiredCapacity: new(int32(1))})
			cancel()
			w.equal(errors.Is(err, context.DeadlineExceeded), true)
			w.equal(w.Group("g").Desired, want)
		}
	})
}

func TestHooks(t *testing.T) {
	scenario(t, "run before the call is applied", spec{}, func(w world) {
		var seen []int
		remove := w.Before("SetDesiredCapacity", func(awsemu.Call) { seen = append(seen, w.Group("g").Desired) })
		w.BeforeNext("SetDesiredCapacity", func(awsemu.Call) { seen = append(seen, -1) })
		w.ok(errors.Join(w.setDesired(1), w.setDesired(2)))
		remove()
		w.ok(w.setDesired(3))
		w.equal(seen, []int{0, -1, 1})
	})
}

func TestLoopback(t *testing.T) {
	w := newWorld(t, awsemu.Options{Timing: awsemu.Timing{React: -1, Pending: -1}})
	w.AddGroup(spec{Name: "g", Max: 1})
	server := httptest.NewServer(w.Emulator)
	defer server.Close()
	config := w.Config()
	config.HTTPClient, config.BaseEndpoint = guard.Client(), &server.URL
	config.Retryer = func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) }
	w.asg = autoscaling.NewFromConfig(config)

	w.LoseReplies(1)
	w.ok(w.setDesired(1))
	w.equal(each(w.Calls(), func(c awsemu.Call) bool { return c.Lost }), []bool{true, false})
	w.shows("1 InService")
	w.refused(w.setDesired(2), "ValidationError")
}

func BenchmarkNewAccount(b *testing.B) {
	for b.Loop() {
		cloud := awsemu.New(awsemu.Options{})
		for _, name := range []string{"a", "b", "c"} {
			cloud.AddGroup(spec{Name: name, Desired: 3, Max: 10})
		}
	}
}

func BenchmarkDescribeGroups(b *testing.B) {
	cloud := awsemu.New(awsemu.Options{})
	for _, name := range []string{"a", "b", "c"} {
		cloud.AddGroup(spec{Name: name, Desired: 3, Max: 10})
	}
	client := autoscaling.NewFromConfig(cloud.Config())
	for b.Loop() {
		if _, err := client.DescribeAutoScalingGroups(b.Context(), nil); err != nil {
			b.Fatal(err)
		}
	}
}
