package awsemu_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

func (w world) terminate(ids ...string) error {
	in := &autoscaling.TerminateInstanceInAutoScalingGroupInput{ShouldDecrementDesiredCapacity: new(true)}
	if len(ids) == 1 {
		in.InstanceId = &ids[0]
	} else {
		in.AutoScalingGroupName, in.InstanceIds = new("g"), ids
	}
	out, err := w.asg.TerminateInstanceInAutoScalingGroup(w.t.Context(), in)
	if err == nil {
		if len(ids) == 1 {
			out.Activities = append(out.Activities, *out.Activity)
		}
		w.equal(each(out.Activities, func(a astypes.Activity) string { return *a.Description }),
			each(ids, func(id string) string { return "Terminating EC2 instance: " + id }))
	}
	return err
}

func TestTerminate(t *testing.T) {
	scenario(t, "one", spec{Min: 1, Desired: 2}, func(w world) {
		ids := w.ids()
		w.Protect(ids[0], true)
		w.ok(w.terminate(ids[0]))
		w.ok(w.terminate(ids[0]))
		w.shows("1 Terminating InService")
		w.contains(*w.activities()[0].Cause, "shrinking the capacity from 2 to 1.")
		w.refused(w.terminate(ids[1]), "ValidationError: Currently, desiredSize equals minSize (1).")
		time.Sleep(time.Minute)
		w.refused(w.terminate(ids[0]), "ValidationError: Instance Id not found")
		w.equal(w.causes(), causes{ids[0]: awsemu.TerminatedByAPI})
	})
	scenario(t, "a repeat that decrements costs another instance", spec{Desired: 2}, func(w world) {
		w.SetQuirks(awsemu.Quirks{RepeatDecrements: true})
		ids := w.ids()
		w.ok(w.terminate(ids[0]))
		w.ok(w.terminate(ids[0]))
		time.Sleep(time.Minute)
		w.equal(w.causes(), causes{ids[0]: awsemu.TerminatedByAPI, ids[1]: awsemu.ScaledInByAPI})
	})
	scenario(t, "batch", spec{Desired: 4, Weights: []int{2}}, func(w world) {
		w.ok(w.terminate(w.ids()...))
		w.shows("0 Terminating Terminating")
	})
	for _, test := range []struct {
		name          string
		quirks        awsemu.Quirks
		refusal, want string
	}{
		{"half-failed batch", awsemu.Quirks{}, "equals minSize", "1 Terminating InService"},
		{"atomic batch", awsemu.Quirks{AtomicBatches: true}, "equals minSize", "2 InService InService"},
		{"no batches", awsemu.Quirks{NoBatches: true}, "Value null at 'instanceId'", "2 InService InService"},
		{"suspended", awsemu.Quirks{SuspensionBlocksTerminate: true}, "suspended", "2 InService InService"},
	} {
		scenario(t, test.name, spec{Min: 1, Desired: 2}, func(w world) {
			w.SetQuirks(test.quirks)
			w.Suspend("g", "Terminate")
			w.refused(w.terminate(w.ids()...), test.refusal)
			w.shows(test.want)
		})
	}
}

func (w world) launch(token string, n int32, strategy astypes.RetryStrategy, zones ...string) (*autoscaling.LaunchInstancesOutput, error) {
	return w.asg.LaunchInstances(w.t.Context(), &autoscaling.LaunchInstancesInput{
		AutoScalingGroupName: new("g"), ClientToken: &token, RequestedCapacity: &n, RetryStrategy: strategy, AvailabilityZones: zones,
	})
}

func TestLaunchInstances(t *testing.T) {
	scenario(t, "partial, and replayed by token", spec{Zones: twoZones}, func(w world) {
		w.SellOutAfter(awsemu.Pool{Zone: zoneB}, 1)
		for range 2 {
			out, err := w.launch("t", 3, "", zoneB)
			w.ok(err)
			w.equal(out.Instances[0].InstanceIds, w.ids())
			w.equal(*out.Errors[0].ErrorCode+" "+*out.Errors[0].AvailabilityZone, "InsufficientInstanceCapacity "+zoneB)
			w.shows("1 Pending")
		}
		_, err := w.launch("t", 2, "", zoneA)
		_, typed := errors.AsType[*astypes.IdempotentParameterMismatchError](err)
		w.equal(typed, true)
		time.Sleep(8 * time.Hour)
		_, err = w.launch("t", 1, "", zoneA)
		w.ok(err)
		w.shows("2 InService Pending")
	})
	scenario(t, "retry with the group's configuration", spec{Zones: twoZones}, func(w world) {
		w.SellOut(awsemu.Pool{Zone: zoneB})
		_, err := w.launch("t", 1, astypes.RetryStrategyRetryWithGroupConfiguration, zoneB)
		w.ok(err)
		time.Sleep(time.Minute)
		w.equal(w.zones(), []string{zoneA})
	})
	scenario(t, "a duplicate during the call", spec{}, func(w world) {
		w.SetLatency(10 * time.Second)
		first := make(chan error)
		go func() {
			_, err := w.launch("t", 1, "")
			first <- err
		}()
		time.Sleep(time.Second)
		_, err := w.launch("t", 1, "")
		w.refused(err, "IdempotentCallInProgress")
		w.ok(<-first)
	})
	scenario(t, "refusals", spec{Zones: twoZones, Weights: []int{1}}, func(w world) {
		for _, zones := range [][]string{nil, twoZones, {"us-east-1c"}} {
			_, err := w.launch("t", 1, "", zones...)
			w.refused(err, "exactly one Availability Zone")
		}
		_, err := w.launch("t", 11, "", zoneA)
		w.refused(err, "above max value")
		w.EditGroup("g", func(g *astypes.AutoScalingGroup) {
			g.MixedInstancesPolicy.InstancesDistribution.OnDemandPercentageAboveBaseCapacity = new(int32(50))
		})
		_, err = w.launch("t", 1, "", zoneA)
		w.refused(err, "UnsupportedOperation")
		w.shows("0")
	})
}

func TestTags(t *testing.T) {
	scenario(t, "limit", spec{Tags: map[string]string{"team": "a"}}, func(w world) {
		var tags []astypes.Tag
		for n := range 50 {
			tags = append(tags, astypes.Tag{
				ResourceId: new("g"), ResourceType: new("auto-scaling-group"), Key: new(strconv.Itoa(n)), Value: new("<&>"), PropagateAtLaunch: new(false),
			})
		}
		_, err := w.asg.CreateOrUpdateTags(w.t.Context(), &autoscaling.CreateOrUpdateTagsInput{Tags: tags})
		w.refused(err, "LimitExceeded")
		w.equal(len(w.Group("g").Tags), 1)
		for range 2 {
			_, err = w.asg.CreateOrUpdateTags(w.t.Context(), &autoscaling.CreateOrUpdateTagsInput{Tags: tags[:49]})
			w.ok(err)
		}
		_, err = w.asg.DeleteTags(w.t.Context(), &autoscaling.DeleteTagsInput{Tags: tags[1:]})
		w.ok(err)
		w.equal(each(w.describe().Tags, func(tag astypes.TagDescription) string { return *tag.Key + "=" + *tag.Value }), []string{"team=a", "0=<&>"})
	})
}
