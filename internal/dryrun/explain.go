package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	coreutils "sigs.k8s.io/cluster-autoscaler/pkg/core/utils"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	// MaxPods is the most that Explain takes.
	MaxPods = 10_000
	// mostLoops bounds the purchases for one set of pods. Most need one.
	mostLoops = 30
)

// Explanation is what the autoscaler would do for some pods, if no others waited.
type Explanation struct {
	// Verdicts go with the workloads.
	Verdicts  []Verdict
	Purchases []Purchase
	// Findings are those that only pending pods bring out.
	Findings []finding.Finding
}

// Verdict is what becomes of a workload's pods.
type Verdict struct {
	// Placed pods fit a node that exists or is on its way, Served ones get a new node, and the others stay pending.
	Placed, Served, Left int
	// Node is one of those that the placed pods fit.
	Node string
	// Obstacle is set where no group can be blamed for the pods that are left.
	Obstacle string
	Groups   []Fit
}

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

// Explain lets the pods wait, and loops until nothing more is bought.
func (w World) Explain(ctx context.Context, workloads []objects.Workload) (*Explanation, error) {
	var pods []*apiv1.Pod
	workloadOf := map[types.UID]int{}
	for i, workload := range workloads {
		if len(pods)+workload.Replicas > MaxPods {
			return nil, fmt.Errorf("there are over %d pods to explain: give fewer with --replicas", MaxPods)
		}
		for n := range workload.Replicas {
			pod := waiting(workload.Pod, fmt.Sprint(i, "-", n))
			pods, workloadOf[pod.UID] = append(pods, pod), i
		}
	}
	if w.Objects == nil {
		w = w.WithOnlyNodes()
	}
	r, err := w.Start(ctx, pods...)
	if err != nil {
		return nil, err
	}
	defer r.Close()

	e := &Explanation{Verdicts: make([]Verdict, len(workloads))}
	placed, err := r.takeBack(workloadOf, e.Verdicts)
	if err != nil {
		return nil, err
	}
	for i, workload := range workloads {
		if e.Verdicts[i].Groups, err = r.fits(ctx, w, waiting(workload.Pod, "fit")); err != nil {
			return nil, err
		}
	}
	helped, first := placed.Clone(), r.outcome.Result
	for loops := 1; r.outcome.WasSuccessful(); loops++ {
		for _, pod := range r.outcome.PodsTriggeredScaleUp {
			helped.Insert(pod.UID)
		}
		if len(helped) == len(pods) || loops == mostLoops {
			break
		}
		if err := r.loop(ctx); err != nil {
			return nil, err
		}
		now, err := r.takeBack(workloadOf, nil)
		if err != nil {
			return nil, err
		}
		helped = placed.Union(now)
	}
	for _, pod := range pods {
		switch v := &e.Verdicts[workloadOf[pod.UID]]; {
		case placed.Has(pod.UID):
			v.Placed++
		case helped.Has(pod.UID):
			v.Served++
		default:
			v.Left++
			v.Obstacle = obstacle(w, pod, first)
		}
	}
	for _, refusal := range r.outcome.PodsRemainUnschedulable {
		fits := e.Verdicts[workloadOf[refusal.Pod.UID]].Groups
		for i := range fits {
			if skipped := refusal.SkippedNodeGroups[fits[i].Group]; skipped != nil && len(r.cloud.purchases) == 0 {
				fits[i].Stuck = cmp.Or(fits[i].Stuck, strings.Join(skipped.Reasons(), ", "))
			}
		}
	}
	e.Purchases = r.cloud.purchases
	e.Findings = slices.DeleteFunc(r.Provider.Findings(), func(f finding.Finding) bool { return f.Code != zonal.CodeZoneOutOfReach })
	return e, nil
}

// waiting copies a pod as it would be once the scheduler had long since turned it down.
func waiting(model *apiv1.Pod, number string) *apiv1.Pod {
	pod := *model
	pod.Name += "-" + number
	pod.UID, pod.CreationTimestamp = types.UID("explained-"+number), metav1.NewTime(time.Now().Add(-24*time.Hour))
	pod.Spec.NodeName, pod.DeletionTimestamp = "", nil
	pod.Status = apiv1.PodStatus{Phase: apiv1.PodPending, ResourceClaimStatuses: model.Status.ResourceClaimStatuses, Conditions: []apiv1.PodCondition{{
		Type: apiv1.PodScheduled, Status: apiv1.ConditionFalse, Reason: apiv1.PodReasonUnschedulable,
	}}}
	return &pod
}

// takeBack removes from the snapshot the pods for which the loop has found room, and returns them.
func (r *Run) takeBack(workloadOf map[types.UID]int, verdicts []Verdict) (sets.Set[types.UID], error) {
	nodes, err := r.core.ClusterSnapshot.ListNodeInfos()
	if err != nil {
		return nil, err
	}
	placed := sets.New[types.UID]()
	for _, node := range nodes {
		for _, pod := range node.Pods() {
			workload, ours := workloadOf[pod.UID]
			if !ours {
				continue
			}
			placed.Insert(pod.UID)
			if verdicts != nil {
				verdicts[workload].Node = node.Node().Name
				if group := node.Node().Annotations[cost.GroupAnnotation]; group != "" {
					verdicts[workload].Node = "one that is on its way in group " + group
				}
			}
			if err := r.core.ClusterSnapshot.UnschedulePod(pod.Namespace, pod.Name, node.Node().Name); err != nil {
				return nil, err
			}
		}
	}
	return placed, nil
}

func obstacle(w World, pod *apiv1.Pod, result status.ScaleUpResult) string {
	switch {
	case podutils.IsDaemonSetPod(pod):
		return "the autoscaler buys no node for a DaemonSet's pod"
	case coreutils.IsExpendablePod(pod, w.Core.ExpendablePodsPriorityCutoff):
		return "its priority is below --expendable-pods-priority-cutoff"
	case len(w.Core.AllowedSchedulers) > 0 && !w.Core.AllowedSchedulers[pod.Spec.SchedulerName]:
		return "its scheduler is not among --allowed-scheduler-names"
	case result == status.ScaleUpLimitedByMaxNodesTotal:
		return "the cluster has reached --max-nodes-total"
	case result == status.ScaleUpNotTried:
		return "so many nodes are unready that the autoscaler does nothing"
	}
	return ""
}

// fits tries the pod on a new node of each group, in each of its zones if those matter.
func (r *Run) fits(ctx context.Context, w World, pod *apiv1.Pod) ([]Fit, error) {
	var fits []Fit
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
			refused, err := try(ctx, r.core.ClusterSnapshot, shown[zone], pod)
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

func try(ctx context.Context, cluster clustersnapshot.ClusterSnapshot, template *framework.NodeInfo, pod *apiv1.Pod) (clustersnapshot.SchedulingError, error) {
	cluster.Fork()
	defer cluster.Revert()
	node, err := measure.AddNode(ctx, cluster, template, 0)
	if err != nil {
		return nil, err
	}
	return cluster.CheckPredicates(pod, node.Name), nil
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
