package consolidate

import (
	"context"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"
)

// shun is the number of our soft taints on a node. The scheduler prefers nodes with fewer, by up to 300 points for
// the worst. It takes three of the four to outweigh its preferences for empty nodes and for spreading.
type shun int

const (
	// open nodes are left alone.
	open shun = 0
	// reserved nodes keep room for pods that are yet to be evicted.
	reserved shun = 3
	// leaving nodes are the last resort.
	leaving shun = 4
)

// The core leaves taints with this prefix out of its templates.
var softTaints = [leaving]string{
	taints.StatusTaintPrefix + "plimsoll-consolidating-1",
	taints.StatusTaintPrefix + "plimsoll-consolidating-2",
	taints.StatusTaintPrefix + "plimsoll-consolidating-3",
	taints.StatusTaintPrefix + "plimsoll-leaving",
}

func shunOf(node *apiv1.Node) (n shun) {
	for _, taint := range node.Spec.Taints {
		if slices.Contains(softTaints[:], taint.Key) {
			n++
		}
	}
	return n
}

// retaint gives a node that many soft taints. The core's own comes off, as it would blur the ranks.
func retaint(ctx context.Context, client kubernetes.Interface, cached *apiv1.Node, n shun) error {
	nodes, node := client.CoreV1().Nodes(), cached.DeepCopy()
	return retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if node == nil {
			if node, err = nodes.Get(ctx, cached.Name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t apiv1.Taint) bool {
			return slices.Contains(softTaints[:], t.Key) || n == reserved && t.Key == taints.DeletionCandidateTaintKey
		})
		for _, key := range softTaints[:n] {
			node.Spec.Taints = append(node.Spec.Taints, apiv1.Taint{Key: key, Effect: apiv1.TaintEffectPreferNoSchedule})
		}
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		node = nil
		return err
	})
}
