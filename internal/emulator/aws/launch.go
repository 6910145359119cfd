package awsemu

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// offer is one way in which a group can launch an instance.
type offer struct {
	instanceType, imageID string
	weight                int
	// byAttributes is true for a type that instance requirements chose.
	byAttributes bool
	// premium is how many percent such a type may cost on demand above the cheapest.
	premium int32
	settings
}

// settings are a launch template version, or a launch configuration in the same form.
type settings struct {
	data          *ec2types.ResponseLaunchTemplateData
	template      ec2types.LaunchTemplateVersion
	configuration string
	// missing names the template or configuration if it does not exist.
	missing string
}

func (i *instance) launchedFrom(o offer) bool {
	return i.LaunchTemplateID == deref(o.template.LaunchTemplateId) && i.LaunchTemplateVersion == deref(o.template.VersionNumber) &&
		i.LaunchConfiguration == o.configuration
}

func (e *Emulator) baseSettings(g *group) settings {
	switch c := g.config; {
	case c.MixedInstancesPolicy != nil:
		return e.templateSettings(deref(c.MixedInstancesPolicy.LaunchTemplate).LaunchTemplateSpecification)
	case c.LaunchConfigurationName != nil:
		return e.configurationSettings(*c.LaunchConfigurationName)
	default:
		return e.templateSettings(c.LaunchTemplate)
	}
}

func (g *group) overrides() []astypes.LaunchTemplateOverrides {
	return deref(deref(g.config.MixedInstancesPolicy).LaunchTemplate).Overrides
}

// offers lists what the group may launch, in order of priority. There is always at least one.
func (e *Emulator) offers(g *group) (offers []offer) {
	base, overrides := e.baseSettings(g), g.overrides()
	if len(overrides) == 0 {
		overrides = []astypes.LaunchTemplateOverrides{{}}
	}
	for _, override := range overrides {
		o := offer{settings: base}
		if override.LaunchTemplateSpecification != nil {
			o.settings = e.templateSettings(override.LaunchTemplateSpecification)
		}
		o.imageID = e.resolveImage(cmp.Or(deref(override.ImageId), deref(o.data.ImageId)))
		weight, _ := strconv.Atoi(deref(override.WeightedCapacity)) // none means 1
		for _, name := range e.offeredBy(override, &o) {
			o.instanceType, o.weight = name, max(e.unitsOf(name, deref(g.config.DesiredCapacityType)), weight, 1)
			offers = append(offers, o)
		}
	}
	return offers
}

// offeredBy lists the types of one override. Requirements that nothing meets give one nameless type, which fails.
func (e *Emulator) offeredBy(override astypes.LaunchTemplateOverrides, o *offer) []string {
	var requirements ec2types.InstanceRequirementsRequest
	switch {
	case override.InstanceType != nil:
		return []string{*override.InstanceType}
	case override.InstanceRequirements != nil:
		requirements = convert[ec2types.InstanceRequirementsRequest](override.InstanceRequirements)
	case o.data.InstanceRequirements != nil:
		requirements = convert[ec2types.InstanceRequirementsRequest](o.data.InstanceRequirements)
	default:
		return []string{string(o.data.InstanceType)}
	}
	o.byAttributes, o.premium = true, *cmp.Or(requirements.OnDemandMaxPricePercentageOverLowestPrice, new(int32(20)))
	arch := ec2types.ArchitectureType(deref(e.image(o.imageID)).Architecture)
	if names := e.typesMeeting(&requirements, []ec2types.ArchitectureType{arch}); len(names) > 0 {
		return names
	}
	return []string{""}
}

// unitsOf is the weight that a desired capacity type gives an instance type, or zero.
func (e *Emulator) unitsOf(instanceType, capacityType string) int {
	switch info := e.types[instanceType]; {
	case info != nil && capacityType == "vcpu":
		return int(vCPUs(info))
	case info != nil && capacityType == "memory-mib":
		return int(memoryMiB(info))
	}
	return 0
}

type share struct {
	market Market
	units  int
}

// shares splits a capacity between the markets. Fractions go to on-demand.
func (e *Emulator) shares(g *group, units int) []share {
	if g.config.MixedInstancesPolicy == nil {
		market := Market(deref(e.baseSettings(g).data.InstanceMarketOptions).MarketType)
		return []share{{cmp.Or(market, OnDemand), units}}
	}
	base, percent := g.onDemandPolicy()
	spot := max(units-base, 0) * (100 - percent) / 100
	return []share{{OnDemand, units - spot}, {Spot, spot}}
}

func (g *group) distribution() astypes.InstancesDistribution {
	return deref(deref(g.config.MixedInstancesPolicy).InstancesDistribution)
}

func (g *group) onDemandPolicy() (base, percent int) {
	d := g.distribution()
	return int(deref(d.OnDemandBaseCapacity)), int(*cmp.Or(d.OnDemandPercentageAboveBaseCapacity, new(int32(100))))
}

