package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// Fit says whether a new node of a group could run a pod.
type Fit struct {
	Group string
	Fits  bool
	// Zones is set when the pod fits in only some of the group's.
	Zones []string
	Price pricing.Price
	// Filter is the scheduler plugin that refuses the pod, and Reason its words.
	Filter, Reason string
	// Detail has the figures or names behind the reason.
	Detail string
	// Stuck says why the group cannot grow, whether or not the pod fits.
	Stuck string
}

// fits tries the pod on a new node of each group, in each of its zones if those matter.
func (r *Run) fits(ctx context.Context, w World, pod *apiv1.Pod) ([]Fit, error) {
	var fits []Fit
	trials := newTrials(r.core.ClusterSnapshot, pod)
	// Prices and limits are those from before the purchase.
	before := w.Provider.Book
	for _, group := range w.Groups {
		view, template := r.Provider.Snapshot().Group(group.ID), r.Template(group.ID)
		fit := Fit{Group: group.ID, Stuck: stuck(group, template)}
		shown := map[string]*framework.NodeInfo{"": template}
		if zones := view.Template.Zones; template != nil && len(zones) > 1 && zonal.MindsZone(pod) {
			clear(shown)
			for _, zone := range zones {
				shown[zone.Name] = zonal.InZone(template, zone)
			}
		}
		var refusal clustersnapshot.SchedulingError
		for _, zone := range slices.Sorted(maps.Keys(shown)) {
			if template == nil {
				break
			}
			refused, err := trials.try(ctx, shown[zone])
			switch {
			case err != nil:
				return nil, err
			case refused == nil:
				fit.Zones = append(fit.Zones, zone)
			// The zone in which the pod gets furthest says most.
			case refusal == nil || refused.FailingPredicateName() == names.NodeResourcesFit:
				refusal, fit.Detail = refused, detail(refused.FailingPredicateName(), pod, shown[zone])
			}
		}
		order := pricing.Order{Group: group.ID, Size: Size(group)}
		switch fit.Fits = len(fit.Zones) > 0; {
		case refusal == nil:
			fit.Zones = nil
		case len(fit.Zones) == 0:
			fit.Filter, fit.Reason = refusal.FailingPredicateName(), cmp.Or(strings.Join(refusal.Reasons(), ", "), "the pod is tied to other nodes")
		default:
			fit.Detail, order.Zone = "", fit.Zones[0]
		}
		fit.Price = before.Next(order).Price
		fits = append(fits, fit)
	}
	return fits, nil
}

func stuck(group manager.Group, template *framework.NodeInfo) string {
	switch {
	case template == nil:
		return "it is not known what it launches"
	case Size(group) >= group.Max:
		return fmt.Sprintf("it is at its maximum of %d", group.Max)
	}
	return cmp.Or(group.ReadOnly, group.NoLaunch)
}

// trials puts one pod on new nodes. Its rules about other pods cost a look at every pod in the cluster, so they
// are tried last, as the scheduler does, and once for all nodes that those rules cannot tell apart.
type trials struct {
	cluster clustersnapshot.ClusterSnapshot
	// alone is the pod without those rules, and topologies the labels that they name.
	pod, alone *apiv1.Pod
	topologies []string
	verdicts   map[string]clustersnapshot.SchedulingError
}

func newTrials(cluster clustersnapshot.ClusterSnapshot, pod *apiv1.Pod) *trials {
	t := &trials{cluster: cluster, pod: pod, alone: pod.DeepCopy(), verdicts: map[string]clustersnapshot.SchedulingError{}}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		t.topologies = append(t.topologies, constraint.TopologyKey)
	}
	t.alone.Spec.TopologySpreadConstraints = nil
	for _, term := range affinityTerms(pod) {
		t.topologies = append(t.topologies, term.TopologyKey)
	}
	if affinity := t.alone.Spec.Affinity; affinity != nil {
		affinity.PodAffinity, affinity.PodAntiAffinity = nil, nil
	}
	t.topologies = slices.DeleteFunc(t.topologies, func(key string) bool { return key == apiv1.LabelHostname })
	return t
}

func (t *trials) try(ctx context.Context, template *framework.NodeInfo) (clustersnapshot.SchedulingError, error) {
	t.cluster.Fork()
	defer t.cluster.Revert()
	node, err := measure.AddNode(ctx, t.cluster, template, 0)
	if err != nil {
		return nil, err
	}
	if refusal := t.cluster.CheckPredicates(t.alone, node.Name); refusal != nil {
		return refusal, nil //nolint:nilerr // A refusal is an answer.
	}
	var traits []string
	for _, key := range t.topologies {
		traits = append(traits, key+"="+node.Labels[key])
	}
	for _, daemon := range template.Pods() {
		traits = append(traits, fmt.Sprint(daemon.Namespace, daemon.Labels))
	}
	key := listed(traits)
	if _, found := t.verdicts[key]; !found {
		t.verdicts[key] = t.cluster.CheckPredicates(t.pod, node.Name)
	}
	return t.verdicts[key], nil
}

// detail gives what the scheduler's words leave out.
func detail(filter string, pod *apiv1.Pod, template *framework.NodeInfo) string {
	var parts []string
	switch node := template.Node(); filter {
	case names.NodeResourcesFit:
		axes := measure.AxesOf([]*apiv1.Pod{pod})
		size, free := axes.Size(pod), axes.Free(template)
		for i, name := range axes {
			if size[i] > free[i] {
				parts = append(parts, fmt.Sprintf("needs %s %s, has %s free", inUnits(name, size[i]), name, inUnits(name, free[i])))
			}
		}
	case names.TaintToleration:
		taint, found := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations,
			func(t *apiv1.Taint) bool { return t.Effect != apiv1.TaintEffectPreferNoSchedule }, true)
		if found {
			parts = append(parts, taint.ToString())
		}
	case names.NodeAffinity:
		for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
			if value := pod.Spec.NodeSelector[key]; node.Labels[key] != value {
				parts = append(parts, "lacks "+key+"="+value)
			}
		}
	}
	return strings.Join(parts, "; ")
}
