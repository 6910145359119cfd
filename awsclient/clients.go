package awsclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
)

// Options configures New. The zero value reads everything from the environment.
type Options struct {
	// CloudConfig is the path given to --cloud-config, if any.
	CloudConfig string
	// Version goes into the user agent, as cluster-autoscaler/VERSION.
	Version string
	// FallbackRegion is asked when neither the environment nor the cloud-config names a region.
	FallbackRegion func(context.Context) (string, error)
	// Base replaces the SDK's default loader, so that the environment plays no part.
	Base *aws.Config
}

// Clients are the SDK clients for one account and region.
type Clients struct {
	Region string
	// Config builds clients for further services. The cloud-config's endpoints apply only to the three below.
	Config      aws.Config
	AutoScaling *autoscaling.Client
	EC2         *ec2.Client
	EKS         *eks.Client
	Optional    *Optional
}

// New builds the clients. It makes no call to AWS.
func New(ctx context.Context, opts Options) (*Clients, error) {
	file, err := readCloudConfig(opts.CloudConfig)
	if err != nil {
		return nil, fmt.Errorf("reading cloud-config %s: %w", opts.CloudConfig, err)
	}
	cfg, err := opts.load(ctx, "")
	if err != nil {
		return nil, err
	}
	if cfg.Region == "" {
		region, err := opts.findRegion(ctx, file)
		if err != nil {
			return nil, err
		}
		// Loaded afresh, because the STS client behind a role's credentials takes its region at load time.
		if cfg, err = opts.load(ctx, region); err != nil {
			return nil, err
		}
	}
	cfg.APIOptions = append(slices.Clone(cfg.APIOptions),
		awsmiddleware.AddUserAgentKeyValue("cluster-autoscaler", cmp.Or(opts.Version, "dev")), addSupervision)

	// The SDK rejects a custom URL beside its FIPS and dual-stack switches, so an override resets them.
	return &Clients{
		Region: cfg.Region,
		Config: cfg,
		AutoScaling: autoscaling.NewFromConfig(cfg, func(o *autoscaling.Options) {
			if e := file.override("autoscaling", cfg.Region); e != nil {
				o.BaseEndpoint, o.HTTPSignerV4, o.EndpointOptions = &e.URL, e.signer(), autoscaling.EndpointResolverOptions{}
			}
		}),
		EC2: ec2.NewFromConfig(cfg, func(o *ec2.Options) {
			if e := file.override("ec2", cfg.Region); e != nil {
				o.BaseEndpoint, o.HTTPSignerV4, o.EndpointOptions = &e.URL, e.signer(), ec2.EndpointResolverOptions{}
			}
		}),
		EKS: eks.NewFromConfig(cfg, func(o *eks.Options) {
			if e := file.override("eks", cfg.Region); e != nil {
				o.BaseEndpoint, o.HTTPSignerV4, o.EndpointOptions = &e.URL, e.signer(), eks.EndpointResolverOptions{}
			}
		}),
		Optional: &Optional{},
	}, nil
}

func (o Options) load(ctx context.Context, region string) (aws.Config, error) {
	if o.Base != nil {
		cfg := o.Base.Copy()
		cfg.Region = cmp.Or(region, cfg.Region)
		return cfg, nil
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
	if err != nil {
		return aws.Config{}, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	return cfg, nil
}

var errNoRegion = errors.New("the AWS region is unknown: set AWS_REGION, or Region under [Global] in the --cloud-config file")

func (o Options) findRegion(ctx context.Context, file cloudConfig) (string, error) {
	region := file.region()
	if region == "" && o.FallbackRegion != nil {
		var err error
		if region, err = o.FallbackRegion(ctx); err != nil {
			return "", fmt.Errorf("%w (looking it up failed: %w)", errNoRegion, err)
		}
	}
	if region == "" {
		return "", errNoRegion
	}
	return region, nil
}
