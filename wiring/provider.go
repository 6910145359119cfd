package wiring

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/expander"
	"github.com/plimsoll-autoscaler/plimsoll/config"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// clouds holds the values of --cloud-provider.
var clouds = map[string]func(context.Context, coreconfig.AutoscalingOptions, Options) (*cloud, error){
	DefaultProvider: newAWS,
	"huaweicloud":   newHuawei,
	"gke":           newGKE,
}

// Providers lists the values of --cloud-provider.
func Providers() []string { return slices.Sorted(maps.Keys(clouds)) }

func providerName(core coreconfig.AutoscalingOptions) string {
	return cmp.Or(core.CloudProviderName, DefaultProvider)
}

// cloud is all that one value of --cloud-provider stands for.
type cloud struct {
	backends []manager.Backend
	prices   priceSource
	gpus     cloudprovider.GPUs
	// pinningLabels are the pod labels by which the cloud's own scaler is told not to evict.
	pinningLabels []string
}

// priceSource fills a price book.
type priceSource interface {
	Book() *pricing.Book
	// Read refreshes the book once, and Run does so until its context ends.
	Read(context.Context)
	Run(context.Context)
}

// Check reports what is wrong with the flags and files, without calling a cloud. A standby replica calls it, so
// that a rolling update stops at a broken pod.
func Check(ctx context.Context, core coreconfig.AutoscalingOptions, opts Options) error {
	_, _, err := prepare(ctx, core, opts)
	return err
}

func prepare(ctx context.Context, core coreconfig.AutoscalingOptions, opts Options) (c *cloud, overrides *config.File, err error) {
	newCloud, known := clouds[providerName(core)]
	if !known {
		return nil, nil, fmt.Errorf("--cloud-provider=%s is not in this build: use one of %s", core.CloudProviderName, strings.Join(Providers(), ", "))
	}
	if core.ExpanderNames != "" {
		if _, err := expander.Parse(core.ExpanderNames); err != nil {
			return nil, nil, err
		}
	}
	if err := opts.Consolidation.Check(); err != nil {
		return nil, nil, err
	}
	if opts.ConfigFile != "" {
		if overrides, err = config.Load(opts.ConfigFile); err != nil {
			return nil, nil, err
		}
	}
	c, err = newCloud(ctx, core, opts)
	return c, overrides, err
}

// NewProvider checks the options and loads the node groups, waiting out throttling and outages.
// The provider's background work stops with ctx, or on Cleanup.
func NewProvider(ctx context.Context, core coreconfig.AutoscalingOptions, opts Options) (_ *cloudprovider.Provider, err error) {
	c, overrides, err := prepare(ctx, core, opts)
	if err != nil {
		return nil, err
	}
	if opts.WrapBackend != nil {
		for i, backend := range c.backends {
			c.backends[i] = opts.WrapBackend(backend)
		}
	}

	ctx, stop := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			stop()
		}
	}()
	m, err := manager.New(ctx, manager.Options{Backends: c.backends, Tags: overrides.Tags, ReadOnly: opts.ReadOnly})
	if err != nil {
		return nil, err
	}
	provider, err := cloudprovider.New(ctx, cloudprovider.Options{
		Name: providerName(core), Manager: m, Book: c.prices.Book(), GPUs: c.gpus, PinningLabels: c.pinningLabels,
		Consolidation: opts.Consolidation, Stop: stop,
	})
	if err != nil {
		return nil, fmt.Errorf("building the provider: %w", err)
	}
	// The provider has told the book which groups exist, and so which prices are needed.
	if opts.PriceWait > 0 {
		wait, cancel := context.WithTimeout(ctx, opts.PriceWait)
		defer cancel()
		c.prices.Read(wait)
	} else {
		go c.prices.Run(ctx)
	}
	return provider, nil
}
