package consolidate

import (
	"context"
	"math"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown"
	downstatus "sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroupconfig"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodes"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/resourcequotas"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/room"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Options configures Install.
type Options struct {
	Settings
	Manager *manager.Manager
	Cost    *cost.Model
	// Room, if set, has a search weigh the room that it takes from pods that may come.
	Room *room.Keeper
}

// Install wraps the core's scale-down. It comes last, so that it sees what the other hooks let through.
// With consolidation off it only removes the taints that an earlier process may have left.
func Install(ctx context.Context, core *coreoptions.AutoscalerOptions, opts Options) {
	opts.Settings = opts.withDefaults()
	hooks := core.Processors
	c := &consolidator{
		Options: opts, rules: core.DrainabilityRules, deleteOptions: core.DeleteOptions, config: hooks.NodeGroupConfigProcessor,
		wait: max(core.NodeGroupDefaults.ScaleDownUnneededTime, 3*core.ScanInterval), setbacks: setbacks{},
		usher: startUsher(ctx, *core.AutoscalingKubeClients, core.MaxPodEvictionTime/2),
	}
	hooks.ScaleDownStatusProcessor = loopEnd{hooks.ScaleDownStatusProcessor, c}
	if !opts.Enabled && !opts.DryRun {
		return
	}
	registerMetrics()
	core.ScaleUpOrchestrator = binder{core.ScaleUpOrchestrator, c}
	hooks.ScaleDownCandidatesNotifier.Register(c)
	hooks.ScaleDownNodeProcessor = candidates{hooks.ScaleDownNodeProcessor, c}
	if opts.DryRun {
		return
	}
	hooks.ScaleDownSetProcessor = deletions{hooks.ScaleDownSetProcessor, c}
	hooks.NodeGroupConfigProcessor = lifted{hooks.NodeGroupConfigProcessor, c}
	hooks.PodListProcessor = seated{hooks.PodListProcessor, c}
	core.ClusterSnapshot = guided{core.ClusterSnapshot, c}
	core.AutoscalingKubeClients.ClientSet = paced{core.AutoscalingKubeClients.ClientSet, c.usher}
	// The planner shelves a node for which it has found no room, even after we have bought some.
	core.UnremovableNodeRecheckTimeout = min(core.UnremovableNodeRecheckTimeout, max(c.wait/10, core.ScanInterval))
}

// binder learns the parts of the core that do not exist yet when hooks are installed.
type binder struct {
	scaleup.Orchestrator
	c *consolidator
}

func (b binder) Initialize(
	core *cacontext.AutoscalingContext, hooks *processors.AutoscalingProcessors, registry *clusterstate.ClusterStateRegistry,
	build estimator.EstimatorBuilder, taintConfig taints.TaintConfig, quotas *resourcequotas.TrackerFactory,
) {
	b.c.core, b.c.notifier, b.c.registry, b.c.quotas = core, hooks.ScaleStateNotifier, registry, quotas
	b.Orchestrator.Initialize(core, hooks, registry, build, taintConfig, quotas)
}

// loopEnd runs after each loop, with the snapshot still current.
type loopEnd struct {
	status.ScaleDownStatusProcessor
	c *consolidator
}

func (l loopEnd) Process(ctx context.Context, core *cacontext.AutoscalingContext, result *downstatus.ScaleDownStatus) {
	l.ScaleDownStatusProcessor.Process(ctx, core, result)
	if l.c.core != nil {
		l.c.step(ctx, result)
	}
	l.c.usher.follow(l.c.action.seating())
}

// UpdateScaleDownCandidates notes the nodes whose unneeded timers are running.
func (c *consolidator) UpdateScaleDownCandidates(_ context.Context, unneeded []*scaledown.UnneededNode, _ time.Time) {
	c.unneeded = make(map[string]bool, len(unneeded))
	for _, u := range unneeded {
		c.unneeded[u.Node.Name] = true
	}
}

// candidates hides an action's nodes from the planner, but for those whose turn it is.
type candidates struct {
	nodes.ScaleDownNodeProcessor
	c *consolidator
}

func (p candidates) GetScaleDownCandidates(ctx context.Context, core *cacontext.AutoscalingContext, all []*apiv1.Node,
) ([]*apiv1.Node, caerrors.AutoscalerError) {
	list, err := p.ScaleDownNodeProcessor.GetScaleDownCandidates(ctx, core, all)
	c, a := p.c, p.c.action
	c.candidates = list
	if err != nil || a == nil {
		return list, err
	}
	c.release(ctx)
	shuns := a.seating().shuns
	list = slices.DeleteFunc(slices.Clone(list), func(node *apiv1.Node) bool {
		group := c.groupOf(node)
		// Lifted limits are a whole group's. Its unneeded nodes stay in sight, to keep their timers.
		return a.removes(node.Name) || shuns[node.Name] == reserved || a.bought(group, node) || a.lifts(group) && !c.unneeded[node.Name]
	})
	for _, h := range slices.Backward(a.released) {
		list = slices.Insert(list, 0, h.Node())
	}
	return list, nil
}

func (p candidates) GetPodDestinationCandidates(core *cacontext.AutoscalingContext, all []*apiv1.Node,
) ([]*apiv1.Node, caerrors.AutoscalerError) {
	list, err := p.ScaleDownNodeProcessor.GetPodDestinationCandidates(core, all)
	if a := p.c.action; a != nil && a.released != nil {
		list = slices.DeleteFunc(slices.Clone(list), func(node *apiv1.Node) bool { return a.removes(node.Name) })
	}
	return list, err
}

// guided has the core's simulations try the places that we have confirmed, and then the nodes that stay.
// Left alone they take any node that fits. The planner would then refuse a sound drain, or a scale-up would buy a
// node for the rest.
type guided struct {
	clustersnapshot.ClusterSnapshot
	c *consolidator
}

func (g guided) SchedulePodOnAnyNodeMatching(pod *apiv1.Pod, opts clustersnapshot.SchedulingOptions) (string, clustersnapshot.SchedulingError) {
	a := g.c.action
	if a == nil || !a.ready {
		return g.ClusterSnapshot.SchedulePodOnAnyNodeMatching(pod, opts)
	}
	if name, found := a.places[pod.UID]; found {
		node, err := g.GetNodeInfo(name)
		if err == nil && (opts.IsNodeAcceptable == nil || opts.IsNodeAcceptable(node)) && g.SchedulePod(pod, name) == nil {
			return name, nil
		}
	}
	if name := measure.ScheduleAmong(g.ClusterSnapshot, pod, opts, func(node *apiv1.Node) bool { return shunOf(node) != leaving }); name != "" {
		return name, nil
	}
	return g.ClusterSnapshot.SchedulePodOnAnyNodeMatching(pod, opts)
}

// seated keeps the core from buying for the pods that an action is draining. The core tries to place a copy of each
// while the pod still counts where it is, which a spread rule or a tight plan may refuse.
type seated struct {
	pods.PodListProcessor
	c *consolidator
}

func (p seated) Process(ctx context.Context, core *cacontext.AutoscalingContext, pending []*apiv1.Pod) ([]*apiv1.Pod, error) {
	pending, err := p.PodListProcessor.Process(ctx, core, pending)
	if a := p.c.action; a != nil {
		pending = slices.DeleteFunc(slices.Clone(pending), func(pod *apiv1.Pod) bool {
			s, found := a.seats[nameOf(pod)]
			return found && s.pod.UID == pod.UID
		})
	}
	return pending, err
}

// deletions keeps the core's own drains from taking the room that an action counts on.
type deletions struct {
	nodes.ScaleDownSetProcessor
	c *consolidator
}

func (p deletions) FilterUnremovableNodes(ctx context.Context, core *cacontext.AutoscalingContext, scaleDown *nodes.ScaleDownContext,
	ripe []simulator.NodeToBeRemoved,
) ([]simulator.NodeToBeRemoved, []simulator.UnremovableNode) {
	holds := p.c.holds(ripe)
	var held []simulator.UnremovableNode
	ripe = slices.DeleteFunc(slices.Clone(ripe), func(r simulator.NodeToBeRemoved) bool {
		if !holds(r) {
			return false
		}
		held = append(held, simulator.UnremovableNode{Node: r.Node, Reason: simulator.NotUnneededLongEnough})
		return true
	})
	allowed, unremovable := p.ScaleDownSetProcessor.FilterUnremovableNodes(ctx, core, scaleDown, ripe)
	return allowed, append(unremovable, held...)
}

// lifted suspends the utilisation threshold and the unneeded time for the groups of the nodes whose turn it is.
type lifted struct {
	nodegroupconfig.NodeGroupConfigProcessor
	c *consolidator
}

func (p lifted) GetScaleDownUnneededTime(ctx context.Context, group cloudprovider.NodeGroup) (time.Duration, error) {
	if p.c.action.lifts(group.Id()) {
		return 0, nil
	}
	return p.NodeGroupConfigProcessor.GetScaleDownUnneededTime(ctx, group)
}

func (p lifted) GetScaleDownUtilizationThreshold(ctx context.Context, group cloudprovider.NodeGroup) (float64, error) {
	if p.c.action.lifts(group.Id()) {
		return math.MaxFloat64, nil
	}
	return p.NodeGroupConfigProcessor.GetScaleDownUtilizationThreshold(ctx, group)
}

func (p lifted) GetScaleDownGpuUtilizationThreshold(ctx context.Context, group cloudprovider.NodeGroup) (float64, error) {
	if p.c.action.lifts(group.Id()) {
		return math.MaxFloat64, nil
	}
	return p.NodeGroupConfigProcessor.GetScaleDownGpuUtilizationThreshold(ctx, group)
}
