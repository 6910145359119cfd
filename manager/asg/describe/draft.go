package describe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// draft is one group's description in the making.
type draft struct {
	subject
	d         *Describer
	nodegroup nodegroup
	lineage   lineage
	findings  []finding.Finding
	// incomplete is set while an answer is awaited that could change the template, by a taint for instance.
	incomplete bool
}

// option is one way in which the group launches: an override of a mixed policy, or else its only way.
type option struct {
	launch launch
	image  templates.Image
	disks  disks
	// types is empty when they cannot be read.
	types []string
	// weight is zero for a group without weights.
	weight     float64
	attributed bool
}

// describe works from the caches alone.
func (d *Describer) describe(s subject) Description {
	b := &draft{subject: s, d: d}
	name, managed := nodegroupOf(s.tags)
	if managed {
		e := d.caches.nodegroups.get(name, s.news)
		b.nodegroup = need(b, e, name.String, finding.Warning)
		managed = e.known || e.denied()
	}
	options := b.options()
	b.guessTypes(options)
	spec := &templates.Spec{
		Group:      s.name,
		Region:     d.opts.Clients.Region,
		Zones:      b.zones(),
		Candidates: b.candidates(options),
		Tags:       s.tags,
		Revision:   b.lineage.revision(),
	}

	described := Description{current: b.lineage}
	if len(spec.Candidates) > 0 {
		described.Purchase = b.purchase(options, spec)
		if managed {
			b.nodegroup.apply(name.name, spec, described.Purchase)
		}
		if !b.incomplete {
			described.Spec = spec
		}
	}
	described.Findings = finding.Sorted(b.findings)
	return described
}

func (b *draft) options() []option {
	policy := orZero(orZero(b.MixedInstancesPolicy).LaunchTemplate)
	template := cmp.Or(policy.LaunchTemplateSpecification, b.LaunchTemplate)
	overrides := policy.Overrides
	if len(overrides) == 0 {
		overrides = make([]astypes.LaunchTemplateOverrides, 1)
	}
	options := make([]option, len(overrides))
	for i, override := range overrides {
		options[i] = b.option(b.launch(cmp.Or(override.LaunchTemplateSpecification, template)), override)
	}
	return options
}

func (b *draft) launch(template *astypes.LaunchTemplateSpecification) launch {
	if template == nil {
		name := aws.ToString(b.LaunchConfigurationName)
		if b.lineage.configuration = name; name == "" {
			return launch{}
		}
		return need(b, b.d.caches.configurations.get(name, b.news), func() string { return "launch configuration " + name }, finding.Error)
	}
	key := versionOf(template)
	l := need(b, b.d.caches.templates.get(key, b.news), key.String, finding.Error)
	if l.version != 0 {
		key.version = strconv.FormatInt(l.version, 10)
	}
	b.lineage.templates = append(b.lineage.templates, key)
	return l
}

func (b *draft) option(l launch, override astypes.LaunchTemplateOverrides) option {
	id := cmp.Or(aws.ToString(override.ImageId), l.imageID)
	if strings.HasPrefix(id, aliasPrefix) {
		id = ""
	}
	var img image
	if id != "" {
		img = need(b, b.d.caches.images.get(id, quiet), func() string { return "image " + id }, finding.Warning)
	} else if l.aliased {
		b.report(CodeUnreadable, finding.Warning, "the Systems Manager parameter that names the image cannot be resolved",
			"check that the parameter exists, and allow ssm:GetParameters on it in the autoscaler's IAM policy")
	}
	told := b.nodegroup.image
	o := option{launch: l, image: templates.Image{
		ID:              id,
		Family:          cmp.Or(img.Family, told.Family),
		RootDevice:      img.RootDevice,
		WindowsBuild:    cmp.Or(img.WindowsBuild, told.WindowsBuild),
		KubernetesMinor: cmp.Or(img.KubernetesMinor, told.KubernetesMinor),
	}}
	if o.image.RootDevice == "" && o.image.Family != userdata.Unknown {
		o.image.RootDevice = usualRoot(o.image.Family)
	}
	o.disks = l.disks.over(b.nodegroup.disks(o.image).over(img.disks))
	o.weight, _ = strconv.ParseFloat(aws.ToString(override.WeightedCapacity), 64)

	named, requirements := aws.ToString(override.InstanceType), encodeRequirements(override.InstanceRequirements)
	if named == "" && requirements == "" {
		named, requirements = l.instanceType, encodeRequirements(l.requirements)
	}
	switch o.attributed = named == "" && requirements != ""; {
	case named != "":
		o.types = []string{named}
	case o.attributed && (id == "" || !b.d.caches.images.get(id, quiet).awaited()):
		o.types = b.matches(requirementsQuery{requirements, img.architecture, img.virtualization})
	}
	b.lineage.types = append(b.lineage.types, named)
	b.lineage.images = append(b.lineage.images, id)
	b.lineage.requirements = append(b.lineage.requirements, requirements)
	return o
}

