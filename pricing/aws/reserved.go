package awsprice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var describeReserved = awsclient.Action{Name: "ec2:DescribeReservedInstances", Buys: "the prices of nodes under Reserved Instances"}

func (a *accountReader) readReserved(ctx context.Context, r *reading) {
	list := &ec2.DescribeReservedInstancesOutput{}
	err := r.try(describeReserved, func() error {
		reply, err := a.options.Clients.EC2.DescribeReservedInstances(ctx, &ec2.DescribeReservedInstancesInput{Filters: filter("state", "active")})
		list = cmp.Or(reply, list)
		return err
	})
	if err != nil && !errors.Is(err, awsclient.ErrUnavailable) {
		return
	}
	var commitments []pricing.Commitment
	var refused []string
	for _, ri := range list.ReservedInstances {
		offer, plain := offerOf(string(ri.InstanceType), string(ri.ProductDescription))
		if !plain || cmp.Or(ri.InstanceTenancy, ec2types.TenancyDefault) != ec2types.TenancyDefault {
			continue
		}
		perHour, err := reservedRate(ri, a.book.Currency())
		if err != nil {
			refused = append(refused, fmt.Sprintf("%s for %s %v", aws.ToString(ri.ReservedInstancesId), offer.Type, err))
			continue
		}
		c := pricing.Commitment{
			ID: aws.ToString(ri.ReservedInstancesId), End: aws.ToTime(ri.End),
			Amount: float64(aws.ToInt32(ri.InstanceCount)), PerUnit: perHour, Units: map[pricing.Offer]float64{offer: 1},
		}
		if ri.Scope != ec2types.ScopeRegional {
			c.Zone = aws.ToString(ri.AvailabilityZone)
		} else if !offer.Windows {
			addOtherSizes(c.Units, offer.Type, a.options.Shapes)
		}
		commitments = append(commitments, c)
	}
	// Zonal ones are applied before regional ones, whose Zone is empty.
	slices.SortFunc(commitments, func(x, y pricing.Commitment) int {
		return cmp.Or(strings.Compare(y.Zone, x.Zone), strings.Compare(x.ID, y.ID))
	})
	a.book.Report("Reserved Instances", pricing.Refusal("Reserved Instances", refused)...)
	a.publish(func() { r.changed, a.reserved = changes(a.reserved, commitments), commitments })
}

// reservedRate is the hourly cost of one instance, with the advance payment spread over the term.
func reservedRate(ri ec2types.ReservedInstances, currency pricing.Currency) (float64, error) {
	if err := checkCurrency(string(ri.CurrencyCode), currency); err != nil {
		return 0, err
	}
	perHour := float64(aws.ToFloat32(ri.UsagePrice))
	if seconds := aws.ToInt64(ri.Duration); seconds > 0 {
		perHour += float64(aws.ToFloat32(ri.FixedPrice)) * 3600 / float64(seconds)
	}
	for _, charge := range ri.RecurringCharges {
		perHour += aws.ToFloat64(charge.Amount)
	}
	return perHour, pricing.CheckPrice(perHour, currency)
}

func checkCurrency(got string, want pricing.Currency) error {
	if got != string(want) {
		return fmt.Errorf("is in %.20q, while this region is priced in %s", got, want)
	}
	return nil
}

// fixedSize matches the families whose Reserved Instances cover only the size that was bought.
var fixedSize = regexp.MustCompile(`^(g[4-9]|gr|inf|p[5-9]|hpc7a|u7)`)

// addOtherSizes lets a regional Linux Reserved Instance cover its whole family, each size by its share.
func addOtherSizes(units map[pricing.Offer]float64, bought string, shapes []pricing.Shape) {
	family, _, _ := strings.Cut(bought, ".")
	if fixedSize.MatchString(family) {
		return
	}
	factors, prefix := map[string]float64{}, family+"."
	largest := 0.0
	for _, shape := range append([]pricing.Shape{{Type: bought}}, shapes...) {
		if size, ok := strings.CutPrefix(shape.Type, prefix); ok {
			factors[shape.Type] = sizeFactor(size)
			largest = max(largest, factors[shape.Type])
		}
	}
	if _, ok := factors[prefix+"metal"]; ok {
		factors[prefix+"metal"] = largest
	}
	for name, factor := range factors {
		if factor > 0 && factors[bought] > 0 {
			units[pricing.Offer{Type: name}] = factor / factors[bought]
		}
	}
}

var smallSizes = map[string]float64{"nano": 0.25, "micro": 0.5, "small": 1, "medium": 2, "large": 4, "xlarge": 8}

// sizeFactor is AWS's normalization factor for a size such as large, 12xlarge or metal-24xl, or zero if it has none.
func sizeFactor(size string) float64 {
	if factor, ok := smallSizes[size]; ok {
		return factor
	}
	multiple, _, _ := strings.Cut(strings.TrimPrefix(size, "metal-"), "xl")
	n, err := strconv.Atoi(multiple)
	if err != nil {
		return 0
	}
	return 8 * float64(n)
}
