package expander

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/factory"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/priority"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/room"
)

// prioritiesPatience bounds the wait for the priorities at start-up. A role that may not list ConfigMaps must not
// keep the autoscaler from starting.
const prioritiesPatience = 10 * time.Second

var known = []string{
	coreexpander.GRPCExpanderName,
	coreexpander.LeastNodesExpanderName,
	coreexpander.LeastWasteExpanderName,
	coreexpander.MostPodsExpanderName,
	coreexpander.PriceBasedExpanderName,
	coreexpander.PriorityBasedExpanderName,
	coreexpander.RandomExpanderName,
}

// Parse splits the value of --expander, and says what is wrong with it.
func Parse(flag string) ([]string, error) {
	names := strings.Split(flag, ",")
	for i := range names {
		name := strings.TrimSpace(names[i])
		switch {
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("--expander: there is no expander %q; choose from %s", name, strings.Join(known, ", "))
		case slices.Contains(names[:i], name):
			return nil, fmt.Errorf("--expander: %s is named twice; name it once", name)
		case name == coreexpander.RandomExpanderName && i < len(names)-1:
			return nil, errors.New("--expander: random leaves no choice to those after it; put it last")
		}
		names[i] = name
	}
	return names, nil
}

// Options configures Install.
type Options struct {
	Cost *cost.Model
	// Room, if set, has plans leave room for pods that may come.
	Room *room.Keeper
}

// Install sets the core's expander strategy from --expander. Whatever it starts stops with ctx.
// It comes before zonal.Install, so that each zonal pass gets a plan of its own.
func Install(ctx context.Context, core *coreoptions.AutoscalerOptions, opts Options) error {
	names, err := Parse(core.ExpanderNames)
	if err != nil {
		return err
	}
	filters := factory.NewFactory()
	// Only the core's own price expander needs the provider.
	filters.RegisterDefaultExpanders(nil, core.AutoscalingKubeClients, core.KubeClient, core.ConfigNamespace,
		core.GRPCExpanderCert, core.GRPCExpanderURL)
	filters.RegisterFilter(coreexpander.PriorityBasedExpanderName, func() coreexpander.Filter {
		return newPriority(ctx, core)
	})
	price := &priceFilter{Options: opts, tolerance: NearTie}
	// After the last expander comes a random choice, which is not worth paying more for.
	if names[len(names)-1] == coreexpander.PriceBasedExpanderName {
		price.tolerance = roundingError
	}
	filters.RegisterFilter(coreexpander.PriceBasedExpanderName, func() coreexpander.Filter { return price })
	strategy, buildErr := filters.Build(names)
	if buildErr != nil {
		return fmt.Errorf("building the expanders: %w", buildErr)
	}
	core.ExpanderStrategy = strategy
	if slices.Contains(names, coreexpander.PriceBasedExpanderName) {
		installPlans(core, price, names)
	}
	return nil
}

// newPriority is the core's priority expander, on an informer that can be stopped.
func newPriority(ctx context.Context, core *coreoptions.AutoscalerOptions) coreexpander.Filter {
	namespaced := informers.NewSharedInformerFactoryWithOptions(core.KubeClient, 0,
		informers.WithNamespace(core.ConfigNamespace))
	lister := namespaced.Core().V1().ConfigMaps().Lister().ConfigMaps(core.ConfigNamespace)
	namespaced.Start(ctx.Done())

	wait, cancel := context.WithTimeout(ctx, prioritiesPatience)
	defer cancel()
	for _, synced := range namespaced.WaitForCacheSync(wait.Done()) {
		if !synced {
			klog.FromContext(ctx).Info("Cannot list ConfigMaps yet, so the priority expander has no priorities",
				"namespace", core.ConfigNamespace)
		}
	}
	return priority.NewFilter(lister, core.AutoscalingKubeClients.Recorder)
}
