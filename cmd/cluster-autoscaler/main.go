package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/metrics"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/version"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// shutdownGrace is shorter than the 30 s that the kubelet allows by default. Parts of the core ignore cancellation.
const shutdownGrace = 20 * time.Second

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	context.AfterFunc(ctx, func() {
		stop() // A second signal ends the process at once.
		time.Sleep(shutdownGrace)
		klog.InfoS("Exiting before clean-up has finished", "waited", shutdownGrace)
		klog.FlushAndExit(klog.ExitFlushTimeout, 0)
	})

	err := run(ctx, os.Args[1:])
	if err != nil && ctx.Err() == nil {
		klog.ErrorS(err, "Exiting")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
	klog.Flush()
}

func run(ctx context.Context, args []string) error {
	opts, err := configure(args, os.Stdout)
	if errors.Is(err, errPrinted) {
		return nil
	}
	if err != nil {
		return err
	}
	klog.InfoS("Starting", "version", version.String())

	p := &process{
		options:     opts,
		health:      metrics.NewHealthCheck(opts.core.MaxInactivityTime, opts.core.MaxFailingTime, opts.core.MaxStartupTime),
		snapshotter: debuggingsnapshot.NewDebuggingSnapshotter(opts.core.DebuggingSnapshotEnabled),
	}
	server, err := serve(opts.core.Address, p.endpoints())
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }()

	if err := wiring.Check(ctx, opts.core, opts.provider); err != nil {
		return fmt.Errorf("checking the cloud provider's settings: %w", err)
	}
	// The election has a client of its own, so that a busy loop cannot use up the rate limit for renewals.
	client := kubeutil.CreateKubeClient(opts.core.KubeClientOpts)
	if err := checkAccess(ctx, client); err != nil {
		return err
	}
	if !opts.election.LeaderElect {
		return p.autoscale(ctx)
	}
	lock, err := newLock(ctx, client, opts)
	if err != nil {
		return err
	}
	return whileLeading(ctx, lock, opts.election, p.autoscale)
}
