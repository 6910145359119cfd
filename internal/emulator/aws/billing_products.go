package awsemu

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"
)

func init() { handle("pricing:GetProducts", (*Emulator).getProducts) }

// VolumePrice is the monthly price of a type of EBS volume. A rate of zero is not listed.
type VolumePrice struct{ PerGiB, PerIOPS, PerMiBs float64 }

// SetVolumePrice publishes the price of a type of volume, such as gp3.
func (e *Emulator) SetVolumePrice(volumeType string, price VolumePrice) {
	defer e.lock()()
	if e.billing.volumes == nil {
		e.billing.volumes = map[string]VolumePrice{}
	}
	e.billing.volumes[volumeType], e.billing.products = price, nil
}

// product is one document of the price list.
type product struct {
	family      string
	attributes  map[string]string
	unit, price string
}

func (p product) with(price string, changes map[string]string) product {
	p.price, p.attributes = price, maps.Clone(p.attributes)
	maps.Copy(p.attributes, changes)
	return p
}

// instanceProducts gives a price's own row last, after the rows that a careless query would take for it.
func (e *Emulator) instanceProducts(key priceKey) []product {
	p := product{family: "Compute Instance", unit: "Hrs", price: e.billing.current(key), attributes: map[string]string{
		"servicecode": "AmazonEC2", "instanceType": key.Type, "regionCode": cmp.Or(key.Zone, e.options.Region),
		"locationType": "AWS Region", "operatingSystem": "Linux", "tenancy": "Shared", "preInstalledSw": "NA",
		"licenseModel": "No License required", "capacitystatus": "Used", "marketoption": "OnDemand",
		"usagetype": "BoxUsage:" + key.Type, "operation": "RunInstances",
	}}
	if key.Zone != "" {
		p.attributes["locationType"] = "AWS Local Zone"
	}
	var rows []product
	if key.windows {
		p.attributes["operatingSystem"], p.attributes["operation"] = "Windows", "RunInstances:0002"
		rows = append(rows, p.with(scaled(p.price, 0.5), map[string]string{"licenseModel": "Bring your own license", "operation": "RunInstances:0800"}))
	}
	// AWS does not say whether every metal type has a shared row. Here those named plain metal have none.
	if strings.Contains(key.Type, ".metal") {
		p.family = "Compute Instance (bare metal)"
	}
	if strings.HasSuffix(key.Type, ".metal") {
		p.attributes["tenancy"] = "Dedicated"
	} else {
		rows = append(rows, p.with(scaled(p.price, 1.1), map[string]string{"tenancy": "Dedicated"}))
	}
	return append(rows,
		p.with(decimal(0), map[string]string{"capacitystatus": "AllocatedCapacityReservation"}),
		p.with(scaled(p.price, 0.2), map[string]string{"marketoption": "CapacityBlock", "operatingSystem": "RHEL"}),
		p.with(decimal(0), map[string]string{"marketoption": "CapacityBlock"}),
		p.with(decimal(0), map[string]string{"tenancy": "Host"}),
		p.with(scaled(p.price, 3), map[string]string{"preInstalledSw": "SQL Std"}),
		p)
}

func (e *Emulator) volumeProducts(name string) (rows []product) {
	add := func(family, unit, usage string, price float64) {
		if price != 0 {
			rows = append(rows, product{family: family, unit: unit, price: decimal(price), attributes: map[string]string{
				"servicecode": "AmazonEC2", "regionCode": e.options.Region, "locationType": "AWS Region",
				"volumeApiName": name, "usagetype": "EBS:" + usage,
			}})
		}
	}
	price := e.billing.volumes[name]
	add("Storage", "GB-Mo", "VolumeUsage."+name, price.PerGiB)
	add("System Operation", "IOPS-Mo", "VolumeP-IOPS."+name, price.PerIOPS)
	if name == "io2" {
		add("System Operation", "IOPS-Mo", "VolumeP-IOPS.io2.tier2", price.PerIOPS*0.7)
	}
	add("Provisioned Throughput", "GiBps-mo", "VolumeP-Throughput."+name, price.PerMiBs*1024)
	return rows
}

