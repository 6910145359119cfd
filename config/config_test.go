package config_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/plimsoll-autoscaler/plimsoll/config"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

func load(t *testing.T, text string) (*config.File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(path)
}

func TestExample(t *testing.T) {
	data, err := os.ReadFile("../examples/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	const unneeded = tags.OptionPrefix + "scaledownunneededtime"
	want := map[string]map[string]string{
		"web":       {unneeded: "5m"},
		"databases": {unneeded: "5m", tags.CSIDriver: "ebs.csi.aws.com", tags.PodENIs: "true", tags.PricePerHour: "0.085"},
		"gpu-a": {
			unneeded: "20m", tags.OptionPrefix + "scaledowngpuutilizationthreshold": "0.25", tags.Discount: "15%",
			tags.LabelPrefix + "k8s.amazonaws.com/accelerator": "nvidia-l4",
			tags.TaintPrefix + "nvidia.com/gpu":                "true:NoSchedule",
			tags.ResourcePrefix + "nvidia.com/gpu":             "4",
		},
	}
	for name, saved := range map[string]string{
		"as shipped": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text, "UTF-16": utf16,
		"document markers": "---\n" + text + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			file, err := load(t, saved)
			if err != nil {
				t.Fatal(err)
			}
			for group, want := range want {
				if diff := cmp.Diff(want, file.Tags(group)); diff != "" {
					t.Errorf("%s: %s", group, diff)
				}
			}
		})
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, group string
		want           bool
	}{
		{"web", "web", true}, {"web", "web-a", false}, {"web", "Web", false}, {"web-?", "web-a", true}, {"web-?", "web-ab", false},
		{"*-gpu", "team/a-gpu", true}, {"a.b", "axb", false}, {"web[1]", "web[1]", true}, {"web[1]", "web1", false},
	} {
		file, err := load(t, "groups: [{name: '"+c.pattern+"', podENIs: true}]")
		if err != nil {
			t.Fatal(err)
		}
		if got := file.Tags(c.group) != nil; got != c.want {
			t.Errorf("%q matches %q: %v", c.pattern, c.group, got)
		}
	}
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	file, err := load(t, "groups:\n- name: a\n  labels: &shared {version: 1.10, id: 007, on: yes, role: }\n- name: 12\n  labels: *shared\n")
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{tags.LabelPrefix + "version": "1.10", tags.LabelPrefix + "id": "007", tags.LabelPrefix + "on": "yes", tags.LabelPrefix + "role": ""}
	if diff := cmp.Diff(want, file.Tags("12")); diff != "" {
		t.Error(diff)
	}
}

func TestNothingSet(t *testing.T) {
	if got := (*config.File)(nil).Tags("web"); got != nil {
		t.Errorf("a nil file gives %v", got)
	}
	for _, text := range []string{"", "# later\n", "groups:\n", "groups: []", "---\n"} {
		if file, err := load(t, text); err != nil || file.Tags("web") != nil {
			t.Errorf("%q gives %v, %v", text, file, err)
		}
	}
	if _, err := config.Load(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestErrors(t *testing.T) {
	const entry = "groups:\n- name: web\n"
	for _, c := range []struct{ text, want string }{
		{"\ngroup: []", `line 2: unknown key "group"`},
		{entry + "  lables: {}", `line 3: unknown key "lables": use name, labels`},
		{entry + "  options:\n    scaleDownSoon: 1m", "line 4: scaleDownSoon"},
		{entry + "  options:\n    scaleDownUnneededTime: 10", "line 4: scaleDownUnneededTime: \"10\" is not valid: use a positive duration"},
		{entry + "  taints:\n    team: ml", "line 4: team: \"ml\" is not valid: use the taint's key"},
		{entry + "  resources:\n    memory: 16GB", "line 4: memory"},
		{entry + "  labels: [a=b]", "line 3: labels must be a map"},
		{entry + "  csiDriver: [a]", "line 3: csiDriver must be a single value"},
		{entry + "  pricePerHour: free", "line 3: plimsoll/price-per-hour \"free\" is not a number"},
		{entry + "  discount: 15", "line 3: plimsoll/discount"},
		{entry + "  ipv6: true\n  ipv6: false", "line 4: ipv6 is already set on line 3"},
		{entry + "  <<: {ipv6: true}", "line 3: merge keys"},
		{entry + "  osFamily: " + strings.Repeat("a", 600), "line 3: a key or value is longer"},
		{entry + "---\nother: 1", `line 4: unknown key "other"`},
		{"groups:\n- ipv6: true", "line 2: the entry has no name"},
		{"groups:\n- name: [a, b]", "line 2: name must be"},
		{"groups:\n  web: {}", "line 1: groups must be a list"},
		{"groups:\n- name: *-gpu", "quotes around a name that starts with *"},
		{"groups:\n\t- name: a", "line 2"},
		{"- name: web", "line 1: the file must be a map"},
		{strings.Repeat("#\n", 1<<20), "larger than 1 MiB"},
	} {
		if _, err := load(t, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q gives %v, want %q", c.text, err, c.want)
		}
	}
}
