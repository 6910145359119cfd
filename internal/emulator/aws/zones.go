package awsemu

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const zoneLetters = "abcdef"

var (
	zoneName = regexp.MustCompile(`^([a-z-]+-\d+)([a-z])$`)
	compass  = strings.NewReplacer("north", "n", "south", "s", "east", "e", "west", "w", "central", "c", "gov", "g", "-", "")
)

func init() { handle("ec2:DescribeAvailabilityZones", (*Emulator).describeAvailabilityZones) }

// ZoneID returns a zone's ID in the emulated account. As in real accounts, zone a is not az1: us-east-1a is use1-az2.
func ZoneID(zone string) string {
	parts := zoneName.FindStringSubmatch(zone)
	if parts == nil {
		return zone + "-az1"
	}
	return fmt.Sprintf("%s-az%d", compass.Replace(parts[1]), int(parts[2][0]-'a'+1)%len(zoneLetters)+1)
}

func (e *Emulator) describeAvailabilityZones(in *ec2.DescribeAvailabilityZonesInput) (*ec2.DescribeAvailabilityZonesOutput, error) {
	var zones []ec2types.AvailabilityZone
	known := map[string]bool{}
	for _, letter := range zoneLetters {
		name := e.options.Region + string(letter)
		known[name] = true
		zones = append(zones, ec2types.AvailabilityZone{
			ZoneName: &name, ZoneId: new(ZoneID(name)), ZoneType: new("availability-zone"), State: ec2types.AvailabilityZoneStateAvailable,
			RegionName: &e.options.Region, NetworkBorderGroup: &e.options.Region, OptInStatus: ec2types.AvailabilityZoneOptInStatusOptInNotRequired,
		})
	}
	for _, name := range in.ZoneNames {
		if !known[name] {
			return nil, refuse("InvalidParameterValue", "Invalid availability zone: [%s]", name)
		}
	}
	zones, err := filtered(zones, in.Filters, func(z ec2types.AvailabilityZone) (bool, attributes) {
		return selects(in.ZoneNames, *z.ZoneName) && selects(in.ZoneIds, *z.ZoneId), attributes{
			"zone-name": *z.ZoneName, "zone-id": *z.ZoneId, "zone-type": *z.ZoneType, "region-name": *z.RegionName,
			"state": string(z.State), "opt-in-status": string(z.OptInStatus),
		}
	})
	return &ec2.DescribeAvailabilityZonesOutput{AvailabilityZones: zones}, err
}
