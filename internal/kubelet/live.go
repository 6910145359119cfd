package kubelet

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apiv1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const leaseRenewal = 10 * time.Second

// Sync does all that a real control plane expects of kubelets: SyncNodes, then it renews the nodes' leases,
// starts the pods that are bound to them and finishes those that are being deleted. Call it every second or so.
func (f *Fleet) Sync(ctx context.Context, machines []Machine) error {
	errs := []error{f.SyncNodes(ctx, machines), f.syncPods(ctx)}
	for name, joined := range f.registered {
		if joined && time.Since(f.renewed[name]) >= leaseRenewal {
			errs = append(errs, f.renewLease(ctx, name))
		}
	}
	return errors.Join(errs...)
}

func (f *Fleet) renewLease(ctx context.Context, name string) error {
	leases := f.options.Client.CoordinationV1().Leases(apiv1.NamespaceNodeLease)
	spec := coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())}
	lease, err := leases.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	case err == nil:
		lease.Spec = spec
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("renewing the lease of %s: %w", name, err)
	}
	f.renewed[name] = time.Now()
	return nil
}

func (f *Fleet) syncPods(ctx context.Context) error {
	list, err := f.options.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	var errs []error
	for i := range list.Items {
		pod := &list.Items[i]
		pods := f.options.Client.CoreV1().Pods(pod.Namespace)
		switch {
		case pod.Spec.NodeName == "":
			continue
		case pod.DeletionTimestamp != nil:
			err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
				GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
			})
		case pod.Status.Phase == apiv1.PodPending && f.registered[pod.Spec.NodeName]:
			StartPod(pod)
			_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		default:
			continue
		}
		if ignoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			errs = append(errs, fmt.Errorf("running pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	return errors.Join(errs...)
}

// StartPod gives a bound pod the status of one that runs and is ready.
func StartPod(pod *apiv1.Pod) {
	now := metav1.Now()
	pod.Status.Phase, pod.Status.StartTime, pod.Status.Conditions = apiv1.PodRunning, &now, nil
	for _, kind := range []apiv1.PodConditionType{apiv1.PodScheduled, apiv1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions,
			apiv1.PodCondition{Type: kind, Status: apiv1.ConditionTrue, LastTransitionTime: now})
	}
}
