package awsprice

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	pricingapi "github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var getProducts = awsclient.Action{Name: "pricing:GetProducts", Buys: "current on-demand and EBS prices"}

const listInterval = 12 * time.Hour

func newPricingClient(clients *awsclient.Clients, region string) *pricingapi.Client {
	return pricingapi.NewFromConfig(clients.Config, func(o *pricingapi.Options) { o.Region = region })
}

func (s *Source) listJobs(client *pricingapi.Client) func() []job {
	list := priceListReader{client: client, region: s.options.Clients.Region, currency: s.book.Currency()}
	return func() []job {
		var jobs []job
		needs := s.book.Needs()
		for _, location := range append([]string{""}, needs.Locations...) {
			for _, windows := range systems(needs) {
				name := systemName(windows) + " on-demand prices"
				if location != "" {
					name += " in " + location
				}
				jobs = append(jobs, job{name: name, every: listInterval, run: func(ctx context.Context, r *reading) {
					sheet := newSheet(name, pricing.OnDemand, list.currency)
					s.update(r, sheet, r.try(getProducts, func() error { return list.instances(ctx, r, sheet, location, windows) }))
				}})
			}
		}
		return append(jobs, job{name: "EBS prices", every: listInterval, run: func(ctx context.Context, r *reading) {
			rates := map[string]pricing.VolumeRate{}
			var refused []string
			if r.try(getProducts, func() (err error) { refused, err = list.volumes(ctx, r, rates); return err }) == nil {
				r.changed = s.book.UpdateVolumes(rates)
				s.book.Report("EBS prices", pricing.Refusal("EBS prices", refused)...)
			}
		}})
	}
}

// product is the part of a price list document that matters here.
type product struct {
	Product struct {
		ProductFamily string
		Attributes    struct {
			InstanceType, VolumeAPIName string
		}
	}
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]dimension
		}
	}
}

type dimension struct {
	Unit         string
	PricePerUnit map[pricing.Currency]string
}

// price gives the highest of a product's on-demand prices, as a free tier may stand beside the paid one.
func (p *product) price(currency pricing.Currency) (value float64, unit string, err error) {
	found := false
	for _, term := range p.Terms.OnDemand {
		for _, d := range term.PriceDimensions {
			text, ok := d.PricePerUnit[currency]
			if !ok {
				return 0, "", fmt.Errorf("is in %v, while this region is priced in %s", slices.Sorted(maps.Keys(d.PricePerUnit)), currency)
			}
			price, err := parseAmount(text)
			if err != nil {
				return 0, "", err
			}
			if !found || price > value {
				value, unit, found = price, d.Unit, true
			}
		}
	}
	return value, unit, nil
}

func parseAmount(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, fmt.Errorf("is %.20q, which is not a number", text)
	}
	return value, nil
}

// priceListReader reads one region's prices from the Pricing API.
type priceListReader struct {
	client   *pricingapi.Client
	region   string
	currency pricing.Currency
}

// each visits the products that have the given attributes, and returns the documents that it could not read.
func (l priceListReader) each(ctx context.Context, r *reading, attributes map[string]string, visit func(*product)) (refused []string, err error) {
	input := pricingapi.GetProductsInput{ServiceCode: aws.String("AmazonEC2"), MaxResults: aws.Int32(100)}
	for _, field := range slices.Sorted(maps.Keys(attributes)) {
		input.Filters = append(input.Filters, pricingtypes.Filter{
			Type: pricingtypes.FilterTypeTermMatch, Field: aws.String(field), Value: aws.String(attributes[field]),
		})
	}
	err = r.pages(func(token *string) (*string, error) {
		input.NextToken = token
		page, err := l.client.GetProducts(ctx, &input)
		if err != nil {
			return nil, err
		}
		for _, document := range page.PriceList {
			var p product
			if err := json.Unmarshal([]byte(document), &p); err != nil {
				refused = append(refused, strings.TrimSpace(p.Product.Attributes.InstanceType+" has a document that cannot be read"))
				continue
			}
			visit(&p)
		}
		return page.NextToken, nil
	})
	return refused, err
}

