package consolidate

import (
	"cmp"
	"context"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/eligibility"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/pdb"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	// doNotDisrupt on a pod or node keeps the node, as it does under Karpenter.
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	// mostMovable is the number of nodes that one search may remove from.
	mostMovable = 40
)

// host is a node that may be drained, with the pods that would need a place.
type host struct {
	*framework.NodeInfo
	view     *manager.View
	instance *manager.Instance
	moving   []*apiv1.Pod
}

func (h host) name() string { return h.Node().Name }

// movable returns the nodes that may be drained and waste most for each of their pods. In a large cluster, each
// call goes on where the last fruitless one stopped.
func (c *consolidator) movable(ctx context.Context) ([]host, error) {
	budgets, err := c.budgets()
	if err != nil {
		return nil, err
	}
	var ranked []*framework.NodeInfo
	waste := map[*framework.NodeInfo]float64{}
	for _, node := range c.candidates {
		if info, err := c.core.ClusterSnapshot.GetNodeInfo(node.Name); err == nil && !c.setbacks.has(node.Name) {
			ranked = append(ranked, info)
			waste[info] = (c.Cost.Saving(node) - c.Cost.Requested(info)) / float64(1+len(info.GetPods()))
		}
	}
	slices.SortFunc(ranked, func(a, b *framework.NodeInfo) int {
		return cmp.Or(cmp.Compare(waste[b], waste[a]), cmp.Compare(a.Node().Name, b.Node().Name))
	})
	var hosts []host
	for ; c.skipped < len(ranked) && len(hosts) < mostMovable; c.skipped++ {
		if h, ok := c.drainable(ctx, ranked[c.skipped], budgets); ok && c.hasSettled(ctx, h) {
			hosts = append(hosts, h)
		}
	}
	if c.skipped >= len(ranked) {
		c.skipped = 0
	}
	return hosts, nil
}

// budgets reads the disruption budgets afresh, as the planner draws on the core's own copy.
func (c *consolidator) budgets() (pdb.RemainingPdbTracker, error) {
	listed, err := c.core.PodDisruptionBudgetLister().List()
	if err != nil {
		return nil, err
	}
	budgets := pdb.NewBasicRemainingPdbTracker()
	return budgets, budgets.SetPdbs(listed)
}

// drainable applies the core's drain rules, and ours, to a node as it is now.
func (c *consolidator) drainable(ctx context.Context, info *framework.NodeInfo, budgets pdb.RemainingPdbTracker) (host, bool) {
	node, h := info.Node(), host{NodeInfo: info}
	h.view, h.instance = c.Manager.Snapshot().Lookup(node.Spec.ProviderID)
	if h.view == nil || !takesPart(h.view) || h.instance.State == manager.Deleting || !takesPods(node) ||
		eligibility.HasNoScaleDownAnnotation(node) || undisruptable(node.Annotations) {
		return h, false
	}
	for _, pod := range info.Pods() {
		if undisruptable(pod.Annotations) {
			return h, false
		}
	}
	moves, err := simulator.GetPodsToMove(ctx, info, c.deleteOptions, c.rules, c.core.ListerRegistry, budgets, time.Now())
	h.moving = moves.Pods
	return h, err == nil && len(moves.OnCompletionPods) == 0 && !slices.ContainsFunc(h.moving, measure.ClaimsDevices) &&
		!slices.ContainsFunc(h.moving, comesBack)
}

// comesBack is true of a pod that tolerates the taint of a drain. Its successor may land on the same node, and die with it.
func comesBack(pod *apiv1.Pod) bool {
	draining := apiv1.Taint{Key: taints.ToBeDeletedTaint, Effect: apiv1.TaintEffectNoSchedule}
	return corev1helpers.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &draining, false)
}

// hasSettled reports whether a node is old enough, and of a group that gives up occupied nodes like it.
func (c *consolidator) hasSettled(ctx context.Context, h host) bool {
	group, err := c.core.CloudProvider.NodeGroupForNode(ctx, h.Node())
	if err != nil || group == nil {
		return false
	}
	age, ageErr := c.config.GetScaleDownUnneededTime(ctx, group)
	threshold, thresholdErr := c.config.GetScaleDownUtilizationThreshold(ctx, group)
	if ageErr != nil || thresholdErr != nil || threshold == 0 {
		return false
	}
	// A group that keeps a share on demand would buy such a node back.
	if p := h.view.Purchase; p != nil && !p.FallsBack && h.instance.Pool.Market == pricing.OnDemand &&
		p.NextMarket(h.view.Target-1) == pricing.Spot && countMarket(h.view, pricing.OnDemand) <= p.OnDemandNodes(h.view.Target) {
		return false
	}
	return len(h.moving) == 0 || time.Since(h.Node().CreationTimestamp.Time) >= age
}

func countMarket(view *manager.View, market pricing.Market) (n int) {
	for _, instance := range view.Instances {
		if instance.State != manager.Deleting && instance.Pool.Market == market {
			n++
		}
	}
	return n
}

func takesPart(view *manager.View) bool { return ptr.Deref(view.Template.Options.Consolidation, true) }

func takesPods(node *apiv1.Node) bool {
	return kubeutil.IsNodeReadyAndSchedulable(node) && !taints.HasToBeDeletedTaint(node)
}

func undisruptable(annotations map[string]string) bool {
	value, found := annotations[doNotDisrupt]
	return found && value != "false"
}

// canSpare reports whether the groups stay at their minimums without the nodes, and whether package level will let
// each go: it takes a rebalanced group's nodes only from a fullest zone.
func canSpare(hosts []host) bool {
	for i, h := range hosts {
		if slices.ContainsFunc(hosts[:i], func(other host) bool { return other.view.ID == h.view.ID }) {
			continue
		}
		var zones []string
		for _, other := range hosts[i:] {
			if other.view.ID == h.view.ID {
				zones = append(zones, other.instance.Pool.Zone)
			}
		}
		if h.view.Target-len(zones) < h.view.MinSize() || h.view.Rebalances && !staysLevel(h.view.ZoneSizes(), zones) {
			return false
		}
	}
	return true
}

func staysLevel(sizes map[string]int, removed []string) bool {
	for _, zone := range removed {
		sizes[zone]--
	}
	for _, size := range sizes {
		if slices.ContainsFunc(removed, func(zone string) bool { return sizes[zone]+1 < size }) {
			return false
		}
	}
	return true
}
