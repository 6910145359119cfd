package gke

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	compute "google.golang.org/api/compute/v1"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// censusEvery is the time between checks of the groups that are at rest. One whose machines were swapped between two
// listings looks the same in its summary.
const censusEvery = 2 * time.Minute

// mig is a managed instance group.
type mig struct {
	resource
	// summary is nil until it has been read.
	summary *compute.InstanceGroupManager
	members []member
	// atRest is true when members were all running and current, as the summary said.
	atRest bool
	// readAt is when members were last known to be right, and err why the latest read failed.
	readAt time.Time
	err    error
}

// member is a machine of a mig, or the promise of one.
type member struct {
	name string
	// state is zero while the machine does not exist.
	state manager.State
	// machineType and template are empty where they are the group's.
	machineType, template string
	problem               *problem
}

func newMember(listed *compute.ManagedInstance) member {
	m := member{name: listed.Name, state: manager.Running}
	if m.name == "" {
		m.name = path.Base(listed.Instance)
	}
	if listed.Version != nil {
		m.template = listed.Version.InstanceTemplate
	}
	if chosen := listed.PropertiesFromFlexibilityPolicy; chosen != nil && chosen.MachineType != "" {
		m.machineType = path.Base(chosen.MachineType)
	}
	switch listed.CurrentAction {
	case "DELETING", "ABANDONING":
		m.state = manager.Deleting
	case "CREATING", "CREATING_WITHOUT_RETRIES", "RECREATING":
		m.state = manager.Creating
		if listed.InstanceStatus == "RUNNING" {
			break
		}
		// A machine that cannot be had comes and goes with each attempt, and keeps the last one's errors.
		if last := listed.LastAttempt; last != nil && last.Errors != nil && len(last.Errors.Errors) > 0 {
			m.state, m.problem = 0, &problem{last.Errors.Errors[0].Code, last.Errors.Errors[0].Message}
		} else if listed.InstanceStatus == "" && listed.CurrentAction != "RECREATING" {
			m.state = 0
		}
	}
	return m
}

func (m *mig) template() string {
	switch {
	case m.summary == nil:
		return ""
	case m.summary.InstanceTemplate == "" && len(m.summary.Versions) > 0:
		return m.summary.Versions[0].InstanceTemplate
	}
	return m.summary.InstanceTemplate
}

// settled reports whether the summary says that every machine runs, from the current template.
func (m *mig) settled() bool {
	s := m.summary
	return s != nil && s.Status != nil && s.Status.IsStable && s.Status.VersionTarget != nil && s.Status.VersionTarget.IsReached &&
		s.CurrentActions != nil && s.CurrentActions.None == s.TargetSize
}

func (m *mig) setMembers(members []member) {
	m.members, m.readAt, m.err, m.atRest = members, time.Now(), nil, m.restsWith(members)
}

// restsWith reports whether members are all that a settled summary counts.
func (m *mig) restsWith(members []member) bool {
	return m.settled() && len(members) == int(m.summary.TargetSize) &&
		!slices.ContainsFunc(members, func(m member) bool { return m.state != manager.Running })
}

// byZone groups migs by their project and zone.
func byZone(migs []*mig) [][]*mig {
	zones := map[resource][]*mig{}
	for _, m := range migs {
		zone := resource{project: m.project, zone: m.zone}
		zones[zone] = append(zones[zone], m)
	}
	return slices.Collect(maps.Values(zones))
}

