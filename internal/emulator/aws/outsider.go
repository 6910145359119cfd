package awsemu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Group is a group as it really is, whatever reads show.
type Group struct {
	Name string
	// Min, Max, Desired and Capacity are in the group's units. Capacity adds up the counted instances.
	Min, Max, Desired, Capacity int
	Zones                       []string
	Tags                        map[string]string
	Suspended                   []string
	Deleting                    bool
	// Instances holds those that have not ended.
	Instances []Instance
}

// Group returns a group, or the zero Group when there is none of that name.
func (e *Emulator) Group(name string) Group {
	defer e.lock()()
	if g := e.byName[name]; g != nil && !g.gone {
		return g.inspect()
	}
	return Group{}
}

// Groups returns the groups that exist, in order of creation.
func (e *Emulator) Groups() (groups []Group) {
	defer e.lock()()
	for _, g := range e.groups {
		if !g.gone {
			groups = append(groups, g.inspect())
		}
	}
	return groups
}

func (g *group) inspect() Group {
	out := Group{
		Name: g.name, Min: g.min(), Max: g.max(), Desired: g.desired, Capacity: g.capacity(),
		Zones: slices.Clone(g.config.AvailabilityZones), Tags: map[string]string{}, Deleting: g.deleting(),
	}
	for _, tag := range g.config.Tags {
		out.Tags[deref(tag.Key)] = deref(tag.Value)
	}
	for _, process := range g.config.SuspendedProcesses {
		out.Suspended = append(out.Suspended, deref(process.ProcessName))
	}
	for _, i := range g.instances {
		out.Instances = append(out.Instances, i.Instance)
	}
	return out
}

// AddAutoScalingGroup adds a group as described, and fills in what AWS would. Its Instances are ignored: the desired
// capacity is in service at once, whatever the fault switches say.
func (e *Emulator) AddAutoScalingGroup(config astypes.AutoScalingGroup) {
	defer e.lock()()
	g := &group{name: deref(config.AutoScalingGroupName)}
	if old := e.byName[g.name]; g.name == "" || old != nil && !old.gone {
		panic(fmt.Sprintf("awsemu: the group name %q is empty or taken", g.name))
	}
	e.groups, e.byName[g.name] = append(e.groups, g), g
	e.configure(g, clone(config))
	e.fill(g, func(market Market) bool {
		zone := g.zonesByLoad()[0]
		o := e.ranked(g, zone, market)[0]
		i := e.create(g, o, Pool{o.instanceType, zone, market})
		i.State, i.InServiceAt = astypes.LifecycleStateInService, e.now
		return true
	})
	e.changed(g, ScaledInByOutsider)
}

// configure takes over a configuration that nobody else holds.
func (e *Emulator) configure(g *group, c astypes.AutoScalingGroup) {
	c.AutoScalingGroupName, c.Instances = &g.name, nil
	if c.AutoScalingGroupARN == nil {
		c.AutoScalingGroupARN = new(fmt.Sprintf("arn:aws:autoscaling:%s:%s:autoScalingGroup:%s:autoScalingGroupName/%s",
			e.options.Region, account, e.newUUID(), g.name))
	}
	c.MinSize, c.MaxSize = new(deref(c.MinSize)), new(deref(c.MaxSize))
	c.CreatedTime = cmp.Or(c.CreatedTime, new(e.now))
	c.DefaultCooldown = cmp.Or(c.DefaultCooldown, new(int32(300)))
	c.HealthCheckType = cmp.Or(c.HealthCheckType, new("EC2"))
	c.NewInstancesProtectedFromScaleIn = new(deref(c.NewInstancesProtectedFromScaleIn))
	if len(c.TerminationPolicies) == 0 {
		c.TerminationPolicies = []string{"Default"}
	}
	if len(c.AvailabilityZones) == 0 {
		c.AvailabilityZones = []string{e.options.Region + "a"}
	}
	var subnets []string
	c.AvailabilityZoneIds = nil
	for _, zone := range c.AvailabilityZones {
		c.AvailabilityZoneIds = append(c.AvailabilityZoneIds, ZoneID(zone))
		subnets = append(subnets, fmt.Sprintf("subnet-%017x", zone[len(zone)-1]))
	}
	if c.VPCZoneIdentifier == nil || g.config != nil && *c.VPCZoneIdentifier == *g.config.VPCZoneIdentifier &&
		!slices.Equal(c.AvailabilityZones, g.config.AvailabilityZones) {
		c.VPCZoneIdentifier = new(strings.Join(subnets, ","))
	}
	for n := range c.Tags {
		c.Tags[n].ResourceId, c.Tags[n].ResourceType = &g.name, new(groupResource)
	}
	e.completeReference(c.LaunchTemplate)
	mixed := deref(deref(c.MixedInstancesPolicy).LaunchTemplate)
	e.completeReference(mixed.LaunchTemplateSpecification)
	for _, override := range mixed.Overrides {
		e.completeReference(override.LaunchTemplateSpecification)
	}
	g.config = &c
	g.desired = min(max(int(deref(c.DesiredCapacity)), g.min()), g.max())
}

