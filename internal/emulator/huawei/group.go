package huaweiemu

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
)

// Group describes a scaling group.
type Group struct {
	// ID defaults to a new UUID.
	ID, Name          string
	Min, Max, Desired int
	// Zones defaults to the first.
	Zones []string
	Tags  map[string]string
	// Status defaults to INSERVICE.
	Status string

	// The rest is its scaling configuration. Flavors defaults to c7.large.2, and DiskGB to 40.
	Flavors          []string
	Spot, CostFirst  bool
	NoHyperthreading bool
	DiskGB           int
	UserData         string
}

// The states of an instance.
const (
	Pending   = "PENDING"
	InService = "INSERVICE"
	Removing  = "REMOVING"
	Standby   = "STANDBY"
)

// Cause says why an instance left its group.
type Cause int

// The causes.
const (
	// Removed is a call that named the instance.
	Removed Cause = iota + 1
	// ScaledIn is the cloud's own choice after a call lowered the group, and Outsider the same after Resize.
	ScaledIn
	Outsider
	Interrupted
)

// Instance is a machine as it really is.
type Instance struct {
	ID string
	// Group is the name of its group.
	Group, Zone string
	Flavor      Flavor
	Spot        bool
	CPUs        int
	DiskGB      int
	UserData    string

	State string
	// Manual is true for a machine that was attached by hand. Removal leaves it running.
	Manual, Protected bool
	// Each time is zero until it happens.
	LaunchedAt, TerminatingAt, EndedAt time.Time
	Cause                              Cause

	config string
}

// Counted reports whether the instance counts toward its group's desired number.
func (i *Instance) Counted() bool { return i.State == Pending || i.State == InService }

type configuration struct {
	id string
	Group
}

type group struct {
	Group
	config    *configuration
	instances []*Instance
	deleted   bool
	// action is the scaling action that locks the group, and the last of activities.
	action     *activity
	activities []*activity
	// due is the time of the next event, or zero.
	due, retryAt time.Time
	loweredBy    Cause
	// failure, if set, is why launches fail once stock is used up.
	failure string
	stock   int
	history wire.History[shown]
}

// shown is a group as reads show it.
type shown struct {
	Group
	config           string
	instances        []Instance
	scaling, deleted bool
}

type activity struct {
	id, kind        string
	start, end      time.Time
	had, desired    int
	added, removed  []*Instance
	failed          int
	failure         string
	keepsServers    bool
	decrementsAtEnd bool
}

// AddGroup adds a group whose first machines are in service already, and returns its ID.
func (e *Emulator) AddGroup(spec Group) string {
	defer e.lock()()
	spec.ID, spec.Status = cmp.Or(spec.ID, e.newID()), cmp.Or(spec.Status, InService)
	spec.Name, spec.Desired = cmp.Or(spec.Name, spec.ID), max(spec.Desired, spec.Min)
	if len(spec.Zones) == 0 {
		spec.Zones = Zones[:1]
	}
	g := &group{Group: spec, loweredBy: Outsider}
	g.Tags = map[string]string{}
	maps.Copy(g.Tags, spec.Tags)
	e.configure(g, spec)
	e.groups, e.byID[g.ID] = append(e.groups, g), g
	for range g.Desired {
		if instance := e.create(g, time.Now()); instance != nil {
			instance.State = InService
		}
	}
	e.act(g, time.Now())
	return g.ID
}

func (e *Emulator) configure(g *group, spec Group) {
	if len(spec.Flavors) == 0 {
		spec.Flavors = []string{"c7.large.2"}
	}
	spec.DiskGB = cmp.Or(spec.DiskGB, 40)
	g.config = &configuration{e.newID(), spec}
	e.configs = append(e.configs, g.config)
}

func (e *Emulator) group(name string) *group {
	if g := e.byID[name]; g != nil {
		return g
	}
	return e.groups[slices.IndexFunc(e.groups, func(g *group) bool { return g.Name == name })]
}

func (g *group) those(match func(*Instance) bool) []*Instance {
	return slices.DeleteFunc(slices.Clone(g.instances), func(i *Instance) bool { return !match(i) })
}

func (g *group) counted() int { return len(g.those((*Instance).Counted)) }

func (g *group) record(at time.Time) {
	s := shown{Group: g.Group, config: g.config.id, scaling: g.action != nil, deleted: g.deleted}
	s.Tags = maps.Clone(g.Tags)
	for _, instance := range g.instances {
		s.instances = append(s.instances, *instance)
	}
	g.history.Record(at, s)
}
