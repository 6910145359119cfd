package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	quota "k8s.io/autoscaler/cluster-autoscaler/apis/capacityquota/autoscaling.x-k8s.io/v1beta1"
	"k8s.io/client-go/informers"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	corebuilder "sigs.k8s.io/cluster-autoscaler/pkg/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/loop"
	"sigs.k8s.io/cluster-autoscaler/pkg/metrics"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// process is what the HTTP endpoints and the autoscaler share.
type process struct {
	options
	health      *metrics.HealthCheck
	snapshotter debuggingsnapshot.DebuggingSnapshotter
}

// autoscale runs the core until ctx ends. Only the leader calls it, so a standby replica neither spends the account's
// request quota nor takes over with old cloud state.
func (p *process) autoscale(ctx context.Context) (err error) {
	metrics.RegisterAll(p.core.EmitPerNodeGroupMetrics)
	provider, err := wiring.NewProvider(ctx, p.core, p.provider)
	if err != nil {
		return fmt.Errorf("starting the cloud provider: %w", err)
	}
	// The core's ExitCleanUp skips this when --write-status-configmap is off. A second call does no harm.
	defer func() { err = errors.Join(err, provider.Cleanup(ctx)) }()
	// A provider given to the core ready-made would get no chance to install its hooks.
	builder.RegisterCloudProvider(p.core.CloudProviderName, provider.Build)

	controllers, err := newControllerManager(p.core.KubeClientOpts)
	if err != nil {
		return fmt.Errorf("creating the controller manager: %w", err)
	}
	client := kubeutil.CreateKubeClient(p.core.KubeClientOpts)
	autoscaler, trigger, err := corebuilder.New(p.core).
		WithKubeClient(client).
		WithInformerFactory(informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(cache.TransformStripManagedFields()))).
		WithManager(controllers).
		WithDebuggingSnapshotter(p.snapshotter).
		Build(ctx)
	if err != nil {
		return fmt.Errorf("building the autoscaler: %w", err)
	}
	p.health.StartMonitoring()
	if err := autoscaler.Start(); err != nil {
		return fmt.Errorf("starting the autoscaler: %w", err)
	}

	wait := func(since time.Time) {
		if !provider.Gather() {
			trigger.Wait(since)
		}
	}
	if !p.core.FrequentLoopsEnabled {
		wait = func(time.Time) { time.Sleep(p.core.ScanInterval) }
	}
	// The manager starts the loop once its caches, which hold the capacity quotas, are running.
	if err := controllers.Add(manager.RunnableFunc(func(ctx context.Context) error {
		repeat(ctx, wait, func(start time.Time, iteration int) {
			loop.RunAutoscalerOnce(ctx, autoscaler, p.health, start, iteration)
		})
		autoscaler.ExitCleanUp()
		klog.FromContext(ctx).Info("Stopped autoscaling and cleaned up")
		return nil
	})); err != nil {
		return fmt.Errorf("adding the autoscaler's loop: %w", err)
	}
	if err := controllers.Start(ctx); err != nil {
		return fmt.Errorf("running the autoscaler: %w", err)
	}
	return nil
}

func newControllerManager(client config.KubeClientOptions) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientscheme.AddToScheme(scheme), quota.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return manager.New(kubeutil.GetKubeConfig(client), manager.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: metricsserver.Options{BindAddress: "0"},
	})
}

// repeat alternates wait and once until ctx ends.
//
// wait returns at once if anything was scaled since the time it is given. That is the start of the last iteration but
// one, because iterations take turns between pods and provisioning requests, and either may have more to do.
func repeat(ctx context.Context, wait func(since time.Time), once func(start time.Time, iteration int)) {
	since, last := time.Now(), time.Now()
	for iteration := 1; ; iteration++ {
		// The core's wait cannot be cancelled, so it is left behind on exit.
		due := make(chan struct{})
		go func() {
			wait(since)
			close(due)
		}()
		select {
		case <-ctx.Done():
		case <-due:
		}
		if ctx.Err() != nil {
			return
		}
		since, last = last, time.Now()
		once(last, iteration)
	}
}
