package dryrun

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/cluster-autoscaler/pkg/builder"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	registry "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	statusutils "sigs.k8s.io/cluster-autoscaler/pkg/clusterstate/utils"
	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/loop"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrl "sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/consolidate"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const providerName = "dry-run"

// The core takes each name only once, so each run's own builder comes with its informers.
var register = sync.OnceFunc(func() {
	registry.RegisterCloudProvider(providerName, func(
		options *coreoptions.AutoscalerOptions, discovery ca.NodeGroupDiscoveryOptions, limits *ca.ResourceLimiter,
		factory informers.SharedInformerFactory,
	) ca.CloudProvider {
		return factory.(*frozen).build(options, discovery, limits, factory)
	})
})

// frozen informers are filled by hand and never started, which spares copying every object twice.
type frozen struct {
	informers.SharedInformerFactory
	build registry.CloudProviderBuilder
}

func (*frozen) Start(<-chan struct{})                                  {}
func (*frozen) WaitForCacheSync(<-chan struct{}) map[reflect.Type]bool { return nil }

// noControllers is enough of a manager for the core, as the features that use CRDs are off.
type noControllers struct{ ctrl.Manager }

func (noControllers) GetClient() client.Client { return nil }
func (noControllers) GetCache() cache.Cache    { return nil }

// podList spares indexing the pods, which the core only ever lists.
type podList []*apiv1.Pod

func (l podList) List() ([]*apiv1.Pod, error) { return slices.Clone(l), nil }

type listers struct {
	kubeutil.ListerRegistry
	pods podList
}

func (l listers) AllPodLister() kubeutil.PodLister { return l.pods }

// outcome keeps the result of a loop's scale-up. It is nil after a loop that ended early.
type outcome struct{ *status.ScaleUpStatus }

func (o *outcome) Process(_ context.Context, _ *cacontext.AutoscalingContext, result *status.ScaleUpStatus) {
	o.ScaleUpStatus = result
}

func (*outcome) CleanUp() {}

// Run is an autoscaler that has been through its first loop. It never scales down by itself.
type Run struct {
	Provider *cloudprovider.Provider
	Forecast *consolidate.Forecast
	core     *core.StaticAutoscaler
	cloud    *cloud
	outcome  outcome
	stop     context.CancelFunc
}

// Start runs one loop, in which the given pods are the only ones that wait. The caller closes the Run.
func (w World) Start(ctx context.Context, waiting ...*apiv1.Pod) (_ *Run, err error) {
	r := &Run{cloud: &cloud{findings: w.Findings, book: w.Provider.Book.Clone(), groups: map[string]manager.Group{}}}
	for _, group := range w.Groups {
		r.cloud.groups[group.ID] = group
	}
	ctx, r.stop = context.WithCancel(ctx)
	defer func() {
		if err != nil {
			r.stop()
		}
	}()
	options := w.Provider
	options.Book, options.Consolidation.DryRun = r.cloud.book, true
	if options.Manager, err = manager.New(ctx, manager.Options{Backends: []manager.Backend{r.cloud}}); err != nil {
		return nil, err
	}
	if r.Provider, err = cloudprovider.New(ctx, options); err != nil {
		return nil, err
	}
	r.cloud.manager, r.cloud.cost = options.Manager, r.Provider.Cost()
	if err := r.build(ctx, harmless(w.Core), cordonLeaving(w.Objects).Complete(), waiting); err != nil {
		return nil, fmt.Errorf("building the autoscaler: %w", err)
	}
	return r, r.loop(ctx)
}

// harmless turns off what would call a server of its own, and what only delays an answer.
func harmless(o coreconfig.AutoscalingOptions) coreconfig.AutoscalingOptions {
	o.CloudProviderName, o.ExpanderNames = providerName, Expanders(o)
	o.ProvisioningRequestEnabled, o.CapacityQuotasEnabled, o.ProactiveScaleupEnabled = false, false, false
	o.CapacitybufferControllerEnabled, o.CapacitybufferPodInjectionEnabled = false, false
	o.WriteStatusConfigMap, o.ScaleDownEnabled, o.EnforceNodeGroupMinSize = false, false, false
	o.NodeRemovalLatencyTrackingEnabled, o.ScaleUpFromZero, o.NewPodScaleUpDelay = false, true, 0
	return o
}

// Expanders is --expander without grpc, whose server is not called.
func Expanders(o coreconfig.AutoscalingOptions) string {
	names := slices.DeleteFunc(strings.Split(o.ExpanderNames, ","), func(name string) bool {
		return strings.TrimSpace(name) == coreexpander.GRPCExpanderName || name == ""
	})
	if len(names) == 0 {
		return coreexpander.RandomExpanderName
	}
	return strings.Join(names, ",")
}

