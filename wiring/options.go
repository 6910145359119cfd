package wiring

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/pflag"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/consolidate"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
)

// DefaultProvider is the default value of --cloud-provider.
const DefaultProvider = "aws"

// Options holds what the core's own options do not. The zero value is the default set-up.
type Options struct {
	// ConfigFile, RatesFile, PricingRegion and IsolatedVPC are set by AddFlags.
	ConfigFile    string
	RatesFile     string
	PricingRegion string
	IsolatedVPC   bool
	// Consolidation is set by AddFlags too.
	Consolidation consolidate.Settings

	// Version goes into the user agent.
	Version string
	// ReadOnly forbids every write to a cloud.
	ReadOnly bool
	// PriceWait, if positive, makes NewProvider read prices once and wait that long for them, in place of
	// refreshing them in the background.
	PriceWait time.Duration
	// AWSConfig replaces the SDK's default loader, so that the environment plays no part.
	AWSConfig *aws.Config
	// Ocean says how Spot's API is reached. AddFlags sets its URL.
	Ocean ocean.ClientOptions
	// Huawei and GKE have flags of their own, and say how those clouds are reached.
	Huawei HuaweiOptions
	GKE    GKEOptions
	// WrapBackend decorates each backend.
	WrapBackend func(manager.Backend) manager.Backend
}

// AddFlags defines the flags that Plimsoll adds to the core's.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.ConfigFile, "plimsoll-config", "",
		"YAML file with template, option and price overrides by group name or pattern.")
	o.Consolidation.AddFlags(fs)
	fs.StringVar(&o.RatesFile, "price-rates-file", "",
		"CSV file of negotiated hourly rates, which replace list prices.")
	fs.StringVar(&o.PricingRegion, "aws-pricing-region", "",
		"Region whose Pricing API endpoint is called. The default is the nearest one in the partition.")
	fs.BoolVar(&o.IsolatedVPC, "aws-isolated-vpc", false,
		"Make no call to the Pricing or Savings Plans API, and use built-in on-demand prices.")
	fs.StringVar(&o.Ocean.URL, "ocean-api-url", ocean.DefaultURL,
		"Address of Spot's API. It is called only when an Ocean launch spec or cluster is selected.")
	o.Huawei.addFlags(fs)
	o.GKE.addFlags(fs)
}
