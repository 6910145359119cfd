//go:build terraform

package terraform

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// object is a Terraform value on its way to JSON.
type object = map[string]any

// launchSpec is the part of the module's output that shapes a node.
type launchSpec struct {
	UserData []byte            `json:"user_data"`
	DiskSize int64             `json:"disk_size"`
	Labels   map[string]string `json:"kubernetes_labels"`
	Tags     map[string]string `json:"tags"`
}

var amiTypes = map[userdata.Family]string{userdata.AL2: "AL2_x86_64", userdata.AL2023: "AL2023_x86_64_STANDARD"}

// render gives launch specs to the provider-free module. Its cluster has a name that YAML would take for a number.
func render(t *testing.T, serviceCIDR string, defaults object, specs map[string]object) map[string]launchSpec {
	t.Helper()
	defaults["subnet_ids"], defaults["instance_types"] = []string{"subnet-0a"}, []string{"m5.large"}
	variables, err := json.Marshal(object{"node_defaults": defaults, "launch_specs": specs, "eks": object{
		"name": "1e3", "version": "1.32", "endpoint": "https://prod.example.com", "certificate_authority": "Q0E=",
		"service_cidr": serviceCIDR, "security_group_id": "sg-0e",
	}})
	if err != nil {
		t.Fatal(err)
	}
	const dir = "modules/settings"
	w := newWorkspace(t)
	if err := os.WriteFile(filepath.Join(w.module, dir, "terraform.tfvars.json"), variables, 0o600); err != nil {
		t.Fatal(err)
	}
	w.tofu(t, dir, "get")
	w.tofu(t, dir, "apply", "-auto-approve")
	var rendered map[string]launchSpec
	if err := json.Unmarshal(w.tofu(t, dir, "output", "-json", "launch_specs"), &rendered); err != nil {
		t.Fatal(err)
	}
	if len(rendered) != len(specs) {
		t.Fatalf("got %d launch specs, want %d", len(rendered), len(specs))
	}
	return rendered
}

// boot is what nodeadm and cloud-init find in user data.
type boot struct {
	Spec struct {
		Cluster map[string]string
		Kubelet struct {
			Config map[string]string
			Flags  []string
		}
	}
	Files    []struct{ Path, Encoding, Content string } `json:"write_files"`
	Commands [][]string                                 `json:"runcmd"`
}

func unpack(t *testing.T, userData []byte) (b boot, files map[string]string) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%v in:\n%s", err, userData)
		}
	}
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	check(err)
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	check(err)
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	for part, err := parts.NextPart(); err != io.EOF; part, err = parts.NextPart() { //nolint:errorlint // A wrapped EOF means a missing boundary.
		check(err)
		text, err := io.ReadAll(part)
		check(err)
		// Going through JSON refuses a number or a Boolean in the place of text.
		document, err := yaml.YAMLToJSON(text)
		check(err)
		check(json.Unmarshal(document, &b))
	}
	files = map[string]string{}
	for _, file := range b.Files {
		content := []byte(file.Content)
		if file.Encoding == "b64" {
			content, err = base64.StdEncoding.DecodeString(file.Content)
			check(err)
		}
		files[file.Path] = string(content)
	}
	return b, files
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// awkwardHook would end a here-document, a MIME part, a YAML document or a script that it was pasted into.
const awkwardHook = "cat <<'EOF'\n--PART--\n---\nkey: [\"${HOME}\", `id`, %{ if }] # é 日本\nEOF\nexit 0\n"

