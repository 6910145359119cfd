package awsemu

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func init() {
	handle("ec2:DescribeSpotPriceHistory", (*Emulator).describeSpotPriceHistory)
	handle("ec2:DescribeRegions", (*Emulator).describeRegions)
}

// billing is the state behind the billing APIs. It starts with no prices and no commitments.
type billing struct {
	// prices holds each price's changes, oldest first. There are at most two.
	prices  map[priceKey][]priceChange
	volumes map[string]VolumePrice
	// products and spotRows are made from the above when first needed.
	products []product
	spotRows []ec2types.SpotPrice

	reservations []ec2types.CapacityReservation
	reserved     []ec2types.ReservedInstances
	plans        []SavingsPlan
}

type priceKey struct {
	Pool
	windows bool
}

type priceChange struct {
	text string
	at   time.Time
}

// Listing is a price as AWS publishes it.
type Listing struct {
	// Pool is on-demand or spot. With no zone it stands for the region, or for each of its zones if it is spot.
	// An on-demand price may name the group of a Local Zone, such as us-east-1-bos-1.
	Pool
	Windows bool
	// PerHour is sent as it is, so it may be nonsense. The empty string withdraws the price.
	PerHour string
}

// SetPrice publishes the hourly Linux price of a pool. See [Listing] for the meaning of its zone.
func (e *Emulator) SetPrice(pool Pool, perHour float64) {
	e.Publish(Listing{Pool: pool, PerHour: decimal(perHour)})
}

// Publish adds or changes prices, in the currency of the region.
func (e *Emulator) Publish(listings ...Listing) {
	defer e.lock()()
	b := &e.billing
	if b.prices == nil {
		b.prices = map[priceKey][]priceChange{}
	}
	for _, l := range listings {
		zones := []string{l.Zone}
		if l.Market == Spot && l.Zone == "" {
			zones = nil
			for _, letter := range zoneLetters {
				zones = append(zones, e.options.Region+string(letter))
			}
		}
		for _, zone := range zones {
			key := priceKey{Pool{l.Type, zone, cmp.Or(l.Market, OnDemand)}, l.Windows}
			old := b.prices[key]
			// A change at the same instant replaces the last, as timestamps could not tell the two apart.
			old = slices.DeleteFunc(old, func(c priceChange) bool { return e.now.Sub(c.at) < time.Second })
			b.prices[key] = append(old[max(len(old)-1, 0):], priceChange{l.PerHour, e.now})
			if l.PerHour == "" {
				delete(b.prices, key)
			}
		}
	}
	b.products, b.spotRows = nil, nil
}

// current is the latest text of a price, or empty.
func (b *billing) current(key priceKey) string {
	if changes := b.prices[key]; len(changes) > 0 {
		return changes[len(changes)-1].text
	}
	return ""
}

// price is the published Linux price of a pool, if it has one that is a number.
func (b *billing) price(pool Pool) (float64, bool) {
	if pool.Market != Spot {
		pool.Zone = ""
	}
	perHour, err := strconv.ParseFloat(b.current(priceKey{Pool: pool}), 64)
	return perHour, err == nil
}

// keys lists the prices of a market in a fixed order.
func (b *billing) keys(market Market) []priceKey {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(b.prices)), func(k priceKey) bool { return k.Market != market })
	slices.SortFunc(keys, func(x, y priceKey) int {
		return cmp.Or(strings.Compare(x.Type, y.Type), strings.Compare(x.Zone, y.Zone), strings.Compare(x.platform(), y.platform()))
	})
	return keys
}

func (k priceKey) platform() string {
	if k.windows {
		return "Windows"
	}
	return "Linux/UNIX"
}

func (e *Emulator) currency() string {
	if strings.HasPrefix(e.options.Region, "cn-") {
		return "CNY"
	}
	return "USD"
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', 10, 64) }

// scaled multiplies a price's text. Nonsense stays as it is.
func scaled(text string, factor float64) string {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return text
	}
	return decimal(value * factor)
}

// describeSpotPriceHistory also gives the price before the current one, whatever the start time, as AWS can
// return more than one row for a pool. Each Linux price has a dearer twin for SUSE.
func (e *Emulator) describeSpotPriceHistory(in *ec2.DescribeSpotPriceHistoryInput) (*ec2.DescribeSpotPriceHistoryOutput, error) {
	b := &e.billing
	if b.spotRows == nil {
		for _, key := range b.keys(Spot) {
			for _, change := range slices.Backward(b.prices[key]) {
				row := ec2types.SpotPrice{
					AvailabilityZone: &key.Zone, InstanceType: ec2types.InstanceType(key.Type), Timestamp: &change.at,
					ProductDescription: ec2types.RIProductDescription(key.platform()), SpotPrice: &change.text,
				}
				b.spotRows = append(b.spotRows, row)
				if !key.windows {
					row.ProductDescription, row.SpotPrice = "SUSE Linux", new(scaled(change.text, 1.5))
					b.spotRows = append(b.spotRows, row)
				}
			}
		}
	}
	rows, err := filtered(b.spotRows, in.Filters, func(row ec2types.SpotPrice) (bool, attributes) {
		return selects(in.ProductDescriptions, string(row.ProductDescription)) && selects(in.InstanceTypes, row.InstanceType) &&
			(in.AvailabilityZone == nil || *in.AvailabilityZone == *row.AvailabilityZone), nil
	})
	if err != nil {
		return nil, err
	}
	page, next, err := paginate(e, rows, in.MaxResults, in.NextToken, ec2Pages(1, 1000))
	// Unlike other actions, this one ends with an empty token.
	return &ec2.DescribeSpotPriceHistoryOutput{SpotPriceHistory: page, NextToken: cmp.Or(next, new(""))}, err
}

func (e *Emulator) describeRegions(*ec2.DescribeRegionsInput) (*ec2.DescribeRegionsOutput, error) {
	return &ec2.DescribeRegionsOutput{Regions: []ec2types.Region{{RegionName: &e.options.Region, OptInStatus: new("opt-in-not-required")}}}, nil
}
