package bench

import (
	"fmt"
	"slices"
	"time"
)

// String is one line of a benchmark's progress.
func (s Settled) String() string {
	line := fmt.Sprintf("seed %d %-6s %3d pods %3d nodes  $%.3f / $%.3f = %.3f  moved %3d  waited %s, at most %s  took %s",
		s.Seed, s.Phase, s.Pods, len(s.Nodes), s.PerHour, s.Bound, s.Ratio(), s.Moved, s.Waited.Round(time.Second),
		s.Longest.Round(time.Second), s.Took.Round(time.Second))
	if s.Restless {
		line += "  DID NOT SETTLE"
	}
	return line
}

// SettledHeader is the head of a Markdown table of SettledRow.
const SettledHeader = "| | Bill over the bound, mean | Median | Range | At peaks | At troughs | Pods moved | Wait per pod | Longest wait, mean | Not settled |\n|---|---|---|---|---|---|---|---|---|---|"

// SettledRow sums up both phases of one or more cases. Waiting, that of moved pods included, is shared among the
// pods of the peaks, so that moving more pods cannot lower it.
func SettledRow(name string, results []Settled) string {
	var (
		ratios                []float64
		means                 [2]float64
		moved, pods, restless int
		waited, longest       time.Duration
	)
	for _, r := range results {
		ratios = append(ratios, r.Ratio())
		means[r.Phase] += r.Ratio() / float64(len(results)/len(phases))
		moved, waited = moved+r.Moved, waited+r.Waited
		if r.Phase == Peak {
			pods += r.Pods
		} else {
			longest += r.Longest
		}
		if r.Restless {
			restless++
		}
	}
	slices.Sort(ratios)
	median := (ratios[(len(ratios)-1)/2] + ratios[len(ratios)/2]) / 2
	return fmt.Sprintf("| %s | %.3f | %.3f | %.3f to %.3f | %.3f | %.3f | %d | %.1f s | %.0f s | %d |", name, (means[Peak]+means[Trough])/2,
		median, ratios[0], ratios[len(ratios)-1], means[Peak], means[Trough], moved, waited.Seconds()/float64(pods),
		longest.Seconds()/float64(len(results)/len(phases)), restless)
}

// String is one line of a benchmark's progress.
func (s Spent) String() string {
	return fmt.Sprintf("seed %d  $%.2f  %d pods waited %s  evicted %d  interrupted %d  lost %d  pending %d",
		s.Seed, s.Bill, len(s.Waits), sum(s.Waits).Round(time.Second), s.Evictions, s.Interrupted, s.Lost, s.Pending)
}

// SpentHeader is the head of a Markdown table of SpentRow.
const SpentHeader = "| | Bill | Of it on spot | Waiting, all pods | Longest wait | Evictions | Interrupted | Lost otherwise | Pending at the end |\n|---|---|---|---|---|---|---|---|---|"

// SpentRow adds up runs.
func SpentRow(name string, runs []Spent) string {
	var total Spent
	for _, run := range runs {
		total = Spent{
			Bill: total.Bill + run.Bill, OnSpot: total.OnSpot + run.OnSpot, Waits: append(total.Waits, run.Waits...),
			Evictions: total.Evictions + run.Evictions, Interrupted: total.Interrupted + run.Interrupted,
			Lost: total.Lost + run.Lost, Pending: total.Pending + run.Pending,
		}
	}
	return fmt.Sprintf("| %s | $%.2f | $%.2f | %.0f min | %.0f s | %d | %d | %d | %d |", name, total.Bill, total.OnSpot,
		sum(total.Waits).Minutes(), slices.Max(append(total.Waits, 0)).Seconds(), total.Evictions, total.Interrupted, total.Lost, total.Pending)
}
