package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// sections are the keys of an entry that hold a map, and the tag prefix that each stands for.
var sections = map[string]string{
	"labels":    tags.LabelPrefix,
	"taints":    tags.TaintPrefix,
	"resources": tags.ResourcePrefix,
	"options":   tags.OptionPrefix,
}

// scalars are the keys of an entry that hold one value, and the tag that each stands for.
var scalars = map[string]string{
	"consolidation":    tags.Consolidation,
	"csiDriver":        tags.CSIDriver,
	"customNetworking": tags.CustomNetworking,
	"discount":         tags.Discount,
	"draDriver":        tags.DRADriver,
	"ipv6":             tags.IPv6,
	"osFamily":         tags.OSFamily,
	"podENIs":          tags.PodENIs,
	"prefixDelegation": tags.PrefixDelegation,
	"pricePerHour":     tags.PricePerHour,
	"volumeLimit":      tags.VolumeLimit,
}

// These bound the work that aliases can cause.
const (
	maxKeys = 200_000
	maxText = 512
)

// reader walks the YAML tree itself, because decoding into structs would lose the line of a bad value.
type reader struct {
	entries []entry
	keys    int
}

func (r *reader) document(root *yaml.Node) error {
	return r.eachKey(root, "the file", func(key, list *yaml.Node) error {
		if key.Value != "groups" {
			return errorAt(key, "unknown key %q: the only key at the top is groups", key.Value)
		}
		if list.Kind != yaml.SequenceNode && !isNull(list) {
			return errorAt(key, `groups must be a list: start each entry with "- name:"`)
		}
		for _, item := range list.Content {
			if err := r.entry(item); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *reader) entry(item *yaml.Node) error {
	e := entry{tags: map[string]string{}}
	err := r.eachKey(item, "an entry of groups", func(key, value *yaml.Node) (err error) {
		if tag, ok := scalars[key.Value]; ok {
			return e.set(tag, key, value)
		}
		if prefix, ok := sections[key.Value]; ok {
			return r.eachKey(value, key.Value, func(name, value *yaml.Node) error {
				if prefix == tags.OptionPrefix {
					return e.set(prefix+strings.ToLower(name.Value), name, value)
				}
				return e.set(prefix+name.Value, name, value)
			})
		}
		if key.Value != "name" {
			known := slices.Concat(slices.Sorted(maps.Keys(sections)), slices.Sorted(maps.Keys(scalars)))
			return errorAt(key, "unknown key %q: use name, %s", key.Value, strings.Join(known, ", "))
		}
		if e.name, err = compileGlob(value.Value); err != nil || value.Value == "" {
			return errorAt(key, `name must be one group's name, or a pattern such as "gpu-*"`)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if e.name == nil {
		return errorAt(item, `the entry has no name: add a group's name, or a pattern such as "gpu-*"`)
	}
	r.entries = append(r.entries, e)
	return nil
}

func (e *entry) set(tag string, key, value *yaml.Node) error {
	if value.Kind != yaml.ScalarNode {
		return errorAt(key, "%s must be a single value, not a list or a map", key.Value)
	}
	text := value.Value
	if isNull(value) {
		text = ""
	}
	if want := tags.Check(tag, text); want != "" {
		return errorAt(key, "%s: %q is not valid: use %s", key.Value, text, want)
	}
	if err := checkPrice(tag, text); err != nil {
		return errorAt(key, "%v: write a price an hour as 0.085, and a discount as 15%% or 0.15", err)
	}
	e.tags[tag] = text
	return nil
}

// checkPrice takes either currency, as the region is not known yet. Pricing checks again once it is.
func checkPrice(tag, text string) error {
	_, err := pricing.ParseOverride(map[string]string{tag: text}, pricing.USD, pricing.Override{})
	if _, inYuan := pricing.ParseOverride(map[string]string{tag: text}, pricing.CNY, pricing.Override{}); inYuan != nil {
		return err
	}
	return nil
}

// eachKey visits a map's entries, following aliases. An empty value counts as an empty map.
func (r *reader) eachKey(node *yaml.Node, what string, visit func(key, value *yaml.Node) error) error {
	if node = resolve(node); node.Kind != yaml.MappingNode && !isNull(node) {
		return errorAt(node, `%s must be a map: write "key: value" lines`, what)
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := resolve(pair[0])
		if r.keys++; r.keys > maxKeys {
			return errorAt(key, "aliases expand to more than %d keys: use patterns instead", maxKeys)
		}
		if len(key.Value) > maxText || len(resolve(pair[1]).Value) > maxText {
			return errorAt(key, "a key or value is longer than %d bytes: check for a missing quote", maxText)
		}
		if key.Tag == "!!merge" {
			return errorAt(key, "merge keys are not supported: put shared settings in an earlier entry with a pattern")
		}
		if line, ok := seen[key.Value]; ok {
			return errorAt(key, "%s is already set on line %d: remove one of them", key.Value, line)
		}
		seen[key.Value] = key.Line
		if err := visit(key, resolve(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null"
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}
