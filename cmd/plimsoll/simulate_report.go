package main

import (
	"fmt"
	"math"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/version"
	"github.com/plimsoll-autoscaler/plimsoll/internal/report"
)

func (s *simulation) report() report.Page {
	page := report.Page{
		Title: s.Scenario, Summary: s.setting() + ". " + s.verdict(), Figures: s.headlines(),
		Charts: []report.Chart{
			s.chart("Cost per hour", report.DollarsPerHour, func(at simulationSample) float64 { return at.PerHour }),
			s.chart("Nodes", report.Count, func(at simulationSample) float64 { return float64(at.Nodes) }),
			s.chart("Pods waiting for a node", report.Count, func(at simulationSample) float64 { return float64(at.Waiting) }),
		},
		Tables: []report.Table{s.outcomes(), s.billByGroup()},
		Notes:  s.Notes, Version: version.String(),
	}
	for _, run := range s.Runs {
		page.Tables = append(page.Tables, run.timeline())
	}
	return page
}

func (s *simulation) headlines() []report.Figure {
	ours, stock := s.compared()
	beside := func(label string, format func(float64) string, mine, theirs float64) report.Figure {
		return report.Figure{Label: label, Value: format(mine), Note: stock.Name + ": " + format(theirs)}
	}
	saving := report.Figure{Label: "Saving", Value: fmt.Sprintf("%.1f%%", math.Abs(s.SavingPercent)), Note: report.Dollars.Format(math.Abs(s.Saving))}
	saving.Note += " in " + simulatedTime(s.Seconds)
	switch {
	case s.Saving <= -0.005:
		saving.Label, saving.Tone = "Extra cost", report.Bad
	case s.Saving >= 0.005 && ours.Pending <= stock.Pending:
		saving.Tone = report.Good
	}
	figures := []report.Figure{
		saving,
		beside("Bill", report.Dollars.Format, ours.Bill, stock.Bill),
		beside("Waiting, all pods", simulatedTime, 60*math.Round(ours.TotalWaitSeconds/60), 60*math.Round(stock.TotalWaitSeconds/60)),
		beside("Pods evicted", report.Count.Format, float64(ours.Evicted), float64(stock.Evicted)),
	}
	if ours.Pending+stock.Pending > 0 {
		pending := beside("Pods left waiting", report.Count.Format, float64(ours.Pending), float64(stock.Pending))
		if ours.Pending > 0 {
			pending.Tone = report.Bad
		}
		figures = append(figures, pending)
	}
	return figures
}

func (s *simulation) chart(title string, unit report.Unit, value func(simulationSample) float64) report.Chart {
	chart := report.Chart{Title: title, Unit: unit}
	for _, run := range s.Runs {
		series := report.Series{Name: run.Name}
		for _, sample := range run.Samples {
			series.Points = append(series.Points, report.Point{At: time.Duration(sample.Minute) * time.Minute, Value: value(sample)})
		}
		chart.Series = append(chart.Series, series)
	}
	return chart
}
