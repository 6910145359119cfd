// Package ec2failure reads the words in which EC2 refuses a launch, whichever service passes them on.
package ec2failure

import (
	"regexp"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// AWS gives a failed launch no error code of its own, only a message that sometimes quotes one.
var (
	soldOutText = regexp.MustCompile(
		`(?i)InsufficientInstanceCapacity|UnfulfillableCapacity|no Spot capacity|do not have sufficient \S+ capacity|Unable to fulfill capacity|Insufficient capacity`)
	// The rest of a pool's customers may still find capacity after one of these.
	ownCapacityText = regexp.MustCompile(
		`(?i)SpotMaxPriceTooLow|Spot request price|ReservationCapacityExceeded|requested reservation does not have|is not active yet`)
	quotaText = regexp.MustCompile(
		`(?i)VcpuLimitExceeded|InstanceLimitExceeded|VolumeLimitExceeded|MaxSpotInstanceCountExceeded|vCPU limit|Max spot instance count|are already running|quota`)
	subnetText = regexp.MustCompile(`(?i)InsufficientFreeAddressesInSubnet|not enough free addresses`)

	namedPool = regexp.MustCompile(`sufficient (\S+) capacity in the Availability Zone you requested \(([^)]+)\)`)
	spotText  = regexp.MustCompile(`(?i)Could not launch Spot|Spot capacity`)
)

// Class says what kind of failure a message reports.
func Class(message string) manager.FailureClass {
	switch {
	case soldOutText.MatchString(message), ownCapacityText.MatchString(message):
		return manager.Capacity
	case quotaText.MatchString(message):
		return manager.Quota
	case subnetText.MatchString(message):
		return manager.Subnet
	default:
		return manager.Configuration
	}
}

// SoldOut reports whether a message shows a pool to be empty for everybody, and adds to where what it says about
// that pool.
func SoldOut(message string, where pricing.Pool) (pricing.Pool, bool) {
	if named := namedPool.FindStringSubmatch(message); named != nil {
		where.Type, where.Zone = named[1], named[2]
	}
	if where.Market == "" && spotText.MatchString(message) {
		where.Market = pricing.Spot
	}
	return where, soldOutText.MatchString(message)
}
