package describe

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// launch is what matters in a launch template version or a launch configuration.
type launch struct {
	// version is zero for a launch configuration.
	version      int64
	instanceType string
	requirements *ec2types.InstanceRequirements
	imageID      string
	// aliased is true when the template names its image by a Systems Manager parameter.
	aliased        bool
	boot           userdata.Settings
	disks          disks
	cores, threads int64
	efas           int64
	market         pricing.Market
	reservations   pricing.Reservations
}

// templateVersion names a version of a launch template, by number or as $Latest or $Default.
type templateVersion struct {
	// template is an ID, or a name if byName is set.
	template string
	byName   bool
	version  string
}

func versionOf(spec *astypes.LaunchTemplateSpecification) templateVersion {
	if spec == nil {
		return templateVersion{}
	}
	id := aws.ToString(spec.LaunchTemplateId)
	return templateVersion{
		template: cmp.Or(id, aws.ToString(spec.LaunchTemplateName)),
		byName:   id == "",
		version:  cmp.Or(aws.ToString(spec.Version), "$Default"),
	}
}

// number is zero for a version that moves.
func (v templateVersion) number() int64 {
	n, _ := strconv.ParseInt(v.version, 10, 64)
	return n
}

func (v templateVersion) String() string {
	return fmt.Sprintf("launch template %s, version %s", v.template, v.version)
}

const aliasPrefix = "resolve:ssm:"

func (r reader) template(ctx context.Context, key templateVersion) (answer[launch], error) {
	version, err := r.templateVersion(ctx, key, false)
	if err != nil {
		return answer[launch]{}, err
	}
	a := answer[launch]{value: r.fromTemplate(version), lifetime: lasting}
	if key.number() == 0 || a.value.aliased {
		a.lifetime = moving
	}
	if !a.value.aliased {
		return a, nil
	}

	// Resolving takes ssm:GetParameters, which few roles have, so it is asked for only where needed. A refusal
	// leaves the image unknown.
	a.extraCalls = 1
	key.version = strconv.FormatInt(a.value.version, 10)
	switch resolved, err := r.templateVersion(ctx, key, true); {
	case err == nil:
		a.value.imageID = r.fromTemplate(resolved).imageID
	case judge(err) == undecided:
		return a, err
	}
	return a, nil
}

func (r reader) templateVersion(ctx context.Context, key templateVersion, resolve bool) (ec2types.LaunchTemplateVersion, error) {
	input := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &key.template, Versions: []string{key.version}}
	if key.byName {
		input.LaunchTemplateId, input.LaunchTemplateName = nil, &key.template
	}
	if resolve {
		input.ResolveAlias = &resolve
	}
	out, err := r.EC2.DescribeLaunchTemplateVersions(ctx, input)
	if err != nil {
		return ec2types.LaunchTemplateVersion{}, err
	}
	if len(out.LaunchTemplateVersions) == 0 {
		return ec2types.LaunchTemplateVersion{}, errNotFound
	}
	return out.LaunchTemplateVersions[0], nil
}

func (r reader) fromTemplate(version ec2types.LaunchTemplateVersion) launch {
	data := orZero(version.LaunchTemplateData)
	l := launch{
		version:      aws.ToInt64(version.VersionNumber),
		instanceType: string(data.InstanceType),
		requirements: data.InstanceRequirements,
		boot:         r.boots.parse(aws.ToString(data.UserData)),
		disks:        disks{},
		cores:        int64(aws.ToInt32(orZero(data.CpuOptions).CoreCount)),
		threads:      int64(aws.ToInt32(orZero(data.CpuOptions).ThreadsPerCore)),
	}
	if l.aliased = strings.HasPrefix(aws.ToString(data.ImageId), aliasPrefix); !l.aliased {
		l.imageID = aws.ToString(data.ImageId)
	}
	for _, mapping := range data.BlockDeviceMappings {
		ebs := orZero(mapping.Ebs)
		l.disks.set(mapping.DeviceName, mapping.Ebs != nil, string(ebs.VolumeType), ebs.VolumeSize, ebs.Iops, ebs.Throughput)
	}
	for _, nic := range data.NetworkInterfaces {
		if kind := aws.ToString(nic.InterfaceType); kind == "efa" || kind == "efa-only" {
			l.efas++
		}
	}
	switch orZero(data.InstanceMarketOptions).MarketType {
	case ec2types.MarketTypeSpot:
		l.market = pricing.Spot
	case ec2types.MarketTypeCapacityBlock:
		l.market = pricing.CapacityBlock
	}
	reservation := orZero(data.CapacityReservationSpecification)
	target := orZero(reservation.CapacityReservationTarget)
	l.reservations.Never = reservation.CapacityReservationPreference == ec2types.CapacityReservationPreferenceNone
	if id := cmp.Or(aws.ToString(target.CapacityReservationId), aws.ToString(target.CapacityReservationResourceGroupArn)); id != "" {
		l.reservations.IDs = []string{id}
	}
	return l
}

func (r reader) configurations(ctx context.Context, names []string) (map[string]answer[launch], error) {
	found := map[string]answer[launch]{}
	pages := autoscaling.NewDescribeLaunchConfigurationsPaginator(r.AutoScaling,
		&autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: names})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, c := range page.LaunchConfigurations {
			// A configuration cannot be edited, but a new one can take the name of one that was deleted.
			found[aws.ToString(c.LaunchConfigurationName)] = answer[launch]{value: r.fromConfiguration(c), lifetime: moving}
		}
	}
	return found, nil
}

func (r reader) fromConfiguration(c astypes.LaunchConfiguration) launch {
	l := launch{
		instanceType: aws.ToString(c.InstanceType),
		imageID:      aws.ToString(c.ImageId),
		boot:         r.boots.parse(aws.ToString(c.UserData)),
		disks:        disks{},
	}
	if aws.ToString(c.SpotPrice) != "" {
		l.market = pricing.Spot
	}
	for _, mapping := range c.BlockDeviceMappings {
		ebs := orZero(mapping.Ebs)
		l.disks.set(mapping.DeviceName, mapping.Ebs != nil && !aws.ToBool(mapping.NoDevice),
			aws.ToString(ebs.VolumeType), ebs.VolumeSize, ebs.Iops, ebs.Throughput)
	}
	return l
}

// cpus is the count that the CPU options leave, or zero where there are none. EC2 requires both options.
func (l launch) cpus(m templates.Machine) int64 {
	return min(l.cores*l.threads, m.CPUs)
}
