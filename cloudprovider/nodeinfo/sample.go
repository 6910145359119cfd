package nodeinfo

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	apiv1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	kubeutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
)

// settleTime lets a Ready node get its DaemonSet pods, devices and labels. The core waits as long.
const settleTime = time.Minute

// sample is a real node that stands for its group. It may have gone since.
type sample struct {
	source *apiv1.Node
	seenAt time.Time
	// taints are those that the node has had ever since it was chosen. A new node would lack any that came later.
	taints []apiv1.Taint
	// unshared holds the keys of labels that another node of the group lacks, or has with another value.
	unshared map[string]bool
	pods     []*framework.PodInfo
	slices   []*resourcev1.ResourceSlice
	csiNode  *storagev1.CSINode
}

// settled returns the nodes that have finished starting and are not on their way out.
func settled(nodes []*framework.NodeInfo, now time.Time) []*framework.NodeInfo {
	return slices.DeleteFunc(slices.Clone(nodes), func(info *framework.NodeInfo) bool {
		node := info.Node()
		readiness, err := kubeutils.GetNodeReadiness(node)
		return err != nil || !readiness.Ready || now.Sub(readiness.LastTransitionTime) <= settleTime || node.Spec.Unschedulable ||
			slices.ContainsFunc(node.Spec.Taints, func(t apiv1.Taint) bool {
				return isTemporary(t) && t.Key != taints.DeletionCandidateTaintKey
			})
	})
}

// choose picks the node that is least likely to have been tainted by hand or to have lost a device. It keeps to the
// current sample where it can, so that the template holds still.
func choose(nodes []*framework.NodeInfo, current *sample) *framework.NodeInfo {
	type rank struct {
		info      *framework.NodeInfo
		taints    int
		equipment float64
		newcomer  int
	}
	ranks := make([]rank, len(nodes))
	for i, info := range nodes {
		node := info.Node()
		r := rank{info: info, newcomer: 1}
		for _, taint := range node.Spec.Taints {
			if !isTemporary(taint) {
				r.taints++
			}
		}
		r.equipment = cost.Accelerators(node.Status.Allocatable) + float64(len(info.LocalResourceSlices))
		if info.CSINode != nil {
			r.equipment += float64(len(info.CSINode.Spec.Drivers))
		}
		if current != nil && current.source.Name == node.Name {
			r.newcomer = 0
		}
		ranks[i] = r
	}
	return slices.MinFunc(ranks, func(a, b rank) int {
		return cmp.Or(a.taints-b.taints, cmp.Compare(b.equipment, a.equipment), a.newcomer-b.newcomer,
			cmp.Compare(a.info.Node().Name, b.info.Node().Name))
	}).info
}

func takeSample(info *framework.NodeInfo, siblings []*framework.NodeInfo, previous *sample) *sample {
	node := info.Node()
	s := &sample{
		source: node, taints: node.Spec.Taints, unshared: map[string]bool{},
		slices: info.LocalResourceSlices, csiNode: info.CSINode,
		pods: slices.DeleteFunc(info.Pods(), func(pod *framework.PodInfo) bool {
			return !podutils.IsDaemonSetPod(pod.Pod) && !podutils.IsMirrorPod(pod.Pod)
		}),
	}
	if previous != nil && previous.source.Name == node.Name {
		s.taints = slices.DeleteFunc(slices.Clone(s.taints), func(t apiv1.Taint) bool {
			return !slices.ContainsFunc(previous.taints, func(old apiv1.Taint) bool { return old.MatchTaint(&t) })
		})
		// What once differed within the group can differ again.
		maps.Copy(s.unshared, previous.unshared)
	}
	for _, sibling := range siblings {
		for key, value := range node.Labels {
			if other, found := sibling.Node().Labels[key]; !found || other != value {
				s.unshared[key] = true
			}
		}
	}
	return s
}

// equal goes by pointers, as informers replace what they change.
func (s *sample) equal(other *sample) bool {
	lacks := func(pod *framework.PodInfo) bool {
		return !slices.ContainsFunc(other.pods, func(p *framework.PodInfo) bool { return p.Pod == pod.Pod })
	}
	return other != nil && s.source == other.source && s.csiNode == other.csiNode && slices.Equal(s.slices, other.slices) &&
		maps.Equal(s.unshared, other.unshared) && len(s.pods) == len(other.pods) && !slices.ContainsFunc(s.pods, lacks)
}

// fresh copies as much of a node as a new one of its group would share.
func fresh(node *apiv1.Node, group string) *apiv1.Node {
	annotations := map[string]string{}
	maps.Copy(annotations, node.Annotations)
	annotations[cost.GroupAnnotation] = group
	result := &apiv1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: maps.Clone(node.Labels), Annotations: annotations},
		Spec: apiv1.NodeSpec{
			ProviderID: node.Spec.ProviderID,
			Taints:     slices.DeleteFunc(slices.Clone(node.Spec.Taints), isTemporary),
		},
		Status: node.Status,
	}
	result.Status.Capacity, result.Status.Allocatable = apiv1.ResourceList{}, apiv1.ResourceList{}
	maps.Copy(result.Status.Capacity, node.Status.Capacity)
	maps.Copy(result.Status.Allocatable, node.Status.Allocatable)
	result.Status.Conditions = []apiv1.NodeCondition{{Type: apiv1.NodeReady, Status: apiv1.ConditionTrue}}
	// The core copies a template for every node that it simulates, and this list is most of a real node's size.
	result.Status.Images = nil
	return result
}

// isTemporary reports whether a taint marks a node that is starting, ailing or leaving, and not a kind of node.
func isTemporary(taint apiv1.Taint) bool {
	switch taint.Key {
	case taints.ToBeDeletedTaint, taints.DeletionCandidateTaintKey, apiv1.TaintNodeOutOfService,
		"karpenter.sh/disrupted", "karpenter.sh/disruption", "karpenter.sh/unregistered",
		"weave.works/kured-node-reboot":
		return true
	case "eks.amazonaws.com/nodegroup":
		// Set on the old nodes of a managed group during an update.
		return taint.Value == "unschedulable"
	}
	return taints.NodeConditionTaints[taint.Key] ||
		strings.HasPrefix(taint.Key, taints.StatusTaintPrefix+"plimsoll-") ||
		strings.HasPrefix(taint.Key, "aws-node-termination-handler/") ||
		// Cilium and the EBS and EFS drivers each lift such a taint once they run.
		strings.HasSuffix(taint.Key, "/agent-not-ready")
}
