package asg

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Selection says which groups are managed: those named, and those that carry every one of the tags.
type Selection struct {
	Named map[string]manager.Limits
	// Tags maps keys to values. An empty value accepts any.
	Tags map[string]string
}

// ParseDiscovery reads the values of --node-group-auto-discovery into Selection.Tags.
//
// As upstream, several values make one set that must match as a whole. A union would adopt another cluster's
// groups wherever "enabled" and the cluster's name are in separate flags.
func ParseDiscovery(values []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, value := range values {
		list, ok := strings.CutPrefix(value, "asg:tag=")
		if !ok {
			return nil, fmt.Errorf("--node-group-auto-discovery=%s: expected asg:tag=KEY[=VALUE][,KEY[=VALUE]...]", value)
		}
		for item := range strings.SplitSeq(list, ",") {
			key, want, _ := strings.Cut(item, "=")
			if key == "" {
				return nil, fmt.Errorf("--node-group-auto-discovery=%s: a tag key is empty; expected asg:tag=KEY[=VALUE][,KEY[=VALUE]...]", value)
			}
			tags[key] = want
		}
	}
	return tags, nil
}

func (s Selection) filters() []astypes.Filter {
	var filters []astypes.Filter
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		filter := astypes.Filter{Name: aws.String("tag-key"), Values: []string{key}}
		if value := s.Tags[key]; value != "" {
			filter = astypes.Filter{Name: aws.String("tag:" + key), Values: []string{value}}
		}
		filters = append(filters, filter)
	}
	return filters
}

// includes is checked on every group that AWS returns, as adopting a stranger's would terminate its instances.
func (s Selection) includes(g *astypes.AutoScalingGroup) bool {
	if _, named := s.Named[aws.ToString(g.AutoScalingGroupName)]; named {
		return true
	}
	tags := make(map[string]string, len(g.Tags))
	for _, t := range g.Tags {
		tags[aws.ToString(t.Key)] = aws.ToString(t.Value)
	}
	return len(s.Tags) > 0 && manager.HasTags(tags, s.Tags)
}

func tag(g *astypes.AutoScalingGroup, key string) (string, bool) {
	for _, t := range g.Tags {
		if aws.ToString(t.Key) == key {
			return aws.ToString(t.Value), true
		}
	}
	return "", false
}