func usualRoot(family userdata.Family) string {
	if family == userdata.Windows {
		return "/dev/sda1"
	}
	return "/dev/xvda"
}

func (b *draft) matches(query requirementsQuery) []string {
	e := b.d.caches.matches.get(query, quiet)
	if e.known && len(e.value) == 0 {
		b.report(CodeUnknownType, finding.Error, "no instance type meets the group's instance requirements",
			"loosen them, and check that they suit the image's architecture")
	}
	return need(b, e, func() string { return "the list of types that meet the instance requirements" }, finding.Error)
}

// guessTypes fills in for launch settings that the role may not read.
func (b *draft) guessTypes(options []option) {
	if slices.ContainsFunc(options, func(o option) bool { return len(o.types) > 0 }) || b.incomplete {
		return
	}
	var current, outdated []string
	for _, instance := range b.Instances {
		switch name := aws.ToString(instance.InstanceType); {
		case name == "":
		case b.lineage.excludes(instance):
			outdated = append(outdated, name)
		default:
			current = append(current, name)
		}
	}
	if options[0].attributed && len(current) > 0 {
		current = append(current, b.memory.types...) // any type that has come may come again
	}
	if len(current) == 0 && len(b.memory.types) == 0 {
		current = outdated
	}
	if len(current) > 0 {
		slices.Sort(current)
		b.memory.types = slices.Clone(slices.Compact(current))
	}

	const typeTag = tags.LabelPrefix + apiv1.LabelInstanceTypeStable
	switch tagged := cmp.Or(b.tags[typeTag], b.tags[tags.LabelPrefix+apiv1.LabelInstanceType]); {
	case len(b.nodegroup.types) > 0:
		options[0].types = b.nodegroup.types
	case len(b.memory.types) > 0 && (tagged == "" || len(b.Instances) > 0):
		options[0].types = b.memory.types
	case tagged != "":
		options[0].types = []string{tagged}
	case !slices.ContainsFunc(b.findings, func(f finding.Finding) bool { return f.Severity == finding.Error }):
		b.report(CodeUnknownType, finding.Error, "the group's instance type is unknown, so it cannot grow from zero",
			"name a type in its launch settings and let the autoscaler's role read them, or tag the group with "+typeTag)
	}
}

func (b *draft) candidates(options []option) []templates.Candidate {
	var candidates []templates.Candidate
	var unknown []string
	for _, o := range options {
		sizes := o.disks.sizes()
		for _, name := range o.types {
			machine, ok := b.machine(name)
			if !ok {
				unknown = append(unknown, name)
				continue
			}
			candidates = append(candidates, templates.Candidate{
				Machine: machine, Image: o.image, Boot: o.launch.boot, Disks: sizes,
				CPUs: o.launch.cpus(machine), EFAs: o.launch.efas,
			})
		}
	}
	if len(unknown) > 0 {
		severity := finding.Warning
		if len(candidates) == 0 {
			severity = finding.Error
		}
		b.report(CodeUnknownType, severity, "the instance catalogue lacks "+strings.Join(unknown, ", ")+", which the template leaves out",
			"check the spelling, allow ec2:DescribeInstanceTypes, and do not set --aws-use-static-instance-list")
	}
	return candidates
}

func (b *draft) machine(name string) (templates.Machine, bool) {
	builtin, ok := catalogue.Builtin().Lookup(name)
	if b.d.opts.StaticCatalogue {
		return builtin, ok
	}
	e := b.d.caches.machines.get(name, quiet)
	if e.known {
		return e.value, true
	}
	b.incomplete = b.incomplete || !ok && e.awaited()
	return builtin, ok
}

func (b *draft) zones() []templates.Zone {
	zones := make([]templates.Zone, len(b.AvailabilityZones))
	for i, name := range slices.Sorted(slices.Values(b.AvailabilityZones)) {
		zones[i] = templates.Zone{Name: name, ID: b.d.zoneIDs[name]}
		if zones[i].ID == "" {
			zones[i].ID = b.d.caches.zones.get(struct{}{}, quiet).value[name]
		}
	}
	return zones
}
