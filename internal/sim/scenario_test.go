package sim_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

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

func TestSamplesFollowTheLedger(t *testing.T) {
	var (
		told   []time.Duration
		ledger sim.Ledger
	)
	synctest.Test(t, func(t *testing.T) {
		ledger = readScenario(t, smallScenario).Run(t, sim.Options{Flags: byPrice, Progress: func(at time.Duration) { told = append(told, at) }})
	})
	if len(ledger.Samples) != 41 || len(told) != 41 || told[40] != 40*time.Minute {
		t.Fatalf("%d samples, and progress at %v; want both each minute from 0 to 40", len(ledger.Samples), told)
	}
	// The first pod waits for less than a minute, which only a peak can show. An m5a.large costs 0.086 an hour.
	for minute, want := range map[int]sim.Sample{0: {}, 1: {PerHour: 0.086, Nodes: 1, Waiting: 1}, 40: {PerHour: 5 * 0.086, Nodes: 5}} {
		want.At = time.Duration(minute) * time.Minute
		if diff := cmp.Diff(want, ledger.Samples[minute], cmpopts.EquateApprox(0, 1e-9)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestEveryCloudHasAnExampleThatPlays(t *testing.T) {
	files := map[string]string{"aws": "hour", "huaweicloud": "huawei", "gke": "gke"}
	for name := range sim.Clouds {
		t.Run(name, func(t *testing.T) {
			data, err := os.ReadFile("../../examples/scenarios/" + files[name] + ".yaml")
			if err != nil {
				t.Fatal(err)
			}
			scenario := readScenario(t, string(data))
			// By then each has had its first batch.
			scenario.Duration.Duration = 58 * time.Minute
			ledger := scenario.Play(t, "--expander=price")
			first, last := ledger.Samples[0], ledger.Samples[len(ledger.Samples)-1]
			if len(ledger.Purchases) <= first.Nodes || ledger.Pending > 0 || len(ledger.Undrained()) > 0 || last.PerHour <= 0 {
				t.Errorf("%d machines, %d pods pending, lost %v; it ends with %+v", len(ledger.Purchases), ledger.Pending, ledger.Undrained(), last)
			}
		})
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
		saved := "\ufeff" + strings.ReplaceAll("---\n"+string(data)+"---\n", "\n", "\r\n")
		if diff := cmp.Diff(readScenario(t, string(data)), readScenario(t, saved)); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func TestScenarioNeedsNoQuotes(t *testing.T) {
	const text = `{name: '2027', duration: 1h, groups: [{name: '007', types: [m5.large], max: 1, spot: yes, labels: &l {at: 'yes', '1': '1.10'}}],
  batches: [&b {name: a, cpu: '2', memory: '1e9', resources: {nvidia.com/gpu: '1'}, nodeSelector: *l, at: '0', takes: 1m}, {<<: *b, name: b, cpu: '0.5'}]}`
	quoted, bare := readScenario(t, text), readScenario(t, strings.ReplaceAll(text, "'", ""))
	if diff := cmp.Diff(quoted, bare); diff != "" || bare.Batches[1].CPU != "0.5" || bare.Batches[1].NodeSelector["1"] != "1.10" || !bare.Groups[0].Spot {
		t.Errorf("read %+v: %s", bare, diff)
	}
}

func TestBadScenarios(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{smallScenario, "", "at least one group"},
		{"name: small", strings.Repeat("#", 1<<20), "1 MiB"},
		{"name: small", "nome: small", `unknown field "nome"`},
		{"name: small", "flags: [--expandr=price]", "unknown flag: --expandr"},
		{"name: small", "duration: 1h", "already defined at line 1"},
		{"name: small", "---\nname: small\n---", "one YAML document"},
		{"40m", "400h", "at most 168h"},
		{"40m", "a day", `line 2: duration is "a day"`},
		{"[m5.large]", "m5.large", "groups.types takes a list"},
		{"replicas: 1", "replicas: 1.5", "batches.replicas takes a whole number"},
		{smallScenario, "- a", "a scenario takes keys"},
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
		{"name: small", "cloud: azure", "one of aws, gke, huaweicloud"},
		{"name: small", "cloud: gke", `"m5.large" is not an instance type of the emulated gke`},
		{"m5.large", "M5.large", "m5.8xlarge, m5.large"},
		{"max: 5", "max: 5, size: 6", "size must be from 0 to max"},
		{"max: 5", "max: 5, labels: {team: a b}", `"a b" is no label`},
		{"max: 5", "max: 5, zones: [us-east-1a, us-east-1a]", "appears twice"},
		{"curve:", "volumeZone: us-east-1a, curve:", "needs kind: StatefulSet"},
		{"cpu: 1500m, curve", `cpu: "1e999999999", curve`, "write a quantity"},
		{"replicas: 1, cpu: 1500m, at: 1m, every: 30m", "replicas: 5000, every: 10s", "the limit is 200000"},
		{"name: small", "flags: [--cloud-provider=gke]", "name the cloud in the scenario"},
		{"name: small", "flags: [--ocean-api-url=x]", "unknown flag"},
		{"name: small", "flags: [--expander=grpc]", "calls no server"},
		{"name: small", "flags: [--capacity-buffer-controller-enabled]", "no custom resources"},
		{"name: small", "flags: [expander=price]", "is not a flag"},
		{"every: 30m", "every: 1ms", "at most 1000 runs"},
	} {
		_, err := sim.ReadScenario(strings.NewReader(strings.Replace(smallScenario, test.from, test.to, 1)))
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %.40q: got %v, want an error with %q", test.to, err, test.want)
		}
	}
}
