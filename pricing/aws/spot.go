package awsprice

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var describeSpotPrices = awsclient.Action{Name: "ec2:DescribeSpotPriceHistory", Buys: "spot prices for each type and zone"}

const spotInterval = 15 * time.Minute

func (s *Source) spotJobs() []job {
	var jobs []job
	for _, windows := range systems(s.book.Needs()) {
		name := systemName(windows) + " spot prices"
		jobs = append(jobs, job{name: name, every: spotInterval, run: func(ctx context.Context, r *reading) {
			sheet := newSheet(name, pricing.Spot, s.book.Currency())
			s.update(r, sheet, r.try(describeSpotPrices, func() error { return s.readSpot(ctx, r, sheet, windows) }))
		}})
	}
	return jobs
}

func (s *Source) readSpot(ctx context.Context, r *reading, sheet *pricing.Sheet, windows bool) error {
	// A history that starts now holds the last change of each pool, however long ago that was.
	input := ec2.DescribeSpotPriceHistoryInput{
		StartTime: aws.Time(time.Now()), MaxResults: aws.Int32(1000),
		ProductDescriptions: []string{platformName(windows), platformName(windows) + vpcSuffix},
	}
	type change struct {
		at    time.Time
		price string
	}
	newest := map[pricing.Key]change{}
	err := r.pages(func(token *string) (*string, error) {
		input.NextToken = token
		page, err := s.options.Clients.EC2.DescribeSpotPriceHistory(ctx, &input)
		if err != nil {
			return nil, err
		}
		for _, row := range page.SpotPriceHistory {
			pool := pricing.Pool{Type: string(row.InstanceType), Zone: aws.ToString(row.AvailabilityZone), Market: pricing.Spot}
			key, at := pricing.Key{Pool: pool, Windows: windows}, aws.ToTime(row.Timestamp)
			if old, ok := newest[key]; !ok || at.After(old.at) {
				newest[key] = change{at: at, price: aws.ToString(row.SpotPrice)}
			}
		}
		return page.NextToken, nil
	})
	for key, c := range newest {
		if perHour, err := parseAmount(c.price); err != nil {
			sheet.Refused = append(sheet.Refused, fmt.Sprintf("%s %v", key, err))
		} else {
			sheet.Prices[key] = perHour
		}
	}
	return err
}

// vpcSuffix follows a platform's name in accounts that date from EC2-Classic.
const vpcSuffix = " (Amazon VPC)"

// platformName is EC2's name for an operating system that has no further licence.
func platformName(windows bool) string {
	if windows {
		return "Windows"
	}
	return "Linux/UNIX"
}

// offerOf is false for a platform with further licences, such as Red Hat or SQL Server.
func offerOf(instanceType, platform string) (pricing.Offer, bool) {
	platform = strings.TrimSuffix(platform, vpcSuffix)
	windows := platform == platformName(true)
	return pricing.Offer{Type: instanceType, Windows: windows}, platform == platformName(windows)
}
