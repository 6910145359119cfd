package consolidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodes"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Machines is a cloud that exists only in memory. The manager shows each change by the time that it returns.
type Machines interface {
	Add(ctx context.Context, group, zone string) (manager.Instance, error)
	Drop(ctx context.Context, group, providerID string) error
}

// Forecast plays one action after another on the core's snapshot, with the same search and checks as real ones,
// and without their waits. The core must have run one loop, and runs no other.
type Forecast struct {
	c        *consolidator
	lister   nodes.ScaleDownNodeProcessor
	machines Machines
	// paid has the quoted price of each node that the forecast has bought.
	paid map[string]float64
}

// Trade is a node that is bought or removed.
type Trade struct {
	Group, Node string
	// PerHour is what it adds to the bill, or takes off it.
	PerHour float64
	// Pods is the number that its removal evicts.
	Pods int
}

// Step is one action, or the core's removal of the empty nodes.
type Step struct {
	Bought, Removed []Trade
}

// NewForecast takes over the consolidation that Install has just put into the core, as a dry run.
func NewForecast(core *coreoptions.AutoscalerOptions, machines Machines) (*Forecast, error) {
	end, found := core.Processors.ScaleDownStatusProcessor.(loopEnd)
	if !found || !end.c.DryRun {
		return nil, errors.New("a forecast needs consolidation to be installed last, as a dry run")
	}
	return &Forecast{c: end.c, lister: core.Processors.ScaleDownNodeProcessor, machines: machines, paid: map[string]float64{}}, nil
}

// Wait is the usual time between actions.
func (f *Forecast) Wait() time.Duration { return f.c.wait }

// Close keeps a group from being bought from.
func (f *Forecast) Close(group string) { f.c.setbacks.note(group, 24*time.Hour) }

// Open undoes Close.
func (f *Forecast) Open(group string) { delete(f.c.setbacks, group) }

// Next plays the next step. It returns nil once a search of the whole cluster finds nothing.
func (f *Forecast) Next(ctx context.Context) (*Step, error) {
	for ctx.Err() == nil {
		infos, err := f.refresh(ctx)
		if err != nil {
			return nil, err
		}
		if step, err := f.removeEmpty(ctx); step != nil || err != nil {
			return step, err
		}
		setbacks := len(f.c.setbacks)
		p, err := f.c.search(ctx, infos)
		switch {
		case err != nil:
			return nil, err
		case p != nil:
			return f.play(ctx, p)
		case f.c.skipped == 0 && len(f.c.setbacks) <= setbacks:
			return nil, nil
		}
	}
	return nil, context.Cause(ctx)
}

// refresh has the core's processors choose the candidates. It orders the nodes, so that a forecast repeats.
func (f *Forecast) refresh(ctx context.Context) ([]*framework.NodeInfo, error) {
	infos, err := f.c.core.ClusterSnapshot.ListNodeInfos()
	if err != nil {
		return nil, err
	}
	slices.SortFunc(infos, func(a, b *framework.NodeInfo) int { return cmp.Compare(a.Node().Name, b.Node().Name) })
	var all []*apiv1.Node
	for _, info := range infos {
		// The book does not know that a new node has drawn on a commitment, and would have it replaced again.
		if paid, bought := f.paid[info.Node().Name]; !bought || paid > f.c.Cost.Saving(info.Node())/2 {
			all = append(all, info.Node())
		}
	}
	if _, err := f.lister.GetScaleDownCandidates(ctx, f.c.core, all); err != nil {
		return nil, err
	}
	return infos, nil
}

