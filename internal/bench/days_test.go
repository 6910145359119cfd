package bench

import (
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/replay"
)

func TestDaysAreBilledAndInterruptedAsTheMarketSays(t *testing.T) {
	// Every machine is taken at the first chance, ten minutes in.
	market := replay.Market{"g4dn.xlarge": {Discount: 0.5, Interrupted: 30 * 24 * 6}}
	trace := &replay.Trace{Pods: []replay.Pod{{MilliCPU: 1000, MiB: 1024, GPUs: 1, Ran: time.Hour}}}
	spent := must(TraceDays(trace, 0, 15*time.Minute, market, 1)).Play(t, Contender{Flags: []string{"--expander=price"}})
	if most := 0.526 / 2 / 4; spent.Bill > most || spent.Bill < 0.9*most || spent.OnSpot != spent.Bill {
		t.Errorf("the bill is %f, %f of it on spot; want nearly %f, all on spot", spent.Bill, spent.OnSpot, most)
	}
	if spent.Interrupted != 1 || spent.Lost != 0 || spent.Pending != 0 || len(spent.Waits) != 2 {
		t.Errorf("want a pod that is interrupted once and placed again: %s", spent)
	}
}

func TestEveryServiceOfAMixFindsNodes(t *testing.T) {
	spent := MixDays(9*time.Minute, DrawMarket(1), 1).Play(t, Contender{Flags: []string{"--expander=price"}})
	if spent.Pending != 0 || spent.OnSpot == 0 || spent.OnSpot == spent.Bill {
		t.Errorf("want all pods placed, on both markets: %s, $%.2f of it on spot", spent, spent.OnSpot)
	}
}
