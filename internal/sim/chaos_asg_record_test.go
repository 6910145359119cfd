package sim_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

// record is what the judge knows of who did what.
type record struct {
	writes []*write
	// applying is the write that the cloud is busy with.
	applying *write
	// lastRead is keyed by group.
	lastRead map[string]time.Time
}

// write is one of the autoscaler's writes, with the true state of its group on either side.
type write struct {
	at            time.Time
	what          string
	before, after awsemu.Group
	// blind is true if an outsider changed the group's size too late for the preceding read to show it.
	blind bool
	// raced is true if AWS launched one of the group's machines too late for that read to show it.
	raced bool
	// repeats is true if the write terminated a machine that AWS had taken too late for that read to show it.
	repeats bool
	// tilts is true if the write made the zones so uneven that AZRebalance acts, and levelAt is when that ended.
	tilts   bool
	levelAt time.Time
}

// listen returns the configuration by which the autoscaler's calls pass through the record.
func (c *asgChaos) listen() *aws.Config {
	c.lastRead = map[string]time.Time{}
	c.cloud.Before("DescribeAutoScalingGroups", func(call awsemu.Call) {
		if names := call.Input.(*autoscaling.DescribeAutoScalingGroupsInput).AutoScalingGroupNames; len(names) == 1 {
			c.lastRead[names[0]] = time.Now()
		}
	})
	for _, action := range writeActions {
		c.cloud.Before(action, c.beforeWrite)
	}
	config := c.cloud.Config()
	config.HTTPClient = c
	return &config
}

// Do carries a call. It adds the latency itself, so that it sees the cloud right after each write.
func (c *asgChaos) Do(request *http.Request) (*http.Response, error) {
	time.Sleep(c.latency / 2)
	defer time.Sleep(c.latency / 2)
	c.mu.Lock()
	defer c.mu.Unlock()
	response, err := c.cloud.RoundTrip(request)
	if w := c.applying; w != nil {
		c.applying = nil
		result := "reply lost"
		if err == nil {
			result = response.Status
		}
		c.afterWrite(w, result)
	}
	return response, err
}

func (c *asgChaos) beforeWrite(call awsemu.Call) {
	var (
		group, what string
		withdraws   bool
	)
	switch in := call.Input.(type) {
	case *autoscaling.SetDesiredCapacityInput:
		group, what = *in.AutoScalingGroupName, fmt.Sprint("set desired ", *in.DesiredCapacity)
		withdraws = int(*in.DesiredCapacity) < c.cloud.Group(group).Desired
	case *autoscaling.LaunchInstancesInput:
		group, what = *in.AutoScalingGroupName, fmt.Sprint("launch ", *in.RequestedCapacity, in.AvailabilityZones)
	case *autoscaling.TerminateInstanceInAutoScalingGroupInput:
		ids := in.InstanceIds
		if in.InstanceId != nil {
			ids = []string{*in.InstanceId}
		}
		instance, _ := c.cloud.Instance(ids[0])
		group, what = instance.Group, fmt.Sprint("terminate ", ids, " decrement ", *in.ShouldDecrementDesiredCapacity)
	case *autoscaling.SetInstanceProtectionInput:
		group, what = *in.AutoScalingGroupName, fmt.Sprint("protect ", in.InstanceIds, *in.ProtectedFromScaleIn)
	case *autoscaling.CreateOrUpdateTagsInput:
		group, what = *in.Tags[0].ResourceId, "tag "+*in.Tags[0].Key+"="+aws.ToString(in.Tags[0].Value)
	case *autoscaling.DeleteTagsInput:
		group, what = *in.Tags[0].ResourceId, "untag "+*in.Tags[0].Key
	}
	c.stageRace(c.group(group), withdraws)

	// The preceding read is at least one latency old. A later one belongs to a listing that ran beside the write.
	age := min(max(time.Since(c.lastRead[group]), c.latency), oldestRead)
	c.applying = &write{
		at: time.Now(), what: what, before: c.cloud.Group(group),
		blind: time.Since(c.lastOutsider[group]) <= age+c.lag,
	}
	c.applying.repeats = slices.ContainsFunc(c.applying.before.Instances, func(i awsemu.Instance) bool {
		return i.Cause != "" && i.Cause != awsemu.TerminatedByAPI && time.Since(i.TerminatingAt) <= age+c.lag &&
			strings.HasPrefix(what, "terminate") && strings.Contains(what, i.ID)
	})
	c.applying.raced = slices.ContainsFunc(c.applying.before.Instances, func(i awsemu.Instance) bool {
		return time.Since(i.LaunchedAt) <= age+c.lag && !slices.ContainsFunc(c.writes, func(w *write) bool {
			return strings.HasPrefix(w.what, "launch") && w.at.Equal(i.LaunchedAt)
		})
	})
}

func (c *asgChaos) afterWrite(w *write, result string) {
	w.after = c.cloud.Group(w.before.Name)
	// A launch that goes where there is room is what AWS would have done too.
	forced := (c.scarce || time.Since(c.restockedAt) <= oldestRead) && w.after.Capacity > w.before.Capacity
	w.tilts = !forced && skew(w.after) > max(skew(w.before), 1)
	c.writes = append(c.writes, w)
	c.outcome.counts["writes by the autoscaler"]++
	c.logf("WRITE %s: %s: %s; desired %d -> %d, zones %v -> %v, blind %t",
		w.after.Name, w.what, result, w.before.Desired, w.after.Desired, zoneSizes(w.before), zoneSizes(w.after), w.blind)
}

// eachSecond ends an outage, and notes when a group that a write tilted is level again.
func (c *asgChaos) eachSecond() {
	c.cloud.SetOutage(time.Now().Before(c.outageEnd))
	for _, w := range c.writes {
		if w.tilts && w.levelAt.IsZero() {
			if g := c.cloud.Group(w.after.Name); skew(g) <= 1 && g.Capacity <= g.Desired {
				w.levelAt = time.Now()
			}
		}
	}
}

func zoneSizes(g awsemu.Group) []int {
	sizes := make([]int, len(g.Zones))
	for _, instance := range g.Instances {
		if instance.Counted() {
			sizes[slices.Index(g.Zones, instance.Zone)]++
		}
	}
	return sizes
}

func skew(g awsemu.Group) int {
	sizes := zoneSizes(g)
	return slices.Max(sizes) - slices.Min(sizes)
}

func excess(g awsemu.Group) int { return max(g.Capacity-g.Desired, 0) }
