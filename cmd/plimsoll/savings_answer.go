package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/version"
	"github.com/plimsoll-autoscaler/plimsoll/internal/report"
	"github.com/plimsoll-autoscaler/plimsoll/internal/savings"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// mostGroupRows keeps the terminal's answer to a screen. JSON and the report have every group.
const mostGroupRows = 15

type savingsAnswer struct {
	*savings.Result
	Tables priceTables `json:"priceTables"`
	Notes  notes       `json:"notes"`
	// searched is true if types to add were looked for.
	searched bool
}

func hourly(perHour float64) string { return fmt.Sprintf("%.4f", perHour) }
func monthly(perHour float64) string {
	return report.Count.Format(math.Round(perHour * pricing.HoursPerMonth))
}

func (a savingsAnswer) share(perHour float64) string {
	return fmt.Sprintf("%.1f%%", 100*perHour/a.Now.PerHour)
}

// tables are the same in the terminal and in the report.
func (a savingsAnswer) tables() (bills, additions, kept, groups report.Table) {
	perHour, perMonth := string(a.Currency)+"/hour", string(a.Currency)+"/month"
	bills = report.Table{Title: "Bills", Header: []string{"Bill", "Nodes", perHour, perMonth, "Saving"}, Rows: [][]string{
		{"now", fmt.Sprint(a.Now.Nodes), hourly(a.Now.PerHour), monthly(a.Now.PerHour), ""},
		{"after consolidation", fmt.Sprint(a.After.Nodes), hourly(a.After.PerHour), monthly(a.After.PerHour), a.share(a.Now.PerHour - a.After.PerHour)},
		{"lower bound", "", hourly(a.LowerBound), monthly(a.LowerBound), a.share(a.Now.PerHour - a.LowerBound)},
	}}
	additions = report.Table{
		Title: "Types to add as groups", Note: "Each row counts on those above it.",
		Header: []string{"Add type", "Market", "Like group", "Saves " + perMonth, "Then " + perHour, "Saving in all"},
	}
	for _, add := range a.Additions {
		additions.Rows = append(additions.Rows, []string{
			add.Type, string(add.Market), add.Like, monthly(add.Saving), hourly(add.After.PerHour), a.share(a.Now.PerHour - add.After.PerHour),
		})
	}
	kept = report.Table{Title: "Nodes that may not be drained", Header: []string{"Nodes kept", perHour, "Such as", "Because"}}
	for _, k := range a.Kept {
		kept.Rows = append(kept.Rows, []string{fmt.Sprint(k.Nodes), hourly(k.PerHour), k.Example, k.Reason})
	}
	groups = report.Table{Title: "Groups", Header: []string{"Group", "Nodes", perHour}, Folded: len(a.Groups) > mostGroupRows}
	if a.Sample == 0 {
		groups.Header = append(groups.Header, "Nodes after", perHour+" after")
	}
	for _, g := range a.Groups {
		row := []string{g.Name, fmt.Sprint(g.Now.Nodes), hourly(g.Now.PerHour)}
		if g.After != nil {
			row = append(row, fmt.Sprint(g.After.Nodes), hourly(g.After.PerHour))
		}
		groups.Rows = append(groups.Rows, row)
	}
	return bills, additions, kept, groups
}

func (a savingsAnswer) describe(p *page) {
	show := func(t report.Table) {
		if len(t.Rows) == 0 {
			return
		}
		p.gap()
		p.row(strings.Split(strings.ToUpper(strings.Join(t.Header, "\t")), "\t")...)
		for _, row := range t.Rows {
			p.row(row...)
		}
	}
	bills, additions, kept, groups := a.tables()
	show(bills)
	p.gap()
	p.linef("Getting there takes %s. No packing on the present groups beats the lower bound.", counted(a.Evictions, "eviction"))
	if show(additions); a.searched && len(a.Additions) == 0 {
		p.linef("No other machine type was found to save more.")
	}
	show(kept)
	groups.Rows = groups.Rows[:min(len(groups.Rows), mostGroupRows)]
	if show(groups); len(a.Groups) > mostGroupRows {
		p.linef("and %d more, which -o json and --report list.", len(a.Groups)-mostGroupRows)
	}
	p.gap()
	p.linef("%s", a.Tables)
	a.Notes.describe(p)
}

func (a savingsAnswer) page() report.Page {
	unit, money := report.DollarsPerHour, func(perHour float64) string { return "$" + monthly(perHour) }
	if a.Currency != pricing.USD {
		unit, money = report.Count, func(perHour float64) string { return monthly(perHour) + " " + string(a.Currency) }
	}
	figure := func(label string, perHour float64, tone report.Tone) report.Figure {
		return report.Figure{Label: label, Value: money(perHour), Note: "a month, " + a.share(a.Now.PerHour-perHour) + " less", Tone: tone}
	}
	page := report.Page{
		Title: "What consolidation would save", Version: version.String(),
		Summary: fmt.Sprintf("From %s to %d, with %s.", counted(a.Now.Nodes, "node"), a.After.Nodes, counted(a.Evictions, "eviction")),
		Figures: []report.Figure{
			{Label: "Bill now", Value: money(a.Now.PerHour), Note: "a month"},
			figure("After consolidation", a.After.PerHour, report.Good), figure("Lower bound", a.LowerBound, report.Plain),
		},
		Notes: []string{
			a.Tables.String(), "The lower bound is for the present groups.",
			fmt.Sprintf("The times are a model: the autoscaler's wait between actions, %.0f minutes for new nodes to start and %.0f for each drain, "+
				"during which that node's pods count as waiting. The pods stay as they are now.", savings.BootTime.Minutes(), savings.DrainTime.Minutes()),
		},
	}
	for _, note := range a.Notes {
		page.Notes = append(page.Notes, "Note: "+note)
	}
	course, last := a.Course, a.Course[len(a.Course)-1]
	if n := len(a.Onward); n > 0 {
		last.At = a.Onward[n-1].At
	}
	chart := func(title string, unit report.Unit, value func(savings.Moment) float64) report.Chart {
		line := func(name string, moments ...savings.Moment) report.Series {
			series := report.Series{Name: name}
			for _, m := range moments {
				series.Points = append(series.Points, report.Point{At: m.At, Value: value(m)})
			}
			return series
		}
		c := report.Chart{Title: title, Unit: unit, Series: []report.Series{
			line("consolidated", append(slices.Clip(course), last)...),
		}}
		if len(a.Onward) > 0 {
			c.Series = append(c.Series, line("then with the added types", a.Onward...))
		}
		c.Series = append(c.Series, line("left as it is", course[0], savings.Moment{Bill: a.Now, At: last.At}))
		return c
	}
	if n := len(a.Additions); n > 0 {
		page.Figures = append(page.Figures, figure("With "+counted(n, "added type"), a.Additions[n-1].After.PerHour, report.Good))
	}
	page.Charts = []report.Chart{
		chart("Cost per hour, in "+string(a.Currency), unit, func(m savings.Moment) float64 { return m.PerHour }),
		chart("Nodes", report.Count, func(m savings.Moment) float64 { return float64(m.Nodes) }),
		chart("Waiting pods", report.Count, func(m savings.Moment) float64 { return float64(m.Waiting) }),
	}
	bills, additions, kept, groups := a.tables()
	for _, t := range []report.Table{bills, additions, kept, groups} {
		if len(t.Rows) > 0 {
			page.Tables = append(page.Tables, t)
		}
	}
	return page
}
