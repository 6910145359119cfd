package awsemu

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func init() {
	handle("ec2:DescribeLaunchTemplateVersions", (*Emulator).describeLaunchTemplateVersions)
	handle("autoscaling:DescribeLaunchConfigurations", (*Emulator).describeLaunchConfigurations)
}

type launchTemplate struct {
	id, name       string
	versions       []ec2types.LaunchTemplateVersion
	defaultVersion int
}

// AddLaunchTemplate creates a launch template, or adds a version to the one of that name, and returns its ID.
// UserData is in base64. The default version stays 1.
func (e *Emulator) AddLaunchTemplate(name string, data ec2types.ResponseLaunchTemplateData) (id string) {
	defer e.lock()()
	t := e.template(name)
	if t == nil {
		t = &launchTemplate{id: e.newID("lt"), name: name, defaultVersion: 1}
		e.templates = append(e.templates, t)
	}
	t.versions = append(t.versions, ec2types.LaunchTemplateVersion{
		LaunchTemplateId: &t.id, LaunchTemplateName: &t.name, VersionNumber: new(int64(len(t.versions) + 1)),
		CreateTime: new(e.now), LaunchTemplateData: clone(&data),
	})
	return t.id
}

// EditLaunchTemplate adds a version that is an edited copy of the latest.
func (e *Emulator) EditLaunchTemplate(nameOrID string, edit func(*ec2types.ResponseLaunchTemplateData)) {
	latest := e.latestVersion(nameOrID)
	edit(latest.LaunchTemplateData)
	e.AddLaunchTemplate(*latest.LaunchTemplateName, *latest.LaunchTemplateData)
}

func (e *Emulator) latestVersion(nameOrID string) ec2types.LaunchTemplateVersion {
	defer e.lock()()
	version, _ := e.mustTemplate(nameOrID).version("$Latest")
	return clone(version)
}

// SetDefaultVersion chooses the version that $Default stands for.
func (e *Emulator) SetDefaultVersion(nameOrID string, version int) {
	defer e.lock()()
	e.mustTemplate(nameOrID).defaultVersion = version
}

// DeleteLaunchTemplate deletes a launch template. Launches that need it fail.
func (e *Emulator) DeleteLaunchTemplate(nameOrID string) {
	defer e.lock()()
	t := e.mustTemplate(nameOrID)
	e.templates = slices.DeleteFunc(e.templates, func(other *launchTemplate) bool { return other == t })
}

func (e *Emulator) template(nameOrID string) *launchTemplate {
	for _, t := range e.templates {
		if t.id == nameOrID || t.name == nameOrID {
			return t
		}
	}
	return nil
}

func (e *Emulator) mustTemplate(nameOrID string) *launchTemplate {
	t := e.template(nameOrID)
	if t == nil {
		panic(fmt.Sprintf("awsemu: no launch template %q", nameOrID))
	}
	return t
}

func (t *launchTemplate) version(name string) (ec2types.LaunchTemplateVersion, bool) {
	number, _ := strconv.Atoi(name) // anything else is no version
	switch name {
	case "$Latest":
		number = len(t.versions)
	case "$Default":
		number = t.defaultVersion
	}
	if number < 1 || number > len(t.versions) {
		return ec2types.LaunchTemplateVersion{}, false
	}
	version := t.versions[number-1]
	version.DefaultVersion = new(number == t.defaultVersion)
	return version, true
}

func referenceName(reference astypes.LaunchTemplateSpecification) string {
	return cmp.Or(deref(reference.LaunchTemplateId), deref(reference.LaunchTemplateName))
}

// completeReference adds the ID or the name, as AWS reports both.
func (e *Emulator) completeReference(reference *astypes.LaunchTemplateSpecification) {
	if t := e.template(referenceName(deref(reference))); t != nil {
		reference.LaunchTemplateId, reference.LaunchTemplateName = &t.id, &t.name
	}
}

func (e *Emulator) templateSettings(reference *astypes.LaunchTemplateSpecification) settings {
	name := referenceName(deref(reference))
	if t := e.template(name); t != nil {
		if version, ok := t.version(cmp.Or(deref(reference.Version), "$Default")); ok {
			return settings{data: version.LaunchTemplateData, template: version}
		}
	}
	return settings{data: &ec2types.ResponseLaunchTemplateData{}, missing: "launch template " + name}
}

