package kubelet

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// settings are what user data tells the kubelet. The JSON names are those of its configuration file.
type settings struct {
	MaxPods        int64             `json:"maxPods"`
	KubeReserved   map[string]string `json:"kubeReserved"`
	SystemReserved map[string]string `json:"systemReserved"`
	EvictionHard   map[string]string `json:"evictionHard"`
	Taints         []apiv1.Taint     `json:"registerWithTaints"`

	labels map[string]string
	// onlyOwnReserve is set by --kube-reserved, which discards the image's whole map.
	onlyOwnReserve bool
}

var (
	kubeletFlag  = regexp.MustCompile(`--(node-labels|register-with-taints|max-pods|use-max-pods|kube-reserved|system-reserved|eviction-hard)[= ]['"]?([^\s'"\]]+)`)
	partBoundary = regexp.MustCompile(`(?m)^--.*$`)
)

// readUserData understands literal kubelet flags in any script, NodeConfig documents and Bottlerocket's TOML.
func readUserData(os OS, data []byte) (settings, error) {
	s := settings{labels: map[string]string{}}
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		if data, err = io.ReadAll(unzipped); err != nil {
			return s, fmt.Errorf("unzipping user data: %w", err)
		}
	}
	if os == Bottlerocket {
		return s, s.readTOML(data)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	for _, part := range partBoundary.Split(text, -1) {
		if strings.Contains(part, "kind: NodeConfig") {
			if err := s.readNodeConfig(part); err != nil {
				return s, err
			}
		}
	}
	return s, s.readFlags(text)
}

func (s *settings) readNodeConfig(part string) error {
	// MIME headers read as YAML keys, which are ignored.
	var document struct {
		Spec struct{ Kubelet struct{ Config *settings } }
	}
	document.Spec.Kubelet.Config = s
	if err := yaml.Unmarshal([]byte(part), &document); err != nil {
		return fmt.Errorf("reading a NodeConfig: %w", err)
	}
	return nil
}

func (s *settings) readFlags(text string) error {
	for _, match := range kubeletFlag.FindAllStringSubmatch(text, -1) {
		switch value := match[2]; match[1] {
		case "node-labels":
			maps.Copy(s.labels, pairs(value, "="))
		case "register-with-taints":
			s.Taints = nil
			for item := range strings.SplitSeq(value, ",") {
				pair, effect, _ := strings.Cut(item, ":")
				key, value, _ := strings.Cut(pair, "=")
				s.Taints = append(s.Taints, apiv1.Taint{Key: key, Value: value, Effect: apiv1.TaintEffect(effect)})
			}
		case "max-pods":
			var err error
			if s.MaxPods, err = strconv.ParseInt(value, 10, 32); err != nil {
				return fmt.Errorf("reading --max-pods: %w", err)
			}
		case "use-max-pods":
			if value == "false" && s.MaxPods == 0 {
				s.MaxPods = defaultPods
			}
		case "kube-reserved":
			s.KubeReserved, s.onlyOwnReserve = pairs(value, "="), true
		case "system-reserved":
			s.SystemReserved = pairs(value, "=")
		case "eviction-hard":
			s.EvictionHard = map[string]string{memorySignal: "0", diskSignal: "0"}
			maps.Copy(s.EvictionHard, pairs(value, "<"))
		}
	}
	return nil
}

func (s *settings) readTOML(data []byte) error {
	var document struct {
		Settings struct {
			Kubernetes struct {
				MaxPods        int64             `toml:"max-pods"`
				Labels         map[string]string `toml:"node-labels"`
				KubeReserved   map[string]string `toml:"kube-reserved"`
				SystemReserved map[string]string `toml:"system-reserved"`
				EvictionHard   map[string]string `toml:"eviction-hard"`
				// A value is one string or an array of them.
				Taints map[string]any `toml:"node-taints"`
			}
		}
	}
	if err := toml.Unmarshal(data, &document); err != nil {
		return fmt.Errorf("reading Bottlerocket's settings: %w", err)
	}
	k := document.Settings.Kubernetes
	s.MaxPods, s.KubeReserved, s.SystemReserved, s.EvictionHard = k.MaxPods, k.KubeReserved, k.SystemReserved, k.EvictionHard
	maps.Copy(s.labels, k.Labels)
	for _, key := range slices.Sorted(maps.Keys(k.Taints)) {
		items, isArray := k.Taints[key].([]any)
		if !isArray {
			items = []any{k.Taints[key]}
		}
		for _, item := range items {
			value, effect, _ := strings.Cut(fmt.Sprint(item), ":")
			s.Taints = append(s.Taints, apiv1.Taint{Key: key, Value: value, Effect: apiv1.TaintEffect(effect)})
		}
	}
	return nil
}

func pairs(list, separator string) map[string]string {
	result := map[string]string{}
	for item := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(item, separator)
		result[key] = value
	}
	return result
}
