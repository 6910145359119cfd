package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// priceWait bounds the reading of live prices. Built-in ones stand in for those that take longer.
const priceWait = 30 * time.Second

// discovery holds the autoscaler's flags that decide which groups it finds and how it prices them.
type discovery struct {
	core     config.AutoscalingOptions
	provider wiring.Options
	timeout  time.Duration
}

func (d *discovery) addFlags(set *pflag.FlagSet) {
	set.StringArrayVar(&d.core.NodeGroups, "nodes", nil, "A group and its limits, as MIN:MAX:NAME. May be repeated.")
	set.StringArrayVar(&d.core.NodeGroupAutoDiscovery, "node-group-auto-discovery", nil,
		"Find groups, as asg:tag=KEY[=VALUE][,...] or ocean:cluster=ID|NAME[,tag=KEY[=VALUE]...]. May be repeated.")
	set.StringVar(&d.core.CloudConfig, "cloud-config", "", "The autoscaler's cloud-config file.")
	set.BoolVar(&d.core.AWSUseStaticInstanceList, "aws-use-static-instance-list", false,
		"Use the built-in instance types without asking EC2.")
	set.StringVar(&d.core.KubeClientOpts.KubeConfigPath, "kubeconfig", "",
		"A cluster whose nodes give the region, when AWS_REGION and the AWS profile do not.")
	set.DurationVar(&d.timeout, "timeout", 2*time.Minute, "How long to wait for a cloud that is slow or throttled.")
	d.provider.AddFlags(set)
}

// withProvider loads the groups, with writes forbidden, and calls use.
func (d *discovery) withProvider(ctx context.Context, use func(*cloudprovider.Provider) error) error {
	if len(d.core.NodeGroups)+len(d.core.NodeGroupAutoDiscovery) == 0 {
		return errors.New("no groups are asked for: give --nodes or --node-group-auto-discovery, as for the autoscaler")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, d.timeout,
		fmt.Errorf("the cloud gave no usable answer in %v: check the network and credentials, or raise --timeout", d.timeout))
	defer cancel()

	d.provider.ReadOnly, d.provider.PriceWait = true, priceWait
	provider, err := wiring.NewProvider(ctx, d.core, d.provider)
	if err != nil {
		return err
	}
	return errors.Join(use(provider), provider.Cleanup(ctx))
}
