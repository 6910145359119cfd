package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/report"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/replay"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// simulation is the answer of plimsoll simulate. Money is in dollars.
type simulation struct {
	Scenario string  `json:"scenario"`
	Cloud    string  `json:"cloud"`
	Seconds  float64 `json:"seconds"`
	// Saving is the last run's bill less the first's.
	Saving        float64            `json:"saving"`
	SavingPercent float64            `json:"savingPercent"`
	Runs          []simulationResult `json:"runs"`
	Notes         notes              `json:"notes"`

	showTimeline bool
}

type simulationResult struct {
	simulationRun
	Bill               float64 `json:"bill"`
	OnSpot             float64 `json:"onSpot"`
	Machines           int     `json:"machines"`
	PeakNodes          int     `json:"peakNodes"`
	MeanWaitSeconds    float64 `json:"meanWaitSeconds"`
	LongestWaitSeconds float64 `json:"longestWaitSeconds"`
	TotalWaitSeconds   float64 `json:"totalWaitSeconds"`
	Evicted            int     `json:"podsEvicted"`
	Interrupted        int     `json:"podsInterrupted"`
	Lost               int     `json:"podsLost"`
	Pending            int     `json:"podsPending"`
	// ByGroup is each group's part of the bill.
	ByGroup  map[string]float64 `json:"billByGroup"`
	Timeline []simulationTrade  `json:"timeline"`
	Samples  []simulationSample `json:"samples"`
}

// simulationTrade is the equal machines that were bought or removed in one minute.
type simulationTrade struct {
	Minute  int     `json:"minute"`
	Action  string  `json:"action"`
	Group   string  `json:"group"`
	Type    string  `json:"type"`
	Market  string  `json:"market"`
	PerHour float64 `json:"perHour"`
	Count   int     `json:"count"`
}

type simulationSample struct {
	Minute  int     `json:"minute"`
	PerHour float64 `json:"perHour"`
	Nodes   int     `json:"nodes"`
	Waiting int     `json:"waiting"`
}

func newSimulation(days *replay.Days, runs []simulationRun, ledgers []sim.Ledger, remarks notes) *simulation {
	s := &simulation{Scenario: days.Name, Cloud: cmp.Or(days.Cloud, wiring.DefaultProvider), Seconds: days.Duration.Seconds(), Notes: remarks}
	for i, run := range runs {
		s.Runs = append(s.Runs, newSimulationResult(run, ledgers[i]))
	}
	ours, stock := s.compared()
	if s.Saving = stock.Bill - ours.Bill; stock.Bill > 0 {
		s.SavingPercent = 100 * s.Saving / stock.Bill
	}
	if ours.Pending+stock.Pending > 0 {
		s.Notes = append(s.Notes, "Pods that had no node at the end are missing from the bills. Unless they had only just arrived, "+
			"no group fits them or a limit was reached: compare their requests with the groups' types, taints and max.")
	}
	if ours.OnSpot > 0 {
		s.Notes = append(s.Notes, "The stock expanders cannot tell spot from on-demand, which counts against them where both are on offer.")
	}
	s.Notes = append(s.Notes, "Bills are for emulated machines alone, in dollars. The core breaks ties at random, so runs differ.")
	return s
}

func newSimulationResult(run simulationRun, ledger sim.Ledger) simulationResult {
	toll := replay.TollOf(ledger)
	r := simulationResult{
		simulationRun: run, Bill: ledger.Bill, OnSpot: toll.OnSpot, Machines: len(ledger.Purchases),
		MeanWaitSeconds: ledger.MeanWait().Seconds(), Evicted: ledger.Evictions, Interrupted: toll.Interrupted, Lost: toll.Lost,
		Pending: ledger.Pending, ByGroup: map[string]float64{}, Timeline: timelineOf(ledger),
	}
	for _, wait := range ledger.Waits {
		r.TotalWaitSeconds += wait.Seconds()
		r.LongestWaitSeconds = max(r.LongestWaitSeconds, wait.Seconds())
	}
	for _, purchase := range ledger.Purchases {
		r.ByGroup[purchase.Group] += purchase.Cost
	}
	for _, sample := range ledger.Samples {
		r.PeakNodes = max(r.PeakNodes, sample.Nodes)
		r.Samples = append(r.Samples, simulationSample{int(sample.At.Minutes()), sample.PerHour, sample.Nodes, sample.Waiting})
	}
	return r
}

func timelineOf(ledger sim.Ledger) []simulationTrade {
	counts := map[simulationTrade]int{}
	for _, p := range ledger.Purchases {
		end := "removed"
		if p.Cause == sim.Interrupted {
			end = "interrupted"
		}
		for action, at := range map[string]time.Time{"bought": p.LaunchedAt, end: p.TerminatingAt} {
			if !at.IsZero() {
				counts[simulationTrade{int(max(at.Sub(ledger.Began), 0).Minutes()), action, p.Group, p.Type, string(p.Market), p.PerHour, 0}]++
			}
		}
	}
	trades := []simulationTrade{}
	for trade, count := range counts {
		trade.Count = count
		trades = append(trades, trade)
	}
	slices.SortFunc(trades, func(a, b simulationTrade) int {
		return cmp.Or(cmp.Compare(a.Minute, b.Minute), cmp.Compare(a.Action, b.Action), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Type, b.Type), cmp.Compare(a.PerHour, b.PerHour))
	})
	return trades
}

