package huawei

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"

	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
)

const inService = "INSERVICE"

// row is a group without its machines.
type row struct {
	id, name string
	sizes
	zones []string
	tags  map[string]string
	// whole is false when the reply lacks a size.
	whole bool
	// order and at are from when the read began.
	order uint64
	at    time.Time
}

// sizes is the part of a row that changes when the machines do.
type sizes struct {
	Limits
	status, config   string
	desired, current int
	scaling          bool
}

// machine is a group's instance. Its id may be empty while it joins.
type machine struct {
	id, state, config string
	manual, protected bool
}

func (m machine) removing() bool { return m.state == "REMOVING" || m.state == "REMOVING_WAIT" }
func (m machine) standby() bool  { return m.state == "STANDBY" || m.state == "ENTERING_STANDBY" }

// counted reports whether the machine counts toward the desired number. One in an unknown state does.
func (m machine) counted() bool { return !m.removing() && !m.standby() }

// reading is a group as the cloud has shown it.
type reading struct {
	row
	machines   []machine
	machinesAt time.Time
}

func (r *reading) count(match func(machine) bool) (n int) {
	for _, m := range r.machines {
		if match(m) {
			n++
		}
	}
	return n
}

// still reports whether the cloud is doing nothing to the group's machines.
func (r *reading) still() bool {
	return !r.scaling && !slices.ContainsFunc(r.machines, func(m machine) bool { return m.state != inService && !m.standby() })
}

// groupGone reports whether a call has failed because its group does not exist, which is no 404.
func groupGone(err error) bool { return huaweiclient.HasCode(err, "AS.2007") }

func toRow(g model.ScalingGroups, order uint64, at time.Time) row {
	return row{
		id: value(g.ScalingGroupId), name: value(g.ScalingGroupName), zones: value(g.AvailableZones), tags: toTags(value(g.Tags)),
		sizes: sizes{
			Limits: Limits{Min: int(value(g.MinInstanceNumber)), Max: int(value(g.MaxInstanceNumber))},
			status: value(g.ScalingGroupStatus).Value(), config: value(g.ScalingConfigurationId),
			desired: int(value(g.DesireInstanceNumber)), current: int(value(g.CurrentInstanceNumber)), scaling: value(g.IsScaling),
		},
		whole: g.MinInstanceNumber != nil && g.MaxInstanceNumber != nil && g.DesireInstanceNumber != nil && g.CurrentInstanceNumber != nil,
		order: order, at: at,
	}
}

func toTags(list []model.TagsSingleValue) map[string]string {
	tags := make(map[string]string, len(list))
	for _, tag := range list {
		tags[tag.Key] = value(tag.Value)
	}
	return tags
}

func (b *Backend) enterpriseProject() *string {
	if b.opts.EnterpriseProject == "" {
		return nil
	}
	return &b.opts.EnterpriseProject
}

func (b *Backend) readRows(ctx context.Context) ([]row, error) {
	order, at := b.tick(), time.Now()
	groups, err := allPages(func(g model.ScalingGroups) *string { return g.ScalingGroupId },
		func(start, limit *int32) (*[]model.ScalingGroups, *int32, error) {
			page, err := b.client.AS(ctx).ListScalingGroups(&model.ListScalingGroupsRequest{
				StartNumber: start, Limit: limit, EnterpriseProjectId: b.enterpriseProject(),
			})
			return value(page).ScalingGroups, value(page).TotalNumber, err
		})
	var rows []row
	for _, g := range groups {
		if value(g.ScalingGroupId) != "" {
			rows = append(rows, toRow(g, order, at))
		}
	}
	return rows, err
}

func (b *Backend) readRow(ctx context.Context, id string) (row, error) {
	order, at := b.tick(), time.Now()
	reply, err := b.client.AS(ctx).ShowScalingGroup(&model.ShowScalingGroupRequest{ScalingGroupId: id})
	if err != nil {
		return row{}, err
	}
	r := toRow(value(reply.ScalingGroup), order, at)
	if r.id != id || !r.whole {
		return row{}, errEmptyReply
	}
	return r, nil
}

func (b *Backend) readMachines(ctx context.Context, id string) ([]machine, error) {
	instances, err := allPages(func(i model.ScalingGroupInstance) *string { return i.InstanceId },
		func(start, limit *int32) (*[]model.ScalingGroupInstance, *int32, error) {
			page, err := b.client.AS(ctx).ListScalingInstances(&model.ListScalingInstancesRequest{
				ScalingGroupId: id, StartNumber: start, Limit: limit,
			})
			return value(page).ScalingGroupInstances, value(page).TotalNumber, err
		})
	machines := make([]machine, len(instances))
	for n, i := range instances {
		machines[n] = machine{
			id: value(i.InstanceId), state: value(i.LifeCycleState).Value(), config: value(i.ScalingConfigurationId),
			manual: value(i.ScalingConfigurationName) == "MANNUAL_ADD", protected: value(i.ProtectFromScalingDown),
		}
	}
	return machines, err
}

func (b *Backend) readTags(ctx context.Context, id string) (map[string]string, error) {
	reply, err := b.client.AS(ctx).ListScalingTagInfosByResourceId(&model.ListScalingTagInfosByResourceIdRequest{
		ResourceId: id, ResourceType: model.GetListScalingTagInfosByResourceIdRequestResourceTypeEnum().SCALING_GROUP_TAG,
	})
	return toTags(value(value(reply).Tags)), err
}

// refresh reads a group before a write. The row comes last, to leave others the least time to change its sizes.
func (b *Backend) refresh(ctx context.Context, id string) (*ledger, error) {
	machines, err := b.readMachines(ctx, id)
	var r row
	if err == nil {
		r, err = b.readRow(ctx, id)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the group: %w", err)
	}
	defer b.lock()()
	l := b.ledgers[id]
	if l == nil {
		return nil, errors.New("the group is not selected")
	}
	l.observe(&reading{row: r, machines: machines, machinesAt: r.at})
	if r.status != inService {
		return nil, errors.New(notInService(r.status))
	}
	return l, nil
}

func notInService(status string) string {
	return fmt.Sprintf("its status is %q, and not %s", status, inService)
}
