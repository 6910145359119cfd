package expander

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/fake"
)

func TestTheRestOfABurst(t *testing.T) {
	// A controller wants ten pods. Of the three that it has made, the scheduler has refused the first.
	type scene struct {
		pods []*apiv1.Pod
		set  *appsv1.ReplicaSet
		job  *batchv1.Job
	}
	asJob := func(s *scene) { s.set.UID, s.job.UID = "other", "owner"; s.set.Spec.Replicas = new(int32(0)) }
	for name, c := range map[string]struct {
		edit              func(*scene)
		untried, standIns int
	}{
		"while it is at work":          {func(*scene) {}, 2, 7},
		"once it has written a status": {func(s *scene) { s.set.Status = appsv1.ReplicaSetStatus{ObservedGeneration: 2, Replicas: 3} }, 2, 0},
		"past a quota": {func(s *scene) {
			s.set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure}}
		}, 2, 0},
		"before its first pod":       {func(s *scene) { s.set.UID = "next" }, 2, 10},
		"in another namespace":       {func(s *scene) { s.set.UID, s.set.Namespace = "next", "fargate" }, 2, 0},
		"of another scheduler":       {func(s *scene) { s.pods[1].Spec.SchedulerName, s.pods[2].Spec.SchedulerName = "other", "other" }, 0, 0},
		"behind a gate":              {func(s *scene) { s.pods[2].Spec.SchedulingGates = []apiv1.PodSchedulingGate{{Name: "queue"}} }, 1, 0},
		"of more than half a minute": {func(s *scene) { s.set.Spec.Replicas = new(int32(100_000)) }, 2, mostAwaited},
		"of a Job":                   {asJob, 2, 5},
		"of a Job that has stopped":  {func(s *scene) { asJob(s); s.job.Status.Active = 3 }, 2, 0},
	} {
		s := scene{
			set: &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{UID: "owner", Generation: 2}, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(10))}},
			job: &batchv1.Job{Spec: batchv1.JobSpec{Parallelism: new(int32(10)), Completions: new(int32(8))}},
		}
		for i := range 3 {
			s.pods = append(s.pods, &apiv1.Pod{ObjectMeta: metav1.ObjectMeta{
				UID: types.UID(fmt.Sprint(i)), CreationTimestamp: metav1.Now(), OwnerReferences: []metav1.OwnerReference{{UID: "owner", Controller: new(true)}},
			}})
		}
		c.edit(&s)
		b := burst{schedulers: sets.New[string](), namespaces: sets.New[string](), pending: sets.New(s.pods[0].UID)}
		b.include(s.pods[0])
		untried, standIns := 0, sets.New[types.UID]()
		for _, pod := range b.rest(s.pods, []*appsv1.ReplicaSet{s.set}, []*batchv1.Job{s.job}) {
			if fake.IsFake(pod) {
				standIns.Insert(pod.UID)
			} else {
				untried++
			}
		}
		if untried != c.untried || len(standIns) != c.standIns {
			t.Errorf("%s: %d untried pods and %d stand-ins, want %d and %d", name, untried, len(standIns), c.untried, c.standIns)
		}
	}
}
