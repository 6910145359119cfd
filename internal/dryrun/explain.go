package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coreutils "sigs.k8s.io/cluster-autoscaler/pkg/core/utils"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/zonal"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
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
	r, err := w.mergeBystanders(workloads).Start(ctx, pods...)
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
