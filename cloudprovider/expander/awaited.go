package expander

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/podinjection"
	injectionbackoff "sigs.k8s.io/cluster-autoscaler/pkg/processors/podinjection/backoff"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/fake"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/measure"
)

const (
	// burstLasts is how long after the newest pending pod more are expected.
	burstLasts = 30 * time.Second
	// mostAwaited is about what the controller manager creates in that time.
	mostAwaited = 600
)

// awaited adds the rest of a burst to the pending pods, so that one plan covers it. The controller manager creates
// 20 pods a second, and a plan for each few would buy many small nodes.
//
// The core's proactive scale-up counts every missing replica, also those that a quota refuses for good. This counts
// only those of a controller that is at work.
type awaited struct{ pods.PodListProcessor }

func installAwaited(core *coreoptions.AutoscalerOptions) {
	if core.ProactiveScaleupEnabled {
		return
	}
	hooks := core.Processors
	hooks.PodListProcessor = awaited{hooks.PodListProcessor}
	// Stand-ins must get no events.
	hooks.ScaleUpStatusProcessor = status.NewCombinedScaleUpStatusProcessor([]status.ScaleUpStatusProcessor{
		podinjection.NewFakePodsScaleUpStatusProcessor(injectionbackoff.NewFakePodControllerRegistry()), hooks.ScaleUpStatusProcessor,
	})
}

func (a awaited) Process(ctx context.Context, core *corecontext.AutoscalingContext, pending []*apiv1.Pod) ([]*apiv1.Pod, error) {
	b := burst{schedulers: sets.New[string](), namespaces: sets.New[string](), pending: sets.New[types.UID]()}
	for _, pod := range pending {
		b.pending.Insert(pod.UID)
		if time.Since(pod.CreationTimestamp.Time) < burstLasts {
			b.include(pod)
		}
	}
	if len(b.namespaces) == 0 {
		return a.PodListProcessor.Process(ctx, core, pending)
	}
	// Listing a cache does not fail.
	all, _ := core.AllPodLister().List()
	replicaSets, _ := core.ReplicaSetLister().List(labels.Everything())
	jobs, _ := core.JobLister().List(labels.Everything())
	return a.PodListProcessor.Process(ctx, core, slices.Concat(pending, b.rest(all, replicaSets, jobs)))
}

// burst describes the pods that have just become pending.
type burst struct {
	schedulers, namespaces sets.Set[string]
	newest                 metav1.Time
	pending                sets.Set[types.UID]
}

func (b *burst) include(pod *apiv1.Pod) {
	b.schedulers.Insert(pod.Spec.SchedulerName)
	b.namespaces.Insert(pod.Namespace)
	if b.newest.Before(&pod.CreationTimestamp) {
		b.newest = pod.CreationTimestamp
	}
}

func (b *burst) takes(pod *apiv1.Pod) bool {
	return b.schedulers.Has(pod.Spec.SchedulerName) && len(pod.Spec.SchedulingGates) == 0 && !measure.ClaimsDevices(pod)
}

// brood is the live pods of one controller.
type brood struct {
	count  int
	sample *apiv1.Pod
}

// rest returns the pods that the scheduler has yet to try, and stand-ins for those that are being created. It keeps
// to the burst's namespaces, as admission may send the pods of others elsewhere.
func (b *burst) rest(all []*apiv1.Pod, replicaSets []*appsv1.ReplicaSet, jobs []*batchv1.Job) (rest []*apiv1.Pod) {
	broods := map[types.UID]brood{}
	for _, pod := range all {
		if !b.namespaces.Has(pod.Namespace) || pod.DeletionTimestamp != nil {
			continue
		}
		owner := measure.Owner(pod)
		broods[owner] = brood{count: broods[owner].count + 1, sample: pod}
		untried := pod.Spec.NodeName == "" && !b.pending.Has(pod.UID) && pod.Status.NominatedNodeName == ""
		if untried && b.takes(pod) && time.Since(pod.CreationTimestamp.Time) < burstLasts {
			rest = append(rest, pod)
			b.include(pod)
		}
	}
	room := mostAwaited
	await := func(owner *metav1.OwnerReference, sample *apiv1.Pod, n int) {
		for i := 0; i < n && room > 0 && b.takes(sample); i, room = i+1, room-1 {
			rest = append(rest, b.standIn(owner, sample, i))
		}
	}
	// A controller writes its status once it has created all the pods that it could.
	for _, set := range replicaSets {
		live := broods[set.UID]
		refused := slices.ContainsFunc(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool {
			return c.Type == appsv1.ReplicaSetReplicaFailure
		})
		if !b.namespaces.Has(set.Namespace) || refused || set.DeletionTimestamp != nil ||
			set.Status.ObservedGeneration >= set.Generation && int(set.Status.Replicas) >= live.count {
			continue
		}
		if live.sample == nil {
			live.sample = &apiv1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
			live.sample.Namespace = set.Namespace
		}
		await(metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")), live.sample, int(ptr.Deref(set.Spec.Replicas, 1))-live.count)
	}
	for _, job := range jobs {
		if live := broods[job.UID]; int(job.Status.Active) < live.count && job.Status.Succeeded+job.Status.Failed == 0 && !ptr.Deref(job.Spec.Suspend, false) {
			wanted := ptr.Deref(job.Spec.Parallelism, 1)
			await(metav1.GetControllerOf(live.sample), live.sample, int(min(wanted, ptr.Deref(job.Spec.Completions, wanted)))-live.count)
		}
	}
	return rest
}

// standIn is a controller's i-th pod to come. Its version puts it behind real pods in the queue, where the
// controllers take turns.
func (b *burst) standIn(owner *metav1.OwnerReference, sample *apiv1.Pod, i int) *apiv1.Pod {
	pod := &apiv1.Pod{ObjectMeta: *sample.ObjectMeta.DeepCopy(), Spec: *sample.Spec.DeepCopy()}
	pod.Name, pod.UID = fmt.Sprintf("%s-awaited-%d", owner.Name, i), types.UID(fmt.Sprintf("%s-%d", owner.UID, i))
	pod.OwnerReferences, pod.CreationTimestamp, pod.ResourceVersion = []metav1.OwnerReference{*owner}, b.newest, fmt.Sprintf("%020d", i)
	pod.Spec.NodeName = ""
	return fake.WithFakePodAnnotation(pod)
}
