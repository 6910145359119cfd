package measure

import (
	"context"
	"fmt"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
)

// Placement is a pod and the name of the node that it is meant for.
type Placement struct {
	Pod  *apiv1.Pod
	Node string
}

// Unbound is the pod as its successor would wait for a node.
func (p Placement) Unbound() *apiv1.Pod {
	unbound := *p.Pod
	unbound.Spec.NodeName = ""
	return &unbound
}

// AddNode adds a copy of a template to the snapshot. Each copy needs its own number.
func AddNode(ctx context.Context, cluster clustersnapshot.ClusterSnapshot, template *framework.NodeInfo, number int) (*apiv1.Node, error) {
	info, err := simulator.SanitizedNodeInfo(ctx, template, fmt.Sprint("planned-", number))
	if err == nil {
		err = cluster.AddNodeInfo(info)
	}
	if err != nil {
		return nil, fmt.Errorf("adding a planned node to the snapshot: %w", err)
	}
	return info.Node(), nil
}

// ScheduleAmong schedules a pod on a node that both the options and a test accept. It returns the node, or "".
func ScheduleAmong(cluster clustersnapshot.ClusterSnapshot, pod *apiv1.Pod, opts clustersnapshot.SchedulingOptions, among func(*apiv1.Node) bool) string {
	acceptable := opts.IsNodeAcceptable
	opts.IsNodeAcceptable = func(node *framework.NodeInfo) bool {
		return among(node.Node()) && (acceptable == nil || acceptable(node))
	}
	name, _ := cluster.SchedulePodOnAnyNodeMatching(pod, opts) // A refusal comes with no name.
	return name
}

// Confirm schedules pods in the snapshot, through all of the scheduler's filters, and returns those that are refused.
// A refused pod is tried again once others have been placed, as spread and affinity depend on the order.
func Confirm(cluster clustersnapshot.ClusterSnapshot, placements []Placement) (refused []Placement) {
	refused = slices.Clone(placements)
	for before := len(refused) + 1; len(refused) < before; {
		before = len(refused)
		refused = slices.DeleteFunc(refused, func(p Placement) bool { return cluster.SchedulePod(p.Unbound(), p.Node) == nil })
	}
	return refused
}
