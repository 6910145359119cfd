package main

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/bench"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/replay"
)

const (
	day        = 24 * time.Hour
	maxLength  = 31 * day
	maxFromDay = 40000
)

// daysFlags choose the work and the market.
type daysFlags struct {
	length        time.Duration
	trace, market string
	fromDay       uint
	onDemand      bool
}

func daysCommand() *cobra.Command {
	command := &cobra.Command{Use: "days", Short: "Play services and batches, or a trace, over days in the simulator", Args: cobra.NoArgs}
	flags := command.Flags()
	m := newMatrix(flags, "101", bench.Contenders())
	var f daysFlags
	flags.DurationVar(&f.length, "length", 2*day, "How long to play, up to 744h.")
	flags.StringVar(&f.trace, "trace", "", "CSV file of pods, to play in place of a seeded mix.")
	flags.UintVar(&f.fromDay, "from-day", 0, "The day of the trace on which to start.")
	flags.StringVar(&f.market, "market", "", "CSV file of spot discounts and interruption bands, in place of seeded ones.")
	flags.BoolVar(&f.onDemand, "on-demand", false, "Offer no spot groups.")
	command.MarkFlagsMutuallyExclusive("market", "on-demand")
	command.RunE = func(*cobra.Command, []string) error {
		if err := m.parse(false); err != nil {
			return err
		}
		days, err := f.prepare(m.seeds)
		if err != nil {
			return err
		}
		guard.Install()
		asTest(func(t *testing.T) {
			tabulate(t, m, bench.SpentHeader, bench.SpentRow, func(t *testing.T, seed uint64, contender bench.Contender) []bench.Spent {
				spent := days[seed].Play(t, contender)
				say(contender.Name, spent)
				return []bench.Spent{spent}
			})
		})
		return nil
	}
	return command
}

func (f daysFlags) prepare(seeds []uint64) (map[uint64]bench.Days, error) {
	switch {
	case f.length <= 0 || f.length > maxLength:
		return nil, fmt.Errorf("--length must be positive and at most %s", maxLength)
	case f.fromDay > maxFromDay:
		return nil, fmt.Errorf("--from-day must be at most %d", maxFromDay)
	case f.fromDay > 0 && f.trace == "":
		return nil, errors.New("--from-day needs --trace")
	}
	market, err := replay.ReadFile(f.market, replay.ReadMarket)
	if err != nil {
		return nil, err
	}
	trace, err := replay.ReadFile(f.trace, replay.ReadTrace)
	if err != nil {
		return nil, err
	}
	days := map[uint64]bench.Days{}
	for _, seed := range seeds {
		if f.market == "" && !f.onDemand {
			market = bench.DrawMarket(seed)
		}
		if f.trace == "" {
			days[seed] = bench.MixDays(f.length, market, seed)
		} else if days[seed], err = bench.TraceDays(trace, time.Duration(f.fromDay)*day, f.length, market, seed); err != nil {
			return nil, fmt.Errorf("%s: %w", f.trace, err)
		}
	}
	return days, nil
}