func (e *Emulator) describeLaunchTemplateVersions(in *ec2.DescribeLaunchTemplateVersionsInput) (*ec2.DescribeLaunchTemplateVersionsOutput, error) {
	templates, err := e.requestedTemplates(in)
	if err != nil {
		return nil, err
	}
	var found []ec2types.LaunchTemplateVersion
	for _, t := range templates {
		var numbers []int64
		for _, name := range in.Versions {
			version, ok := t.version(name)
			if !ok {
				return nil, refuse("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s for template %s.", name, t.id)
			}
			numbers = append(numbers, *version.VersionNumber)
		}
		least, _ := strconv.Atoi(deref(in.MinVersion)) // none means no bound
		most, _ := strconv.Atoi(deref(in.MaxVersion))
		for n := min(cmp.Or(most, len(t.versions)), len(t.versions)); n >= max(least, 1); n-- {
			if version, _ := t.version(strconv.Itoa(n)); selects(numbers, int64(n)) {
				if data := *version.LaunchTemplateData; deref(in.ResolveAlias) {
					data.ImageId = optional(e.resolveImage(deref(data.ImageId)))
					version.LaunchTemplateData = &data
				}
				found = append(found, version)
			}
		}
	}
	found, err = filtered(found, in.Filters, func(v ec2types.LaunchTemplateVersion) (bool, attributes) {
		return true, attributes{
			"image-id": deref(v.LaunchTemplateData.ImageId), "instance-type": string(v.LaunchTemplateData.InstanceType),
			"is-default-version": strconv.FormatBool(*v.DefaultVersion),
		}
	})
	if err != nil {
		return nil, err
	}
	out := &ec2.DescribeLaunchTemplateVersionsOutput{}
	out.LaunchTemplateVersions, out.NextToken, err = paginate(e, found, in.MaxResults, in.NextToken, ec2Pages(1, 200))
	return out, err
}

func (e *Emulator) requestedTemplates(in *ec2.DescribeLaunchTemplateVersionsInput) ([]*launchTemplate, error) {
	id, name := deref(in.LaunchTemplateId), deref(in.LaunchTemplateName)
	switch t := e.template(id + name); {
	case id != "" && name != "":
		return nil, refuse("InvalidParameterCombination", "Specify either the launch template ID or the launch template name, but not both.")
	case id != "" && deref(t).id != id:
		return nil, refuse("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	case name != "" && deref(t).name != name:
		return nil, refuse("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
	case t != nil:
		return []*launchTemplate{t}, nil
	case len(in.Versions) == 0 || slices.ContainsFunc(in.Versions, func(v string) bool { return v != "$Latest" && v != "$Default" }):
		return nil, refuse("MissingParameter", "Without a launch template ID or name, the versions must be $Latest or $Default.")
	}
	return e.templates, nil
}

// AddLaunchConfiguration adds a launch configuration. UserData is in base64.
func (e *Emulator) AddLaunchConfiguration(config astypes.LaunchConfiguration) {
	defer e.lock()()
	config.CreatedTime = cmp.Or(config.CreatedTime, new(e.now))
	e.configs = append(e.configs, clone(config))
}

func (e *Emulator) configurationSettings(name string) settings {
	s := settings{data: &ec2types.ResponseLaunchTemplateData{}, configuration: name}
	at := slices.IndexFunc(e.configs, func(c astypes.LaunchConfiguration) bool { return deref(c.LaunchConfigurationName) == name })
	if at < 0 {
		s.missing = "launch configuration " + name
		return s
	}
	c := e.configs[at]
	s.data.ImageId, s.data.InstanceType, s.data.UserData = c.ImageId, ec2types.InstanceType(deref(c.InstanceType)), c.UserData
	if deref(c.SpotPrice) != "" {
		s.data.InstanceMarketOptions = &ec2types.LaunchTemplateInstanceMarketOptions{MarketType: ec2types.MarketTypeSpot}
	}
	for _, m := range c.BlockDeviceMappings {
		s.data.BlockDeviceMappings = append(s.data.BlockDeviceMappings, ec2types.LaunchTemplateBlockDeviceMapping{
			DeviceName: m.DeviceName, Ebs: &ec2types.LaunchTemplateEbsBlockDevice{VolumeSize: deref(m.Ebs).VolumeSize},
		})
	}
	return s
}

func (e *Emulator) describeLaunchConfigurations(in *autoscaling.DescribeLaunchConfigurationsInput) (*autoscaling.DescribeLaunchConfigurationsOutput, error) {
	if len(in.LaunchConfigurationNames) > 50 {
		return nil, tooMany("launchConfigurationNames", 50)
	}
	found := slices.DeleteFunc(slices.Clone(e.configs), func(c astypes.LaunchConfiguration) bool {
		return !selects(in.LaunchConfigurationNames, deref(c.LaunchConfigurationName))
	})
	page, next, err := paginate(e, found, in.MaxRecords, in.NextToken, autoScalingPages(50, 100))
	return &autoscaling.DescribeLaunchConfigurationsOutput{LaunchConfigurations: page, NextToken: next}, err
}
