package huawei

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"
	"k8s.io/klog/v2"

	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

const (
	flavorsEvery  = 10 * time.Minute
	policiesEvery = 30 * time.Minute
)

var (
	showConfig   = action{"as:configs:get", "templates, prices and scaling from zero"}
	listPolicies = action{"as:policies:list", "a warning about scaling policies"}
)

// catalogue holds what changes seldom. Whatever cannot be read stays as it was.
type catalogue struct {
	// configs is keyed by ID, and a configuration never changes.
	configs map[string]*configuration
	// flavors is keyed by ID, and nil before it is read.
	flavors   map[string]flavor
	flavorsAt time.Time
	// policies holds the names of the enabled scaling policies, by group.
	policies   map[string][]string
	policiesAt time.Time
}

// configuration is what a scaling configuration says about its machines. The user data itself is not kept.
type configuration struct {
	flavors   []string
	image     string
	market    pricing.Market
	costFirst bool
	oneThread bool
	systemGB  int64
	volumes   []pricing.Volume
	boot      userdata.Settings
}

func toConfiguration(in *model.InstanceConfigResult) *configuration {
	// What does not decode is read as far as it does.
	script, _ := base64.StdEncoding.DecodeString(value(in.UserData))
	c := &configuration{
		flavors: strings.Fields(strings.ReplaceAll(value(in.FlavorRef), ",", " ")), image: value(in.ImageRef), market: pricing.OnDemand,
		costFirst: value(in.MultiFlavorPriorityPolicy) == "COST_FIRST", oneThread: value(value(in.CpuOptions).HwCpuThreads) == 1,
		boot: userdata.ParseKubeadm(script),
	}
	if value(in.MarketType) == "spot" {
		c.market = pricing.Spot
	}
	for _, disk := range value(in.Disk) {
		size := int64(value(disk.Size))
		c.volumes = append(c.volumes, pricing.Volume{Type: value(disk.VolumeType).Value(), GiB: size})
		if value(disk.DiskType).Value() == "SYS" {
			c.systemGB = size
		}
	}
	return c
}

func (b *Backend) refreshCatalogue(ctx context.Context, entries []entry) {
	c, missing := &b.catalogue, map[string]bool{}
	for _, e := range entries {
		if e.config != "" && c.configs[e.config] == nil {
			missing[e.config] = true
		}
	}
	var wg sync.WaitGroup
	read := func(what string, due bool, do func() error) {
		if !due || len(entries) == 0 {
			return
		}
		wg.Go(func() {
			if err := do(); err != nil && ctx.Err() == nil {
				klog.FromContext(ctx).V(2).Info("Cannot read the "+what, "err", err)
			}
		})
	}
	read("scaling configurations", len(missing) > 0, func() error { return b.readConfigs(ctx, missing) })
	read("flavors", time.Since(c.flavorsAt) > flavorsEvery, func() error { return b.readFlavors(ctx) })
	read("scaling policies", time.Since(c.policiesAt) > policiesEvery, func() error { return b.readPolicies(ctx) })
	wg.Wait()
}

func (b *Backend) readConfigs(ctx context.Context, missing map[string]bool) error {
	keep := func(c model.ScalingConfiguration) {
		if c.InstanceConfig != nil {
			parsed := toConfiguration(c.InstanceConfig)
			b.locked(func() { b.catalogue.configs[value(c.ScalingConfigurationId)] = parsed })
		}
	}
	if len(missing) > huaweiclient.Parallel {
		// This only saves calls, so a failure is made up for below.
		all, _ := allPages(func(c model.ScalingConfiguration) *string { return c.ScalingConfigurationId },
			func(start, limit *int32) (*[]model.ScalingConfiguration, *int32, error) {
				page, err := b.client.AS(ctx).ListScalingConfigs(&model.ListScalingConfigsRequest{StartNumber: start, Limit: limit})
				return value(page).ScalingConfigurations, value(page).TotalNumber, err
			})
		for _, c := range all {
			if id := value(c.ScalingConfigurationId); missing[id] && c.InstanceConfig != nil {
				keep(c)
				delete(missing, id)
			}
		}
	}
	return each(slices.Sorted(maps.Keys(missing)), func(id string) error {
		return b.try(showConfig, func() error {
			reply, err := b.client.AS(ctx).ShowScalingConfig(&model.ShowScalingConfigRequest{ScalingConfigurationId: id})
			keep(value(value(reply).ScalingConfiguration))
			return err
		})
	})
}

func (b *Backend) readPolicies(ctx context.Context) error {
	b.catalogue.policiesAt = time.Now()
	return b.try(listPolicies, func() error {
		all, err := allPages(func(p model.ScalingAllPolicyDetail) *string { return p.ScalingPolicyId },
			func(start, limit *int32) (*[]model.ScalingAllPolicyDetail, *int32, error) {
				page, err := b.client.AS(ctx).ListAllScalingV2Policies(&model.ListAllScalingV2PoliciesRequest{
					StartNumber: start, Limit: limit, EnterpriseProjectId: b.enterpriseProject(),
				})
				return value(page).ScalingPolicies, value(page).TotalNumber, err
			})
		if err != nil {
			return err
		}
		policies := map[string][]string{}
		for _, p := range all {
			if group := value(p.ScalingResourceId); value(p.PolicyStatus).Value() != "PAUSED" {
				policies[group] = append(policies[group], value(p.ScalingPolicyName))
			}
		}
		b.catalogue.policies = policies
		return nil
	})
}
