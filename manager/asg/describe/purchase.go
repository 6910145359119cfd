package describe

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// strategies translates allocation strategies. One that is missing, such as capacity-optimized, ignores price.
var strategies = map[string]pricing.Strategy{
	"prioritized":              pricing.Ranked,
	"lowest-price":             pricing.Cheapest,
	"price-capacity-optimized": pricing.CheapAndDeep,
}

func strategy(name *string, byDefault pricing.Strategy) pricing.Strategy {
	if aws.ToString(name) == "" {
		return byDefault
	}
	return cmp.Or(strategies[*name], pricing.AnyType)
}

// basePurchase takes what does not vary by type, such as volumes, from the best ranked option.
func basePurchase(first option, spec *templates.Spec) *pricing.Purchase {
	p := &pricing.Purchase{
		Windows:          cmp.Or(first.image.Family, first.launch.boot.Family) == userdata.Windows,
		OnDemandStrategy: pricing.Ranked,
		SpotStrategy:     pricing.Ranked,
		Volumes:          first.disks.volumes(),
	}
	for _, zone := range spec.Zones {
		p.Zones = append(p.Zones, zone.Name)
	}
	listed := map[string]bool{}
	for _, c := range spec.Candidates {
		if !listed[c.Machine.Name] {
			listed[c.Machine.Name] = true
			p.Types = append(p.Types, catalogue.Shape(c.Machine))
		}
	}
	return p
}

func (b *draft) purchase(options []option, spec *templates.Spec) *pricing.Purchase {
	first := options[0]
	p := basePurchase(first, spec)
	p.Reservations = b.reservations(first.launch)
	for _, c := range spec.Candidates {
		if weight := b.weight(options, c.Machine); weight > 0 {
			if p.Weights == nil {
				p.Weights = map[string]float64{}
			}
			p.Weights[c.Machine.Name] = weight
		}
	}

	switch cmp.Or(first.launch.market, b.nodegroup.market) {
	case pricing.Spot:
		p.SpotPercent = 100
	case pricing.CapacityBlock:
		p.CapacityBlock = true
	}
	if first.attributed {
		p.OnDemandStrategy, p.SpotStrategy = pricing.Cheapest, pricing.Cheapest
	}
	if b.MixedInstancesPolicy != nil {
		distribute(p, orZero(b.MixedInstancesPolicy.InstancesDistribution))
	}
	return p
}

func distribute(p *pricing.Purchase, d astypes.InstancesDistribution) {
	p.OnDemandBase = int(aws.ToInt32(d.OnDemandBaseCapacity))
	if d.OnDemandPercentageAboveBaseCapacity != nil {
		p.SpotPercent = 100 - int(*d.OnDemandPercentageAboveBaseCapacity)
	}
	p.OnDemandStrategy = strategy(d.OnDemandAllocationStrategy, p.OnDemandStrategy)
	if p.SpotStrategy = strategy(d.SpotAllocationStrategy, pricing.Cheapest); p.SpotStrategy == pricing.Cheapest {
		p.SpotPools = int(cmp.Or(aws.ToInt32(d.SpotInstancePools), 2))
	}
	var targets []astypes.TargetCapacityType
	for _, segment := range d.DistributionSegments {
		targets = append(targets, segment.TargetCapacityTypes...)
	}
	// A group that can fall back on other capacity is priced as that.
	if slices.Equal(slices.Compact(targets), []astypes.TargetCapacityType{astypes.TargetCapacityTypeCapacityBlock}) {
		p.CapacityBlock = true
	}
}

// weight is the machine's size in the group's capacity units, or zero where those are machines.
func (b *draft) weight(options []option, m templates.Machine) float64 {
	switch aws.ToString(b.DesiredCapacityType) {
	case "vcpu":
		return float64(m.CPUs)
	case "memory-mib":
		return float64(m.MemoryMiB)
	}
	for _, o := range options {
		if o.weight > 0 && slices.Contains(o.types, m.Name) {
			return o.weight
		}
	}
	return 0
}

// reservations lets the group's setting win over the template's. A resource group's ARN stands in for its
// reservations, which cannot be listed. It matches no ID, so no discount is counted on.
func (b *draft) reservations(l launch) pricing.Reservations {
	own := orZero(b.CapacityReservationSpecification)
	target := orZero(own.CapacityReservationTarget)
	ids := slices.Concat(target.CapacityReservationIds, target.CapacityReservationResourceGroupArns)
	switch preference := own.CapacityReservationPreference; {
	case preference == astypes.CapacityReservationPreferenceNone:
		return pricing.Reservations{Never: true}
	case len(ids) > 0:
		return pricing.Reservations{IDs: ids}
	case preference == "" || preference == astypes.CapacityReservationPreferenceDefault:
		return l.reservations
	}
	return pricing.Reservations{IDs: l.reservations.IDs}
}