func TestTemplatesHaveWhatTheLaunchSpecDeclares(t *testing.T) {
	labels := map[string]string{
		"team": "shop", "on": "true", "1e3": "010", "null": "", "example.com/A_b.c-d": "No",
		"node.kubernetes.io/lifecycle": "spot", "long": strings.Repeat("x", 63),
	}
	taints := []apiv1.Taint{
		{Key: "dedicated", Value: "1.10", Effect: apiv1.TaintEffectNoSchedule},
		{Key: "example.com/bare", Effect: apiv1.TaintEffectNoExecute},
		{Key: "yes", Value: "null", Effect: apiv1.TaintEffectPreferNoSchedule},
	}
	declared := object{}
	for _, taint := range taints {
		declared[taint.Key] = object{"value": taint.Value, "effect": taint.Effect}
	}
	specs := map[string]object{}
	for family, amiType := range amiTypes {
		specs[string(family)] = object{
			"ami_type": amiType, "kubernetes_labels": labels, "kubernetes_taints": declared, "disk_size": 100,
			"before_cluster_joining_userdata": awkwardHook, "after_cluster_joining_userdata": awkwardHook,
			"kubelet_additional_options": []string{
				"--max-pods=17", "--kube-reserved=cpu=250m,memory=1Gi", "--system-reserved=cpu=100m",
				"--eviction-hard=memory.available<200Mi,nodefs.available<15%", "--log-file=$(id);`id`#&*{a:b}",
			},
		}
	}
	rendered := render(t, "172.20.0.0/16", object{"kubernetes_labels": object{"team": "any", "shared": "1"}}, specs)
	labels["shared"] = "1"

	for family := range amiTypes {
		t.Run(string(family), func(t *testing.T) {
			spec := rendered[string(family)]
			settings := userdata.Parse(spec.UserData)
			equal(t, "declared labels", labels, spec.Labels)
			equal(t, "settings", userdata.Settings{
				Family: family, Labels: labels, Taints: taints, MaxPods: 17,
				KubeReserved:   userdata.Overrides{Replace: true, Values: map[string]string{"cpu": "250m", "memory": "1Gi"}},
				SystemReserved: userdata.Overrides{Replace: true, Values: map[string]string{"cpu": "100m"}},
				EvictionHard: userdata.Overrides{
					Replace: true, Values: map[string]string{userdata.SignalMemory: "200Mi", userdata.SignalDisk: "15%"},
				},
			}, settings)

			machine, _ := catalogue.Builtin().Lookup("m5.large")
			template := templates.NewBuilder(templates.Options{}).Build(&templates.Spec{
				Group: "web", Region: "eu-west-1", Zones: []templates.Zone{{Name: "eu-west-1a"}}, Tags: spec.Tags,
				Candidates: []templates.Candidate{{
					Machine: machine, Boot: settings,
					Image: templates.Image{RootDevice: "/dev/xvda"}, Disks: map[string]int64{"/dev/xvda": spec.DiskSize},
				}},
			})
			if len(template.Findings) > 0 {
				t.Fatalf("findings: %v", template.Findings)
			}
			for key, want := range labels {
				if got, has := template.Node.Labels[key]; !has || got != want {
					t.Errorf("label %s = %q, %t; want %q", key, got, has, want)
				}
			}
			equal(t, "taints", taints, template.Node.Spec.Taints)
			equal(t, "pods", 17, template.Node.Status.Allocatable.Pods().Value())
			equal(t, "millicores", 2000-250-100, template.Node.Status.Allocatable.Cpu().MilliValue())
			reserved := template.Node.Status.Capacity.Memory().Value() - template.Node.Status.Allocatable.Memory().Value()
			equal(t, "reserved memory", (1024+200)<<20, reserved)
		})
	}
}

func TestPlainNodesLeaveNoGap(t *testing.T) {
	rendered := render(t, "172.20.0.0/16", object{}, map[string]object{
		"al2023": {},
		"al2":    {"ami_type": "AL2_x86_64"},
		"no flags": {
			"ami_type": "AL2_x86_64", "shutdown_grace_period": 0,
			"bootstrap_additional_options": []string{"--use-max-pods", "false", "--local-disks", "raid0"},
		},
	})
	for name, want := range map[string]userdata.Settings{
		"al2023":   {Family: userdata.AL2023},
		"al2":      {Family: userdata.AL2},
		"no flags": {Family: userdata.AL2, NoENILimit: true, LocalStorage: userdata.RAID0},
	} {
		equal(t, name, want, userdata.Parse(rendered[name].UserData))
	}
}

