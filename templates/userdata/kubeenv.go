package userdata

import (
	"cmp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// KubeEnv is what the kube-env metadata of a GKE instance template says about a node.
type KubeEnv struct {
	Settings
	// OS and Arch are spelt as in linux and arm64. Either may be empty.
	OS, Arch string
	// EphemeralSSDs counts the local SSDs that hold the kubelet's directory.
	EphemeralSSDs int64
	// Resources maps extended resources to quantities, which are not checked.
	Resources map[string]string
}

// ParseKubeEnv never fails: see Settings.Gaps. It keeps nothing else of the text, which holds the kubelet's keys.
func ParseKubeEnv(text string) KubeEnv {
	var file struct {
		Autoscaler string `yaml:"AUTOSCALER_ENV_VARS"`
		Args       string `yaml:"KUBELET_ARGS"`
		Labels     string `yaml:"NODE_LABELS"`
		Taints     string `yaml:"NODE_TAINTS"`
	}
	p := parser{budget: maxBytes}
	p.Family = GKE
	if p.spend(len(text)) && (strings.TrimSpace(text) == "" || yaml.Unmarshal([]byte(text), &file) != nil) {
		p.gap(Everything, Malformed)
	}
	p.flags = strings.Fields(file.Args)
	p.applyFlags()

	vars := pairs(file.Autoscaler, ";")
	p.labelList(cmp.Or(vars["node_labels"], file.Labels))
	p.taintList(cmp.Or(vars["node_taints"], file.Taints))
	p.mapFlag(KubeReserved, vars["kube_reserved"], false)
	p.mapFlag(EvictionHard, vars["evictionHard"], false)
	env := KubeEnv{
		Settings: p.Settings, OS: vars["os"], Arch: vars["arch"],
		Resources: pairs(vars["extended_resources"], ","),
	}
	if count, set := vars["ephemeral_storage_local_ssd_count"]; set {
		n, err := strconv.ParseUint(count, 10, 8)
		if err != nil {
			env.gap(LocalDisks, Invalid)
			n = 0
		}
		env.EphemeralSSDs = int64(n)
	}
	return env
}

func pairs(text, separator string) map[string]string {
	values := map[string]string{}
	for item := range strings.SplitSeq(text, separator) {
		if key, value, found := strings.Cut(item, "="); found {
			values[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return values
}
