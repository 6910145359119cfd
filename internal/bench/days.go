package bench

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/replay"
)

var traceTypes = replay.TraceTypes

// Days is work that comes and goes, with an on-demand group for each type and a spot group for those in a market.
type Days struct{ *replay.Days }

// TraceDays plays a window of a trace, in one zone.
func TraceDays(trace *replay.Trace, from, length time.Duration, market replay.Market, seed uint64) (d Days, err error) {
	d.Days = replay.NewDays(traceTypes, 1, length, market, seed)
	d.Batches, err = trace.Window(from, length)
	return d, err
}

// DrawMarket makes up a market for the types that the benchmarks over days use.
func DrawMarket(seed uint64) replay.Market {
	random, market := rand.New(rand.NewPCG(seed, 2)), replay.Market{}
	for _, name := range slices.Concat(mixTypes, traceTypes) {
		market[name] = replay.SpotPool{Discount: float64(between(random, 50, 72)) / 100, Interrupted: pick(random, 0.025, 0.075, 0.125, 0.175, 0.25)}
	}
	return market
}

// Spent is what Days cost.
type Spent struct {
	Seed uint64
	// OnSpot is a part of Bill.
	Bill, OnSpot float64
	// Waits has the time that each pod took to get a node.
	Waits []time.Duration
	// These count pods. Interrupted ones went down with a spot machine, Lost ones with a machine taken for any other
	// reason, and Pending ones had no node at the end.
	Evictions, Interrupted, Lost, Pending int
}

// Play runs the days in the simulator.
func (d Days) Play(t *testing.T, contender Contender) Spent {
	var ledger sim.Ledger
	synctest.Test(t, func(t *testing.T) { ledger = d.Run(t, sim.Options{Flags: contender.Flags}) })
	toll := replay.TollOf(ledger)
	return Spent{
		Seed: d.Seed, Bill: ledger.Bill, OnSpot: toll.OnSpot, Waits: ledger.Waits,
		Evictions: ledger.Evictions, Interrupted: toll.Interrupted, Lost: toll.Lost, Pending: ledger.Pending,
	}
}
