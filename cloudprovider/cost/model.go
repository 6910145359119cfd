package cost

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	apiv1 "k8s.io/api/core/v1"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// GroupAnnotation names the group of a template node. A label would make every group unlike the others.
const GroupAnnotation = "plimsoll/template-for"

// Options configures a Model.
type Options struct {
	Manager *manager.Manager
	Book    *pricing.Book
}

// Model is the core's PricingModel. It keeps the book in step with the manager, and no read waits for that.
type Model struct {
	book *pricing.Book
	// observed is the last snapshot that the book was told about.
	observed atomic.Pointer[manager.Snapshot]
}

// New returns a Model, and tells the book which groups exist.
func New(opts Options) *Model {
	m := &Model{book: opts.Book}
	opts.Manager.Follow(m.observe)
	return m
}

func (m *Model) observe(snapshot *manager.Snapshot) {
	groups := make([]pricing.Group, len(snapshot.Groups()))
	for i, view := range snapshot.Groups() {
		groups[i] = describe(view)
	}
	m.book.Observe(groups)
	m.observed.Store(snapshot)
}

func describe(view *manager.View) pricing.Group {
	group := pricing.Group{ID: view.ID, Purchase: view.Purchase, Members: make([]pricing.Member, 0, view.Target)}
	if view.Spec != nil {
		group.Tags = view.Spec.Tags
	}
	for _, instance := range view.Instances {
		if isLive(instance) {
			group.Members = append(group.Members, pricing.Member{ID: instance.ProviderID, Pool: instance.Pool})
		} else if instance.Placeholder && instance.Failure == nil {
			group.Unfilled++
		}
	}
	return group
}

func isLive(instance manager.Instance) bool {
	return !instance.Placeholder && instance.State != manager.Deleting
}

// Next is what a group's next count nodes should add to the hourly bill, together. An empty zone leaves their
// zones to the cloud. A group of which nothing is known is priced as a typical machine.
func (m *Model) Next(group string, count int, zone string) pricing.Quote {
	order := pricing.Order{Group: group, Count: count, Zone: zone}
	if view := m.observed.Load().Group(group); view != nil {
		order.Size, order.SoldOut = view.Target, view.SoldOut
	}
	return m.book.Next(order)
}

// Running is what a real node adds to the hourly bill, whether or not it is in a group.
func (m *Model) Running(node *apiv1.Node) pricing.Cost {
	view, instance := m.observed.Load().Lookup(node.Spec.ProviderID)
	if instance == nil {
		return m.book.Running(pricing.Node{ID: node.Spec.ProviderID, Machine: MachineOf(node)})
	}
	return m.member(view, instance, node)
}

// Saving is what removing a node takes off the hourly bill. A commitment is paid for either way.
func (m *Model) Saving(node *apiv1.Node) float64 {
	running := m.Running(node)
	return running.PerHour * (1 - running.Covered)
}

// member trusts the cloud over the node's labels. The node is nil until the machine has registered.
func (m *Model) member(view *manager.View, instance *manager.Instance, node *apiv1.Node) pricing.Cost {
	var machine pricing.Machine
	switch {
	case node == nil:
	case instance.Pool.Market != "" && view.Purchase != nil && shapeIndex(view.Purchase, instance.Pool.Type) >= 0:
		// This runs for every node in every loop, and the rest of its labels would not count.
		machine.Windows = isWindows(node)
	default:
		machine = MachineOf(node)
	}
	if pool := instance.Pool; pool.Type != "" {
		machine.Shape.Type, machine.Zone = pool.Type, pool.Zone
	}
	if instance.Pool.Market != "" {
		machine.Market = instance.Pool.Market
	}
	if purchase := view.Purchase; purchase != nil {
		machine.Windows = machine.Windows || purchase.Windows
		if i := shapeIndex(purchase, machine.Shape.Type); i >= 0 {
			machine.Shape = purchase.Types[i]
		}
	}
	return m.book.Running(pricing.Node{Group: view.ID, ID: instance.ProviderID, Machine: machine})
}

func shapeIndex(purchase *pricing.Purchase, name string) int {
	return slices.IndexFunc(purchase.Types, func(s pricing.Shape) bool { return s.Type == name })
}

// NodePrice prices a template as its group's next node, and any other node as what it is. It never fails.
func (m *Model) NodePrice(_ context.Context, node *apiv1.Node, start, end time.Time) (float64, error) {
	if group, isTemplate := node.Annotations[GroupAnnotation]; isTemplate {
		return m.Next(group, 1, "").PerHour * hours(start, end), nil
	}
	return m.Running(node).PerHour * hours(start, end), nil
}

// PodPrice prices a pod's requests at the book's rate card. It never fails.
func (m *Model) PodPrice(_ context.Context, pod *apiv1.Pod, start, end time.Time) (float64, error) {
	return m.Value(podutils.PodRequests(pod)) * hours(start, end), nil
}

// Value is the hourly price of resources on a machine that fits them exactly.
func (m *Model) Value(resources apiv1.ResourceList) float64 {
	return value(m.book.RateCard(), shapeOf(resources))
}

func value(card pricing.RateCard, shape pricing.Shape) float64 {
	return card.PerCPU*shape.CPUs + card.PerGiB*shape.MemoryGiB + card.PerAccelerator*shape.Accelerators
}

func hours(start, end time.Time) float64 {
	return max(end.Sub(start).Hours(), 0)
}

// Findings lists refused overrides and prices, and price sources that fail.
func (m *Model) Findings() []finding.Finding { return m.book.Findings() }
