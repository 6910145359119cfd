package userdata

import (
	"regexp"
	"strings"
)

var (
	commentLine = regexp.MustCompile(`(?m)^\s*#.*`)
	// A flag is written as on a command line, or in either form of kubeadm's kubeletExtraArgs.
	kubeadmFlag = regexp.MustCompile(`(?m)(?:--|name: *["']?|^ +)` +
		`(node-labels|register-with-taints|max-pods|pods-per-core|kube-reserved|system-reserved|eviction-hard|reserved-cpus)` +
		`["']?(?:=|: +|\s+value: +| +)\\?["']?((?:\$\([^)]*\)|[^\s"'\\])+)`)
	substitution = regexp.MustCompile("\\$\\([^)]*\\)|\\$\\{[^}]*\\}|\\$\\w+|`[^`]*`?")
)

// ParseKubeadm is Parse for a self-built node. It reads the kubelet flags that a script or a written file spells out,
// as in KUBELET_EXTRA_ARGS or a JoinConfiguration.
func ParseKubeadm(raw []byte) Settings {
	p := parser{budget: maxBytes, kubeadm: true}
	p.part(raw, 0)
	p.applyFlags()
	return p.Settings
}

func (p *parser) kubeadmFlags(text string) {
	for _, match := range kubeadmFlag.FindAllStringSubmatch(commentLine.ReplaceAllString(text, ""), -1) {
		p.flags = append(p.flags, "--"+match[1]+"="+substitution.ReplaceAllString(strings.TrimSuffix(match[2], ";"), hole))
	}
}