func (r *Run) build(ctx context.Context, options coreconfig.AutoscalingOptions, set objects.Set, waiting []*apiv1.Pod) error {
	register()
	cluster := fake.NewSimpleClientset() //nolint:staticcheck // The newer one builds a field manager, which is slow.
	factory := &frozen{SharedInformerFactory: informers.NewSharedInformerFactory(cluster, 0)}
	for kind, all := range set {
		if kind == objects.Pods {
			continue
		}
		informer, err := factory.ForResource(kind.Resource())
		if err != nil {
			return err
		}
		add := informer.Informer().GetIndexer().Add
		for _, object := range all {
			// The priority expander has an informer of its own.
			if kind == objects.ConfigMaps {
				err = cluster.Tracker().Add(object)
			}
			if err := errors.Join(err, add(object)); err != nil {
				return err
			}
		}
	}
	var forecastErr error
	factory.build = func(
		hooks *coreoptions.AutoscalerOptions, discovery ca.NodeGroupDiscoveryOptions, limits *ca.ResourceLimiter, f informers.SharedInformerFactory,
	) ca.CloudProvider {
		hooks.Processors.ScaleUpStatusProcessor = &r.outcome
		provider := r.Provider.Build(hooks, discovery, limits, f)
		r.Forecast, forecastErr = consolidate.NewForecast(hooks, r.cloud)
		return provider
	}

	silent := &record.FakeRecorder{}
	statusEvents, err := statusutils.NewStatusMapRecorder(cluster, options.ConfigNamespace, silent, false, "")
	if err != nil {
		return err
	}
	pods := append(slices.DeleteFunc(set.Pods(), func(pod *apiv1.Pod) bool { return !IsRunning(pod) }), waiting...)
	autoscaler, _, err := builder.New(options).
		WithKubeClient(cluster).
		WithInformerFactory(factory).
		WithAutoscalingKubeClients(&cacontext.AutoscalingKubeClients{
			ListerRegistry: listers{kubeutil.NewListerRegistryWithDefaultListers(factory), pods},
			ClientSet:      cluster, Recorder: silent, LogRecorder: statusEvents,
		}).
		WithManager(noControllers{}).
		WithDebuggingSnapshotter(debuggingsnapshot.NewDebuggingSnapshotter(false)).
		WithPodObserver(&loop.UnschedulablePodObserver{}).
		Build(ctx)
	if err != nil {
		return err
	}
	r.core = autoscaler.(*core.StaticAutoscaler)
	return forecastErr
}

// IsRunning reports whether a pod takes up room on a node.
func IsRunning(pod *apiv1.Pod) bool { return pod.Spec.NodeName != "" && !hasEnded(pod) }

// IsWaiting reports whether a pod has yet to get a node.
func IsWaiting(pod *apiv1.Pod) bool {
	return pod.Spec.NodeName == "" && !hasEnded(pod) && pod.DeletionTimestamp == nil
}

func hasEnded(pod *apiv1.Pod) bool {
	return pod.Status.Phase == apiv1.PodSucceeded || pod.Status.Phase == apiv1.PodFailed
}

func (r *Run) loop(ctx context.Context) error {
	r.outcome.ScaleUpStatus = nil
	if err := r.core.RunOnce(ctx, time.Now()); err != nil {
		return fmt.Errorf("running the autoscaler's loop: %w", err)
	}
	if r.outcome.ScaleUpStatus == nil {
		return errors.New("the autoscaler skipped its loop on this cluster: run again with --log to see why")
	}
	return context.Cause(ctx)
}

// cordonLeaving has the nodes that are being drained, or are marked as cordoned, cordoned and no more. The autoscaler
// would otherwise take those taints for leftovers, and skip loops until they were gone.
func cordonLeaving(set objects.Set) objects.Set {
	nodes := set.Nodes()
	for i, node := range nodes {
		if taints.HasToBeDeletedTaint(node) || taints.HasTaint(node, apiv1.TaintNodeUnschedulable) {
			nodes[i] = node.DeepCopy()
			nodes[i].Spec.Unschedulable = true
			nodes[i].Spec.Taints = slices.DeleteFunc(nodes[i].Spec.Taints, func(t apiv1.Taint) bool { return t.Key == taints.ToBeDeletedTaint })
		}
	}
	return objects.With(set, objects.Nodes, nodes)
}

// Template is the node that the core expects of a group, with its DaemonSet pods. It is nil if there is none.
func (r *Run) Template(group string) *framework.NodeInfo {
	info, _ := r.core.TemplateNodeInfoRegistry.GetNodeInfo(group)
	return info
}

// Close ends the background work.
func (r *Run) Close() {
	r.stop()
	r.cloud.manager.Close()
}
