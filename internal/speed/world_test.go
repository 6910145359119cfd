package speed

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/builder"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	registry "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"
	"sigs.k8s.io/cluster-autoscaler/pkg/core"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/loop"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/bubble"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// providerName is registered once, as the core demands, and stands for the world that is starting.
const providerName = "timed"

var starting *world

func TestMain(m *testing.M) {
	guard.Install()
	klog.SetLoggerWithOptions(logr.Discard(), klog.ContextualLogger(true))
	// A fake watch panics when its buffer is full.
	watch.DefaultChanSize = 1 << 14
	registry.RegisterCloudProvider(providerName, func(
		options *coreoptions.AutoscalerOptions, discovery ca.NodeGroupDiscoveryOptions, limits *ca.ResourceLimiter,
		factory informers.SharedInformerFactory,
	) ca.CloudProvider {
		if starting.insteadOfHooks != nil {
			starting.insteadOfHooks(options)
			return starting.provider
		}
		return starting.provider.Build(options, discovery, limits, factory)
	})
	m.Run()
}

// world is a cloud, a cluster of its machines and an autoscaler. Nothing in it moves by itself but the cloud.
type world struct {
	testing.TB
	account
	link
	cluster *fake.Clientset
	fleet   *kubelet.Fleet

	// insteadOfHooks, if set before start, leaves the core as it comes.
	insteadOfHooks func(*coreoptions.AutoscalerOptions)

	ctx        context.Context
	cancel     context.CancelFunc
	provider   *cloudprovider.Provider
	autoscaler core.Autoscaler
}

func newWorld(t testing.TB, cloud newAccount, groups []group) *world {
	w := &world{TB: t, cluster: &fake.Clientset{}}
	w.account = cloud(groups, w.via)
	store := k8stesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())
	w.cluster.AddReactor("*", "*", k8stesting.ObjectReaction(store))
	w.cluster.AddWatchReactor("*", func(action k8stesting.Action) (bool, watch.Interface, error) {
		watcher, err := store.Watch(action.GetResource(), action.GetNamespace())
		return true, watcher, err
	})
	w.fleet = kubelet.NewFleet(kubelet.Options{Client: w.cluster})
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.syncNodes()
	return w
}

func (w *world) must(err error) {
	if err != nil {
		w.Helper()
		w.Fatal(err)
	}
}

func (w *world) syncNodes() { w.must(w.fleet.SyncNodes(w.ctx, w.machines())) }

// serve answers every listing of a resource, without the copies that the store would make.
func (w *world) serve(resource string, list runtime.Object) {
	w.cluster.PrependReactor("list", resource, func(k8stesting.Action) (bool, runtime.Object, error) { return true, list, nil })
}

// noControllers stands in for a controller-runtime manager, which only the features with CRDs use.
type noControllers struct{ manager.Manager }

func (noControllers) GetClient() client.Client { return nil }
func (noControllers) GetCache() cache.Cache    { return nil }

// start does all that the binary does before its first loop.
func (w *world) start(args ...string) {
	var coreFlags flags.AutoscalingFlags
	var parsed wiring.Options
	set := pflag.NewFlagSet("cluster-autoscaler", pflag.ContinueOnError)
	coreFlags.AddFlags(set)
	parsed.AddFlags(set)
	w.must(set.Parse(slices.Concat(w.flags, []string{"--expander=price"}, args)))
	options, err := coreFlags.Options()
	w.must(err)
	w.wiring.Consolidation = parsed.Consolidation
	w.provider, err = wiring.NewProvider(w.ctx, options, w.wiring)
	w.must(err)

	starting, options.CloudProviderName = w, providerName
	defer func() { starting = nil }()
	w.autoscaler, _, err = builder.New(options).
		WithKubeClient(w.cluster).
		WithInformerFactory(informers.NewSharedInformerFactory(w.cluster, 0)).
		WithManager(noControllers{}).
		WithPodObserver(&loop.UnschedulablePodObserver{}).
		WithDebuggingSnapshotter(debuggingsnapshot.NewDebuggingSnapshotter(false)).
		Build(w.ctx)
	w.must(err)
	w.must(w.autoscaler.Start())
}

func (w *world) loop() {
	w.must(w.autoscaler.RunOnce(w.ctx, time.Now()))
	w.cluster.ClearActions()
}

func (w *world) stop() {
	if w.autoscaler != nil {
		w.autoscaler.ExitCleanUp()
	}
	w.cancel()
}

// requested is the size that the groups have been asked for, in machines and in CPUs.
func (w *world) requested() (machines, cpus int) {
	for _, view := range w.provider.Snapshot().Groups() {
		if view.Template.Node == nil {
			w.Fatalf("group %s has no template: %v", view.ID, view.Findings)
		}
		machines, cpus = machines+view.Target, cpus+view.Target*int(view.Template.Node.Status.Capacity.Cpu().Value())
	}
	return machines, cpus
}

// inVirtualTime gives run a world whose nodes have settled, in a bubble.
func inVirtualTime(t testing.TB, cloud newAccount, groups []group, run func(*world)) {
	if err := bubble.Run(func(t testing.TB) {
		w := newWorld(t, cloud, groups)
		// A bubble must not end before its goroutines.
		defer time.Sleep(time.Hour)
		defer w.stop()
		time.Sleep(time.Hour)
		run(w)
	}); err != nil {
		t.Fatal(err)
	}
}
