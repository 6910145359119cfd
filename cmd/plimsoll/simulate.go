package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/bubble"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/replay"
)

func newSimulate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate SCENARIO",
		Short: "Play a scenario or a pod trace, and compare the bill with the stock expander's",
		Long: `Play a scenario or a pod trace through the real autoscaler loop, against an emulated cloud in virtual time.
It needs no credentials, and contacts no cloud or cluster.

SCENARIO is a YAML file, a pod trace in a .csv file, or one of: ` + strings.Join(bundledScenarios(), ", ") + `.
It is played with --expander=price --consolidation, with the price expander alone, and with least-waste.
The autoscaler's own flags are accepted too, and apply to every run. --expander=NAME replaces least-waste.`,
		Example: `  plimsoll simulate day --report report.html
  plimsoll simulate my-cluster.yaml --scale-down-unneeded-time=5m --expander=random
  plimsoll simulate pods.csv --from-day 3 --duration 12h --market spot.csv`,
		ValidArgsFunction: completeScenario,
	}
	var (
		input simulationInput
		flags simulationFlags
	)
	output := addOutputFlag(cmd)
	reportPath := cmd.Flags().String("report", "", "Also write an HTML report with charts to this file.")
	timeline := cmd.Flags().Bool("timeline", false, "Also list each purchase and removal of the first run.")
	input.addFlags(cmd)
	flags.addFlags(cmd.Flags())
	completeFlag(cmd, "report", cobra.FixedCompletions([]string{"html"}, cobra.ShellCompDirectiveFilterFileExt))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args = ownArguments(args); len(args) != 1 {
			return fmt.Errorf("give one scenario: a YAML file, a pod trace in a .csv file, or one of: %s", strings.Join(bundledScenarios(), ", "))
		}
		days, choices, err := input.load(args[0], cmd.Flags())
		if err != nil {
			return err
		}
		runs, unused, err := flags.plan(days.Flags)
		if err != nil {
			return err
		}
		// Each run has them now, less those that must not reach a simulation.
		days.Flags = nil
		if err := checkReportPath(*reportPath, args[0], input.trace, input.market); err != nil {
			return err
		}
		ledgers, err := playAll(cmd.Context(), days, runs, newProgress(cmd.ErrOrStderr()))
		if err != nil {
			return err
		}
		result := newSimulation(days, runs, ledgers, append(choices, unused...))
		result.showTimeline = *timeline
		err = output.print(cmd.OutOrStdout(), result)
		if *reportPath != "" {
			err = errors.Join(err, result.report().WriteFile(*reportPath))
		}
		return err
	}
	return cmd
}

// playAll plays the runs side by side.
func playAll(ctx context.Context, days *replay.Days, runs []simulationRun, bar *progress) ([]sim.Ledger, error) {
	// A small scenario's heap is nearly all garbage, so the collector would run all the time. These bytes put it off
	// at a fixed cost in memory, where a higher GOGC would multiply a large scenario's.
	defer runtime.KeepAlive(make([]byte, 256<<20))
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	var (
		ledgers = make([]sim.Ledger, len(runs))
		// The bar reads the clock, so it cannot be moved from inside a bubble.
		minutes atomic.Int64
		playing sync.WaitGroup
	)
	for i, run := range runs {
		died := func(err error) { fail(fmt.Errorf("playing %s: %w", run.Name, err)) }
		playing.Go(func() {
			if err := bubble.Run(func(t testing.TB) {
				ledgers[i] = days.Run(t, sim.Options{Flags: run.Flags, Died: died, Progress: func(time.Duration) {
					if minutes.Add(1); ctx.Err() != nil {
						t.FailNow()
					}
				}})
			}); err != nil {
				died(err)
			}
		})
	}
	played := make(chan struct{})
	go func() {
		playing.Wait()
		close(played)
	}()

	bar.step("Simulating", int64(len(runs))*int64(days.Duration.Minutes()+1))
	defer bar.done()
	for {
		select {
		case <-time.After(100 * time.Millisecond):
			bar.add(minutes.Swap(0))
		case <-played:
			return ledgers, context.Cause(ctx)
		case <-ctx.Done():
			// The runs stop at their next minute, and remove their temporary files.
			select {
			case <-played:
			case <-time.After(time.Second):
			}
			return nil, context.Cause(ctx)
		}
	}
}