func (s *simulation) compared() (ours, stock simulationResult) {
	return s.Runs[0], s.Runs[len(s.Runs)-1]
}

func (s *simulation) verdict() string {
	ours, stock := s.compared()
	verdict := fmt.Sprintf("Plimsoll cost the same as %s", stock.Name)
	if math.Abs(s.Saving) >= 0.005 {
		direction := "less"
		if s.Saving < 0 {
			direction = "more"
		}
		verdict = fmt.Sprintf("Plimsoll cost %s %s than %s", report.Dollars.Format(math.Abs(s.Saving)), direction, stock.Name)
		if stock.Bill > 0 {
			verdict += fmt.Sprintf(" (%.1f%%)", math.Abs(s.SavingPercent))
		}
	}
	if ours.Pending != stock.Pending {
		verdict += fmt.Sprintf(", but not for the same work: it left %s without a node, against %d", counted(ours.Pending, "pod"), stock.Pending)
	}
	return verdict + "."
}

func (s *simulation) setting() string {
	return fmt.Sprintf("%s through the real autoscaler loop, on an emulated cloud (%s)", simulatedTime(s.Seconds), s.Cloud)
}

// simulatedTime writes a time as a flag would take it, such as 24h, 1h30m or 45s.
func simulatedTime(seconds float64) string {
	text := (time.Duration(math.Round(seconds)) * time.Second).String()
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text)
}

// byRun is a table with a column for each run.
type byRun struct {
	report.Table
	runs []simulationResult
}

func (s *simulation) byRun(title, corner string) *byRun {
	t := &byRun{report.Table{Title: title, Header: []string{corner}}, s.Runs}
	for _, run := range s.Runs {
		t.Header = append(t.Header, run.Name)
	}
	return t
}

func (t *byRun) add(name string, format func(float64) string, value func(simulationResult) float64) {
	row := []string{name}
	for _, run := range t.runs {
		row = append(row, format(value(run)))
	}
	t.Rows = append(t.Rows, row)
}

func (s *simulation) outcomes() report.Table {
	t := s.byRun("Outcomes", "Run")
	count := func(name string, value func(simulationResult) int) {
		t.add(name, report.Count.Format, func(r simulationResult) float64 { return float64(value(r)) })
	}
	count("Machines run", func(r simulationResult) int { return r.Machines })
	count("Most nodes at once", func(r simulationResult) int { return r.PeakNodes })
	t.add("Mean wait for a node", simulatedTime, func(r simulationResult) float64 { return r.MeanWaitSeconds })
	t.add("Longest wait", simulatedTime, func(r simulationResult) float64 { return r.LongestWaitSeconds })
	t.add("Waiting, all pods", simulatedTime, func(r simulationResult) float64 { return r.TotalWaitSeconds })
	count("Pods evicted", func(r simulationResult) int { return r.Evicted })
	spot := slices.ContainsFunc(s.Runs, func(r simulationResult) bool { return r.OnSpot > 0 })
	if spot {
		count("Pods interrupted on spot", func(r simulationResult) int { return r.Interrupted })
	}
	count("Pods lost undrained", func(r simulationResult) int { return r.Lost })
	count("Pods waiting at the end", func(r simulationResult) int { return r.Pending })
	t.add("Bill", report.Dollars.Format, func(r simulationResult) float64 { return r.Bill })
	if spot {
		t.add("Of it on spot", report.Dollars.Format, func(r simulationResult) float64 { return r.OnSpot })
	}
	return t.Table
}

func (s *simulation) billByGroup() report.Table {
	groups := map[string]float64{}
	for _, run := range s.Runs {
		maps.Copy(groups, run.ByGroup)
	}
	t := s.byRun("Bill by group", "Group")
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		t.add(group, report.Dollars.Format, func(r simulationResult) float64 { return r.ByGroup[group] })
	}
	return t.Table
}

func (r simulationResult) timeline() report.Table {
	t := report.Table{
		Title: "What " + r.Name + " bought and removed", Note: "With " + strings.Join(r.Flags, " "), Folded: true,
		Header: []string{"Time", "Action", "Count", "Type", "Market", "Each", "Group", "Machines", "Cost"},
	}
	machines, perHour := 0, 0.0
	for _, trade := range r.Timeline {
		change := trade.Count
		if trade.Action != "bought" {
			change = -change
		}
		machines, perHour = machines+change, perHour+float64(change)*trade.PerHour
		t.Rows = append(t.Rows, []string{
			report.Clock(time.Duration(trade.Minute) * time.Minute), trade.Action, fmt.Sprint(trade.Count), trade.Type, trade.Market,
			fmt.Sprintf("$%.4f/h", trade.PerHour), trade.Group, fmt.Sprint(machines), report.DollarsPerHour.Format(perHour),
		})
	}
	return t
}

func (s *simulation) describe(p *page) {
	p.linef("%s: %s.", s.Scenario, s.setting())
	tables := []report.Table{s.billByGroup(), s.outcomes()}
	if s.showTimeline {
		tables = slices.Insert(tables, 0, s.Runs[0].timeline())
	}
	for _, table := range tables {
		p.gap()
		header := make([]string, len(table.Header))
		for i, heading := range table.Header {
			header[i] = strings.ToUpper(heading)
		}
		p.row(header...)
		for _, row := range table.Rows {
			p.row(row...)
		}
	}
	p.gap()
	p.linef("%s", s.verdict())
	s.Notes.describe(p)
}
