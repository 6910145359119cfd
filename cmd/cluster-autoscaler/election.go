package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	baseconfig "k8s.io/component-base/config"
	"k8s.io/klog/v2"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
)

var errLeaseLost = errors.New("lost the leader lease")

// defaultElection gives upstream's defaults.
func defaultElection() baseconfig.LeaderElectionConfiguration {
	return baseconfig.LeaderElectionConfiguration{
		LeaderElect:   true,
		ResourceLock:  resourcelock.LeasesResourceLock,
		ResourceName:  "cluster-autoscaler",
		LeaseDuration: metav1.Duration{Duration: 15 * time.Second},
		RenewDeadline: metav1.Duration{Duration: 10 * time.Second},
		RetryPeriod:   metav1.Duration{Duration: 2 * time.Second},
	}
}

// newLock names upstream's lease, in upstream's namespace, so that the two never run together during a rollout.
func newLock(ctx context.Context, client kubernetes.Interface, opts options) (resourcelock.Interface, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("reading the host name: %w", err)
	}
	lock, err := resourcelock.New(opts.election.ResourceLock, opts.core.ConfigNamespace, opts.election.ResourceName,
		client.CoreV1(), client.CoordinationV1(), resourcelock.ResourceLockConfig{
			// Two processes that shared a name would both lead.
			Identity:      host + "_" + string(uuid.NewUUID()),
			EventRecorder: kubeutil.CreateEventRecorder(context.WithoutCancel(ctx), client, opts.core.RecordDuplicatedEvents),
		})
	if err != nil {
		return nil, fmt.Errorf("checking --leader-elect-resource-lock: %w", err)
	}
	return lock, nil
}

// whileLeading waits for the lease and runs work. When ctx ends, the lease is kept until work has returned, and then
// released. If the lease is lost it returns at once, for the process to exit: another replica is about to act.
func whileLeading(ctx context.Context, lock resourcelock.Interface, config baseconfig.LeaderElectionConfiguration, work func(context.Context) error) error {
	won, stopped := make(chan struct{}), make(chan struct{})
	// ReleaseOnCancel stays off. It also tries to release after a failed renewal, which can put off the news of the
	// loss until a successor has started.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: config.LeaseDuration.Duration,
		RenewDeadline: config.RenewDeadline.Duration,
		RetryPeriod:   config.RetryPeriod.Duration,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(won) },
			OnStoppedLeading: func() { close(stopped) },
		},
	})
	if err != nil {
		return fmt.Errorf("checking the --leader-elect flags: %w", err)
	}
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	go elector.Run(electing)

	select {
	case <-ctx.Done():
	case <-won:
		done := make(chan error, 1)
		go func() { done <- work(ctx) }()
		select {
		case err = <-done:
		case <-stopped:
			return errLeaseLost
		}
	}

	resign()
	<-stopped
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), config.RenewDeadline.Duration)
	defer cancel()
	if err := release(releasing, lock); err != nil && !apierrors.IsNotFound(err) {
		klog.FromContext(ctx).Error(err, "Could not release the leader lease, which is left to expire")
	}
	return err
}

// release gives the lease up if this process holds it. A renewal still on its way can make the write conflict.
func release(ctx context.Context, lock resourcelock.Interface) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil {
			return err
		}
		if record.HolderIdentity != lock.Identity() {
			return nil
		}
		record.HolderIdentity = ""
		return lock.Update(ctx, *record)
	})
}
