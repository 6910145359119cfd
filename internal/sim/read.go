package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	yamlv3 "go.yaml.in/yaml/v3"
)

// ReadScenario reads a scenario's YAML. It refuses unknown keys.
func ReadScenario(r io.Reader) (*Scenario, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxScenarioBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the scenario: %w", err)
	}
	if len(data) > maxScenarioBytes {
		return nil, errors.New("the scenario is larger than the limit of 1 MiB")
	}
	scenario := &Scenario{}
	if err := scenario.parse(data); err != nil {
		return nil, fmt.Errorf("parsing the scenario: %w", err)
	}
	if err := scenario.Check(); err != nil {
		return nil, err
	}
	return scenario, nil
}

var kindNames = map[reflect.Kind]string{
	reflect.Slice: "a list, such as [a, b]", reflect.Int: "a whole number", reflect.Int32: "a whole number", reflect.Bool: "true or false",
	reflect.String: "one value", reflect.Map: "keys and values, such as {a: b}", reflect.Struct: "keys and values, such as {name: web}",
}

func (sc *Scenario) parse(data []byte) error {
	document, err := onlyDocument(data)
	if document == nil {
		return err
	}
	// The API's types can be read only from JSON.
	var tree map[string]any
	if err := errors.Join(retag(document, ""), document.Decode(&tree)); err != nil {
		return err
	}
	if data, err = json.Marshal(tree); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(sc)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && kindNames[wrong.Type.Kind()] != "" {
		field := strings.ReplaceAll(wrong.Field, ".Workload", "")
		return fmt.Errorf("%s takes %s, not this %s", field, kindNames[wrong.Type.Kind()], wrong.Value)
	}
	return err
}

// onlyDocument returns nil if all documents are empty.
func onlyDocument(data []byte) (only *yamlv3.Node, err error) {
	for decoder := yamlv3.NewDecoder(bytes.NewReader(data)); ; {
		var document yamlv3.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, err
		case document.Content[0].Tag == "!!null":
		case document.Content[0].Kind != yamlv3.MappingNode:
			return nil, errors.New("a scenario takes keys and values, such as duration: 24h")
		case only != nil:
			return nil, errors.New("a scenario is one YAML document: remove the --- line")
		default:
			only = &document
		}
	}
}

var (
	durationKeys = []string{"duration", "at", "every", "takes"}
	truthKeys    = []string{"spot", "ocean", "spreadZones", "onePerNode"}
	textKeys     = []string{"name", "cpu", "memory", "value", "resources", "labels", "annotations", "nodeSelector"}
)

// retag gives each value the type that its key takes, so that cpu: 2 is text and spot: yes is true. It also checks
// durations, while their lines are known.
func retag(node *yamlv3.Node, key string) (err error) {
	if truth := false; node.Kind == yamlv3.ScalarNode && slices.Contains(truthKeys, key) && node.Decode(&truth) == nil {
		node.Tag, node.Value = "!!bool", strconv.FormatBool(truth)
	}
	isText, isDuration := slices.Contains(textKeys, key), slices.Contains(durationKeys, key)
	if node.Kind == yamlv3.ScalarNode && (isText || isDuration) && node.Tag != "!!null" && node.Tag != "!!merge" {
		node.Tag = "!!str"
		if _, err := time.ParseDuration(node.Value); isDuration && err != nil {
			return fmt.Errorf("line %d: %s is %q: write hours, minutes or seconds, such as 48h, 1h30m or 90s", node.Line, key, node.Value)
		}
	}
	for n, child := range node.Content {
		switch {
		case isText || node.Kind != yamlv3.MappingNode:
			err = errors.Join(err, retag(child, key))
		case n%2 == 1:
			err = errors.Join(err, retag(child, node.Content[n-1].Value))
		}
	}
	return err
}
