package gkeemu

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"
	dataproc "google.golang.org/api/dataproc/v1"
)

func (e *Emulator) getCluster(*http.Request) (*container.Cluster, *refusal) {
	cluster := e.cluster
	for _, p := range e.pools {
		cluster.NodePools = append(cluster.NodePools, &p.listed)
	}
	return &cluster, nil
}

func (e *Emulator) getPool(r *http.Request) (*container.NodePool, *refusal) {
	for _, p := range e.pools {
		if p.Name == r.PathValue("name") {
			return &p.listed, nil
		}
	}
	return nil, missing(r)
}

func (e *Emulator) listDataproc(r *http.Request) (*dataproc.ListClustersResponse, *refusal) {
	if e.dataprocOff {
		return nil, &refusal{http.StatusForbidden, "accessNotConfigured", "Cloud Dataproc API has not been used in the project before or it is disabled."}
	}
	if r.PathValue("project") != Project || r.PathValue("region") != Region {
		return &dataproc.ListClustersResponse{}, nil
	}
	clusters, next, refused := page(e, r, slices.Clone(e.dataproc), func(c *dataproc.Cluster) string { return c.ClusterName })
	return &dataproc.ListClustersResponse{Clusters: clusters, NextPageToken: next}, refused
}

func (e *Emulator) mig(r *http.Request) *mig {
	return e.migs[r.PathValue("zone")+"/"+r.PathValue("group")]
}

func (e *Emulator) inZone(r *http.Request) (migs []*mig) {
	for _, m := range e.migs {
		if m.zone == r.PathValue("zone") {
			migs = append(migs, m)
		}
	}
	return migs
}

func (e *Emulator) listGroups(r *http.Request) (*compute.InstanceGroupManagerList, *refusal) {
	migs, next, refused := page(e, r, e.inZone(r), func(m *mig) string { return m.name })
	list := &compute.InstanceGroupManagerList{Kind: "compute#instanceGroupManagerList", NextPageToken: next}
	for _, m := range migs {
		list.Items = append(list.Items, m.summary(e.ReadTime()))
	}
	return list, refused
}

func (e *Emulator) getGroup(r *http.Request) (*compute.InstanceGroupManager, *refusal) {
	if m := e.mig(r); m != nil {
		return m.summary(e.ReadTime()), nil
	}
	return nil, missing(r)
}

func (m *mig) summary(at time.Time) *compute.InstanceGroupManager {
	actions := map[string]int64{}
	for _, member := range m.members {
		if member.inGroup(at) {
			actions[member.action(at)]++
		}
	}
	summary := &compute.InstanceGroupManager{
		Name: m.name, SelfLink: m.url(), BaseInstanceName: m.base, InstanceTemplate: m.templateURL(), ListManagedInstancesResults: "PAGINATED",
		TargetSize: actions["NONE"] + actions["CREATING"] + actions["RECREATING"],
		CurrentActions: &compute.InstanceGroupManagerActionsSummary{
			None: actions["NONE"], Creating: actions["CREATING"], Recreating: actions["RECREATING"], Deleting: actions["DELETING"],
		},
		Status: &compute.InstanceGroupManagerStatus{
			IsStable:      actions["CREATING"]+actions["RECREATING"]+actions["DELETING"] == 0,
			VersionTarget: &compute.InstanceGroupManagerStatusVersionTarget{IsReached: true},
		},
	}
	if len(m.Fallbacks) > 0 {
		selections := map[string]compute.InstanceGroupManagerInstanceFlexibilityPolicyInstanceSelection{}
		for rank, machineType := range append([]string{m.MachineType}, m.Fallbacks...) {
			selections[machineType] = compute.InstanceGroupManagerInstanceFlexibilityPolicyInstanceSelection{MachineTypes: []string{machineType}, Rank: int64(rank)}
		}
		summary.InstanceFlexibilityPolicy = &compute.InstanceGroupManagerInstanceFlexibilityPolicy{InstanceSelections: selections}
	}
	return summary
}

func (m *member) action(at time.Time) string {
	switch {
	case by(m.terminatingAt, at):
		return "DELETING"
	case m.status(at) == "RUNNING":
		return "NONE"
	case m.life > 0:
		return "RECREATING"
	}
	return "CREATING"
}

