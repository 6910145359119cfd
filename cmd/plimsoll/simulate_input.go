package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plimsoll-autoscaler/plimsoll/examples/scenarios"
	"github.com/plimsoll-autoscaler/plimsoll/internal/report"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/replay"
)

// maxSimulatedAtOnce keeps three simulations within a few GB. The scenario and the readers have limits of their own.
const maxSimulatedAtOnce = 5000

var traceExtensions = []string{"csv", "tsv", "txt"}

// simulationInput holds the flags that choose the work and the market.
type simulationInput struct {
	trace, market string
	fromDay       float64
	duration      time.Duration
	seed          uint64
}

func (in *simulationInput) addFlags(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringVar(&in.trace, "trace", "", "CSV file of pods to add to a YAML scenario, and so to play on its groups.")
	set.StringVar(&in.market, "market", "", "CSV file of spot savings and interruption rates. A trace gets a spot group for each type in it.")
	set.Float64Var(&in.fromDay, "from-day", 0, "Where in the trace to start, in days after its first pod. The default for a long trace is its busiest day.")
	set.DurationVar(&in.duration, "duration", 0, "How long to play, up to 168h. The default is the scenario's, or up to 24h of a trace.")
	set.Uint64Var(&in.seed, "seed", 1, "Decides spot interruptions and the scheduler's ties.")
	for _, name := range []string{"trace", "market"} {
		completeFlag(cmd, name, cobra.FixedCompletions(traceExtensions, cobra.ShellCompDirectiveFilterFileExt))
	}
}

