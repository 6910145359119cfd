package wiring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/dynamic"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg"
	"github.com/plimsoll-autoscaler/plimsoll/manager/huawei"
	huaweiprice "github.com/plimsoll-autoscaler/plimsoll/pricing/huawei"
)

// huaweiGPULabel is upstream's, which it took over from Google.
const huaweiGPULabel = "cloud.google.com/gke-accelerator"

// HuaweiOptions holds what upstream's cloud-config file has no key for. Adding keys there would stop a rollback.
type HuaweiOptions struct {
	// These are set by Options.AddFlags.
	Region, Account, BSSEndpoint, EnterpriseProject, GPULabel string
	NarrowLimits                                              bool

	// Config replaces the cloud-config file, and Transport the default one.
	Config    *huaweiclient.Config
	Transport http.RoundTripper
}

func (o *HuaweiOptions) addFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.Region, "huawei-region", "",
		"Huawei Cloud region, for templates and prices. The default is the one in the name of as-endpoint.")
	fs.StringVar(&o.Account, "huawei-account", "",
		"Kind of Huawei Cloud account: international, priced in USD, or china, priced in CNY. The default is china in cn-* regions.")
	fs.StringVar(&o.BSSEndpoint, "huawei-bss-endpoint", "",
		"Address of Huawei Cloud's billing API. The default is that of the kind of account.")
	fs.StringVar(&o.EnterpriseProject, "huawei-enterprise-project", "",
		"ID of the enterprise project whose scaling groups are listed, or all_granted_eps.")
	fs.StringVar(&o.GPULabel, "huawei-gpu-label", huaweiGPULabel,
		"Label that marks a Huawei Cloud node as having GPUs.")
	fs.BoolVar(&o.NarrowLimits, "huawei-narrow-limits", false,
		"Let the limits of --nodes narrow a Huawei Cloud group's own. Upstream ignores them.")
}

func newHuawei(_ context.Context, core coreconfig.AutoscalingOptions, opts Options) (*cloud, error) {
	o := opts.Huawei
	selection, err := huaweiSelection(core, o.NarrowLimits)
	if err != nil {
		return nil, err
	}
	client, err := o.client(core.CloudConfig, opts.Version)
	if err != nil {
		return nil, fmt.Errorf("reading --cloud-config=%s: %w", core.CloudConfig, err)
	}
	region, gpuLabel := cmp.Or(strings.ToLower(o.Region), client.PublicRegion()), cmp.Or(o.GPULabel, huaweiGPULabel)
	if len(validation.IsValidLabelValue(region)) > 0 {
		return nil, fmt.Errorf("--huawei-region=%s: expected a region's ID, such as ap-southeast-3", o.Region)
	}
	if len(validation.IsQualifiedName(gpuLabel)) > 0 {
		return nil, fmt.Errorf("--huawei-gpu-label=%s: expected a label's name, without a value", gpuLabel)
	}
	prices, err := huaweiprice.New(huaweiprice.Options{
		Client: client, Region: region, Account: o.Account, Endpoint: o.BSSEndpoint, RatesFile: opts.RatesFile,
	})
	if err != nil {
		return nil, err
	}
	return &cloud{
		backends: []manager.Backend{huawei.New(huawei.Options{
			Client: client, Selection: selection, Region: region, EnterpriseProject: o.EnterpriseProject,
		})},
		prices: prices,
		gpus: cloudprovider.GPUs{Label: gpuLabel, Types: map[string]struct{}{
			"nvidia-tesla-k80": {}, "nvidia-tesla-p100": {}, "nvidia-tesla-v100": {}, "nvidia-tesla-t4": {},
		}},
	}, nil
}

func (o *HuaweiOptions) client(path, version string) (*huaweiclient.Client, error) {
	if o.Config == nil {
		if path == "" {
			return nil, errors.New("--cloud-provider=huaweicloud needs this file, with the endpoints, the project and the keys")
		}
		config, err := huaweiclient.ReadConfig(path)
		if err != nil {
			return nil, err
		}
		o.Config = &config
	}
	return huaweiclient.New(huaweiclient.Options{Config: *o.Config, Version: version, Transport: o.Transport})
}

func huaweiSelection(core coreconfig.AutoscalingOptions, narrow bool) (selection huawei.Selection, err error) {
	selection = huawei.Selection{Named: map[string]huawei.Limits{}, Narrow: narrow}
	for _, value := range core.NodeGroups {
		spec, err := dynamic.SpecFromString(value, true)
		if err != nil {
			return selection, fmt.Errorf("--nodes=%s: expected MIN:MAX:NAME or MIN:MAX:ID: %w", value, err)
		}
		selection.Named[spec.Name] = huawei.Limits{Min: spec.MinSize, Max: spec.MaxSize}
	}
	selection.Tags, err = asg.ParseDiscovery(core.NodeGroupAutoDiscovery)
	return selection, err
}
