package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"os"
	"regexp"
	"slices"
	"time"
)

// Page is a report. Its parts appear in the order of its fields, and empty ones are left out.
type Page struct {
	Title, Summary string
	Figures        []Figure
	Bars           []Bars
	Charts         []Chart
	Tables         []Table
	Notes          []string
	// Version names the program that wrote the page.
	Version string
}

// Tone says whether a figure is good or bad news.
type Tone string

// The tones.
const (
	Plain Tone = ""
	Good  Tone = "good"
	Bad   Tone = "bad"
)

// Figure is a headline figure.
type Figure struct {
	Label, Value, Note string
	Tone               Tone
}

// Bars compares a few amounts.
type Bars struct {
	Title, Note string
	Unit        Unit
	Bars        []Bar
}

// Bar is one of Bars.
type Bar struct {
	Label string
	Value float64
}

// Chart shows amounts that are never negative over time. The nth series has the same colour in every chart, and
// the nth bar has it too. The last series is shaded, as the one to compare with.
type Chart struct {
	Title, Note string
	Unit        Unit
	Series      []Series
}

// Series is a line of steps. Each value holds until the next point, and the last point ends the line.
type Series struct {
	Name string
	// Points are in order of time.
	Points []Point
}

// Point is a value at a time after the start.
type Point struct {
	At    time.Duration
	Value float64
}

// Table is rows of text. Columns of figures are aligned to the right.
type Table struct {
	Title, Note string
	Header      []string
	Rows        [][]string
	// Folded tables are closed until the reader opens them.
	Folded bool
}

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"style":   func() template.CSS { return template.CSS(style) },
		"plot":    newPlot,
		"colour":  func(i int) int { return i % colours },
		"share":   Bars.share,
		"figures": Table.figures,
	}).Parse(markup))
)

// colours is how many page.css has for series.
const colours = 6

// Write writes the page as HTML.
func (p Page) Write(w io.Writer) error {
	if err := pageTemplate.Execute(w, p); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

// WriteFile writes the page to a file, which it replaces.
func (p Page) WriteFile(path string) error {
	var page bytes.Buffer
	if err := p.Write(&page); err != nil {
		return err
	}
	if err := os.WriteFile(path, page.Bytes(), 0o666); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

// share is a value in percent of the longest bar.
func (b Bars) share(value float64) string {
	var most float64
	for _, bar := range b.Bars {
		most = max(most, drawable(bar.Value))
	}
	return percent(drawable(value), most)
}

// figure matches a cell such as 12, -$1,200.50, 3.5%, $0.10/h, 1m30s, 2 GiB or a dash.
var figure = regexp.MustCompile(`^[-+]?(\$?\d[\d,.:hms]*( ?(%|/h|/month|[KMGT]iB?))?)?$`)

// figures reports which columns hold nothing but figures.
func (t Table) figures() map[int]bool {
	columns := map[int]bool{}
	for i := range t.Header {
		columns[i] = !slices.ContainsFunc(t.Rows, func(row []string) bool { return i < len(row) && !figure.MatchString(row[i]) })
	}
	return columns
}