func TestTextStaysText(t *testing.T) {
	const (
		before, after = "/etc/eks/hooks/before-joining", "/etc/eks/hooks/after-joining"
		flag          = "--log-file=$(id);`id`#&*{a:b}"
		word          = "{\"a\": \"it's $HOME\\\"}\n--PART--\n"
		python        = "#!/usr/bin/python3\nprint('a')\n"
	)
	rendered := render(t, "fd00::/108", object{
		"before_cluster_joining_userdata": awkwardHook,
		"after_cluster_joining_userdata":  "\ufeff\r\n" + strings.ReplaceAll(python, "\n", "\r\n"),
		"kubelet_additional_options":      []string{flag},
	}, map[string]object{
		"al2023": {},
		"al2":    {"ami_type": "AL2_x86_64", "bootstrap_additional_options": []string{"--docker-config-json", word}},
	})
	wantFiles := map[string]string{before: "#!/bin/bash\n" + awkwardHook, after: python}

	got, files := unpack(t, rendered["al2023"].UserData)
	equal(t, "AL2023's files", wantFiles, files)
	equal(t, "AL2023's commands", [][]string{
		{before}, {"systemd-run", "--no-block", "--unit=after-joining", "--property=After=nodeadm-run.service", after},
	}, got.Commands)
	equal(t, "cluster", map[string]string{
		"name": "1e3", "apiServerEndpoint": "https://prod.example.com", "certificateAuthority": "Q0E=", "cidr": "fd00::/108",
	}, got.Spec.Cluster)
	equal(t, "flags", []string{flag}, got.Spec.Kubelet.Flags)
	equal(t, "shutdown", map[string]string{"shutdownGracePeriod": "60s", "shutdownGracePeriodCriticalPods": "20s"}, got.Spec.Kubelet.Config)

	got, files = unpack(t, rendered["al2"].UserData)
	wantFiles["/etc/systemd/logind.conf.d/50-kubelet.conf"] = "[Login]\nInhibitDelayMaxSec=60\n"
	wantFiles["/etc/kubernetes/kubelet/config.json.d/50-shutdown.conf"] = `{"apiVersion":"kubelet.config.k8s.io/v1beta1",` +
		`"kind":"KubeletConfiguration","shutdownGracePeriod":"60s","shutdownGracePeriodCriticalPods":"20s"}`
	equal(t, "AL2's files", wantFiles, files)
	equal(t, "AL2's commands", [][]string{
		{before},
		{"systemctl", "restart", "systemd-logind"},
		{
			"/etc/eks/bootstrap.sh", "1e3", "--apiserver-endpoint", "https://prod.example.com", "--b64-cluster-ca", "Q0E=",
			"--ip-family", "ipv6", "--service-ipv6-cidr", "fd00::/108",
			"--kubelet-extra-args", "--config-dir=/etc/kubernetes/kubelet/config.json.d " + flag, "--docker-config-json", word,
		},
		{after},
	}, got.Commands)
	equal(t, "AL2's settings", userdata.Settings{Family: userdata.AL2}, userdata.Parse(rendered["al2"].UserData))
}

// The module tells a type's architecture by its name, and fails to render if it is wrong.
func TestEveryTypeIsAcceptedWithItsArchitecture(t *testing.T) {
	types := map[string][]string{}
	for _, machine := range catalogue.Builtin().All() {
		// Macs boot no EKS image.
		if !strings.HasPrefix(machine.Name, "mac") {
			types[machine.Arch] = append(types[machine.Arch], machine.Name)
		}
	}
	render(t, "172.20.0.0/16", object{}, map[string]object{
		"amd64": {"instance_types": types["amd64"]},
		"arm64": {"instance_types": types["arm64"], "ami_type": "AL2023_ARM_64_STANDARD"},
	})
}
