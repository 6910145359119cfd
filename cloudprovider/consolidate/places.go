package consolidate

import (
	"context"
	"fmt"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
)

// places has the node that each pod is to move to.
type places map[types.UID]string

func (p places) rename(old, node string) {
	for pod, name := range p {
		if name == old {
			p[pod] = node
		}
	}
}

// confirm plays the drains in the core's scheduler simulation, one after the other. A pod that has no place, or is
// refused there, gets any on a node that is not closed. It returns the first host with a pod for which there is
// none, or -1.
func (p places) confirm(ctx context.Context, cluster clustersnapshot.ClusterSnapshot, hosts []host, closed sets.Set[string]) (int, error) {
	cluster.Fork()
	defer cluster.Revert()
	stays := func(node *framework.NodeInfo) bool { return !closed.Has(node.Node().Name) }
	for i, h := range hosts {
		var planned, rest []measure.Placement
		for _, pod := range h.moving {
			if err := cluster.UnschedulePod(pod.Namespace, pod.Name, h.name()); err != nil {
				return 0, fmt.Errorf("simulating the drain of %s: %w", h.name(), err)
			}
			if node, err := cluster.GetNodeInfo(p[pod.UID]); err == nil && stays(node) {
				planned = append(planned, measure.Placement{Pod: pod, Node: p[pod.UID]})
			} else {
				rest = append(rest, measure.Placement{Pod: pod})
			}
		}
		// A rule that the picture does not show may only send a pod to another node.
		for _, refused := range append(measure.Confirm(cluster, planned), rest...) {
			node, refusal := cluster.SchedulePodOnAnyNodeMatching(refused.Unbound(), clustersnapshot.SchedulingOptions{IsNodeAcceptable: stays})
			if refusal != nil {
				return i, nil //nolint:nilerr // A refusal is an answer.
			}
			p[refused.Pod.UID] = node
		}
		if err := cluster.RemoveNodeInfo(ctx, h.name()); err != nil {
			return 0, fmt.Errorf("simulating the removal of %s: %w", h.name(), err)
		}
	}
	return -1, nil
}

// seats returns the places of the hosts' pods.
func (p places) seats(hosts []host) map[types.NamespacedName]seat {
	seats := map[types.NamespacedName]seat{}
	for _, h := range hosts {
		for _, pod := range h.moving {
			seats[nameOf(pod)] = seat{pod: pod, node: p[pod.UID]}
		}
	}
	return seats
}

func nameOf(pod *apiv1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