func bundledScenarios() (names []string) {
	files, _ := scenarios.Files.ReadDir(".") // It is compiled in.
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// completeScenario offers the bundled scenarios, and files where none of them matches.
func completeScenario(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return startingWith(bundledScenarios(), typed), cobra.ShellCompDirectiveDefault
}

// load returns what to play, and notes on the choices that it made.
func (in simulationInput) load(path string, set *pflag.FlagSet) (days *replay.Days, choices notes, err error) {
	isTrace := slices.Contains(traceExtensions, strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
	switch {
	case set.Changed("duration") && in.duration < time.Minute:
		return nil, nil, fmt.Errorf("--duration is %s: give at least 1m", in.duration)
	case isTrace && in.trace != "":
		return nil, nil, fmt.Errorf("--trace adds pods to a YAML scenario, and %s is a trace itself: give only one trace", path)
	case set.Changed("from-day") && !isTrace && in.trace == "":
		return nil, nil, errors.New("--from-day chooses a part of a trace: give a trace too")
	}
	market, err := replay.ReadFile(in.market, replay.ReadMarket)
	if err != nil {
		return nil, nil, err
	}
	if isTrace {
		in.trace, days = path, replay.NewDays(replay.TraceTypes, 1, 0, market, in.seed)
	} else {
		scenario, err := readScenario(path)
		if err != nil {
			return nil, nil, err
		}
		days = &replay.Days{Scenario: *scenario, Market: market, Seed: in.seed}
	}
	days.Name = cmp.Or(days.Name, filepath.Base(path))
	if in.duration > 0 {
		setDuration(&days.Scenario, in.duration)
	}
	if in.trace != "" {
		note, err := in.addTrace(days, set.Changed("from-day"))
		if err != nil {
			return nil, nil, err
		}
		choices = append(choices, note)
	}
	if err := days.Check(); err != nil {
		return nil, nil, err
	}
	return days, choices, cmp.Or(days.CheckMarket(), checkPodsAtOnce(&days.Scenario))
}

// readScenario prefers a file to a bundled scenario of the same name.
func readScenario(path string) (*sim.Scenario, error) {
	info, err := os.Stat(path)
	if bundled, missing := scenarios.Files.Open(path + ".yaml"); missing == nil && (err != nil || info.IsDir()) {
		defer func() { _ = bundled.Close() }()
		return sim.ReadScenario(bundled)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %q: give a scenario's path, or one of: %s", path, strings.Join(bundledScenarios(), ", "))
	}
	scenario, err := replay.ReadFile(path, sim.ReadScenario)
	if err != nil && !strings.HasSuffix(strings.ToLower(path), "ml") {
		err = fmt.Errorf("%w\nIt was read as YAML, since a pod trace has a name that ends in .csv", err)
	}
	return scenario, err
}

// setDuration cuts a scenario short, or lets its curves and batches go on repeating.
func setDuration(scenario *sim.Scenario, duration time.Duration) {
	scenario.Duration.Duration = duration
	scenario.Batches = slices.DeleteFunc(scenario.Batches, func(batch sim.Batch) bool { return batch.At.Duration >= duration })
	scenario.OceanSoldOut = slices.DeleteFunc(scenario.OceanSoldOut, func(span sim.Span) bool { return span.At.Duration >= duration })
	for i, span := range scenario.OceanSoldOut {
		scenario.OceanSoldOut[i].Takes.Duration = min(span.Takes.Duration, duration-span.At.Duration)
	}
}

func (in simulationInput) addTrace(days *replay.Days, fromGiven bool) (note string, err error) {
	trace, err := replay.ReadFile(in.trace, replay.ReadTrace)
	if err != nil {
		return "", err
	}
	total := trace.Length.Hours() / 24
	if !(in.fromDay >= 0 && in.fromDay <= total) {
		return "", fmt.Errorf("--from-day is %v, and %s covers %.2f days: give a day within it", in.fromDay, in.trace, total)
	}
	from, why := time.Duration(in.fromDay*24*float64(time.Hour)).Round(time.Second), ""
	length := &days.Duration.Duration
	if spare := trace.Length - cmp.Or(*length, 24*time.Hour); !fromGiven && spare > 0 && total > 1 {
		from, why = min(trace.BusiestDay(), spare), " That is at its busiest day: --from-day chooses another."
	}
	// The last pod has at least half an hour in which to get a node.
	*length = cmp.Or(*length, min((trace.Length-from+time.Hour).Truncate(30*time.Minute), 24*time.Hour))
	jobs, err := trace.Window(from, *length)
	if err != nil {
		return "", fmt.Errorf("%s: %w", in.trace, err)
	}
	days.Batches = append(days.Batches, jobs...)
	withGPUs := slices.DeleteFunc(slices.Clone(jobs), func(job sim.Batch) bool { return len(job.Resources) == 0 })
	return fmt.Sprintf("Played %s of the trace's %s pods, %d of them with GPUs, from day %.6g of %.1f.%s",
		report.Count.Format(float64(len(jobs))), report.Count.Format(float64(len(trace.Pods))), len(withGPUs), from.Hours()/24, total, why), nil
}

// checkPodsAtOnce counts each service at its peak. The scenario has passed its own check.
func checkPodsAtOnce(scenario *sim.Scenario) error {
	var atOnce int
	for _, service := range scenario.Services {
		atOnce += slices.Max(append(slices.Clone(service.Curve), service.Replicas))
	}
	end, changes := scenario.Duration.Duration, map[time.Duration]int{0: 0}
	for _, batch := range scenario.Batches {
		for at := batch.At.Duration; at < end; at += min(cmp.Or(batch.Every.Duration, end), end) {
			changes[at] += batch.Replicas
			changes[at+min(batch.Takes.Duration, end)] -= batch.Replicas
		}
	}
	for _, at := range slices.Sorted(maps.Keys(changes)) {
		if atOnce += changes[at]; atOnce > maxSimulatedAtOnce {
			return fmt.Errorf("the work has %d pods at once, and the limit is %d: play a part of it", atOnce, maxSimulatedAtOnce)
		}
	}
	return nil
}

// checkReportPath finds before a long run what would keep its report from being written, or make it replace an input.
func checkReportPath(path string, inputs ...string) error {
	if path == "" {
		return nil
	}
	if dir, err := os.Stat(filepath.Dir(path)); err != nil || !dir.IsDir() {
		return fmt.Errorf("--report: there is no directory %q: create it, or choose another path", filepath.Dir(path))
	}
	if existing, err := os.Stat(path); err == nil && (existing.IsDir() || slices.ContainsFunc(inputs, func(input string) bool {
		info, err := os.Stat(input)
		return err == nil && os.SameFile(existing, info)
	})) {
		return fmt.Errorf("--report: %q is a directory or an input: name a file such as report.html", path)
	}
	return nil
}
