package sim

import (
	"context"
	"fmt"
	"math/rand/v2"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/dynamicresources"
)

// scheduler places pods with kube-scheduler's own cache, plugins and default weights. It scores every node, where
// the real one samples above 100, and it neither preempts nor allocates DRA devices.
type scheduler struct {
	cache.Cache
	framework framework.Framework
	snapshot  *cache.Snapshot
	ties      *rand.Rand
}

func newScheduler(ctx context.Context, client kubernetes.Interface, seed uint64) (*scheduler, error) {
	defaults, err := latest.Default()
	if err != nil {
		return nil, fmt.Errorf("reading the scheduler's defaults: %w", err)
	}
	profile := &defaults.Profiles[0]
	var enabled []config.Plugin
	for _, plugin := range profile.Plugins.MultiPoint.Enabled {
		if plugin.Name != names.DynamicResources && plugin.Name != names.DefaultPreemption {
			enabled = append(enabled, plugin)
		}
	}
	profile.Plugins.MultiPoint.Enabled = enabled

	s := &scheduler{
		Cache:    cache.New(withoutMetrics(ctx), nil, false, false),
		snapshot: cache.NewEmptySnapshot(),
		ties:     rand.New(rand.NewPCG(seed, 0)),
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	s.framework, err = frameworkruntime.NewFramework(withoutMetrics(ctx), plugins.NewInTreeRegistry(), profile,
		frameworkruntime.WithInformerFactory(factory),
		frameworkruntime.WithSnapshotSharedLister(s.snapshot),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(factory.Storage().V1().CSINodes().Lister())),
		frameworkruntime.WithSharedDRAManager(dynamicresources.NewNoOpDRAManager()),
		frameworkruntime.WithParallelism(1))
	if err != nil {
		return nil, fmt.Errorf("building the scheduler: %w", err)
	}
	factory.Start(ctx.Done())
	return s, nil
}

// withoutMetrics returns a finished context. The scheduler's cache and framework use theirs only to run goroutines
// that gather metrics every second, which would take a third of a simulation's time.
func withoutMetrics(ctx context.Context) context.Context {
	ctx, finish := context.WithCancel(ctx)
	finish()
	return ctx
}

// place returns the best node for the pod, or nil if it fits none.
func (s *scheduler) place(ctx context.Context, pod *apiv1.Pod) (*apiv1.Node, error) {
	state := framework.NewCycleState()
	feasible, err := s.filter(ctx, state, pod)
	if err != nil || len(feasible) == 0 {
		return nil, err
	}
	if status := s.framework.RunPreScorePlugins(ctx, state, pod, feasible); !status.IsSuccess() {
		return nil, status.AsError()
	}
	scores, status := s.framework.RunScorePlugins(ctx, state, pod, feasible)
	if !status.IsSuccess() {
		return nil, status.AsError()
	}
	best, equals := 0, 0
	for i, score := range scores {
		if score.TotalScore > scores[best].TotalScore {
			equals = 0
		}
		if score.TotalScore >= scores[best].TotalScore {
			if equals++; s.ties.IntN(equals) == 0 {
				best = i
			}
		}
	}
	return feasible[best].Node(), nil
}

func (s *scheduler) filter(ctx context.Context, state fwk.CycleState, pod *apiv1.Pod) ([]fwk.NodeInfo, error) {
	if err := s.UpdateSnapshot(klog.FromContext(ctx), s.snapshot); err != nil {
		return nil, err
	}
	nodes, err := s.snapshot.List()
	if err != nil {
		return nil, err
	}
	allowed, status, _ := s.framework.RunPreFilterPlugins(ctx, state, pod)
	if status.IsRejected() {
		return nil, nil
	}
	if !status.IsSuccess() {
		return nil, status.AsError()
	}
	var feasible []fwk.NodeInfo
	for _, node := range nodes {
		if !allowed.AllNodes() && !allowed.NodeNames.Has(node.Node().Name) {
			continue
		}
		switch status := s.framework.RunFilterPlugins(ctx, state, pod, node); {
		case status.IsSuccess():
			feasible = append(feasible, node)
		case !status.IsRejected():
			return nil, status.AsError()
		}
	}
	return feasible, nil
}
