package main

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

type replica struct {
	stop    context.CancelFunc
	working atomic.Bool
	exited  chan error
}

// startReplica runs a candidate whose work takes cleanUp to stop.
func startReplica(t *testing.T, client *fake.Clientset, name string, cleanUp time.Duration) *replica {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	r := &replica{stop: stop, exited: make(chan error, 1)}
	go func() {
		r.exited <- whileLeading(ctx, testLock(client, name), defaultElection(), func(ctx context.Context) error {
			r.working.Store(true)
			defer r.working.Store(false)
			<-ctx.Done()
			time.Sleep(cleanUp)
			return nil
		})
	}()
	synctest.Wait()
	return r
}

func testLock(client *fake.Clientset, name string) resourcelock.Interface {
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: "kube-system", Name: "cluster-autoscaler"},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: name},
	}
}

func holder(t *testing.T, client *fake.Clientset) string {
	t.Helper()
	record, _, err := testLock(client, "reader").Get(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return record.HolderIdentity
}

func TestTheLeaseOutlastsCleanUpAndIsThenHandedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		first := startReplica(t, client, "first", time.Minute)
		second := startReplica(t, client, "second", 0)

		first.stop()
		time.Sleep(59 * time.Second)
		if !first.working.Load() || second.working.Load() {
			t.Fatalf("during clean-up: first working %v, second working %v", first.working.Load(), second.working.Load())
		}
		if err := <-first.exited; err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Second) // One jittered retry, and a third of the lease.
		if !second.working.Load() {
			t.Error("the standby replica is waiting for the lease to expire")
		}
	})
}

func TestAStandbyLeavesTheLeaseAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		startReplica(t, client, "leader", 0)
		standby := startReplica(t, client, "standby", 0)

		standby.stop()
		if err := <-standby.exited; err != nil {
			t.Fatal(err)
		}
		if got := holder(t, client); got != "leader" {
			t.Errorf("the lease is held by %q", got)
		}
	})
}

func TestALeaderThatCannotRenewStopsBeforeItsLeaseEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		var down atomic.Bool
		client.PrependReactor("*", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
			return down.Load(), nil, errors.New("connection refused")
		})
		leader := startReplica(t, client, "leader", 0)

		down.Store(true)
		start := time.Now()
		if err := <-leader.exited; !errors.Is(err, errLeaseLost) {
			t.Errorf("got %v, want %v", err, errLeaseLost)
		}
		if took := time.Since(start); took >= defaultElection().LeaseDuration.Duration {
			t.Errorf("led for another %v", took)
		}
	})
}

func TestAFailedStartReleasesTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		want := errors.New("no region")
		err := whileLeading(t.Context(), testLock(client, "only"), defaultElection(), func(context.Context) error { return want })
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		if got := holder(t, client); got != "" {
			t.Errorf("the lease is still held by %q", got)
		}
	})
}

func TestImpossibleTimingsAreAnError(t *testing.T) {
	config := defaultElection()
	config.RenewDeadline = config.LeaseDuration
	err := whileLeading(t.Context(), testLock(fake.NewClientset(), "only"), config, nil)
	if err == nil || !strings.Contains(err.Error(), "--leader-elect") {
		t.Errorf("got %v, want an error that names the flags", err)
	}
}
