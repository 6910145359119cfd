package userdata

import (
	"slices"
	"strconv"
	"strings"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates/internal/valid"
)

// The eviction signals that lower allocatable.
const (
	SignalMemory = "memory.available"
	SignalDisk   = "nodefs.available"
)

// applyFlags follows the kubelet: labels add up, and other flags replace what its config files say.
func (p *parser) applyFlags() {
	replaced := map[Setting]bool{}
	for i := 0; i < len(p.flags); i++ {
		word := p.flags[i]
		name, value, hasValue := strings.Cut(word, "=")
		if strings.Contains(name, hole) {
			p.gap(KubeletFlags, Computed)
		}
		if !strings.HasPrefix(name, "--") {
			continue
		}
		if !hasValue && i+1 < len(p.flags) && !strings.HasPrefix(p.flags[i+1], "-") {
			i++
			value = p.flags[i]
		}
		switch setting := Setting(strings.ReplaceAll(name[2:], "_", "-")); setting {
		case NodeLabels:
			p.labelList(value)
		case NodeTaints:
			p.Taints = nil
			p.taintList(value)
		case MaxPods:
			p.count(&p.MaxPods, setting, value)
		case PodsPerCore:
			p.count(&p.PodsPerCore, setting, value)
		case ReservedCPUs:
			p.cpuSet(value)
		case KubeReserved, SystemReserved, EvictionHard:
			p.mapFlag(setting, value, !replaced[setting])
			replaced[setting] = true
		}
	}
}

func (p *parser) mapFlag(setting Setting, value string, first bool) {
	// What is unknown falls back to the image's default, not to nothing.
	if first && !strings.Contains(value, hole) {
		*p.overrides(setting) = Overrides{Replace: true}
	}
	for _, item := range list(value) {
		key, amount, _ := strings.Cut(strings.Replace(item, "<", "=", 1), "=")
		p.amount(setting, strings.TrimSpace(key), strings.TrimSpace(amount))
	}
}

func list(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// reject records that text is no usable value of the setting.
func (p *parser) reject(setting Setting, text string) {
	if strings.Contains(text, hole) {
		p.gap(setting, Computed)
	} else {
		p.gap(setting, Invalid)
	}
}

func (p *parser) labelList(text string) {
	for _, item := range list(text) {
		key, value, _ := strings.Cut(item, "=")
		p.label(strings.TrimSpace(key), strings.TrimSpace(value))
	}
}

func (p *parser) label(key, value string) {
	if !valid.Key(key) || !valid.Value(value) {
		delete(p.Labels, key)
		p.reject(NodeLabels, key+value)
		return
	}
	if p.Labels == nil {
		p.Labels = map[string]string{}
	}
	p.Labels[key] = value
}

func (p *parser) taintList(text string) {
	for _, item := range list(text) {
		if end := strings.IndexAny(item, "=:"); end < 0 {
			p.reject(NodeTaints, item)
		} else {
			p.taint(item[:end], item[end+1:])
		}
	}
}

// taint adds a taint given as "value:Effect".
func (p *parser) taint(key, text string) {
	taint, ok := valid.Taint(key, text)
	if !ok || !valid.Key(key) {
		p.reject(NodeTaints, key+text)
		return
	}
	if !valid.Value(taint.Value) {
		// Even without its value, the taint keeps other pods from buying the node.
		p.reject(NodeTaints, text)
		taint.Value = ""
	}
	p.Taints = append(p.Taints, taint)
}

func (p *parser) count(field *int64, setting Setting, text string) {
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 0 {
		p.reject(setting, text)
		number = 0
	}
	*field = number
}

// cpuSet counts a list such as "0-3,8".
func (p *parser) cpuSet(text string) {
	p.ReservedCPUs = 0
	for _, item := range list(text) {
		bounds := strings.SplitN(item, "-", 2)
		first, errFirst := strconv.ParseInt(bounds[0], 10, 16)
		last, errLast := strconv.ParseInt(bounds[len(bounds)-1], 10, 16)
		if errFirst != nil || errLast != nil || last < first {
			p.reject(ReservedCPUs, item)
			continue
		}
		p.ReservedCPUs += last - first + 1
	}
}

func (p *parser) overrides(setting Setting) *Overrides {
	switch setting {
	case KubeReserved:
		return &p.KubeReserved
	case SystemReserved:
		return &p.SystemReserved
	default:
		return &p.EvictionHard
	}
}

// amount sets one key of a reservation or of the eviction thresholds. Keys that leave allocatable alone are dropped.
func (p *parser) amount(setting Setting, key, text string) {
	keys := []string{string(apiv1.ResourceCPU), string(apiv1.ResourceMemory), string(apiv1.ResourceEphemeralStorage)}
	_, ok := valid.Quantity(text)
	if setting == EvictionHard {
		keys = []string{SignalMemory, SignalDisk}
		if _, isShare := Share(text); isShare {
			ok = true
		}
	}
	switch target := p.overrides(setting); {
	case strings.Contains(key, hole):
		p.gap(setting, Computed)
	case !slices.Contains(keys, key):
	case !ok:
		p.reject(setting, text)
	case target.Values == nil:
		target.Values = map[string]string{key: text}
	default:
		target.Values[key] = text
	}
}

// Share reads an eviction threshold such as "10%" as a fraction. The kubelet holds it in a float32, and the
// rounding shows in allocatable.
func Share(text string) (float32, bool) {
	digits, isShare := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(digits, 32)
	return float32(percent) / 100, isShare && err == nil && percent >= 0 && percent <= 100
}
