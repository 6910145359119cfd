package expander

import (
	"cmp"
	"context"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroupset"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
)

// seats counts the pods that a plan has put on a node, by owner.
type seats map[types.UID]int

// seating has the core put pending pods on upcoming nodes as their plan did. Left alone it takes any node that fits,
// so plain pods fill those that pods which keep apart were to have, and these buy more nodes loop after loop.
type seating struct {
	pods.PodListProcessor
	// bought has each group's planned nodes that may still be on their way, oldest first.
	bought map[string][]seats
}

// note deals a part's nodes to the groups that have bought them.
func (s *seating) note(p *part, steps []nodegroupset.ScaleUpInfo) {
	nodes := p.nodes
	for _, step := range steps {
		n := min(step.NewSize-step.CurrentSize, len(nodes))
		s.bought[step.Group.Id()], nodes = append(s.bought[step.Group.Id()], nodes[:n]...), nodes[n:]
	}
}

func (s *seating) Process(ctx context.Context, core *corecontext.AutoscalingContext, pending []*apiv1.Pod) ([]*apiv1.Pod, error) {
	if len(s.bought) == 0 {
		return s.PodListProcessor.Process(ctx, core, pending)
	}
	nodes, err := core.ClusterSnapshot.ListNodeInfos()
	if err != nil {
		return nil, err
	}
	guided := *core
	guided.ClusterSnapshot = seated{core.ClusterSnapshot, s.match(nodes)}
	return s.PodListProcessor.Process(ctx, &guided, pending)
}

// match gives each upcoming node the seats of a planned one. It forgets the oldest, as those that have come.
func (s *seating) match(nodes []*framework.NodeInfo) map[types.UID]map[string]int {
	upcoming := map[string][]string{}
	for _, node := range nodes {
		if group, isUpcoming := node.Node().Annotations[cost.GroupAnnotation]; isUpcoming {
			upcoming[group] = append(upcoming[group], node.Node().Name)
		}
	}
	byOwner := map[types.UID]map[string]int{}
	for group, planned := range s.bought {
		names := upcoming[group]
		if len(names) == 0 {
			delete(s.bought, group)
			continue
		}
		// The names end in a number, and the core remembers them from loop to loop.
		slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
		s.bought[group] = planned[max(len(planned)-len(names), 0):]
		for i, node := range s.bought[group] {
			for owner, n := range node {
				if byOwner[owner] == nil {
					byOwner[owner] = map[string]int{}
				}
				byOwner[owner][names[i]] = n
			}
		}
	}
	return byOwner
}

// seated tries the nodes that have a seat left for a pod before any other.
type seated struct {
	clustersnapshot.ClusterSnapshot
	// free counts seats by owner and node.
	free map[types.UID]map[string]int
}

func (s seated) SchedulePodOnAnyNodeMatching(pod *apiv1.Pod, opts clustersnapshot.SchedulingOptions) (string, clustersnapshot.SchedulingError) {
	if free := s.free[measure.Owner(pod)]; len(free) > 0 {
		if name := measure.ScheduleAmong(s.ClusterSnapshot, pod, opts, func(node *apiv1.Node) bool { return free[node.Name] > 0 }); name != "" {
			s.take(pod, name)
			return name, nil
		}
	}
	return s.ClusterSnapshot.SchedulePodOnAnyNodeMatching(pod, opts)
}

// SchedulePod is how the core puts a pod where it was in the last loop.
func (s seated) SchedulePod(pod *apiv1.Pod, node string) clustersnapshot.SchedulingError {
	err := s.ClusterSnapshot.SchedulePod(pod, node)
	if err == nil {
		s.take(pod, node)
	}
	return err
}

func (s seated) take(pod *apiv1.Pod, node string) {
	if free := s.free[measure.Owner(pod)]; free[node] > 1 {
		free[node]--
	} else {
		delete(free, node)
	}
}