// named is a filter for the names that start as all of the given ones do.
func named(migs []*mig, name func(*mig) string) string {
	prefix := name(migs[0])
	for _, m := range migs {
		for !strings.HasPrefix(name(m), prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return "name eq " + prefix + ".*"
}

// readSummaries costs one call for 500 groups of a zone. A zone that fails is a fault of its groups, unless all do.
func (b *Backend) readSummaries(ctx context.Context, migs []*mig) error {
	each(byZone(migs), func(zone []*mig) {
		listed := map[string]*compute.InstanceGroupManager{}
		list := b.Client.compute.InstanceGroupManagers.List(zone[0].project, zone[0].zone).
			Filter(named(zone, func(m *mig) string { return m.name }))
		err := pages(ctx, list, func(page *compute.InstanceGroupManagerList) string {
			for _, summary := range page.Items {
				listed[summary.Name] = summary
			}
			return page.NextPageToken
		})
		each(zone, func(m *mig) {
			summary, template := listed[m.name], m.template()
			if m.err = err; err == nil && summary == nil {
				// Only a 404 shows that a group is gone.
				summary, m.err = b.Client.summary(ctx, m.resource)
			}
			if m.err == nil {
				m.summary = summary
				m.atRest = m.atRest && m.restsWith(m.members) && m.template() == template
			}
		})
	})
	if len(migs) > 0 && !slices.ContainsFunc(migs, func(m *mig) bool { return m.err == nil || notFound(m.err) }) {
		return failedRead("the instance groups", "compute.instanceGroupManagers.list", migs[0].err)
	}
	return nil
}

// refreshMembers asks a group for its members only if neither its summary nor a census settles who they are.
func (b *Backend) refreshMembers(ctx context.Context, migs []*mig) {
	due := time.Since(b.censusAt) >= censusEvery
	if due {
		b.censusAt = time.Now()
	}
	var counted, asked []*mig
	for _, m := range migs {
		switch {
		case m.err != nil:
		case m.settled() && m.summary.TargetSize == 0:
			m.setMembers(nil)
		case m.settled() && due:
			counted = append(counted, m)
		case m.atRest:
			m.readAt = time.Now()
		default:
			asked = append(asked, m)
		}
	}
	ask := func(migs []*mig) { each(migs, func(m *mig) { b.readMembers(ctx, m) }) }
	together(func() { ask(asked) }, func() { each(byZone(counted), func(zone []*mig) { ask(b.census(ctx, zone)) }) })
}

// census lists a zone's machines, 500 to a call, and tells their groups by their names. It returns the groups whose
// machines do not add up, which is all of them if the call fails.
func (b *Backend) census(ctx context.Context, zone []*mig) (unsettled []*mig) {
	byBase := map[string][]member{}
	list := b.Client.compute.Instances.List(zone[0].project, zone[0].zone).
		Filter(named(zone, func(m *mig) string { return m.summary.BaseInstanceName })).
		Fields("items(name,status,machineType)", "nextPageToken")
	err := pages(ctx, list, func(page *compute.InstanceList) string {
		for _, vm := range page.Items {
			m := member{name: vm.Name, machineType: path.Base(vm.MachineType)}
			if vm.Status == "RUNNING" {
				m.state = manager.Running
			}
			base := vm.Name[:max(strings.LastIndexByte(vm.Name, '-'), 0)]
			byBase[base] = append(byBase[base], m)
		}
		return page.NextPageToken
	})
	for _, m := range zone {
		if members := byBase[m.summary.BaseInstanceName]; err == nil && m.restsWith(members) {
			m.setMembers(members)
		} else {
			unsettled = append(unsettled, m)
		}
	}
	return unsettled
}

func (b *Backend) readMembers(ctx context.Context, m *mig) {
	members, err := b.Client.members(ctx, m.resource)
	if m.err, m.atRest = err, false; err == nil {
		m.setMembers(members)
	}
}

func (c *Client) members(ctx context.Context, mig resource) (members []member, err error) {
	list := c.compute.InstanceGroupManagers.ListManagedInstances(mig.project, mig.zone, mig.name)
	take := func(page *compute.InstanceGroupManagersListManagedInstancesResponse) string {
		for _, listed := range page.ManagedInstances {
			members = append(members, newMember(listed))
		}
		return page.NextPageToken
	}
	err = pages(ctx, list, take)
	if err == nil && len(members) == 0 {
		// An empty list looks just like a hollow reply. The size is read after it, so a second list settles a race.
		var summary *compute.InstanceGroupManager
		if summary, err = c.summary(ctx, mig); err == nil && summary.TargetSize > 0 {
			if err = pages(ctx, list.PageToken(""), take); err == nil && len(members) == 0 {
				err = errEmptyReply
			}
		}
	}
	// A machine may be on two pages of a list that changes.
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(members, func(a, b member) bool { return a.name == b.name }), err
}

func (c *Client) summary(ctx context.Context, mig resource) (*compute.InstanceGroupManager, error) {
	return call(ctx, c.compute.InstanceGroupManagers.Get(mig.project, mig.zone, mig.name),
		func(s *compute.InstanceGroupManager) bool { return s.Name != "" })
}
