package awsemu

import (
	"path"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// attributes are what EC2's filters see of a resource, by filter name. A tag is under "tag:KEY".
type attributes map[string]string

// filtered keeps the items that are wanted and pass every filter. A filter that the emulator lacks is refused, never
// ignored, as long as there is an item to try it on.
func filtered[T any](items []T, filters []ec2types.Filter, inspect func(T) (wanted bool, has attributes)) ([]T, error) {
	kept := []T{}
	for _, item := range items {
		wanted, has := inspect(item)
		for _, filter := range filters {
			passes, err := has.pass(filter)
			if err != nil {
				return nil, err
			}
			wanted = wanted && passes
		}
		if wanted {
			kept = append(kept, item)
		}
	}
	return kept, nil
}

func (a attributes) pass(filter ec2types.Filter) (bool, error) {
	name := deref(filter.Name)
	value, ok := a[name]
	switch {
	case len(filter.Values) > 200:
		return false, refuse("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
	case name == "tag-key":
		for attribute := range a {
			if key, isTag := strings.CutPrefix(attribute, "tag:"); isTag && matchesAny(filter.Values, key) {
				return true, nil
			}
		}
		return false, nil
	case !ok && !strings.HasPrefix(name, "tag:"):
		return false, refuse("InvalidParameterValue", "The filter '%s' is invalid", name)
	}
	return ok && matchesAny(filter.Values, value), nil
}

// matchesAny tries patterns with * and ?, to which a slash is like any other character.
func matchesAny(patterns []string, value string) bool {
	plain := strings.NewReplacer("/", "\x00", "[", "\x01")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if !strings.ContainsAny(pattern, "*?") {
			return pattern == value
		}
		matched, _ := path.Match(plain.Replace(pattern), plain.Replace(value)) // a bad pattern matches nothing
		return matched
	})
}
