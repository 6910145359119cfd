package awsemu_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

const zoneA, zoneB = "us-east-1a", "us-east-1b"

var twoZones = []string{zoneA, zoneB}

// world is an emulator with SDK clients that never retry. Its helpers act on the group named g.
type world struct {
	*awsemu.Emulator
	t   *testing.T
	asg *autoscaling.Client
	ec2 *ec2.Client
	eks *eks.Client
}

// scenario runs a subtest in virtual time, on an account with one group. Max defaults to 10.
func scenario(t *testing.T, name string, spec awsemu.GroupSpec, test func(w world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, awsemu.Options{})
			spec.Name, spec.Max = "g", max(spec.Max, 10)
			w.AddGroup(spec)
			test(w)
		})
	})
}

func newWorld(t *testing.T, options awsemu.Options) world {
	cloud := awsemu.New(options)
	config := cloud.Config()
	config.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	return world{cloud, t, autoscaling.NewFromConfig(config), ec2.NewFromConfig(config), eks.NewFromConfig(config)}
}

func (w world) equal(got, want any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Errorf("(-want +got):\n%s", diff)
	}
}

func (w world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w world) contains(got, want string) {
	w.t.Helper()
	if !strings.Contains(got, want) {
		w.t.Errorf("got %q, want it to contain %q", got, want)
	}
}

// refused checks part of "Code: Message".
func (w world) refused(err error, want string) {
	w.t.Helper()
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		w.t.Fatalf("got %v, want a refusal with %q", err, want)
	}
	w.contains(api.ErrorCode()+": "+api.ErrorMessage(), want)
}

func (w world) setDesired(n int32) error {
	_, err := w.asg.SetDesiredCapacity(w.t.Context(), &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: new("g"), DesiredCapacity: &n})
	return err
}

func (w world) describe() astypes.AutoScalingGroup {
	w.t.Helper()
	out, err := w.asg.DescribeAutoScalingGroups(w.t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{"g"}})
	w.ok(err)
	if len(out.AutoScalingGroups) == 0 {
		return astypes.AutoScalingGroup{}
	}
	return out.AutoScalingGroups[0]
}

// shows checks the desired capacity and the instances' states, as the API has them.
func (w world) shows(want string) {
	w.t.Helper()
	g := w.describe()
	got := fmt.Sprint(aws.ToInt32(g.DesiredCapacity))
	for _, i := range g.Instances {
		got += " " + string(i.LifecycleState)
	}
	w.equal(got, want)
}

func (w world) activities(filters ...astypes.Filter) []astypes.Activity {
	w.t.Helper()
	out, err := w.asg.DescribeScalingActivities(w.t.Context(), &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: new("g"), Filters: filters})
	w.ok(err)
	return out.Activities
}

func (w world) ids() []string {
	return each(w.Instances("g"), func(i awsemu.Instance) string { return i.ID })
}

func (w world) zones() []string {
	return each(w.Instances("g"), func(i awsemu.Instance) string { return i.Zone })
}

func (w world) types() []string {
	return each(w.Instances("g"), func(i awsemu.Instance) string { return i.Type })
}

func (w world) causes() map[string]awsemu.Cause {
	causes := map[string]awsemu.Cause{}
	for _, i := range w.Terminations() {
		causes[i.ID] = i.Cause
	}
	return causes
}

func each[T, U any](items []T, f func(T) U) (mapped []U) {
	for _, item := range items {
		mapped = append(mapped, f(item))
	}
	return mapped
}
