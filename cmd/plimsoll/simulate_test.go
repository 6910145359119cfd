package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/replay"
)

// simulatedPair has one pod, and two groups that fit it. The dearer wastes less.
const simulatedPair = `
name: "<b>pair</b>\e[2J"
duration: 6m
groups:
  - {name: cheap, types: [c6a.xlarge], max: 1}
  - {name: snug, types: [i3.large], max: 1}
services:
  - {name: web, replicas: 1, cpu: 1500m, memory: 5Gi}
`

const simulatedTraceHeader = "cpu_milli,memory_mib,creation_time,deletion_time\n"

func simulate(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	cmd := newSimulate()
	cmd.SetOut(&out)
	cmd.SetArgs(append([]string{}, args...))
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

func simulateAsJSON(t *testing.T, args ...string) (result simulation) {
	t.Helper()
	out, err := simulate(t.Context(), append(args, "-o", "json")...)
	if err == nil {
		err = json.Unmarshal([]byte(out), &result)
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func simulationFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSimulateComparesTheExpanders(t *testing.T) {
	page := filepath.Join(t.TempDir(), "report.html")
	result := simulateAsJSON(t, simulationFile(t, "pair.yaml", simulatedPair), "--report", page)
	want := []struct {
		name, group string
		perHour     float64
	}{{"plimsoll", "cheap", 0.153}, {"price-only", "cheap", 0.153}, {"least-waste", "snug", 0.156}}
	for i, want := range want {
		run := result.Runs[i]
		if most := want.perHour / 10; run.Name != want.name || run.Bill != run.ByGroup[want.group] || run.Bill > most || run.Bill < 0.9*most {
			t.Errorf("%s: %v; want %s to spend nearly %f on %s", run.Name, run.ByGroup, want.name, most, want.group)
		}
		if diff := cmp.Diff(simulationSample{Minute: 6, PerHour: want.perHour, Nodes: 1}, run.Samples[len(run.Samples)-1]); diff != "" || run.Samples[1].Waiting != 1 {
			t.Errorf("%s: %v\n%s", run.Name, run.Samples, diff)
		}
	}
	html, err := os.ReadFile(page)
	if text := string(html); err != nil || !strings.Contains(text, "<h1>&lt;b&gt;pair") || strings.Count(text, `<path class="c`) != 9 {
		t.Errorf("want the name as text, and three charts of three runs: %v", err)
	}
}

func TestSimulatePlaysATraceInAMarket(t *testing.T) {
	trace := simulationFile(t, "pods.CSV", simulatedTraceHeader+"1000,1024,1774949400,\n999000,1,1774949400,\n")
	market := simulationFile(t, "spot.csv", "instance_type,savings_percent,interruptions_per_month\nm6a.2xlarge,50,0%\n")
	result := simulateAsJSON(t, trace, "--market", market, "--duration=3m", "--consolidation=false")
	run := result.Runs[0]
	want := []simulationTrade{{Action: "bought", Group: "m6a-2xlarge-spot", Type: "m6a.2xlarge", Market: "spot", PerHour: 0.3456 / 2, Count: 1}}
	if diff := cmp.Diff(want, run.Timeline, cmpopts.IgnoreFields(simulationTrade{}, "Minute")); diff != "" || len(result.Runs) != 2 || run.OnSpot != run.Bill || run.Pending != 1 {
		t.Errorf("want two runs, a bill all on spot, and one pod that fits nothing: %+v\n%s", run, diff)
	}
}

func TestSimulateStopsWhenInterrupted(t *testing.T) {
	interrupted := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(interrupted)
	if out, err := simulate(ctx, "day", "--duration=168h"); !errors.Is(err, interrupted) || out != "" {
		t.Errorf("got %v and %q, want the cause and no figures", err, out)
	}
}

func TestSimulateSaysWhatIsWrong(t *testing.T) {
	pair := simulationFile(t, "pair.yaml", simulatedPair)
	trace := simulationFile(t, "pods.csv", simulatedTraceHeader+"1,1,0,60\n")
	scenario := func(more string) string { return simulationFile(t, "more.yaml", simulatedPair+more) }
	market := simulationFile(t, "spot.csv", "instance_type,savings_percent,interruptions_per_month\nm5.large,50,0%\n")
	for want, args := range map[string][]string{
		"give one scenario":                {},
		`no file "dya"`:                    {"dya"},
		"a name that ends in .csv":         {simulationFile(t, "pods", simulatedTraceHeader)},
		"more.yaml: parsing the scenario":  {scenario("colour: red")},
		"at most 168h":                     {pair, "--duration=169h"},
		"give a trace too":                 {pair, "--from-day=1"},
		"give only one trace":              {trace, "--trace", trace},
		"give a day within it":             {trace, "--from-day=NaN"},
		"no group would buy":               {pair, "--market", market},
		"Auto Scaling groups on aws alone": {"ocean", "--market", market},
		"at most 1000 runs":                {scenario("batches: [{name: b, every: 1m, takes: 1m}]"), "--duration=24h"},
		"give at least 1m":                 {pair, "--duration=0"},
		"6001 pods at once":                {scenario("batches: [{name: b, replicas: 3000, every: 2m, takes: 3m}]")},
		"unknown flag: --scan-intervall":   {pair, "--scan-intervall=1m"},
		`"soon" for "--scan-interval"`:     {pair, "--scan-interval=soon"},
		"remove grpc":                      {pair, "--expander=grpc"},
		"write true or false":              {pair, "--consolidation=perhaps"},
		"there is no directory":            {pair, "--report", filepath.Join(pair, "report.html")},
		"is a directory or an input":       {pair, "--report", pair},
	} {
		if _, err := simulate(t.Context(), args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}

func TestSimulateTakesADeploymentsFlags(t *testing.T) {
	var flags simulationFlags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.addFlags(set)
	if err := set.Parse(strings.Fields(`-v 4 --cloud-provider=aws --nodes=1:2:a --nodes=1:2:b --leader-elect=false --enable-provisioning-requests
		--expander=random --scan_interval 20s --balance-similar-node-groups`)); err != nil {
		t.Fatal(err)
	}
	runs, remarks, err := flags.plan([]string{"--scan-interval=1m", "--consolidation", "--expander=price,most-pods"})
	const common = "--scan-interval=1m --scan-interval=20s --balance-similar-node-groups=true"
	want := []simulationRun{
		{"plimsoll", strings.Fields("--expander=price,most-pods --consolidation " + common)},
		{"price-only", strings.Fields("--expander=price,most-pods " + common)},
		{"random", strings.Fields("--expander=random " + common)},
	}
	if diff := cmp.Diff(want, runs); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if len(remarks) != 1 || !strings.HasSuffix(remarks[0], ": --cloud-provider, --enable-provisioning-requests, --leader-elect, --nodes, --v.") {
		t.Errorf("the note on unused flags is %q", remarks)
	}
}

func TestSimulateChoosesAWindowOfATrace(t *testing.T) {
	const day = 86400
	short := simulatedTraceHeader + "1,1,100,3700\n"
	long := simulatedTraceHeader + fmt.Sprintf("1,1,0,%d\n1,1,%[2]d,\n1,1,%[2]d,\n", 5*day, 2*day+60)
	for _, c := range []struct {
		trace     string
		in        simulationInput
		length    time.Duration
		wantInMsg string
	}{
		{short, simulationInput{}, 2 * time.Hour, "Played 1 of the trace's 1 pods, 0 of them with GPUs, from day 0 "},
		{long, simulationInput{}, 24 * time.Hour, "Played 3 of the trace's 3 pods, 0 of them with GPUs, from day 2 of 5.0. That is at its busiest"},
		{long, simulationInput{duration: 96 * time.Hour}, 96 * time.Hour, "from day 1 of"},
		{long, simulationInput{fromDay: 0.5}, 24 * time.Hour, "Played 1 of"},
	} {
		days := &replay.Days{}
		days.Duration.Duration, c.in.trace = c.in.duration, simulationFile(t, "pods.csv", c.trace)
		note, err := c.in.addTrace(days, c.in.fromDay > 0)
		if err != nil || days.Duration.Duration != c.length || !strings.Contains(note, c.wantInMsg) {
			t.Errorf("got %v, %q and %v; want %v and %q", days.Duration, note, err, c.length, c.wantInMsg)
		}
	}
}

func TestEveryBundledScenarioLoadsByName(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range bundledScenarios() {
		for _, duration := range []time.Duration{0, time.Minute, 11 * time.Hour, 168 * time.Hour} {
			if _, _, err := (simulationInput{duration: duration}).load(name, new(pflag.FlagSet)); err != nil {
				t.Errorf("%s for %v: %v", name, duration, err)
			}
		}
	}
	if got, _ := completeScenario(nil, nil, "da"); !cmp.Equal(got, []string{"day"}) {
		t.Errorf("da completes to %v", got)
	}
}

func TestSimulationTable(t *testing.T) {
	began := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	kept := sim.Purchase{PerHour: 0.096, Cost: 4, Instance: sim.Instance{
		Group: "web", Type: "m5.large", Market: sim.OnDemand, LaunchedAt: began.Add(65 * time.Minute),
	}}
	removed := kept
	removed.TerminatingAt = began.Add(3 * time.Hour)
	cheap := sim.Ledger{Began: began, Purchases: []sim.Purchase{kept, removed}, Bill: 8, Waits: []time.Duration{time.Minute, 10 * time.Minute}}
	dear, idle := sim.Ledger{Bill: 10}, sim.Ledger{Pending: 3}
	table := func(ours, stock sim.Ledger) string {
		days := &replay.Days{Scenario: sim.Scenario{Name: "a\x1b[2J"}}
		result := newSimulation(days, []simulationRun{{Name: "plimsoll"}, {Name: "stock"}}, []sim.Ledger{ours, stock}, nil)
		result.showTimeline = true
		var out strings.Builder
		if err := asTable.print(&out, result); err != nil || math.IsNaN(result.SavingPercent) {
			t.Fatalf("%v, with a saving of %v%%", err, result.SavingPercent)
		}
		return strings.Join(strings.Fields(out.String()), " ")
	}
	got := table(cheap, dear) + table(dear, cheap) + table(idle, idle) + table(idle, dear)
	for _, want := range []string{
		`a\x1b[2J:`,
		"01:05 bought 2 m5.large on-demand $0.0960/h web 2 $0.19/h 03:00 removed 1 m5.large on-demand $0.0960/h web 1 $0.10/h",
		"web $8.00 $0.00", "Mean wait for a node 5m30s 0s Longest wait 10m 0s Waiting, all pods 11m 0s", "Bill $8.00 $10.00",
		"$2.00 less than stock (20.0%).", "$2.00 more than stock (25.0%).", "the same as stock.",
		"(100.0%), but not for the same work: it left 3 pods without a node, against 0.",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from: %s", want, got)
		}
	}
}