// ranked orders the group's offers as its allocation strategy tries them.
func (e *Emulator) ranked(g *group, zone string, market Market) []offer {
	offers, d := e.offers(g), g.distribution()
	strategy := deref(d.OnDemandAllocationStrategy)
	if market == Spot {
		strategy = cmp.Or(deref(d.SpotAllocationStrategy), "lowest-price")
	} else if offers[0].byAttributes {
		strategy = "lowest-price"
	}

	// Spot strategies spread over pools, by a depth that nobody can see. Taking turns stands in for that.
	spread := 1
	switch strategy {
	case "lowest-price", "price-capacity-optimized":
		unitPrice := func(o offer) float64 { return e.price(Pool{o.instanceType, zone, market}) / float64(o.weight) }
		slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(unitPrice(a), unitPrice(b)) })
		if market == Spot {
			spread = min(int(cmp.Or(deref(d.SpotInstancePools), 2)), len(offers))
		} else {
			cheapest := unitPrice(offers[0])
			offers = slices.DeleteFunc(offers, func(o offer) bool { return o.byAttributes && unitPrice(o) > cheapest*(1+float64(o.premium)/100) })
		}
	case "capacity-optimized":
		spread = len(offers)
	}
	slices.SortStableFunc(offers[:spread], func(a, b offer) int {
		return cmp.Compare(g.units(Pool{a.instanceType, zone, market}), g.units(Pool{b.instanceType, zone, market}))
	})
	return offers
}

// launch tries each of the group's types in one zone, and records the outcome as an activity.
func (e *Emulator) launch(g *group, zone string, market Market, reason string) (*instance, []*launchError) {
	var failures []*launchError
	for _, o := range e.ranked(g, zone, market) {
		pool := Pool{o.instanceType, zone, market}
		if failure := e.obtain(g, o, pool); failure != nil {
			failures = append(failures, failure)
			continue
		}
		i := e.create(g, o, pool)
		i.activity = e.begin(g, "Launching a new EC2 instance: "+i.ID, reason, zone, astypes.ScalingActivityStatusCodePreInService)
		e.enter(i, astypes.LifecycleStatePending, e.options.Timing.Pending)
		return i, nil
	}
	status, message := failures[0].outcome(g.config.MixedInstancesPolicy != nil)
	e.finish(e.begin(g, "Launching a new EC2 instance.  Status Reason: "+message, reason, zone, status), status, message)
	return nil, failures
}

func (e *Emulator) create(g *group, o offer, pool Pool) *instance {
	id, image := e.newID("i"), deref(e.image(o.imageID))
	userData, _ := base64.StdEncoding.DecodeString(deref(o.data.UserData)) // what is not base64 boots as nothing
	i := &instance{group: g, Instance: Instance{
		ID: id, ProviderID: "aws:///" + pool.Zone + "/" + id, Group: g.name,
		Type: pool.Type, Zone: pool.Zone, ZoneID: ZoneID(pool.Zone), Market: pool.Market,
		Weight: o.weight, Protected: deref(g.config.NewInstancesProtectedFromScaleIn), LaunchedAt: e.now,
		ImageID: o.imageID, ImageName: deref(image.Name), Arch: "amd64", Windows: image.Platform != "",
		UserData: string(userData), Disks: disks(image, o.data), Tags: instanceTags(g, o),
		LaunchTemplateID: deref(o.template.LaunchTemplateId), LaunchTemplateName: deref(o.template.LaunchTemplateName),
		LaunchTemplateVersion: deref(o.template.VersionNumber), LaunchConfiguration: o.configuration,
	}}
	if info := e.types[pool.Type]; info != nil {
		options := deref(o.data.CpuOptions)
		i.CPUs = cmp.Or(int64(deref(options.CoreCount)*deref(options.ThreadsPerCore)), vCPUs(info))
		if supports(info, "arm64") {
			i.Arch = "arm64"
		}
	}
	for _, device := range o.data.NetworkInterfaces {
		if kind := deref(device.InterfaceType); kind == "efa" || kind == "efa-only" {
			i.EFAs++
		}
	}
	g.instances = append(g.instances, i)
	e.instances = append(e.instances, i)
	e.byID[id] = i
	return i
}

func disks(image ec2types.Image, data *ec2types.ResponseLaunchTemplateData) map[string]int64 {
	sizes := map[string]int64{}
	for _, m := range image.BlockDeviceMappings {
		if size := deref(m.Ebs).VolumeSize; size != nil {
			sizes[deref(m.DeviceName)] = int64(*size)
		}
	}
	for _, m := range data.BlockDeviceMappings {
		if size := deref(m.Ebs).VolumeSize; size != nil {
			sizes[deref(m.DeviceName)] = int64(*size)
		} else if m.NoDevice != nil {
			delete(sizes, deref(m.DeviceName))
		}
	}
	return sizes
}

func instanceTags(g *group, o offer) map[string]string {
	tags := map[string]string{"aws:autoscaling:groupName": g.name}
	if id := o.template.LaunchTemplateId; id != nil {
		tags["aws:ec2launchtemplate:id"] = *id
		tags["aws:ec2launchtemplate:version"] = strconv.FormatInt(*o.template.VersionNumber, 10)
	}
	for _, specification := range o.data.TagSpecifications {
		if specification.ResourceType == ec2types.ResourceTypeInstance {
			for _, tag := range specification.Tags {
				tags[deref(tag.Key)] = deref(tag.Value)
			}
		}
	}
	for _, tag := range g.config.Tags {
		if deref(tag.PropagateAtLaunch) {
			tags[deref(tag.Key)] = deref(tag.Value)
		}
	}
	return tags
}
