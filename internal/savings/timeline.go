package savings

import (
	"math"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/consolidate"
)

// These are assumed, as a forecast has no clock.
const (
	BootTime  = 2 * time.Minute
	DrainTime = time.Minute
)

// Moment is the cluster from some time on.
type Moment struct {
	Bill
	At time.Duration
	// Waiting counts the pods that have been evicted and do not run yet.
	Waiting int
}

// timeline lays steps out in time, and scales them from the sample to the whole.
type timeline struct {
	last      Moment
	scale     float64
	wait      time.Duration
	rest      float64
	evictions int
}

func (t *timeline) scaled(n int) int { return int(math.Round(float64(n) * t.scale)) }

func (t *timeline) follow(steps []*consolidate.Step) []Moment {
	moments := []Moment{t.last}
	// One action runs at a time, however large the cluster.
	pass := func(d time.Duration) { t.last.At += time.Duration(float64(d) * t.scale) }
	trade := func(trade consolidate.Trade, sign float64) {
		t.rest += sign * t.scale
		nodes := int(math.Round(t.rest))
		t.rest -= float64(nodes)
		t.last.Bill, t.last.Waiting = t.last.plus(sign*trade.PerHour*t.scale, nodes), 0
		moments = append(moments, t.last)
	}
	for _, step := range steps {
		pass(t.wait)
		for _, bought := range step.Bought {
			trade(bought, 1)
		}
		if len(step.Bought) > 0 {
			pass(BootTime)
		}
		for _, removed := range step.Removed {
			if t.last.Waiting = removed.Pods; removed.Pods > 0 {
				moments, t.evictions = append(moments, t.last), t.evictions+removed.Pods
				pass(DrainTime)
			}
			trade(removed, -1)
		}
	}
	pass(t.wait)
	return append(moments, t.last)
}
