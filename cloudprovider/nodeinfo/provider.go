package nodeinfo

import (
	"context"
	"hash/maphash"
	"reflect"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	coreerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	kubeutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// resampleEvery is how soon a change to a sample's pods, or to the other nodes of its group, shows.
const resampleEvery = time.Minute

// Options configures Install.
type Options struct {
	Manager *manager.Manager
	Cost    *cost.Model
}

// Install replaces the core's template provider and balancing, and wraps its readiness filter. It must be called
// before the core starts its informers.
func Install(core *coreoptions.AutoscalerOptions, opts Options) {
	p := &provider{
		Options:         opts,
		facts:           newFactFinder(core),
		rememberFor:     core.NodeInfoCacheExpireTime,
		forceDaemonSets: core.ForceDaemonSets,
		seed:            maphash.MakeSeed(),
	}
	core.Processors.TemplateNodeInfoProvider = p
	core.Processors.NodeGroupSetProcessor = newBalancer(p, core)
	core.Processors.CustomResourcesProcessor = &readiness{core.Processors.CustomResourcesProcessor, p}
	// Were they left, the core would put its own balancing back once the cloud provider is built.
	core.BalancingLabels = nil
}

// provider is the core's TemplateNodeInfoProvider. Only the core's loop uses it.
type provider struct {
	Options
	facts           *factFinder
	rememberFor     time.Duration
	forceDaemonSets bool
	seed            maphash.Seed
	records         map[string]*record
}

// record is what is kept about a group from loop to loop.
type record struct {
	fingerprint string
	// changedAt is when the fingerprint last changed. It is zero until it does.
	changedAt time.Time
	sample    *sample

	// planned comes from the group's configuration alone, and expected from its sample too. Either may be nil.
	// A group with a sample seldom needs the first, which is made on demand.
	planned  func() *framework.NodeInfo
	expected *framework.NodeInfo
	// given is what the core last got.
	given     *framework.NodeInfo
	builtFrom inputs
	sampledAt time.Time
	// price is the group's steady price, or zero until balancing asks for it in this loop.
	price float64
}

// inputs change whenever a record must be built again. Informers and the manager replace what they change, so
// pointers are enough.
type inputs struct {
	template   *templates.Template
	node       *apiv1.Node
	daemonSets uint64
}

// loop holds the arguments of one call of Process.
type loop struct {
	daemonSets []*appsv1.DaemonSet
	// daemonSetsHash ignores their order and status.
	daemonSetsHash uint64
	taints         taints.TaintConfig
	now            time.Time
}

// Process returns a node for each group of which enough is known. A fault in one group leaves out that group.
func (p *provider) Process(
	ctx context.Context, core *corecontext.AutoscalingContext, nodes []*apiv1.Node,
	daemonSets []*appsv1.DaemonSet, taintConfig taints.TaintConfig, now time.Time,
) (map[string]*framework.NodeInfo, coreerrors.AutoscalerError) {
	infos, err := core.ClusterSnapshot.ListNodeInfos()
	if err != nil {
		return nil, coreerrors.ToAutoscalerError(coreerrors.InternalError, err)
	}
	p.Manager.Observe(nodes, p.facts.find(infos, daemonSets))
	// This is the one hook that runs in every loop while the snapshot holds only what is real.
	p.Cost.Publish(infos)

	snapshot := p.Manager.Snapshot()
	members, ready := map[string][]*framework.NodeInfo{}, map[string]int{}
	for _, info := range infos {
		view, instance := snapshot.Lookup(info.Node().Spec.ProviderID)
		if view == nil || instance.State == manager.Deleting {
			continue
		}
		if !instance.Outdated {
			members[view.ID] = append(members[view.ID], info)
		}
		if readiness, err := kubeutils.GetNodeReadiness(info.Node()); err == nil && readiness.Ready {
			ready[view.ID]++
		}
	}

	l := &loop{daemonSets: daemonSets, daemonSetsHash: p.hash(daemonSets), taints: taintConfig, now: now}
	records := make(map[string]*record, len(snapshot.Groups()))
	result := make(map[string]*framework.NodeInfo, len(snapshot.Groups()))
	for _, view := range snapshot.Groups() {
		r := p.records[view.ID]
		if r == nil {
			r = &record{fingerprint: view.Template.Fingerprint}
		}
		p.update(ctx, l, r, view, members[view.ID])
		records[view.ID] = r
		// The core fails every group's scale-up while it awaits a node of a group that has no template.
		if r.expected != nil || ready[view.ID] >= view.Target {
			r.given = r.expected
		}
		if r.given != nil {
			result[view.ID] = r.given
		}
	}
	p.records = records
	return result, nil
}

// CleanUp has nothing to release.
func (p *provider) CleanUp() {}

func (p *provider) hash(daemonSets []*appsv1.DaemonSet) uint64 {
	type version struct {
		uid        types.UID
		generation int64
	}
	var sum uint64
	for _, daemonSet := range daemonSets {
		sum += maphash.Comparable(p.seed, version{daemonSet.UID, daemonSet.Generation})
	}
	return sum
}

func (p *provider) update(ctx context.Context, l *loop, r *record, view *manager.View, members []*framework.NodeInfo) {
	r.price = 0
	if r.fingerprint != view.Template.Fingerprint {
		r.fingerprint, r.changedAt, r.sample = view.Template.Fingerprint, l.now, nil
	}
	candidates := settled(members, l.now)
	if len(candidates) == 0 && r.sample != nil &&
		(l.now.Sub(r.sample.seenAt) > p.rememberFor || r.sample.source.CreationTimestamp.Time.Before(r.changedAt)) {
		r.sample = nil
	}
	if len(candidates) == 0 && r.sample == nil && view.Template.Node == nil {
		candidates = members
	}

	from := inputs{template: view.Template, daemonSets: l.daemonSetsHash}
	if len(candidates) > 0 {
		best := choose(candidates, r.sample)
		if r.sample == nil || r.sample.source != best.Node() || l.now.Sub(r.sampledAt) >= resampleEvery {
			next := takeSample(best, candidates, r.sample)
			if r.sampledAt = l.now; !next.equal(r.sample) {
				r.sample, r.builtFrom.node = next, nil
			}
		}
		r.sample.seenAt = l.now
	}
	if r.sample != nil {
		from.node = r.sample.source
	}
	if from != r.builtFrom {
		p.build(ctx, l, r, view, from)
	}
}

func (p *provider) build(ctx context.Context, l *loop, r *record, view *manager.View, from inputs) {
	if from.template != r.builtFrom.template || from.daemonSets != r.builtFrom.daemonSets {
		id, template := view.ID, view.Template
		r.planned = sync.OnceValue(func() *framework.NodeInfo {
			if template.Node == nil {
				return nil
			}
			return l.sanitize(ctx, id, framework.NewNodeInfo(fresh(template.Node, id), template.Slices).SetCSINode(template.CSINode), true)
		})
	}
	r.expected, r.builtFrom = nil, from
	if r.sample != nil {
		r.expected = l.sanitize(ctx, view.ID, r.sample.promise(view), p.forceDaemonSets)
	}
	if r.expected == nil {
		r.expected = r.planned()
	}
}

// sanitize has the core rename a node and add its DaemonSet pods. It returns nil if that fails.
func (l *loop) sanitize(ctx context.Context, group string, base *framework.NodeInfo, force bool) *framework.NodeInfo {
	info, err := simulator.SanitizedTemplateNodeInfoFromNodeInfo(ctx, base, group, l.daemonSets, force, l.taints)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot build a template node", "nodeGroupId", group)
		return nil
	}
	l.shareContainers(info, base)
	return info
}