// editGroup changes a group as an outsider, unless it is gone.
func (e *Emulator) editGroup(name string, edit func(*group)) {
	defer e.lock()()
	if g := e.mustGroup(name); !g.gone {
		edit(g)
		e.changed(g, ScaledInByOutsider)
	}
}

// EditGroup changes a group's settings as an outsider. The desired capacity is then brought within the limits.
// The function must not call the Emulator.
func (e *Emulator) EditGroup(name string, edit func(*astypes.AutoScalingGroup)) {
	e.editGroup(name, func(g *group) {
		config := clone(*g.config)
		config.DesiredCapacity = new(int32(g.desired))
		edit(&config)
		e.configure(g, clone(config))
	})
}

// SetDesired sets the desired capacity as an outsider. It fails where SetDesiredCapacity would.
func (e *Emulator) SetDesired(name string, desired int) error {
	defer e.lock()()
	return e.setDesired(name, desired, ScaledInByOutsider)
}

// SetLimits sets a group's minimum and maximum as an outsider.
func (e *Emulator) SetLimits(name string, minSize, maxSize int) {
	e.EditGroup(name, func(c *astypes.AutoScalingGroup) { c.MinSize, c.MaxSize = new(int32(minSize)), new(int32(maxSize)) })
}

// SetTags adds or replaces tags as an outsider.
func (e *Emulator) SetTags(name string, tags map[string]string) {
	e.EditGroup(name, func(c *astypes.AutoScalingGroup) {
		c.Tags = append(withoutTags(c.Tags, slices.Collect(maps.Keys(tags))), describeTags(tags)...)
	})
}

// RemoveTags deletes tags as an outsider.
func (e *Emulator) RemoveTags(name string, keys ...string) {
	e.EditGroup(name, func(c *astypes.AutoScalingGroup) { c.Tags = withoutTags(c.Tags, keys) })
}

func withoutTags(tags []astypes.TagDescription, keys []string) []astypes.TagDescription {
	return slices.DeleteFunc(tags, func(tag astypes.TagDescription) bool { return slices.Contains(keys, deref(tag.Key)) })
}

// Suspend suspends scaling processes. Launch, Terminate, AZRebalance and InstanceRefresh have an effect.
func (e *Emulator) Suspend(name string, processes ...string) {
	e.EditGroup(name, func(c *astypes.AutoScalingGroup) {
		for _, process := range processes {
			c.SuspendedProcesses = append(withoutProcesses(c.SuspendedProcesses, process), astypes.SuspendedProcess{
				ProcessName: &process, SuspensionReason: new("User suspended at " + e.now.UTC().Format(time.RFC3339)),
			})
		}
	})
}

// Resume resumes the given scaling processes, or all.
func (e *Emulator) Resume(name string, processes ...string) {
	e.EditGroup(name, func(c *astypes.AutoScalingGroup) {
		c.SuspendedProcesses = withoutProcesses(c.SuspendedProcesses, processes...)
	})
}

func withoutProcesses(suspended []astypes.SuspendedProcess, names ...string) []astypes.SuspendedProcess {
	return slices.DeleteFunc(suspended, func(p astypes.SuspendedProcess) bool { return selects(names, deref(p.ProcessName)) })
}

// SetLifecycleHooks holds instances in Pending:Wait and Terminating:Wait for that long. Zero means no hook.
func (e *Emulator) SetLifecycleHooks(name string, launching, terminating time.Duration) {
	e.editGroup(name, func(g *group) { g.launchHook, g.terminateHook = launching, terminating })
}

// StartRefresh replaces a group's instances one by one, each after its replacement is in service. It waits for
// those that are protected or on standby.
func (e *Emulator) StartRefresh(name string) {
	e.editGroup(name, func(g *group) {
		for _, i := range g.instances {
			i.stale = true
		}
	})
}

// Reconcile makes a group launch or terminate now, without waiting for its delay or its next retry.
func (e *Emulator) Reconcile(name string) {
	e.editGroup(name, func(g *group) { g.wake = e.now })
}

// DeleteGroup force-deletes a group. It is listed, with a Status, until its instances have ended.
func (e *Emulator) DeleteGroup(name string) { e.editGroup(name, e.beginDeletion) }

// RemoveGroup makes a group and its instances vanish at once.
func (e *Emulator) RemoveGroup(name string) {
	e.editGroup(name, func(g *group) {
		e.beginDeletion(g)
		for _, i := range slices.Clone(g.instances) {
			e.end(i)
		}
	})
}

func (e *Emulator) beginDeletion(g *group) {
	config := *g.config
	config.Status, config.MinSize, config.MaxSize = new("Delete in progress"), new(int32(0)), new(int32(0))
	g.config, g.desired = &config, 0
	for _, i := range g.instances {
		e.terminate(i, GroupDeleted, "an instance was taken out of service in response to a user request to delete the group.")
	}
}
