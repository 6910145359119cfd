package awsemu

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const (
	tagsPerGroup  = 50
	groupResource = "auto-scaling-group"
)

func init() {
	handle("autoscaling:CreateOrUpdateTags", (*Emulator).createOrUpdateTags)
	handle("autoscaling:DeleteTags", (*Emulator).deleteTags)
}

func (e *Emulator) createOrUpdateTags(in *autoscaling.CreateOrUpdateTagsInput) (*autoscaling.CreateOrUpdateTagsOutput, error) {
	return &autoscaling.CreateOrUpdateTagsOutput{}, e.editTags(in.Tags, func(tags []astypes.TagDescription, tag astypes.Tag) ([]astypes.TagDescription, error) {
		if tag.PropagateAtLaunch == nil {
			return nil, invalid("Incomplete tags information for these tags - %s: PropagateAtLaunch is required.", *tag.Key)
		}
		tags = slices.DeleteFunc(tags, func(old astypes.TagDescription) bool { return deref(old.Key) == *tag.Key })
		if len(tags) >= tagsPerGroup {
			return nil, refuse("LimitExceeded", "You may not have more than %d tags on an Auto Scaling group.", tagsPerGroup)
		}
		return append(tags, astypes.TagDescription{
			Key: tag.Key, Value: new(deref(tag.Value)), PropagateAtLaunch: tag.PropagateAtLaunch,
			ResourceId: tag.ResourceId, ResourceType: tag.ResourceType,
		}), nil
	})
}

func (e *Emulator) deleteTags(in *autoscaling.DeleteTagsInput) (*autoscaling.DeleteTagsOutput, error) {
	return &autoscaling.DeleteTagsOutput{}, e.editTags(in.Tags, func(tags []astypes.TagDescription, tag astypes.Tag) ([]astypes.TagDescription, error) {
		return slices.DeleteFunc(tags, func(old astypes.TagDescription) bool {
			return deref(old.Key) == *tag.Key && (tag.Value == nil || *tag.Value == deref(old.Value))
		}), nil
	})
}

// editTags applies every change or none.
func (e *Emulator) editTags(changes []astypes.Tag, apply func([]astypes.TagDescription, astypes.Tag) ([]astypes.TagDescription, error)) error {
	edited := map[*group]*astypes.AutoScalingGroup{}
	for _, tag := range changes {
		if err := checkTag(tag); err != nil {
			return err
		}
		g, err := e.writable(deref(tag.ResourceId))
		if err != nil {
			return err
		}
		if edited[g] == nil {
			edited[g] = new(*g.config)
			edited[g].Tags = slices.Clone(g.config.Tags)
		}
		if edited[g].Tags, err = apply(edited[g].Tags, tag); err != nil {
			return err
		}
	}
	for _, g := range e.groups {
		if config := edited[g]; config != nil {
			g.config = config
			e.commit(g)
		}
	}
	return nil
}

func checkTag(tag astypes.Tag) error {
	switch key := deref(tag.Key); {
	case key == "":
		return missing("tags.member.key")
	case utf8.RuneCountInString(key) > 128:
		return tooMany("tags.member.key", 128)
	case utf8.RuneCountInString(deref(tag.Value)) > 256:
		return tooMany("tags.member.value", 256)
	case strings.HasPrefix(key, "aws:"):
		return invalid("Tag keys that start with aws: are reserved.")
	case deref(tag.ResourceType) != groupResource:
		return invalid("The only supported resource type is %s.", groupResource)
	}
	return nil
}

func describeTags(tags map[string]string) (described []astypes.TagDescription) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		described = append(described, astypes.TagDescription{Key: &key, Value: new(tags[key]), PropagateAtLaunch: new(true)})
	}
	return described
}
