package zonal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodeinfosprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	coreerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// zoneLabels has a key for each label that places a node in a zone.
var zoneLabels = templates.ZoneLabels(templates.Zone{Name: "any", ID: "any"})

func isZoneLabel(key string) bool {
	_, found := zoneLabels[key]
	return found
}

// InZone returns the node as it would be in a zone. It shares all but its labels with the original.
func InZone(info *framework.NodeInfo, zone templates.Zone) *framework.NodeInfo {
	labels := make(map[string]string, len(info.Node().Labels)+len(zoneLabels))
	for key, value := range info.Node().Labels {
		if !isZoneLabel(key) {
			labels[key] = value
		}
	}
	maps.Copy(labels, templates.ZoneLabels(zone))
	if maps.Equal(labels, info.Node().Labels) || zone.ID == "" && info.Node().Labels[apiv1.LabelTopologyZone] == zone.Name {
		return info
	}
	node := *info.Node()
	node.Labels = labels
	return framework.NewNodeInfo(&node, info.LocalResourceSlices, info.Pods()...).SetCSINode(info.CSINode)
}

// nextZone puts each group's template in the zone where its next node will land.
type nextZone struct {
	nodeinfosprovider.TemplateNodeInfoProvider
	planner *Planner
}

func (n *nextZone) Process(
	ctx context.Context, core *corecontext.AutoscalingContext, nodes []*apiv1.Node,
	daemonSets []*appsv1.DaemonSet, taintConfig taints.TaintConfig, now time.Time,
) (map[string]*framework.NodeInfo, coreerrors.AutoscalerError) {
	infos, err := n.TemplateNodeInfoProvider.Process(ctx, core, nodes, daemonSets, taintConfig, now)
	if err != nil {
		return nil, err
	}
	snapshot := n.planner.manager.Snapshot()
	n.planner.review(snapshot)
	for _, view := range snapshot.Groups() {
		if info := infos[view.ID]; info != nil && (spansZones(view) || hasMoved(view, info)) {
			settled, _ := n.planner.layout(view).settle(0)
			infos[view.ID] = InZone(info, view.Template.Zones[settled.emptiest()[0]])
		}
	}
	return infos, nil
}

// hasMoved reports whether a group's sample is in a zone that the group has left.
func hasMoved(view *manager.View, sample *framework.NodeInfo) bool {
	planned := view.Template.Node
	return planned != nil && len(view.Template.Zones) > 0 &&
		planned.Labels[apiv1.LabelTopologyZone] != sample.Node().Labels[apiv1.LabelTopologyZone]
}

// upcoming moves the core's stand-ins for nodes on their way, which are all copies of one template, to the zones
// of those nodes. It wraps the pod list processor, which is the first to place pods on them.
type upcoming struct {
	pods.PodListProcessor
	planner *Planner
}

func (u *upcoming) Process(ctx context.Context, core *corecontext.AutoscalingContext, pending []*apiv1.Pod) ([]*apiv1.Pod, error) {
	if err := u.move(ctx, core.ClusterSnapshot); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot put upcoming nodes in their zones")
	}
	pending, err := u.PodListProcessor.Process(ctx, core, pending)
	if len(pending) == 0 {
		u.planner.report(nil)
	}
	return pending, err
}

func (u *upcoming) move(ctx context.Context, cluster clustersnapshot.ClusterSnapshot) error {
	infos, err := cluster.ListNodeInfos()
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	snapshot := u.planner.manager.Snapshot()
	standIns := map[*manager.View][]*framework.NodeInfo{}
	infos = slices.DeleteFunc(infos, func(info *framework.NodeInfo) bool {
		group, isStandIn := info.Node().Annotations[cost.GroupAnnotation]
		if view := snapshot.Group(group); view != nil && spansZones(view) {
			standIns[view] = append(standIns[view], info)
		}
		return isStandIn
	})
	if len(standIns) == 0 {
		return nil
	}
	// The core has taken nodes that are registered but still starting out of the snapshot.
	started := make(map[string]bool, len(infos))
	for _, info := range infos {
		started[manager.Key(info.Node().Spec.ProviderID)] = true
	}
	for view, waiting := range standIns {
		zones := u.planner.upcomingZones(view, started)
		for i, info := range waiting[:min(len(waiting), len(zones))] {
			if err := replace(ctx, cluster, info, InZone(info, zones[i])); err != nil {
				return fmt.Errorf("moving a node of group %s: %w", view.ID, err)
			}
		}
	}
	return nil
}

func replace(ctx context.Context, cluster clustersnapshot.ClusterSnapshot, old, moved *framework.NodeInfo) error {
	if moved == old {
		return nil
	}
	if err := cluster.RemoveNodeInfo(ctx, old.Node().Name); err != nil {
		return err
	}
	return cluster.AddNodeInfo(moved)
}

// upcomingZones lists the zone of each machine on its way: known for those that exist, and foreseen for the rest.
func (p *Planner) upcomingZones(view *manager.View, started map[string]bool) []templates.Zone {
	var zones []templates.Zone
	for _, instance := range view.Instances {
		if instance.Placeholder || instance.State == manager.Deleting || started[manager.Key(instance.ProviderID)] {
			continue
		}
		zone := templates.Zone{Name: instance.Pool.Zone}
		if i := slices.IndexFunc(view.Template.Zones, func(z templates.Zone) bool { return z.Name == zone.Name }); i >= 0 {
			zone = view.Template.Zones[i]
		}
		zones = append(zones, zone)
	}
	_, landed := p.layout(view).settle(0)
	for _, i := range landed {
		zones = append(zones, view.Template.Zones[i])
	}
	return zones
}
