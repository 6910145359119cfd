package level

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	apiv1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodes"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// reportAfter keeps a node that only waits for its turn from being reported.
const reportAfter = 10 * time.Minute

type removal = simulator.NodeToBeRemoved

// Holder holds back the removals that would leave a rebalanced group uneven.
type Holder struct {
	nodes.ScaleDownSetProcessor
	manager *manager.Manager
	// heldSince has the groups with a node held back in the last pass.
	heldSince atomic.Pointer[map[string]time.Time]
}

// Install wraps the core's scale-down processors.
func Install(p *processors.AutoscalingProcessors, m *manager.Manager) *Holder {
	h := &Holder{ScaleDownSetProcessor: p.ScaleDownSetProcessor, manager: m}
	h.heldSince.Store(&map[string]time.Time{})
	p.ScaleDownSetProcessor = h
	p.ScaleDownNodeProcessor = order{ScaleDownNodeProcessor: p.ScaleDownNodeProcessor, manager: m}
	return h
}

// FilterUnremovableNodes implements the core's ScaleDownSetProcessor.
func (h *Holder) FilterUnremovableNodes(ctx context.Context, core *cacontext.AutoscalingContext, scaleDown *nodes.ScaleDownContext,
	candidates []simulator.NodeToBeRemoved,
) ([]simulator.NodeToBeRemoved, []simulator.UnremovableNode) {
	var leaving []*apiv1.Node
	empty, draining := scaleDown.ActuationStatus.DeletionsInProgress()
	for _, name := range slices.Concat(empty, draining) {
		if info, err := core.ClusterSnapshot.GetNodeInfo(name); err == nil {
			leaving = append(leaving, info.Node())
		}
	}
	allowed, held := h.split(candidates, leaving)
	allowed, unremovable := h.ScaleDownSetProcessor.FilterUnremovableNodes(ctx, core, scaleDown, allowed)
	for _, node := range held {
		unremovable = append(unremovable, simulator.UnremovableNode{Node: node, Reason: simulator.NodeGroupMinSizeReached})
	}
	return allowed, unremovable
}

// zones bounds the sizes that a group's zones can come to. A drain may fail and the core may start only a part of
// the list, so a removal counts against its own zone at once, and for the others only when it is sure to come first.
type zones struct {
	least, most map[string]int
}

func (h *Holder) split(candidates []removal, leaving []*apiv1.Node) (allowed []removal, held []*apiv1.Node) {
	snapshot := h.manager.Snapshot()
	groups := map[string]zones{}
	locate := func(node *apiv1.Node) (id, zone string) {
		view, instance := snapshot.Lookup(node.Spec.ProviderID)
		if view == nil || !view.Rebalances || instance.State == manager.Deleting {
			return "", ""
		}
		if _, found := groups[view.ID]; !found {
			groups[view.ID] = zones{least: view.ZoneSizes(), most: view.ZoneSizes()}
		}
		return view.ID, instance.Pool.Zone
	}
	for _, node := range leaving {
		if id, zone := locate(node); id != "" {
			groups[id].least[zone]--
		}
	}

	before, since := *h.heldSince.Load(), map[string]time.Time{}
	nodeOf := func(r removal) *apiv1.Node { return r.Node }
	empty := slices.DeleteFunc(slices.Clone(candidates), needsDrain)
	drained := slices.DeleteFunc(slices.Clone(candidates), func(r removal) bool { return !needsDrain(r) })
	for _, candidate := range slices.Concat(fullestFirst(snapshot, empty, nodeOf), drained) {
		id, zone := locate(candidate.Node)
		if id == "" {
			allowed = append(allowed, candidate)
			continue
		}
		z := groups[id]
		// A broken node has to go, whatever that does to the zones.
		if z.least[zone] < slices.Max(slices.Collect(maps.Values(z.most))) && !Broken(candidate.Node) {
			held = append(held, candidate.Node)
			if since[id] = before[id]; since[id].IsZero() {
				since[id] = time.Now()
			}
			continue
		}
		allowed = append(allowed, candidate)
		z.least[zone]--
		// Empty nodes go together, in the order of the list.
		if !needsDrain(candidate) && len(candidate.OnCompletionPods) == 0 {
			z.most[zone]--
		}
	}
	h.heldSince.Store(&since)
	return allowed, held
}

// Broken reports whether a node says that it is not ready.
func Broken(node *apiv1.Node) bool {
	readiness, err := kubeutil.GetNodeReadiness(node)
	return err == nil && !readiness.Ready
}

func needsDrain(r removal) bool { return len(r.PodsToReschedule) > 0 }

// Findings names the groups in which a node has been held back for a while.
func (h *Holder) Findings() []finding.Finding {
	var findings []finding.Finding
	for id, since := range *h.heldSince.Load() {
		if time.Since(since) >= reportAfter {
			findings = append(findings, finding.Finding{
				Group: id, Code: "held-for-zone-balance", Severity: finding.Warning,
				Cause:  "an unneeded node is kept, as removing it would make the cloud rebalance the zones and terminate a busy one",
				Remedy: "turn rebalancing off for the group (on AWS, suspend AZRebalance), or use one group per zone",
			})
		}
	}
	return findings
}
