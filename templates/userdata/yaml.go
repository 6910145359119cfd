package userdata

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// maxKeys bounds one YAML map, as the decoder compares every pair of its keys.
const maxKeys = 500

// tolerant is a YAML document in which the last of two equal keys wins, as it does for cloud-init and nodeadm.
type tolerant[T any] struct{ document T }

// UnmarshalYAML implements yaml.Unmarshaler.
func (t *tolerant[T]) UnmarshalYAML(node *yaml.Node) error {
	if !dropRepeats(node) {
		return errors.New("a map has too many keys")
	}
	return node.Decode(&t.document)
}

func dropRepeats(node *yaml.Node) bool {
	if node.Kind == yaml.MappingNode {
		last := map[string]*yaml.Node{}
		for pair := range slices.Chunk(node.Content, 2) {
			last[pair[0].Value] = pair[0]
		}
		if len(last) > maxKeys {
			return false
		}
		var kept []*yaml.Node
		for pair := range slices.Chunk(node.Content, 2) {
			if last[pair[0].Value] == pair[0] {
				kept = append(kept, pair...)
			}
		}
		node.Content = kept
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !dropRepeats(child) })
}
