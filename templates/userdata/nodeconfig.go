package userdata

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const nodeConfigGroup = "node.eks.aws/"

// maxExpression bounds what is handed to the CEL compiler.
const maxExpression = 1024

type nodeConfig struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Spec       struct {
		Instance struct {
			LocalStorage struct{ Strategy string } `yaml:"localStorage"`
		}
		Kubelet struct {
			Config            kubeletConfig
			Flags             []string
			MaxPodsExpression string `yaml:"maxPodsExpression"`
		}
	}
}

// kubeletConfig is the part of a KubeletConfiguration that shapes a node. Numbers are read as text, so that a
// hole in one spoils nothing else.
type kubeletConfig struct {
	MaxPods            string                                 `yaml:"maxPods"`
	PodsPerCore        string                                 `yaml:"podsPerCore"`
	ReservedSystemCPUs string                                 `yaml:"reservedSystemCPUs"`
	KubeReserved       map[string]string                      `yaml:"kubeReserved"`
	SystemReserved     map[string]string                      `yaml:"systemReserved"`
	EvictionHard       map[string]string                      `yaml:"evictionHard"`
	MergeEviction      *bool                                  `yaml:"mergeDefaultEvictionSettings"`
	Taints             *[]struct{ Key, Value, Effect string } `yaml:"registerWithTaints"`
}

// nodeConfigs reads nodeadm's configuration, in YAML or JSON.
func (p *parser) nodeConfigs(text string) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var parsed tolerant[nodeConfig]
		err := decoder.Decode(&parsed)
		if errors.Is(err, io.EOF) {
			return
		}
		// After a type error, the fields that did fit are filled in.
		var mistyped *yaml.TypeError
		if errors.As(err, &mistyped) {
			p.gap(KubeletConfig, Invalid)
		} else if err != nil {
			p.Family = AL2023
			p.gap(Everything, Malformed)
			return
		}
		if config := &parsed.document; config.Kind == "NodeConfig" && strings.HasPrefix(config.APIVersion, nodeConfigGroup) {
			p.nodeConfig(config)
		}
	}
}

func (p *parser) nodeConfig(config *nodeConfig) {
	p.Family = AL2023
	kubelet := &config.Spec.Kubelet
	p.kubeletConfig(&kubelet.Config)
	for _, flag := range kubelet.Flags {
		p.addFlags(flag)
	}
	if expression := kubelet.MaxPodsExpression; len(expression) > maxExpression || strings.Contains(expression, hole) {
		p.reject(MaxPods, expression)
	} else if expression != "" {
		p.MaxPodsExpression = expression
	}
	if strategy := config.Spec.Instance.LocalStorage.Strategy; strategy != "" {
		p.localDisks(strategy)
	}
}

// addFlags takes text that reaches the kubelet through systemd, which splits it at spaces and removes quotes.
func (p *parser) addFlags(text string) {
	if p.spend(len(text)) {
		p.flags = append(p.flags, strings.Fields(unquote.Replace(text))...)
	}
}

var unquote = strings.NewReplacer(`"`, "", `'`, "")

func (p *parser) localDisks(strategy string) {
	p.LocalStorage = ""
	switch layout := RAID(strings.ToLower(strategy)); layout {
	case RAID0, RAID10:
		p.LocalStorage = layout
	case "mount", "none", "":
	default:
		p.reject(LocalDisks, strategy)
	}
}

// kubeletConfig applies a drop-in, whose maps merge key by key and whose lists replace.
func (p *parser) kubeletConfig(config *kubeletConfig) {
	if config.MaxPods != "" {
		p.count(&p.MaxPods, MaxPods, config.MaxPods)
	}
	if config.PodsPerCore != "" {
		p.count(&p.PodsPerCore, PodsPerCore, config.PodsPerCore)
	}
	if config.ReservedSystemCPUs != "" {
		p.cpuSet(config.ReservedSystemCPUs)
	}
	p.amounts(KubeReserved, config.KubeReserved)
	p.amounts(SystemReserved, config.SystemReserved)
	p.amounts(EvictionHard, config.EvictionHard)
	if config.MergeEviction != nil {
		p.MergeEviction = *config.MergeEviction
	}
	if config.Taints != nil {
		p.Taints = nil
		for _, taint := range *config.Taints {
			p.taint(taint.Key, taint.Value+":"+taint.Effect)
		}
	}
}

func (p *parser) amounts(setting Setting, values map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		p.amount(setting, key, values[key])
	}
}
