package cloudprovider

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/informers"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/consolidate"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// enabledAnnotation set to "false" is upstream's way to mark a node that has no instance of ours.
const enabledAnnotation = "k8s.io/cluster-autoscaler-enabled"

// Options configures a Provider.
type Options struct {
	// Name is the value of --cloud-provider.
	Name    string
	Manager *manager.Manager
	Book    *pricing.Book
	GPUs    GPUs
	// PinningLabels are pod labels that, when "true", keep the pod's node from being drained.
	PinningLabels []string
	Consolidation consolidate.Settings
	// Stop ends the background work that feeds Manager and Book. Cleanup calls it. It may be nil.
	Stop func()
}

// Provider implements the core's CloudProvider. Every read is answered from memory.
type Provider struct {
	opts    Options
	manager *manager.Manager
	cost    *cost.Model
	// ctx bounds what Build starts, as the core gives Build no context.
	ctx       context.Context
	limiter   *ca.ResourceLimiter
	handles   atomic.Pointer[handles]
	unjoined  *unjoined
	gathering gathering
	// reporters are the hooks that have findings of their own.
	reporters []reporter
}

// handles are the node groups. For a moment they may be those of the manager's next snapshot.
type handles struct {
	all  []ca.NodeGroup
	byID map[string]ca.NodeGroup
}

// New returns a Provider. Whatever it starts stops with ctx.
func New(ctx context.Context, opts Options) (*Provider, error) {
	if opts.Manager == nil || opts.Book == nil {
		return nil, errors.New("a provider needs a manager and a price book")
	}
	p := &Provider{
		opts:    opts,
		manager: opts.Manager,
		cost:    cost.New(cost.Options{Manager: opts.Manager, Book: opts.Book}),
		ctx:     ctx,
		limiter: ca.NewResourceLimiter(nil, nil),
	}
	p.unjoined = &unjoined{last: map[string]time.Time{}}
	p.reporters = []reporter{p.cost, p.unjoined}
	p.manager.Follow(p.follow)
	return p, nil
}

// Build is a CloudProviderBuilder. It installs the hooks and returns the provider.
func (p *Provider) Build(core *coreoptions.AutoscalerOptions, _ ca.NodeGroupDiscoveryOptions, limiter *ca.ResourceLimiter,
	factory informers.SharedInformerFactory,
) ca.CloudProvider {
	p.limiter = limiter
	p.install(core, factory)
	return p
}

// Snapshot returns the state of all groups.
func (p *Provider) Snapshot() *manager.Snapshot { return p.manager.Snapshot() }

// Cost returns the price model.
func (p *Provider) Cost() *cost.Model { return p.cost }

// follow makes new handles if groups have come or gone, so that no read has to.
func (p *Provider) follow(snapshot *manager.Snapshot) {
	views := snapshot.Groups()
	if h := p.handles.Load(); h != nil && slices.EqualFunc(h.all, views, func(g ca.NodeGroup, v *manager.View) bool { return g.Id() == v.ID }) {
		return
	}
	h := &handles{byID: make(map[string]ca.NodeGroup, len(views))}
	for _, view := range views {
		h.byID[view.ID] = nodeGroup{id: view.ID, manager: p.manager, unjoined: p.unjoined}
		h.all = append(h.all, h.byID[view.ID])
	}
	p.handles.Store(h)
}

// Name returns the value of --cloud-provider.
func (p *Provider) Name() string { return p.opts.Name }

// NodeGroups returns every group, ordered by ID.
func (p *Provider) NodeGroups(context.Context) []ca.NodeGroup {
	return slices.Clone(p.handles.Load().all)
}

// NodeGroupForNode returns nil, and no error, for a node that is in none of our groups.
func (p *Provider) NodeGroupForNode(_ context.Context, node *apiv1.Node) (ca.NodeGroup, error) {
	if view, _ := p.Snapshot().Lookup(node.Spec.ProviderID); view != nil {
		return p.handles.Load().byID[view.ID], nil
	}
	return nil, nil
}

// HasInstance says false only on evidence. For a stranger's node it answers ErrNotImplemented, which the core
// accepts without a log line.
func (p *Provider) HasInstance(_ context.Context, node *apiv1.Node) (bool, error) {
	snapshot := p.manager.Snapshot()
	if snapshot.Gone(node.Spec.ProviderID) || node.Annotations[enabledAnnotation] == "false" {
		return false, nil
	}
	if view, _ := snapshot.Lookup(node.Spec.ProviderID); view == nil {
		return true, ca.ErrNotImplemented
	}
	return true, nil
}

// Pricing never fails.
func (p *Provider) Pricing(context.Context) (ca.PricingModel, caerrors.AutoscalerError) {
	return p.cost, nil
}

// GetAvailableMachineTypes is empty, as groups are never created.
func (*Provider) GetAvailableMachineTypes(context.Context) ([]string, error) { return nil, nil }

// NewNodeGroup is not implemented.
func (*Provider) NewNodeGroup(context.Context, string, map[string]string, map[string]string, []apiv1.Taint,
	map[string]resource.Quantity,
) (ca.NodeGroup, error) {
	return nil, ca.ErrNotImplemented
}

// GetResourceLimiter returns the limits of the core's flags.
func (p *Provider) GetResourceLimiter(context.Context) (*ca.ResourceLimiter, error) {
	return p.limiter, nil
}

// Refresh has nothing to wait for, as the manager refreshes in the background. An error here would stop every group.
func (*Provider) Refresh(context.Context) error { return nil }

// Cleanup stops the background work.
func (p *Provider) Cleanup(context.Context) error {
	if p.opts.Stop != nil {
		p.opts.Stop()
	}
	p.manager.Close()
	return nil
}
