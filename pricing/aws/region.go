package awsprice

import (
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// partition is what the regions of one AWS partition have in common.
type partition struct {
	prefix   string
	currency pricing.Currency
	// standIn is the region whose built-in table serves those without one.
	standIn string
	// apiRegion serves the Pricing API. It is empty where the partition has no such endpoint.
	apiRegion string
}

// partitions is searched in order, by the start of a region's name. The commercial partition has three endpoints
// with the same prices, so each region uses a near one.
var partitions = []partition{
	{"cn-", pricing.CNY, "cn-north-1", "cn-northwest-1"},
	{"us-gov-", pricing.USD, "us-gov-west-1", ""},
	{"eusc-", "EUR", "us-east-1", "eusc-de-east-1"},
	{"us-iso-", pricing.USD, "us-gov-west-1", "us-iso-east-1"},
	{"us-isob-", pricing.USD, "us-gov-west-1", "us-isob-east-1"},
	{"us-isof-", pricing.USD, "us-gov-west-1", "us-isof-south-1"},
	{"eu-isoe-", pricing.USD, "us-gov-west-1", "eu-isoe-west-1"},
	{"eu-", pricing.USD, "us-east-1", "eu-central-1"},
	{"ap-", pricing.USD, "us-east-1", "ap-south-1"},
	{"", pricing.USD, "us-east-1", "us-east-1"},
}

func partitionOf(region string) partition {
	i := 0
	for !strings.HasPrefix(region, partitions[i].prefix) {
		i++
	}
	return partitions[i]
}

// locationOf gives the zone group of a Local Zone or Wavelength Zone, such as us-west-2-lax-1 for
// us-west-2-lax-1a, and nothing for the region's own zones.
func locationOf(region, zone string) string {
	if rest, ok := strings.CutPrefix(zone, region); !ok || !strings.HasPrefix(rest, "-") {
		return ""
	}
	return strings.TrimRight(zone, "abcdefghijklmnopqrstuvwxyz")
}