func (m *member) status(at time.Time) string {
	switch {
	case !m.hasMachine(at):
		return ""
	case by(m.terminatingAt, at):
		return "STOPPING"
	case m.runningAt.After(at):
		return "STAGING"
	}
	return "RUNNING"
}

func (m *member) url() string { return projectURL + "/zones/" + m.mig.zone + "/instances/" + m.name }

func (e *Emulator) listMembers(r *http.Request) (*compute.InstanceGroupManagersListManagedInstancesResponse, *refusal) {
	group, at := e.mig(r), e.ReadTime()
	if group == nil {
		return nil, missing(r)
	}
	members := slices.DeleteFunc(slices.Clone(group.members), func(m *member) bool { return !m.inGroup(at) })
	members, next, refused := page(e, r, members, func(m *member) string { return m.name })
	list := &compute.InstanceGroupManagersListManagedInstancesResponse{NextPageToken: next}
	for _, m := range members {
		listed := &compute.ManagedInstance{
			Name: m.name, Instance: m.url(), CurrentAction: m.action(at), InstanceStatus: m.status(at),
			Version: &compute.ManagedInstanceVersion{InstanceTemplate: group.templateURL()},
		}
		if len(group.Fallbacks) > 0 && m.hasMachine(at) {
			listed.PropertiesFromFlexibilityPolicy = &compute.ManagedInstancePropertiesFromFlexibilityPolicy{MachineType: m.machineType}
		}
		// The last attempt's errors stay until one has succeeded.
		if by(m.failedAt, at) && listed.CurrentAction != "NONE" {
			listed.LastAttempt = &compute.ManagedInstanceLastAttempt{Errors: &compute.ManagedInstanceLastAttemptErrors{
				Errors: []*compute.ManagedInstanceLastAttemptErrorsErrors{{
					Code: m.code, Message: fmt.Sprintf("Instance '%s' creation failed: The zone '%s' cannot fulfill the request.", m.name, group.zone),
				}},
			}}
			if e.options.Flickers && listed.InstanceStatus == "" && at.Sub(m.failedAt)%e.options.RetryTime > e.options.RetryTime/2 {
				listed.InstanceStatus = "STAGING"
			}
		}
		list.ManagedInstances = append(list.ManagedInstances, listed)
	}
	return list, refused
}

// machines returns the members of a zone that have a machine.
func (e *Emulator) machines(r *http.Request, at time.Time) (members []*member) {
	for _, group := range e.inZone(r) {
		for _, m := range group.members {
			if m.hasMachine(at) {
				members = append(members, m)
			}
		}
	}
	return members
}

// instance heeds the request's field mask.
func (m *member) instance(r *http.Request, at time.Time) *compute.Instance {
	vm := &compute.Instance{}
	if selects(r, "name") {
		vm.Name = m.name
	}
	if selects(r, "status") {
		vm.Status = m.status(at)
	}
	if selects(r, "machineType") {
		vm.MachineType = projectURL + "/zones/" + m.mig.zone + "/machineTypes/" + m.machineType
	}
	return vm
}

func selects(r *http.Request, field string) bool {
	mask := r.FormValue("fields")
	return mask == "" || strings.Contains(mask, field)
}

func (e *Emulator) listInstances(r *http.Request) (*compute.InstanceList, *refusal) {
	at, list := e.ReadTime(), &compute.InstanceList{}
	members, next, refused := page(e, r, e.machines(r, at), func(m *member) string { return m.name })
	for _, m := range members {
		list.Items = append(list.Items, m.instance(r, at))
	}
	if selects(r, "nextPageToken") {
		list.NextPageToken = next
	}
	return list, refused
}

func (e *Emulator) getInstance(r *http.Request) (*compute.Instance, *refusal) {
	at := time.Now()
	for _, m := range e.machines(r, at) {
		if m.name == r.PathValue("name") {
			return m.instance(r, at), nil
		}
	}
	return nil, missing(r)
}

func (e *Emulator) getTemplate(r *http.Request) (*compute.InstanceTemplate, *refusal) {
	for _, m := range e.migs {
		if m.template == r.PathValue("name") && strings.HasSuffix(m.templateURL(), r.URL.Path) {
			return e.templates[m.template], nil
		}
	}
	return nil, missing(r)
}

func (*Emulator) getMachineType(r *http.Request) (*compute.MachineType, *refusal) {
	if t := MachineType(r.PathValue("name")); t != nil {
		return t, nil
	}
	return nil, missing(r)
}
