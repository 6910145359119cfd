package huaweiemu

import (
	"cmp"
	"slices"
	"time"
)

// act does what a group has to do at a moment. Every change of a group ends with it.
func (e *Emulator) act(g *group, at time.Time) {
	if g.action != nil && !g.action.end.After(at) {
		e.finish(g, at)
	}
	g.due = time.Time{}
	if g.action == nil && g.Status == InService && !g.deleted {
		switch lacking := g.Desired - g.counted(); {
		case lacking > 0 && at.Before(g.retryAt):
			g.due = g.retryAt
		case lacking > 0:
			e.launch(g, lacking, at)
		case lacking < 0:
			// The default policy takes the oldest instances first.
			victims := g.those(func(i *Instance) bool { return i.State == InService && !i.Protected })
			if len(victims) > 0 {
				e.remove(g, "DIFF", victims[:min(-lacking, len(victims))], g.loweredBy, at)
			}
		}
	}
	if g.action != nil {
		g.due = g.action.end
	}
	if !g.due.IsZero() && g.due.Before(e.due) {
		e.due = g.due
	}
	g.record(at)
}

func (e *Emulator) begin(g *group, kind string, at time.Time, length time.Duration) *activity {
	g.action = &activity{id: e.newID(), kind: kind, start: at, end: at.Add(length), had: g.counted(), desired: g.Desired}
	g.activities = append(g.activities, g.action)
	return g.action
}

func (e *Emulator) launch(g *group, n int, at time.Time) {
	a := e.begin(g, "DIFF", at, e.options.FailTime)
	for range n {
		if instance := e.create(g, at); instance != nil {
			a.added, a.end = append(a.added, instance), at.Add(e.options.LaunchTime)
		} else {
			a.failed, a.failure = a.failed+1, cmp.Or(g.failure, SoldOut)
		}
	}
}

// create makes a machine of the best flavor on sale, in the emptiest zone that has one.
func (e *Emulator) create(g *group, at time.Time) *Instance {
	if g.failure != "" && g.stock == 0 {
		return nil
	}
	sizes := map[string]int{}
	for _, instance := range g.those((*Instance).Counted) {
		sizes[instance.Zone]++
	}
	c := g.config
	var flavors []Flavor
	for _, id := range c.Flavors {
		if flavor, found := e.flavor(id); found {
			flavors = append(flavors, flavor)
		}
	}
	if c.CostFirst {
		slices.SortStableFunc(flavors, func(a, b Flavor) int { return cmp.Compare(a.PerHour, b.PerHour) })
	}
	for _, zone := range slices.SortedStableFunc(slices.Values(g.Zones), func(a, b string) int { return sizes[a] - sizes[b] }) {
		for _, flavor := range flavors {
			if flavor.Status[zone] != "" {
				continue
			}
			i := &Instance{
				ID: e.newID(), Group: g.Name, Zone: zone, Flavor: flavor, Spot: c.Spot, CPUs: flavor.CPUs, DiskGB: c.DiskGB,
				UserData: c.UserData, State: Pending, LaunchedAt: at, config: c.id,
			}
			if c.NoHyperthreading {
				i.CPUs /= 2
			}
			g.stock = max(g.stock-1, 0)
			g.instances, e.instances, e.servers[i.ID] = append(g.instances, i), append(e.instances, i), i
			return i
		}
	}
	return nil
}

func (e *Emulator) remove(g *group, kind string, victims []*Instance, cause Cause, at time.Time) *activity {
	a := e.begin(g, kind, at, e.options.RemoveTime)
	a.removed = victims
	for _, instance := range victims {
		instance.State, instance.TerminatingAt, instance.Cause = Removing, at, cause
	}
	return a
}

func (e *Emulator) finish(g *group, at time.Time) {
	a := g.action
	g.action = nil
	for _, instance := range a.added {
		if instance.State == Pending {
			instance.State = InService
		}
	}
	for _, instance := range a.removed {
		if g.drop(instance); !a.keepsServers && !instance.Manual && instance.EndedAt.IsZero() {
			instance.EndedAt = at
		}
	}
	if a.decrementsAtEnd {
		g.Desired = max(g.Desired-len(a.removed), g.Min)
	}
	if a.failed > 0 {
		g.retryAt = at.Add(e.options.RetryTime)
	}
}

func (g *group) drop(instance *Instance) {
	instance.State = ""
	g.instances = g.those(func(i *Instance) bool { return i != instance })
}