func (e *Emulator) getProducts(in *pricing.GetProductsInput) (*pricing.GetProductsOutput, error) {
	if deref(in.ServiceCode) != "AmazonEC2" {
		return nil, refuse("InvalidParameterException", "Invalid service code %q.", deref(in.ServiceCode))
	}
	if slices.ContainsFunc(in.Filters, func(f pricingtypes.Filter) bool { return f.Type != pricingtypes.FilterTypeTermMatch }) {
		return nil, refuse("InvalidParameterException", "Only TERM_MATCH filters are emulated.")
	}
	b := &e.billing
	if b.products == nil {
		for _, key := range b.keys(OnDemand) {
			b.products = append(b.products, e.instanceProducts(key)...)
		}
		for _, name := range slices.Sorted(maps.Keys(b.volumes)) {
			b.products = append(b.products, e.volumeProducts(name)...)
		}
	}
	matches := slices.DeleteFunc(slices.Clone(b.products), func(p product) bool {
		return slices.ContainsFunc(in.Filters, func(f pricingtypes.Filter) bool {
			value := p.attributes[deref(f.Field)]
			if deref(f.Field) == "productFamily" {
				value = p.family
			}
			return !strings.EqualFold(value, deref(f.Value))
		})
	})
	page, next, err := paginate(e, matches, in.MaxResults, in.NextToken, pageLimits{1, 100, 100, "InvalidParameterException", "InvalidNextTokenException"})
	if err != nil {
		return nil, err
	}
	out := &pricing.GetProductsOutput{FormatVersion: new("aws_v1"), NextToken: next, PriceList: []string{}}
	for _, p := range page {
		document, err := p.document(e.currency())
		if err != nil {
			return nil, err
		}
		out.PriceList = append(out.PriceList, string(document))
	}
	return out, nil
}

type priceTerm struct {
	SKU             string                    `json:"sku"`
	OfferTermCode   string                    `json:"offerTermCode"`
	EffectiveDate   string                    `json:"effectiveDate"`
	PriceDimensions map[string]priceDimension `json:"priceDimensions"`
	TermAttributes  map[string]string         `json:"termAttributes"`
}

type priceDimension struct {
	RateCode     string            `json:"rateCode"`
	Description  string            `json:"description"`
	BeginRange   string            `json:"beginRange"`
	EndRange     string            `json:"endRange"`
	Unit         string            `json:"unit"`
	PricePerUnit map[string]string `json:"pricePerUnit"`
	AppliesTo    []string          `json:"appliesTo"`
}

// document writes a product. An instance has its twelve Reserved terms too, which are most of a real document.
func (p product) document(currency string) ([]byte, error) {
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, p.attributes) // a hash takes every write
	sku := fmt.Sprintf("%016X", hash.Sum64())

	terms := map[string]map[string]priceTerm{"OnDemand": {}}
	add := func(kind, code string, attributes, pricesByUnit map[string]string) {
		term := priceTerm{sku, code, "2026-01-01T00:00:00Z", map[string]priceDimension{}, attributes}
		for unit, price := range pricesByUnit {
			rateCode := fmt.Sprintf("%s.%s.%010X", sku, code, len(unit))
			term.PriceDimensions[rateCode] = priceDimension{
				RateCode: rateCode, Description: fmt.Sprintf("%s %s per %s of %s", price, currency, unit, p.attributes["usagetype"]),
				BeginRange: "0", EndRange: "Inf", Unit: unit, PricePerUnit: map[string]string{currency: price}, AppliesTo: []string{},
			}
		}
		terms[kind][sku+"."+code] = term
	}
	add("OnDemand", "JRTCKXETXF", map[string]string{}, map[string]string{p.unit: p.price})
	if p.unit == "Hrs" {
		terms["Reserved"] = map[string]priceTerm{}
		for i := range 12 {
			add("Reserved", fmt.Sprintf("RESERVED%02d", i), map[string]string{
				"LeaseContractLength": []string{"1yr", "3yr"}[i%2], "OfferingClass": []string{"standard", "convertible"}[i/2%2],
				"PurchaseOption": []string{"No Upfront", "Partial Upfront", "All Upfront"}[i/4],
			}, map[string]string{"Hrs": scaled(p.price, 0.3*float64(2-i/4)), "Quantity": scaled(p.price, 2600*float64(i/4))})
		}
	}
	type description struct {
		ProductFamily string            `json:"productFamily"`
		Attributes    map[string]string `json:"attributes"`
		SKU           string            `json:"sku"`
	}
	return json.Marshal(struct {
		Product         description                     `json:"product"`
		ServiceCode     string                          `json:"serviceCode"`
		Terms           map[string]map[string]priceTerm `json:"terms"`
		Version         string                          `json:"version"`
		PublicationDate string                          `json:"publicationDate"`
	}{description{p.family, p.attributes, sku}, "AmazonEC2", terms, "20260101000000", "2026-01-01T00:00:00Z"})
}
