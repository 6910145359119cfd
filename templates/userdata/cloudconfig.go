package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
)

// eksctlHelper is the script that an overrideBootstrapCommand sources to get eksctl's variables.
const eksctlHelper = "bootstrap.helper.sh"

type cloudConfig struct {
	Files    []cloudFile    `yaml:"write_files"`
	Commands []cloudCommand `yaml:"runcmd"`
}

type cloudFile struct{ Path, Content, Encoding string }

// cloudCommand is a line of shell. cloud-init also takes it as a list of words.
type cloudCommand string

// UnmarshalYAML implements yaml.Unmarshaler.
func (c *cloudCommand) UnmarshalYAML(node *yaml.Node) error {
	*c = cloudCommand(node.Value)
	for _, word := range node.Content {
		*c += cloudCommand("'" + strings.ReplaceAll(word.Value, "'", `'\''`) + "' ")
	}
	return nil
}

func (p *parser) cloudConfig(text string, depth int) {
	var config tolerant[cloudConfig]
	if yaml.Unmarshal([]byte(text), &config) != nil {
		p.gap(Everything, Malformed)
		return
	}
	var script strings.Builder
	for _, command := range config.document.Commands {
		if !p.spend(len(command)) {
			return
		}
		script.WriteString(string(command) + "\n")
	}
	commands := script.String()

	eksctlBoots := false
	for _, file := range config.document.Files {
		content := p.content(file)
		switch name := path.Base(file.Path); {
		case file.Path == "/etc/eksctl/kubelet.env":
			p.eksctlEnvironment(content)
		case file.Path == "/etc/eksctl/kubelet-extra.json", file.Path == "/etc/eksctl/kubelet.yaml":
			p.configFile(content)
		case strings.HasPrefix(file.Path, "/var/lib/cloud/scripts/eksctl/"):
			// eksctl's own scripts only pass on what the two files above hold.
			eksctlBoots = eksctlBoots || name != eksctlHelper
		case strings.HasPrefix(content, "#!"):
			if strings.Contains(commands, name) || strings.HasPrefix(file.Path, "/var/lib/cloud/scripts/per-") {
				p.part([]byte(content), depth+1)
			}
		default:
			p.writtenFile(file.Path, content)
		}
	}
	p.script(commands)
	if p.eksctl != nil && (eksctlBoots || p.Family == Unknown) {
		p.Family = AL2
		p.addFlags(p.eksctl["KUBELET_EXTRA_ARGS"])
	}
}

func (p *parser) content(file cloudFile) string {
	var r io.Reader = strings.NewReader(file.Content)
	if strings.HasSuffix(file.Encoding, "64") {
		r = base64.NewDecoder(base64.StdEncoding, r)
	}
	var err error
	if strings.HasPrefix(file.Encoding, "gz") {
		r, err = gzip.NewReader(r)
	}
	var data bytes.Buffer
	if err == nil {
		_, err = data.ReadFrom(io.LimitReader(r, int64(p.budget)+1))
	}
	if !p.spend(data.Len()) {
		return ""
	}
	if err != nil {
		p.gap(Everything, Malformed)
		return ""
	}
	return data.String()
}

// writtenFile reads a file that the user data creates, if the kubelet or nodeadm would.
func (p *parser) writtenFile(name, content string) {
	switch {
	case p.kubeadm:
		p.kubeadmFlags(content)
	case strings.Contains(content, "apiVersion") && strings.Contains(content, nodeConfigGroup):
		p.nodeConfigs(content)
	case strings.HasPrefix(name, kubeletDropIns):
		p.configFile(content)
	case touchesKubelet(name):
		p.gap(KubeletConfig, Computed)
	}
}

func (p *parser) configFile(content string) {
	var config tolerant[kubeletConfig]
	if yaml.Unmarshal([]byte(content), &config) != nil {
		p.gap(KubeletConfig, Malformed)
	}
	p.kubeletConfig(&config.document)
}

// eksctlEnvironment works out the variables that eksctl's helper script sets from /etc/eksctl/kubelet.env.
func (p *parser) eksctlEnvironment(content string) {
	p.eksctl = map[string]string{"NODE_LABELS": "", "NODE_TAINTS": "", "MAX_PODS": ""}
	for line := range strings.Lines(content) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if _, wanted := p.eksctl[name]; wanted {
			p.eksctl[name] = value
		}
	}
	flags := "--node-labels=" + p.eksctl["NODE_LABELS"]
	if taints := p.eksctl["NODE_TAINTS"]; taints != "" {
		flags += " --register-with-taints=" + taints
	}
	if pods := p.eksctl["MAX_PODS"]; pods != "" {
		flags += " --max-pods=" + pods
	}
	p.eksctl["KUBELET_EXTRA_ARGS"] = flags
}
