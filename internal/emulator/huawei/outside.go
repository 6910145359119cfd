package huaweiemu

import (
	"maps"
	"slices"
	"time"
)

// Reasons for which a launch fails.
const (
	SoldOut  = "Ecs.0019: the flavor is sold out in the availability zone"
	NoQuota  = "Insufficient ECS quota"
	NoIPs    = "The number of available IP addresses in the subnet is insufficient"
	BadImage = "The image used by the AS configuration does not exist"
)

// change edits a group as somebody other than the API's caller would.
func (e *Emulator) change(name string, edit func(*group)) {
	defer e.lock()()
	g := e.group(name)
	edit(g)
	e.act(g, time.Now())
}

// Group returns a group as it really is. Its scaling configuration is the one that it was added with.
func (e *Emulator) Group(name string) Group {
	defer e.lock()()
	spec := e.group(name).Group
	spec.Tags = maps.Clone(spec.Tags)
	return spec
}

// Instances returns the machines that have not ended, of the named groups or of all, oldest first.
func (e *Emulator) Instances(names ...string) (instances []Instance) {
	defer e.lock()()
	for _, i := range e.instances {
		if i.EndedAt.IsZero() && (len(names) == 0 || slices.Contains(names, i.Group)) {
			instances = append(instances, *i)
		}
	}
	return instances
}

// AllInstances returns every machine ever, oldest first.
func (e *Emulator) AllInstances() (instances []Instance) {
	defer e.lock()()
	for _, i := range e.instances {
		instances = append(instances, *i)
	}
	return instances
}

// Instance returns a machine that exists or once did.
func (e *Emulator) Instance(id string) Instance {
	defer e.lock()()
	return *e.servers[id]
}

// Resize sets the desired count, and reports whether the cloud allows that.
func (e *Emulator) Resize(name string, desired int) bool {
	defer e.lock()()
	return e.resize(e.group(name), desired, Outsider) == nil
}

// Edit changes a group's name, limits, tags or status.
func (e *Emulator) Edit(name string, edit func(*Group)) {
	e.change(name, func(g *group) { edit(&g.Group) })
}

// Configure gives a group a new scaling configuration.
func (e *Emulator) Configure(name string, spec Group) {
	e.change(name, func(g *group) { e.configure(g, spec) })
}

// DeleteGroup deletes a group and its machines.
func (e *Emulator) DeleteGroup(name string) {
	e.change(name, func(g *group) {
		for _, instance := range g.instances {
			instance.end(Outsider)
		}
		g.instances, g.action, g.deleted = nil, nil, true
	})
}

// FailLaunches makes a group's launches fail once it has had so many more machines. An empty reason ends that.
func (e *Emulator) FailLaunches(name, reason string, after int) {
	e.change(name, func(g *group) { g.failure, g.stock = reason, after })
}

// Reconcile makes a group try now for the machines that it lacks, cutting short an attempt that is failing.
func (e *Emulator) Reconcile(name string) {
	e.change(name, func(g *group) {
		if a := g.action; a != nil && a.failed > 0 && len(a.added) == 0 {
			a.end = time.Now()
			e.finish(g, a.end)
		}
		g.retryAt = time.Time{}
	})
}

// Lock keeps a group busy for a while with an action that changes nothing, unless it is busy already.
func (e *Emulator) Lock(name string, length time.Duration) {
	e.change(name, func(g *group) {
		if g.action == nil {
			e.begin(g, "MODIFY_ELB", time.Now(), length)
		}
	})
}

// EditInstance changes an instance's State, Manual or Protected. Standby lowers the desired count.
func (e *Emulator) EditInstance(id string, edit func(*Instance)) {
	e.change(e.Instance(id).Group, func(g *group) {
		before := g.counted()
		edit(e.servers[id])
		g.Desired += g.counted() - before
	})
}

// Interrupt takes a machine away, and its group replaces it.
func (e *Emulator) Interrupt(id string) {
	e.change(e.Instance(id).Group, func(g *group) {
		if instance := e.servers[id]; instance.TerminatingAt.IsZero() {
			instance.end(Interrupted)
			g.drop(instance)
		}
	})
}

func (i *Instance) end(cause Cause) {
	if i.EndedAt = time.Now(); i.TerminatingAt.IsZero() {
		i.TerminatingAt, i.Cause = i.EndedAt, cause
	}
}

type policy struct{ name, group string }

// AddPolicy gives a group a scaling policy, which is listed and never fires.
func (e *Emulator) AddPolicy(group, name string) {
	defer e.lock()()
	e.policies = append(e.policies, policy{name, e.group(group).ID})
}

// Before runs do once, when the next call of an operation has arrived and has yet to be applied.
func (e *Emulator) Before(operation string, do func()) {
	defer e.lock()()
	e.before[operation] = do
}

// Leftovers describes the protection and the autoscaler's tags that a group has.
func (e *Emulator) Leftovers(name string) (left []string) {
	defer e.lock()()
	g := e.group(name)
	for _, instance := range g.those(func(i *Instance) bool { return i.Protected }) {
		left = append(left, "the protection of "+instance.ID)
	}
	if _, found := g.Tags["plimsoll_scale-in-protection"]; found {
		left = append(left, "the tag plimsoll_scale-in-protection")
	}
	return left
}
