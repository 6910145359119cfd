package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-autoscaler/plimsoll/internal/bench"
)

const maxSeeds = 1000

// matrix is the runs of a benchmark: every contender on every seed.
type matrix struct {
	seedRanges, only, added []string
	parallel                int
	verbose                 bool

	seeds      []uint64
	contenders []bench.Contender
}

func newMatrix(flags *pflag.FlagSet, seeds string, contenders []bench.Contender) *matrix {
	m := &matrix{contenders: contenders}
	flags.StringSliceVar(&m.seedRanges, "seeds", []string{seeds}, "Seeds, such as 1-4,9.")
	flags.StringArrayVar(&m.added, "add", nil, "Another contender, as 'NAME=[BINARY] [--FLAG=VALUE...]'. May be repeated.")
	flags.StringSliceVar(&m.only, "only", nil, "Run only these contenders, of "+names(contenders)+" and those added.")
	flags.IntVar(&m.parallel, "parallel", 2, "Runs at a time.")
	flags.BoolVarP(&m.verbose, "verbose", "v", false, "List each run's nodes.")
	return m
}

func names(contenders []bench.Contender) string {
	var names []string
	for _, c := range contenders {
		names = append(names, c.Name)
	}
	return strings.Join(names, ", ")
}

func (m *matrix) has(name string) bool {
	return slices.ContainsFunc(m.contenders, func(c bench.Contender) bool { return c.Name == name })
}

// parse turns the flags into seeds and contenders.
func (m *matrix) parse(binaries bool) (err error) {
	if m.parallel < 1 {
		return errors.New("--parallel must be at least 1")
	}
	if m.seeds, err = parseSeeds(m.seedRanges); err != nil {
		return fmt.Errorf("--seeds: %w", err)
	}
	for _, text := range m.added {
		contender, err := bench.ParseContender(text)
		switch {
		case err != nil:
			return fmt.Errorf("--add %q: %w", text, err)
		case m.has(contender.Name):
			return fmt.Errorf("--add: the name %s is taken", contender.Name)
		case contender.Binary != "" && !binaries:
			return fmt.Errorf("--add: the simulator cannot run %s: use the rig command", contender.Binary)
		}
		m.contenders = append(m.contenders, contender)
	}
	for _, name := range m.only {
		if !m.has(name) {
			return fmt.Errorf("--only: %q is not one of %s", name, names(m.contenders))
		}
	}
	if len(m.only) > 0 {
		m.contenders = slices.DeleteFunc(m.contenders, func(c bench.Contender) bool { return !slices.Contains(m.only, c.Name) })
	}
	return nil
}

func parseSeeds(ranges []string) (seeds []uint64, err error) {
	for _, text := range ranges {
		from, to, isRange := strings.Cut(strings.TrimSpace(text), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, lastErr := strconv.ParseUint(to, 10, 63)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%q is neither a number nor a range such as 1-4", text)
		}
		if last-first+uint64(len(seeds)) >= maxSeeds {
			return nil, fmt.Errorf("there are more than %d", maxSeeds)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	if len(seeds) == 0 {
		return nil, errors.New("give at least one")
	}
	slices.Sort(seeds)
	return slices.Compact(seeds), nil
}

// tabulate plays every run. A contender with a failed run gets no row, as it would stand for other workloads than
// the rows beside it.
func tabulate[R any](t *testing.T, m *matrix, header string, row func(string, []R) string, play func(*testing.T, uint64, bench.Contender) []R) {
	results := make([][][]R, len(m.contenders))
	for i := range results {
		results[i] = make([][]R, len(m.seeds))
	}
	var runs errgroup.Group
	runs.SetLimit(m.parallel)
	// Seed by seed, so that all contenders meet a workload under much the same load.
	for j, seed := range m.seeds {
		for i, contender := range m.contenders {
			runs.Go(func() error {
				var result []R
				if t.Run(fmt.Sprint(contender.Name, "-", seed), func(t *testing.T) { result = play(t, seed, contender) }) {
					results[i][j] = result
				}
				return nil
			})
		}
	}
	_ = runs.Wait() // Failures go to t.
	fmt.Printf("\n%s\n", header)
	for i, contender := range m.contenders {
		if !slices.ContainsFunc(results[i], func(run []R) bool { return run == nil }) {
			fmt.Println(row(contender.Name, slices.Concat(results[i]...)))
		}
	}
}

func (m *matrix) settle(t *testing.T, play func(*testing.T, *bench.Case, bench.Contender) []bench.Settled) {
	tabulate(t, m, bench.SettledHeader, bench.SettledRow, func(t *testing.T, seed uint64, contender bench.Contender) []bench.Settled {
		c, err := bench.NewCase(seed)
		if err != nil {
			t.Fatal(err)
		}
		results := play(t, c, contender)
		for _, result := range results {
			say(contender.Name, result)
			if m.verbose {
				fmt.Println("    " + strings.Join(result.Nodes, "\n    "))
			}
		}
		return results
	})
}
