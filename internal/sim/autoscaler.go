package sim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	cloudbuilder "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	statusutils "sigs.k8s.io/cluster-autoscaler/pkg/clusterstate/utils"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/loop"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	plimsoll "github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

const (
	providerName = "simulated"
	// loopTime is what a loop takes. Computing costs no virtual time, and loops that took none would follow each
	// other for ever after a scale-up.
	loopTime = 100 * time.Millisecond
)

var (
	errKilled  = errors.New("the autoscaler was killed")
	errCrashed = errors.New("the loop panicked")
)

// builders maps a process's client to its provider, since the core's registry takes each name only once.
var builders sync.Map

// prepareGlobals sets up what all simulations in a program share.
var prepareGlobals = sync.OnceValue(func() error {
	klog.SetLoggerWithOptions(logr.Discard(), klog.ContextualLogger(true))
	// One of the default handlers sleeps by a clock that it shares between bubbles.
	utilruntime.ErrorHandlers = nil
	cloudbuilder.RegisterCloudProvider(providerName, func(
		options *coreoptions.AutoscalerOptions, discovery cloudprovider.NodeGroupDiscoveryOptions,
		limits *cloudprovider.ResourceLimiter, factory informers.SharedInformerFactory,
	) cloudprovider.CloudProvider {
		build, _ := builders.Load(options.KubeClient)
		return build.(cloudbuilder.CloudProviderBuilder)(options, discovery, limits, factory)
	})
	// The core's first handle creates the scheduler's metrics, which our scheduler needs too.
	_, err := framework.NewHandle(withoutMetrics(context.Background()), informers.NewSharedInformerFactory(&fake.Clientset{}, 0), nil, false, false)
	return err
})

// process is one run of the autoscaler. Its context is its life: once that ends, whatever its goroutines still
// try reaches neither the cloud nor the cluster.
type process struct {
	ctx    context.Context
	kill   context.CancelFunc
	client *fake.Clientset
	// wake stands in for the core's pod observer, which needs a REST client.
	wake     chan struct{}
	provider atomic.Pointer[plimsoll.Provider]
}

func (s *Sim) newProcess() *process {
	p := &process{client: s.cluster.store.client(), wake: make(chan struct{}, 1)}
	p.ctx, p.kill = context.WithCancel(klog.NewContext(s.ctx, s.options.Logger))
	p.client.PrependReactor("create", "pods", s.cluster.evict)
	p.client.PrependReactor("*", "*", func(k8stesting.Action) (bool, runtime.Object, error) {
		if p.alive() {
			return false, nil, nil
		}
		return true, nil, errKilled
	})
	return p
}

func (p *process) alive() bool { return p.ctx.Err() == nil }

// connect returns a process's way to the cloud.
func (p *process) connect(s *Sim, cloud http.RoundTripper) http.RoundTripper {
	if s.options.Via != nil {
		cloud = s.options.Via(cloud)
	}
	return transport(func(request *http.Request) (*http.Response, error) {
		if !p.alive() {
			return nil, errKilled
		}
		// The process must not act on the outcome first.
		defer s.machines.noteTerminations(s.cluster)
		return cloud.RoundTrip(request)
	})
}

// noManager is enough of a manager for the core, as long as the features that use CRDs are off.
type noManager struct{ manager.Manager }

func (noManager) GetClient() client.Client { return nil }
func (noManager) GetCache() cache.Cache    { return nil }

// lastingInformers run for as long as their process, and not just for the context that the core is built with.
type lastingInformers struct {
	informers.SharedInformerFactory
	stop <-chan struct{}
}

func (f lastingInformers) Start(<-chan struct{}) { f.SharedInformerFactory.Start(f.stop) }

func (f lastingInformers) WaitForCacheSync(<-chan struct{}) map[reflect.Type]bool {
	return f.SharedInformerFactory.WaitForCacheSync(f.stop)
}

// run builds the autoscaler and loops until the process is killed.
func (p *process) run(s *Sim) error {
	options, wired := s.core, s.options.Wiring
	s.options.Account.Wire(&wired, func(cloud http.RoundTripper) http.RoundTripper { return p.connect(s, cloud) })
	provider, err := wiring.NewProvider(p.ctx, options, wired)
	if err != nil {
		return err
	}
	p.provider.Store(provider)

	autoscaler, err := p.build(options, provider.Build, recorder{s.events, p.alive})
	if err != nil {
		return fmt.Errorf("building the core: %w", err)
	}
	if err := autoscaler.Start(); err != nil {
		return fmt.Errorf("starting the core: %w", err)
	}
	err = p.loop(autoscaler, options)
	// Only with this option does the core stop its goroutine.
	autoscaler.(*core.StaticAutoscaler).WriteStatusConfigMap = true
	autoscaler.ExitCleanUp()
	return err
}

// loop returns an error if the process dies of a panic.
func (p *process) loop(autoscaler core.Autoscaler, options config.AutoscalingOptions) (crash error) {
	defer func() {
		if cause := recover(); cause != nil {
			p.kill()
			crash = fmt.Errorf("%w: %v\n%s", errCrashed, cause, debug.Stack())
		}
	}()
	for p.alive() {
		began := time.Now()
		if err := autoscaler.RunOnce(p.ctx, began); err != nil {
			klog.FromContext(p.ctx).Error(err, "The loop failed")
		}
		p.client.ClearActions()
		time.Sleep(loopTime)
		if !p.provider.Load().Gather() {
			p.wait(autoscaler, began, options)
		}
	}
	return nil
}

func (p *process) build(options config.AutoscalingOptions, provider cloudbuilder.CloudProviderBuilder, events recorder) (core.Autoscaler, error) {
	builders.Store(p.client, provider)
	defer builders.Delete(p.client)
	options.CloudProviderName = providerName

	statusEvents, err := statusutils.NewStatusMapRecorder(p.client, options.ConfigNamespace, events,
		options.WriteStatusConfigMap, options.StatusConfigMapName)
	if err != nil {
		return nil, err
	}
	factory := lastingInformers{informers.NewSharedInformerFactory(p.client, 0), p.ctx.Done()}
	autoscaler, _, err := builder.New(options).
		WithKubeClient(p.client).
		WithInformerFactory(factory).
		WithAutoscalingKubeClients(&cacontext.AutoscalingKubeClients{
			ListerRegistry: kubeutil.NewListerRegistryWithDefaultListers(factory),
			ClientSet:      p.client,
			Recorder:       events,
			LogRecorder:    statusEvents,
		}).
		WithManager(noManager{}).
		WithDebuggingSnapshotter(debuggingsnapshot.NewDebuggingSnapshotter(false)).
		WithPodObserver(&loop.UnschedulablePodObserver{}).
		Build(withoutMetrics(p.ctx))
	return autoscaler, err
}

// wait returns when the core's trigger would: at once after a loop that scaled, and otherwise after the scan
// interval or when a pod becomes unschedulable.
func (p *process) wait(autoscaler core.Autoscaler, began time.Time, options config.AutoscalingOptions) {
	var wake chan struct{}
	if options.FrequentLoopsEnabled {
		wake = p.wake
		if !autoscaler.LastScaleUpTime().Before(began) || !autoscaler.LastScaleDownDeleteTime().Before(began) {
			select {
			case <-wake:
			default:
			}
			return
		}
	}
	select {
	case <-time.After(options.ScanInterval):
	case <-wake:
	case <-p.ctx.Done():
	}
}
