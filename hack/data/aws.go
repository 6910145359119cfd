package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	awsprice "github.com/plimsoll-autoscaler/plimsoll/pricing/aws"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// readAWS reads the prices of every region in the credentials' partition, and the types of those that are enabled.
func readAWS(ctx context.Context, clients *awsclient.Clients) (data, error) {
	reply, err := clients.EC2.DescribeRegions(ctx, &ec2.DescribeRegionsInput{AllRegions: aws.Bool(true)})
	if err != nil {
		return data{}, fmt.Errorf("listing regions: %w", err)
	}
	d := data{machineSource: "DescribeInstanceTypes of EC2", prices: map[string]awsprice.PriceList{}}
	var regions []string
	for _, region := range reply.Regions {
		name := aws.ToString(region.RegionName)
		regions = append(regions, name)
		if aws.ToString(region.OptInStatus) == "not-opted-in" {
			continue
		}
		if err := d.addMachines(ctx, ec2.NewFromConfig(clients.Config, func(o *ec2.Options) { o.Region = name })); err != nil {
			return data{}, fmt.Errorf("reading %s: %w", name, err)
		}
	}
	if !strings.HasPrefix(clients.Region, "cn-") {
		// GovCloud has no Pricing API. The commercial one serves its prices.
		regions = append(regions, "us-gov-east-1", "us-gov-west-1")
	}
	for _, region := range regions {
		list, err := awsprice.FetchPriceList(ctx, clients, region)
		if err != nil {
			return data{}, err
		}
		if len(list.Linux) > 0 {
			d.prices[region] = list
		}
	}
	if len(d.prices) == 0 {
		return data{}, errors.New("the Pricing API lists no prices for any region")
	}
	return d, nil
}

// addMachines adds one region's instance types.
func (d *data) addMachines(ctx context.Context, client *ec2.Client) error {
	fetched, err := catalogue.Fetch(ctx, client)
	if err != nil {
		return err
	}
	if d.machines == nil {
		d.machines = map[string]templates.Machine{}
	}
	for _, m := range fetched.All() {
		// Fetch fills in the types that this region lacks from the old copy, which must not undo another region's news.
		old, _ := catalogue.Builtin().Lookup(m.Name)
		if _, seen := d.machines[m.Name]; !seen || !reflect.DeepEqual(m, old) {
			d.machines[m.Name] = m
		}
	}
	return nil
}
