package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

func report(ours, price, stock sim.Ledger) string {
	lines := append([]string{"With --expander=price --consolidation:", ""}, timeline(ours)...)
	lines = append(lines, "", fmt.Sprintf("%-24s %14s %12s %12s", "", "consolidation", "price alone", "least-waste"))
	for _, row := range []struct {
		name  string
		value func(sim.Ledger) string
	}{
		{"Machines run", func(l sim.Ledger) string { return fmt.Sprint(len(l.Purchases)) }},
		{"Mean wait for a node", func(l sim.Ledger) string { return l.MeanWait().Round(time.Second).String() }},
		{"Longest wait", func(l sim.Ledger) string { return slices.Max(append(l.Waits, 0)).Round(time.Second).String() }},
		{"Pods evicted", func(l sim.Ledger) string { return fmt.Sprint(l.Evictions) }},
		{"Nodes lost undrained", func(l sim.Ledger) string { return fmt.Sprint(len(l.Undrained())) }},
		{"Bill", func(l sim.Ledger) string { return fmt.Sprintf("$%.2f", l.Bill) }},
	} {
		lines = append(lines, fmt.Sprintf("%-24s %14s %12s %12s", row.name, row.value(ours), row.value(price), row.value(stock)))
	}
	return strings.Join(append(lines, "", verdict(ours.Bill, stock.Bill),
		"Bills are for machines alone, at built-in prices. The core breaks ties at random, so runs differ.", ""), "\n")
}

func verdict(ours, stock float64) string {
	if math.Abs(ours-stock) < 0.005 {
		return "The two bills are the same."
	}
	direction := "less"
	if ours > stock {
		direction = "more"
	}
	return fmt.Sprintf("Price with consolidation cost $%.2f %s (%.1f%%).", math.Abs(ours-stock), direction, 100*math.Abs(ours-stock)/stock)
}

// trade is what one line of the timeline counts.
type trade struct {
	minute             int
	verb               string
	group, machineType string
	market             awsemu.Market
	perHour            float64
}

func timeline(ledger sim.Ledger) []string {
	counts := map[trade]int{}
	for _, p := range ledger.Purchases {
		for verb, at := range map[string]time.Time{"bought": p.LaunchedAt, "removed": p.TerminatingAt} {
			if !at.IsZero() {
				counts[trade{int(at.Sub(ledger.Began).Minutes()), verb, p.Group, p.Type, p.Market, p.PerHour}]++
			}
		}
	}
	var lines []string
	nodes, hourly := 0, 0.0
	for _, t := range slices.SortedFunc(maps.Keys(counts), func(a, b trade) int {
		return cmp.Or(cmp.Compare(a.minute, b.minute), cmp.Compare(a.verb, b.verb), cmp.Compare(a.group, b.group), cmp.Compare(a.perHour, b.perHour))
	}) {
		change := counts[t]
		if t.verb == "removed" {
			change = -change
		}
		nodes, hourly = nodes+change, max(hourly+float64(change)*t.perHour, 0)
		lines = append(lines, fmt.Sprintf("%02d:%02d  %-7s %2d x %-12s %-9s at $%.4f/h  %-16s -> %2d nodes, $%.2f/h",
			t.minute/60, t.minute%60, t.verb, counts[t], t.machineType, t.market, t.perHour, t.group, nodes, hourly))
	}
	return lines
}
