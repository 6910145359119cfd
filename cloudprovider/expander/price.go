package expander

import (
	"context"
	"fmt"
	"math"
	"slices"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
)

const (
	// NearTie is how much dearer than the cheapest an option may be and still go on to the next expander.
	NearTie       = 0.02
	roundingError = 1e-9

	// leastMilliCPU is what a pod is worth at least, so that pods without requests count too.
	leastMilliCPU = 10
)

// priceFilter chooses the first part of a plan or, where there is none, the options that cost the least.
//
// It has no BestOption method, because the core lets no expander follow one that has.
type priceFilter struct {
	Options
	tolerance float64
}

// demand is what a pod asks for.
type demand struct {
	value        float64
	accelerators float64
	// fitsPlainNode is true when some option places the pod on a node without accelerators.
	fitsPlainNode bool
}

func (f *priceFilter) BestOptions(
	ctx context.Context, options []coreexpander.Option, templates map[string]*framework.NodeInfo,
) []coreexpander.Option {
	if r := roundOf(ctx); r != nil {
		return r.choose(ctx, options, templates)
	}
	return f.cheapest(ctx, options, templates)
}

// cheapest keeps the options that cost the least for the pods that they place. Options place different pods, so
// the lowest total would favour whichever helps the fewest.
func (f *priceFilter) cheapest(
	ctx context.Context, options []coreexpander.Option, templates map[string]*framework.NodeInfo,
) []coreexpander.Option {
	demands := f.demands(options, templates)
	options = slices.Clone(options)
	scores := make([]float64, len(options))
	best := math.Inf(1)
	for i := range options {
		option := &options[i]
		perHour, nodes := f.price(ctx, option, option.NodeCount)
		if nodes == 0 || wastesAccelerators(option, templates, demands) {
			scores[i] = math.Inf(1)
			continue
		}
		var value float64
		for _, pod := range option.Pods {
			value += demands[pod].value
		}
		value *= float64(nodes) / float64(option.NodeCount)
		scores[i] = perHour / value
		best = min(best, scores[i])
		// The core logs the winner's Debug at level 1.
		option.Debug = fmt.Sprintf("Adding %d nodes to %s: %.4f an hour in all, for pods worth %.4f",
			option.NodeCount, option.NodeGroup.Id(), perHour, value)
		klog.FromContext(ctx).V(4).Info("Priced an option", "nodeGroupId", option.NodeGroup.Id(),
			"nodes", option.NodeCount, "pods", len(option.Pods), "perHour", perHour, "costOverWorth", scores[i])
	}
	kept := options[:0]
	for i, option := range options {
		if scores[i] <= best*(1+f.tolerance) {
			kept = append(kept, option)
		}
	}
	return kept
}

func (f *priceFilter) demands(
	options []coreexpander.Option, templates map[string]*framework.NodeInfo,
) map[*apiv1.Pod]*demand {
	demands := map[*apiv1.Pod]*demand{}
	for _, option := range options {
		plain := acceleratorsOf(templates[option.NodeGroup.Id()]) == 0
		for _, pod := range option.Pods {
			d := demands[pod]
			if d == nil {
				d = new(f.demandOf(podutils.PodRequests(pod)))
				demands[pod] = d
			}
			d.fitsPlainNode = d.fitsPlainNode || plain
		}
	}
	return demands
}

func (f *priceFilter) demandOf(requests apiv1.ResourceList) demand {
	least := f.Cost.Value(apiv1.ResourceList{apiv1.ResourceCPU: *resource.NewMilliQuantity(leastMilliCPU, resource.DecimalSI)})
	return demand{value: max(f.Cost.Value(requests), least), accelerators: cost.Accelerators(requests)}
}

// roomIn is the number of nodes by which a group can grow.
func roomIn(ctx context.Context, group cloudprovider.NodeGroup) int {
	size, err := group.TargetSize(ctx)
	if err != nil {
		return 0
	}
	return max(group.MaxSize(ctx)-size, 0)
}

// price is the hourly cost of as many of the wanted nodes as an option can buy, and their number. What the group has
// no room for goes to the groups that it is balanced with.
func (f *priceFilter) price(ctx context.Context, option *coreexpander.Option, wanted int) (perHour float64, nodes int) {
	for _, group := range slices.Concat([]cloudprovider.NodeGroup{option.NodeGroup}, option.SimilarNodeGroups) {
		if count := min(wanted-nodes, roomIn(ctx, group)); count > 0 {
			perHour += f.Cost.Next(group.Id(), count, zonal.Planned(ctx, group.Id())).PerHour
			nodes += count
		}
	}
	return perHour, nodes
}

// wastesAccelerators reports whether an option takes more nodes than its accelerator pods fill, while some of its
// other pods could do without. The worth of the former would hide that in its score. It wins a later pass, once
// the others have their nodes.
func wastesAccelerators(
	option *coreexpander.Option, templates map[string]*framework.NodeInfo, demands map[*apiv1.Pod]*demand,
) bool {
	perNode := acceleratorsOf(templates[option.NodeGroup.Id()])
	var requested float64
	haveChoice := false
	for _, pod := range option.Pods {
		requested += demands[pod].accelerators
		haveChoice = haveChoice || demands[pod].fitsPlainNode
	}
	return haveChoice && requested > 0 && float64(option.NodeCount) > math.Ceil(requested/perNode)
}

func acceleratorsOf(template *framework.NodeInfo) float64 {
	if template == nil {
		return 0
	}
	return cost.Accelerators(template.Node().Status.Allocatable)
}
