package describe

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// lineage identifies the launch settings that a group uses now.
type lineage struct {
	configuration string
	// templates have $Latest and $Default replaced by numbers, where those are known.
	templates []templateVersion
	// types and images have an empty string where the group's settings leave the value open or cannot be read.
	types, images []string
	requirements  []string
}

// excludes errs toward false: what cannot be compared counts as the same.
func (l lineage) excludes(instance astypes.Instance) bool {
	if differs(l.types, instance.InstanceType) || differs(l.images, instance.ImageId) {
		return true
	}
	// An instance loses the name of its launch configuration when that is deleted.
	if aws.ToString(instance.LaunchConfigurationName) != l.configuration {
		return l.configuration != "" || len(l.templates) > 0
	}
	if instance.LaunchTemplate == nil || len(l.templates) == 0 {
		return false
	}
	origin := versionOf(instance.LaunchTemplate)
	return !slices.ContainsFunc(l.templates, func(t templateVersion) bool {
		sameTemplate := t.template == origin.template || t.template == aws.ToString(instance.LaunchTemplate.LaunchTemplateName)
		return sameTemplate && (t.number() == origin.number() || t.number() == 0 || origin.number() == 0)
	})
}

func differs(current []string, value *string) bool {
	return aws.ToString(value) != "" && len(current) > 0 && !slices.Contains(current, "") && !slices.Contains(current, *value)
}

// revision stays the same when overrides are only ranked anew.
func (l lineage) revision() string {
	parts := slices.Concat([]string{l.configuration}, l.types, l.images, l.requirements)
	for _, template := range l.templates {
		parts = append(parts, template.String())
	}
	slices.Sort(parts)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}