// shareContainers swaps the bulk of each pod that the core has copied for the original's, which informers keep anyway.
// With hundreds of groups the copies would be most of our memory.
func (l *loop) shareContainers(copied, base *framework.NodeInfo) {
	originals := map[types.UID]*apiv1.PodSpec{}
	for _, daemonSet := range l.daemonSets {
		originals[daemonSet.UID] = &daemonSet.Spec.Template.Spec
	}
	for _, pod := range base.Pods() {
		if owner := metav1.GetControllerOfNoCopy(pod.Pod); owner != nil {
			originals[owner.UID] = &pod.Spec
		}
	}
	for _, pod := range copied.Pods() {
		if owner := metav1.GetControllerOfNoCopy(pod.Pod); owner != nil && owner.Kind == "DaemonSet" && originals[owner.UID] != nil {
			shareEqual(&pod.Spec.Containers, originals[owner.UID].Containers)
			shareEqual(&pod.Spec.InitContainers, originals[owner.UID].InitContainers)
			shareEqual(&pod.Spec.Volumes, originals[owner.UID].Volumes)
		}
	}
}

func shareEqual[T apiv1.Container | apiv1.Volume](copied *[]T, original []T) {
	if reflect.DeepEqual(*copied, original) {
		*copied = original
	}
}
