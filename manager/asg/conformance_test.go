package asg_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg"
	"github.com/plimsoll-autoscaler/plimsoll/manager/backendtest"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

var (
	upstreamRole   = awsemu.UpstreamActions()
	protectingRole = slices.Concat(upstreamRole, []string{"SetInstanceProtection", "CreateOrUpdateTags", "DeleteTags"})
	launchingRole  = slices.Concat(upstreamRole, []string{"LaunchInstances", "ec2:CreateFleet"})
	writes         = []string{"SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup", "LaunchInstances"}
	ourTag         = map[string]string{"ours": "yes"}
)

func TestConformance(t *testing.T) {
	roles := map[string][]string{"upstream role": upstreamRole, "protecting role": protectingRole, "launching role": launchingRole}
	positions := map[string]cloud{
		"plain":            {},
		"repeats count":    {quirks: awsemu.Quirks{RepeatDecrements: true, AtomicBatches: true, ShortPages: 1}},
		"no batches":       {quirks: awsemu.Quirks{NoBatches: true}},
		"weighted":         {weight: 4},
		"in several zones": {zones: []string{"us-east-1a", "us-east-1b"}},
	}
	for roleName, role := range roles {
		for name, position := range positions {
			t.Run(roleName+"/"+name, func(t *testing.T) {
				backendtest.Run(t, func(t *testing.T) backendtest.Cloud {
					c := position
					c.t, c.aws = t, awsemu.New(awsemu.Options{Quirks: c.quirks})
					c.aws.AllowOnly(role...)
					return &c
				})
			})
		}
	}
}

// cloud is the emulator as the conformance suite controls it.
type cloud struct {
	t      *testing.T
	aws    *awsemu.Emulator
	quirks awsemu.Quirks
	weight int
	zones  []string
}

func newBackend(t testing.TB, aws *awsemu.Emulator, selection asg.Selection) *asg.Backend {
	t.Helper()
	config := aws.Config()
	clients, err := awsclient.New(t.Context(), awsclient.Options{Base: &config})
	if err != nil {
		t.Fatal(err)
	}
	return asg.New(asg.Options{Clients: clients, Selection: selection})
}

func (c *cloud) Backend() manager.Backend { return newBackend(c.t, c.aws, asg.Selection{Tags: ourTag}) }

func (c *cloud) units(machines int) int { return machines * max(c.weight, 1) }

func (c *cloud) AddGroup(id string, size, maximum int) {
	spec := awsemu.GroupSpec{Name: id, Desired: c.units(size), Max: c.units(maximum), Tags: ourTag, Zones: c.zones}
	if c.weight > 0 {
		spec.Types, spec.Weights = []string{"m5.large", "m5a.large"}, []int{c.weight, c.weight}
	}
	c.aws.AddGroup(spec)
	// Which machines may go from a rebalanced group is decided above the backend.
	c.aws.Suspend(id, "AZRebalance")
}

func (c *cloud) DeleteGroup(id string) { c.aws.DeleteGroup(id) }

func (c *cloud) Grow(id string, n int) {
	if err := c.aws.SetDesired(id, c.aws.Group(id).Desired+c.units(n)); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cloud) Machines(id string) []string { return machines(c.aws, id) }

func machines(aws *awsemu.Emulator, group string) []string {
	var ids []string
	for _, instance := range aws.Instances(group) {
		if instance.Counted() {
			ids = append(ids, instance.ProviderID)
		}
	}
	return ids
}

func (c *cloud) Leftovers(id string) []string { return leftovers(c.aws, id) }

func leftovers(aws *awsemu.Emulator, group string) []string {
	var left []string
	for key := range aws.Group(group).Tags {
		if strings.HasPrefix(key, "plimsoll/") {
			left = append(left, key)
		}
	}
	for _, instance := range aws.Instances(group) {
		if instance.Protected {
			left = append(left, instance.ID)
		}
	}
	return left
}

func (c *cloud) SellOut(on bool) {
	if on {
		c.aws.SellOut(awsemu.Pool{})
	} else {
		c.aws.Restock(awsemu.Pool{})
	}
}

func (c *cloud) RestockDuringWrite() { restockDuringWrite(c.aws) }

func restockDuringWrite(aws *awsemu.Emulator) {
	aws.BeforeNext("SetDesiredCapacity", func(call awsemu.Call) {
		aws.Restock(awsemu.Pool{})
		aws.Reconcile(*call.Input.(*autoscaling.SetDesiredCapacityInput).AutoScalingGroupName)
	})
}

func (c *cloud) Lag(d time.Duration)  { c.aws.SetReadLag(d) }
func (c *cloud) LoseReply()           { c.aws.LoseReplies(1, writes...) }
func (c *cloud) RefuseWrites(on bool) { c.aws.RefuseWrites(on) }

func (c *cloud) Writes() int {
	return len(slices.DeleteFunc(c.aws.Calls(), func(call awsemu.Call) bool { return !call.IsWrite() }))
}
