package userdata

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// bottlerocketSettings has loose values, because Bottlerocket takes several TOML types for most of them.
type bottlerocketSettings struct {
	Settings struct {
		Kubernetes struct {
			MaxPods        any            `toml:"max-pods"`
			ReservedCPUs   string         `toml:"reserved-cpus"`
			Labels         map[string]any `toml:"node-labels"`
			Taints         map[string]any `toml:"node-taints"`
			KubeReserved   map[string]any `toml:"kube-reserved"`
			SystemReserved map[string]any `toml:"system-reserved"`
			EvictionHard   map[string]any `toml:"eviction-hard"`
		}
		BootstrapCommands map[string]struct {
			Commands [][]string
			Mode     string
		} `toml:"bootstrap-commands"`
	}
}

func (p *parser) bottlerocket(text string) {
	p.Family = Bottlerocket
	if len(text) > maxScript {
		p.gap(Everything, TooLarge)
		return
	}
	var document bottlerocketSettings
	if toml.Unmarshal([]byte(text), &document) != nil {
		p.gap(Everything, Malformed)
		return
	}
	kubernetes := &document.Settings.Kubernetes
	if kubernetes.MaxPods != nil {
		p.count(&p.MaxPods, MaxPods, fmt.Sprint(kubernetes.MaxPods))
	}
	p.cpuSet(kubernetes.ReservedCPUs)
	eachLeaf(kubernetes.Labels, "", p.label)
	eachLeaf(kubernetes.Taints, "", p.taint)
	eachLeaf(kubernetes.KubeReserved, "", func(key, value string) { p.amount(KubeReserved, key, value) })
	eachLeaf(kubernetes.SystemReserved, "", func(key, value string) { p.amount(SystemReserved, key, value) })
	eachLeaf(kubernetes.EvictionHard, "", func(key, value string) { p.amount(EvictionHard, key, value) })
	p.EvictionHard.Replace = len(kubernetes.EvictionHard) > 0

	for _, group := range document.Settings.BootstrapCommands {
		if group.Mode != "off" && slices.ContainsFunc(group.Commands, bindsKubelet) {
			p.LocalStorage = RAID0
		}
	}
}

// bindsKubelet recognises the command that moves the kubelet's directory to the instance store. With no
// directories named, it moves all that it can.
func bindsKubelet(command []string) bool {
	arguments, binds := strings.CutPrefix(strings.Join(command, " "), "apiclient ephemeral-storage bind")
	return binds && (arguments == "" || slices.Contains(command, "/var/lib/kubelet"))
}

// eachLeaf visits a table's values in order: each element of an array, and dotted keys under their full name.
func eachLeaf(table map[string]any, prefix string, visit func(key, value string)) {
	// No key of Kubernetes is this long, and building longer ones would take quadratic time.
	const maxKey = 320
	for _, key := range slices.Sorted(maps.Keys(table)) {
		switch value := table[key].(type) {
		case map[string]any:
			if len(prefix+key) < maxKey {
				eachLeaf(value, prefix+key+".", visit)
			}
		case []any:
			for _, element := range value {
				visit(prefix+key, fmt.Sprint(element))
			}
		default:
			visit(prefix+key, fmt.Sprint(value))
		}
	}
}
