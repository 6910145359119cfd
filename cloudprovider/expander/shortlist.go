package expander

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
)

// contender is an option that has yet to be packed.
type contender struct {
	offer
	option *coreexpander.Option
	// floor is a score that no packing of it can beat.
	floor float64
	// packing is the same for contenders that pack alike. It is empty where more than sizes decides.
	packing string
}

// traits are what matters here of a set of equal pods.
type traits struct {
	demand
	size      []int64
	sizeAlone bool
}

// shortlist has the core pack the options that can be the cheapest, or within the tolerance of it, and drops the rest.
// Groups that would pack alike are packed once.
func (r *round) shortlist(ctx context.Context, options []coreexpander.Option, templates map[string]*framework.NodeInfo) []coreexpander.Option {
	options = slices.Clone(options)
	known, exemplars := map[*apiv1.Pod]*traits{}, []*apiv1.Pod(nil)
	for _, option := range options {
		for _, equal := range r.offers[option.NodeGroup.Id()].pods {
			if pod := equal.Exemplar(); known[pod] == nil {
				known[pod], exemplars = &traits{demand: r.price.demandOf(podutils.PodRequests(pod)), sizeAlone: measure.SizeAlone(pod)}, append(exemplars, pod)
			}
		}
	}
	axes, accelerated := measure.AxesOf(exemplars), false
	for pod, t := range known {
		t.size, accelerated = axes.Size(pod), accelerated || t.accelerators > 0
	}
	contenders := make([]contender, len(options))
	for i := range options {
		template := templates[options[i].NodeGroup.Id()]
		contenders[i] = r.appraise(ctx, &options[i], axes.Free(template), axes.Allocatable(template), known)
		options[i].NodeCount = 0
	}
	slices.SortStableFunc(contenders, func(a, b contender) int { return cmp.Compare(a.floor, b.floor) })

	best, packed := math.Inf(1), map[string]*coreexpander.Option{}
	began := time.Now()
	for _, c := range contenders {
		// The core's limit on packing does not see what is put off until now.
		if limit := r.core.MaxBinpackingTime; limit > 0 && time.Since(began) > limit && !math.IsInf(best, 1) {
			break
		}
		// Whether an option wastes accelerators depends on all the others.
		if !accelerated && c.floor > best*(1+r.price.tolerance)*(1+roundingError) {
			break
		}
		if twin := packed[c.packing]; twin != nil && c.packing != "" {
			c.option.NodeCount, c.option.Pods = twin.NodeCount, twin.Pods
		} else {
			c.option.NodeCount, c.option.Pods = c.estimate()
			packed[c.packing] = c.option
		}
		if perHour, nodes := r.price.price(ctx, c.option, c.option.NodeCount); nodes > 0 {
			best = min(best, perHour/(worth(c.option.Pods, c.pods, known)*float64(nodes)/float64(c.option.NodeCount)))
		}
	}
	return slices.DeleteFunc(options, func(o coreexpander.Option) bool { return o.NodeCount == 0 })
}

// worth adds up the placed ones among the offered pods.
func worth(placed []*apiv1.Pod, offered []estimator.PodEquivalenceGroup, known map[*apiv1.Pod]*traits) (sum float64) {
	values := map[*apiv1.Pod]float64{}
	for _, equal := range offered {
		for _, pod := range equal.Pods {
			values[pod] = known[equal.Exemplar()].value
		}
	}
	for _, pod := range placed {
		sum += values[pod]
	}
	return sum
}

// appraise finds an option's floor: the least that some nodes cost for the most that the pods on them can be worth.
func (r *round) appraise(ctx context.Context, option *coreexpander.Option, free, allocatable []int64, known map[*apiv1.Pod]*traits) contender {
	c := contender{offer: r.offers[option.NodeGroup.Id()], option: option, floor: math.Inf(1)}
	load, sizeAlone, least := make([]int64, len(free)), true, r.price.demandOf(nil).value
	// tiny is the worth of the pods that count for more than they ask for.
	var tiny float64
	var members []byte
	for _, equal := range c.pods {
		t := known[equal.Exemplar()]
		for axis, size := range t.size {
			load[axis] += size * int64(len(equal.Pods))
		}
		if t.value == least {
			tiny += least * float64(len(equal.Pods))
		}
		sizeAlone, members = sizeAlone && t.sizeAlone, fmt.Appendf(members, "%p", t)
	}
	needed := 1
	for axis := range load {
		if free[axis] > 0 {
			needed = max(needed, int((load[axis]+free[axis]-1)/free[axis]))
		}
	}
	limit := min(c.room, cmp.Or(r.core.MaxNodesPerScaleUp, math.MaxInt), headroom(ctx, option))

	fewest := 1
	if sizeAlone {
		// The core goes on until it has placed them all, or may add no more nodes.
		fewest, c.packing = max(min(needed, limit), 1), fmt.Sprint(free, allocatable, limit, string(members))
	}
	// More nodes cost no less, so a few sizes can stand for those between them.
	for n := fewest; n == fewest || n <= min(needed, limit); n += 1 + n/16 {
		most := int64(min(n+n/16, limit))
		held := r.price.Cost.Value(apiv1.ResourceList{
			apiv1.ResourceCPU:    *resource.NewMilliQuantity(min(load[0], most*free[0]), resource.DecimalSI),
			apiv1.ResourceMemory: *resource.NewQuantity(min(load[1], most*free[1]), resource.BinarySI),
		})
		if perHour, nodes := r.price.price(ctx, option, n); nodes > 0 {
			c.floor = min(c.floor, perHour/(held+tiny))
		}
	}
	return c
}

// headroom is the number of nodes that an option's group, and those that it is balanced with, can take.
func headroom(ctx context.Context, option *coreexpander.Option) int {
	room := roomIn(ctx, option.NodeGroup)
	for _, group := range option.SimilarNodeGroups {
		room += roomIn(ctx, group)
	}
	return room
}