func (f *Forecast) removeEmpty(ctx context.Context) (*Step, error) {
	budgets, err := f.c.budgets()
	if err != nil {
		return nil, err
	}
	var step Step
	for _, node := range f.c.candidates {
		info, err := f.c.core.ClusterSnapshot.GetNodeInfo(node.Name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(info.Pods(), func(pod *framework.PodInfo) bool { return measure.NeedsPlace(pod.Pod) }) {
			continue
		}
		if h, ok := f.c.drainable(ctx, info, budgets); ok && len(h.moving) == 0 && f.c.hasSettled(ctx, h) && canSpare([]host{h}) {
			if err := f.remove(ctx, h, &step); err != nil {
				return nil, err
			}
		}
	}
	if len(step.Removed) == 0 {
		return nil, nil
	}
	return &step, nil
}

func (f *Forecast) play(ctx context.Context, p *proposal) (*Step, error) {
	var step Step
	for i, o := range p.buy {
		node, err := f.buy(ctx, o, &step)
		if err != nil {
			return nil, err
		}
		p.places.rename(p.planned[i], node.Name)
	}
	for _, h := range p.remove {
		for _, pod := range h.moving {
			moved := *pod
			moved.Spec.NodeName = p.places[pod.UID]
			if err := f.c.core.ClusterSnapshot.ForceAddPod(&moved, moved.Spec.NodeName); err != nil {
				return nil, fmt.Errorf("moving pod %s: %w", pod.Name, err)
			}
		}
		if err := f.remove(ctx, h, &step); err != nil {
			return nil, err
		}
	}
	return &step, nil
}

func (f *Forecast) buy(ctx context.Context, o offer, step *Step) (*apiv1.Node, error) {
	instance, err := f.machines.Add(ctx, o.view.ID, o.pinned)
	if err != nil {
		return nil, err
	}
	template := o.template
	for _, zone := range o.view.Template.Zones {
		if zone.Name == instance.Pool.Zone {
			template = zonal.InZone(template, zone)
		}
	}
	info, err := simulator.SanitizedNodeInfo(ctx, template, fmt.Sprint("new-", len(f.paid)))
	if err != nil {
		return nil, fmt.Errorf("making a node of group %s: %w", o.view.ID, err)
	}
	node := info.Node()
	node.Name, node.Spec.ProviderID = manager.Key(instance.ProviderID), instance.ProviderID
	node.Labels[apiv1.LabelHostname] = node.Name
	delete(node.Annotations, cost.GroupAnnotation)
	if info.CSINode != nil {
		info.CSINode.Name = node.Name
	}
	f.paid[node.Name] = o.perHour
	step.Bought = append(step.Bought, Trade{Group: o.view.ID, Node: node.Name, PerHour: o.perHour})
	return node, f.c.core.ClusterSnapshot.AddNodeInfo(info)
}

func (f *Forecast) remove(ctx context.Context, h host, step *Step) error {
	perHour, bought := f.paid[h.name()]
	if !bought {
		perHour = f.c.Cost.Saving(h.Node())
	}
	step.Removed = append(step.Removed, Trade{Group: h.view.ID, Node: h.name(), PerHour: perHour, Pods: len(h.moving)})
	if err := f.c.core.ClusterSnapshot.RemoveNodeInfo(ctx, h.name()); err != nil {
		return fmt.Errorf("removing node %s: %w", h.name(), err)
	}
	return f.machines.Drop(ctx, h.view.ID, h.instance.ProviderID)
}

// Kept lists, by the reason, the nodes of the groups that may not be drained.
func (f *Forecast) Kept(ctx context.Context) (map[string][]Trade, error) {
	c := f.c
	budgets, err := c.budgets()
	if err != nil {
		return nil, err
	}
	infos, err := f.refresh(ctx)
	if err != nil {
		return nil, err
	}
	kept := map[string][]Trade{}
	for _, info := range infos {
		h, ok := c.drainable(ctx, info, budgets)
		if h.view == nil {
			continue
		}
		var reason string
		switch {
		case !takesPods(info.Node()):
			reason = "it is cordoned or not ready"
		case !ok:
			reason = "an annotation, a tag, a device claim or a toleration of every taint keeps it"
			moves, _ := simulator.GetPodsToMove(ctx, info, c.deleteOptions, c.rules, c.core.ListerRegistry, budgets, time.Now())
			if moves.BlockingPod != nil {
				reason = "a pod blocks the drain: " + moves.BlockingPod.Reason.String()
			}
		case h.view.Target <= h.view.MinSize():
			reason = "its group is at its minimum, or cannot be changed"
		default:
			continue
		}
		kept[reason] = append(kept[reason], Trade{Group: h.view.ID, Node: h.name(), PerHour: c.Cost.Saving(h.Node())})
	}
	return kept, nil
}