// instances adds to sheet the on-demand prices of the region, or of one of its Local Zones.
func (l priceListReader) instances(ctx context.Context, r *reading, sheet *pricing.Sheet, location string, windows bool) error {
	// Without these, the rows for reservations, Capacity Blocks, SQL Server and one's own licences would match too.
	attributes := map[string]string{
		"regionCode": l.region, "locationType": "AWS Region", "operatingSystem": systemName(windows), "tenancy": "Shared",
		"preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
	}
	if windows {
		attributes["licenseModel"] = "No License required"
	}
	if location != "" {
		attributes["regionCode"] = location
		delete(attributes, "locationType")
	}
	// Some metal types have no row for shared tenancy. A whole host costs the same when it is dedicated.
	metal := maps.Clone(attributes)
	metal["tenancy"], metal["productFamily"] = "Dedicated", "Compute Instance (bare metal)"

	for _, query := range []map[string]string{attributes, metal} {
		refused, err := l.each(ctx, r, query, func(p *product) {
			key := pricing.Key{
				Pool:    pricing.Pool{Type: p.Product.Attributes.InstanceType, Zone: location, Market: pricing.OnDemand},
				Windows: windows,
			}
			if key.Type == "" || !strings.HasPrefix(p.Product.ProductFamily, "Compute Instance") || sheet.Prices[key] > 0 {
				return
			}
			perHour, _, err := p.price(l.currency)
			if err != nil {
				sheet.Refused = append(sheet.Refused, fmt.Sprintf("%s %v", key, err))
				return
			}
			sheet.Prices[key] = perHour
		})
		sheet.Refused = append(sheet.Refused, refused...)
		if err != nil {
			return err
		}
	}
	return nil
}

// volumes adds the region's EBS rates to rates. Of io2's tiers of IOPS it takes the first, which is the dearest.
func (l priceListReader) volumes(ctx context.Context, r *reading, rates map[string]pricing.VolumeRate) ([]string, error) {
	var refused []string
	for _, family := range []string{"Storage", "System Operation", "Provisioned Throughput"} {
		query := map[string]string{"regionCode": l.region, "locationType": "AWS Region", "productFamily": family}
		unread, err := l.each(ctx, r, query, func(p *product) {
			name := p.Product.Attributes.VolumeAPIName
			if name == "" {
				return
			}
			value, unit, err := p.price(l.currency)
			if err == nil && !(value > 0) {
				err = pricing.CheckPrice(value, l.currency)
			}
			if err != nil {
				refused = append(refused, fmt.Sprintf("%s %s %v", name, strings.ToLower(family), err))
				return
			}
			rate := rates[name]
			switch strings.TrimSuffix(strings.ToLower(unit), "nth") {
			case "gb-mo":
				rate.PerGiB = value
			case "iops-mo":
				rate.PerIOPS = max(rate.PerIOPS, value)
			case "gibps-mo":
				rate.PerMiBs = value / 1024
			case "mibps-mo":
				rate.PerMiBs = value
			}
			rates[name] = rate
		})
		if err != nil {
			return nil, err
		}
		refused = append(refused, unread...)
	}
	return refused, nil
}

// FetchPriceList reads a region's on-demand and EBS prices, to be built in. Any failure is an error.
func FetchPriceList(ctx context.Context, clients *awsclient.Clients, region string) (PriceList, error) {
	endpoint := cmp.Or(partitionOf(clients.Region).apiRegion, "us-east-1")
	reader := priceListReader{client: newPricingClient(clients, endpoint), region: region, currency: partitionOf(region).currency}
	list := PriceList{
		Source: "AWS Price List API", Date: time.Now().UTC().Truncate(time.Second), Currency: reader.currency,
		Linux: map[string]float64{}, Windows: map[string]float64{}, Volumes: map[string]pricing.VolumeRate{},
	}
	for windows, prices := range map[bool]map[string]float64{false: list.Linux, true: list.Windows} {
		sheet := newSheet("", pricing.OnDemand, reader.currency)
		if err := reader.instances(ctx, &reading{}, sheet, "", windows); err != nil {
			return PriceList{}, fmt.Errorf("reading the prices of %s: %w", region, err)
		}
		for key, perHour := range sheet.Prices {
			if pricing.CheckPrice(perHour, reader.currency) == nil {
				prices[key.Type] = perHour
			}
		}
	}
	if _, err := reader.volumes(ctx, &reading{}, list.Volumes); err != nil {
		return PriceList{}, fmt.Errorf("reading the EBS prices of %s: %w", region, err)
	}
	return list, nil
}
