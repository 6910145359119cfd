package wiring

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// IsAWS reports whether the machines are EC2's.
func IsAWS(core coreconfig.AutoscalingOptions) bool { return providerName(core) == DefaultProvider }

// InRegion settles the AWS region for a command that runs outside the cluster: the chosen one, or else that of the
// AWS settings, or else the fallback. Either may be empty. It makes no call.
func (o Options) InRegion(ctx context.Context, core coreconfig.AutoscalingOptions, chosen, fallback string) (Options, error) {
	if core.CloudConfig != "" {
		fallback = ""
	}
	switch {
	case !IsAWS(core) || chosen+fallback == "":
	case o.AWSConfig != nil:
		if o.AWSConfig = new(*o.AWSConfig); chosen != "" {
			o.AWSConfig.Region = chosen
		}
	default:
		loaded, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(chosen), awsconfig.WithDefaultRegion(fallback))
		if err != nil {
			return o, fmt.Errorf("loading the AWS configuration: %w", err)
		}
		o.AWSConfig = &loaded
	}
	return o, nil
}

// WithoutAccount keeps the AWS settings of the environment, which may be broken or absent, out of play.
func (o Options) WithoutAccount(region string) Options {
	o.AWSConfig = &aws.Config{Region: region}
	return o
}

// NewPrices returns all that a provider needs but its manager, and lists no group. It calls the cloud only if
// PriceWait is positive, for the prices that the given groups need.
func NewPrices(ctx context.Context, core coreconfig.AutoscalingOptions, opts Options, groups []pricing.Group) (cloudprovider.Options, error) {
	core.NodeGroups, core.NodeGroupAutoDiscovery = nil, nil
	c, _, err := prepare(ctx, core, opts)
	if err != nil {
		return cloudprovider.Options{}, err
	}
	c.prices.Book().Observe(groups)
	if opts.PriceWait > 0 {
		wait, cancel := context.WithTimeout(ctx, opts.PriceWait)
		defer cancel()
		c.prices.Read(wait)
	}
	return cloudprovider.Options{
		Name: providerName(core), Book: c.prices.Book(), GPUs: c.gpus, PinningLabels: c.pinningLabels, Consolidation: opts.Consolidation,
	}, nil
}

// AWSClients returns clients like those of a provider, for the region that it has settled on.
func AWSClients(ctx context.Context, core coreconfig.AutoscalingOptions, opts Options, region string) (*awsclient.Clients, error) {
	return awsclient.New(ctx, awsclient.Options{
		CloudConfig: core.CloudConfig, Version: opts.Version, Base: opts.AWSConfig,
		FallbackRegion: func(context.Context) (string, error) { return region, nil },
	})
}
