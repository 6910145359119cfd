package sim_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

const smallScenario = `name: small
duration: 40m
groups:
  - {name: intel, types: [m5.large], max: 5}
  - {name: amd, types: [m5a.large], max: 5}
services:
  - {name: web, cpu: 1500m, curve: [1, 73]}
batches:
  - {name: report, replicas: 1, cpu: 1500m, at: 1m, every: 30m, takes: 2m}
`

func readScenario(t *testing.T, text string) *sim.Scenario {
	t.Helper()
	scenario, err := sim.ReadScenario(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return scenario
}

func TestScenarioPlays(t *testing.T) {
	ledger := readScenario(t, smallScenario).Play(t, "--expander=price")
	// The curve adds a pod every ten minutes, to reach five, and the batch runs twice.
	if len(ledger.Waits) != 7 {
		t.Errorf("%d pods were made, want 7", len(ledger.Waits))
	}
	groups := map[string]int{}
	for _, purchase := range ledger.Purchases {
		groups[purchase.Group]++
	}
	if diff := cmp.Diff(map[string]int{"amd": 5}, groups); diff != "" {
		t.Error(diff)
	}
}

func TestExampleScenariosReadHoweverSaved(t *testing.T) {
	paths, err := filepath.Glob("../../examples/scenarios/*.yaml")
	if len(paths) == 0 {
		t.Fatalf("no scenario was found: %v", err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		saved := "\ufeff" + strings.ReplaceAll(string(data), "\n", "\r\n")
		if diff := cmp.Diff(readScenario(t, string(data)), readScenario(t, saved)); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func TestBadScenarios(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{smallScenario, "", "at least one group"},
		{"name: small", strings.Repeat("#", 1<<20), "1 MiB"},
		{"name: small", "nome: small", `unknown field "nome"`},
		{"name: small", "flags: [--expandr=price]", "unknown flag: --expandr"},
		{"name: small", "duration: 1h", "already set"},
		{"name: small", "---\nname: small\n---", "one YAML document"},
		{"40m", "400h", "at most 168h"},
		{"40m", "a day", `invalid duration "a day"`},
		{"m5.large", "m5.lorge", `"m5.lorge" is not an instance type`},
		{"name: amd", "name: intel", "group intel appears twice"},
		{"max: 5", "max: 5, min: 6", "min from 0 to max"},
		{"max: 5", "max: 5, zones: [eu-west-1a]", `zone "eu-west-1a"`},
		{"max: 5", "max: 5, taints: [gpu]", "key=value:Effect"},
		{"cpu: 1500m, curve", "cpu: lots, curve", `cpu is "lots"`},
		{"73", "7300000", "from 0 to 5000"},
		{"curve:", "replicas: 2, curve:", "both replicas and a curve"},
		{"curve:", "kind: Cron, curve:", `kind is "Cron"`},
		{", takes: 2m", "", "how long it takes"},
		{"every: 30m", "every: 1ms", "at most 1000 runs"},
	} {
		_, err := sim.ReadScenario(strings.NewReader(strings.Replace(smallScenario, test.from, test.to, 1)))
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %.40q: got %v, want an error with %q", test.to, err, test.want)
		}
	}
}
