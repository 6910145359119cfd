package awsemu

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const subnetPrefix = "subnet-0000000000000000"

func init() { handle("ec2:DescribeSubnets", (*Emulator).describeSubnets) }

// SubnetID returns the ID of the subnet that the account has in a zone.
func SubnetID(zone string) string { return subnetPrefix + zone[len(zone)-1:] }

// SubnetZone is the inverse of SubnetID.
func (e *Emulator) SubnetZone(id string) string {
	return e.options.Region + strings.TrimPrefix(id, subnetPrefix)
}

func (e *Emulator) describeSubnets(in *ec2.DescribeSubnetsInput) (*ec2.DescribeSubnetsOutput, error) {
	var subnets []ec2types.Subnet
	for _, letter := range zoneLetters {
		zone := e.options.Region + string(letter)
		subnets = append(subnets, ec2types.Subnet{SubnetId: new(SubnetID(zone)), AvailabilityZone: &zone, AvailabilityZoneId: new(ZoneID(zone))})
	}
	subnets, err := filtered(subnets, in.Filters, func(s ec2types.Subnet) (bool, attributes) {
		return selects(in.SubnetIds, *s.SubnetId), attributes{"subnet-id": *s.SubnetId, "availability-zone": *s.AvailabilityZone}
	})
	return &ec2.DescribeSubnetsOutput{Subnets: subnets}, err
}
