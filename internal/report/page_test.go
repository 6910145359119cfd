package report

import (
	"fmt"
	"html"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// markupName would run a script, fetch a picture and end its element, if it were not kept as text.
const markupName = `"'></title></style></svg><script>document.title='ran'</script><img src="/fetched">{{.}}&amp;`

// sample is a page with every part, and with name wherever it takes text.
func sample(name string) Page {
	chart := Chart{Title: name, Note: name, Unit: DollarsPerHour, Series: []Series{
		{name, []Point{{0, 1000}, {6 * time.Hour, 4000}, {24 * time.Hour, 4000}}},
		{name, []Point{{0, 2000}, {24 * time.Hour, 2000}}},
	}}
	return Page{
		Title: name, Summary: name, Version: name, Notes: []string{name},
		Figures: []Figure{{name, name, name, Good}, {name, "$1,234,567.89", name, Bad}, {name, "1", name, Tone(name)}},
		Bars:    []Bars{{name, name, Dollars, []Bar{{name, 10}, {name, 5}}}},
		Charts:  []Chart{chart, chart, chart},
		Tables:  []Table{{Title: name, Note: name, Header: []string{name, name}, Rows: [][]string{{name, "1"}}}},
	}
}

func render(t testing.TB, page Page) string {
	t.Helper()
	var out strings.Builder
	if err := page.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestNamesStayText(t *testing.T) {
	plain, marked := render(t, sample("NAME")), render(t, sample(markupName))
	if strings.Count(plain, "<") != strings.Count(marked, "<") || strings.Count(plain, `"`) != strings.Count(marked, `"`) {
		t.Error("a name added tags or attributes")
	}
	if got, want := strings.Count(html.UnescapeString(marked), markupName), strings.Count(plain, "NAME"); got != want {
		t.Errorf("the name is shown whole %d times of %d", got, want)
	}
}

func TestOddValuesStillDraw(t *testing.T) {
	for _, value := range []float64{0, -1, 1e-9, 1e300, math.NaN(), math.Inf(1)} {
		got := render(t, Page{
			Charts: []Chart{{}, {Series: []Series{{}, {Points: []Point{{0, value}}}, {Points: []Point{{math.MaxInt64, value}}}}}},
			Bars:   []Bars{{}, {Bars: []Bar{{Value: value}}}},
			Tables: []Table{{}, {Header: []string{"a", "b"}, Rows: [][]string{nil, {"1", "2", "3"}}}},
		})
		for _, bad := range []string{"NaN%", "Inf%", "ZgotmplZ", "V-", "H-"} {
			if strings.Contains(got, bad) {
				t.Errorf("%v: the page has %s", value, bad)
			}
		}
	}
}

func TestFormat(t *testing.T) {
	got := []string{
		Count.Format(1234), Dollars.Format(1234.567), Dollars.Format(-3), Dollars.Format(-0.001), DollarsPerHour.Format(0.42),
		Clock(65 * time.Minute), Clock(49 * time.Hour),
	}
	if diff := cmp.Diff([]string{"1,234", "$1,234.57", "-$3.00", "$0.00", "$0.42/h", "01:05", "2d 01:00"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAxesHaveRoundSteps(t *testing.T) {
	values := func(unit Unit, highest float64) []tick {
		ticks, _ := valueTicks(unit, highest)
		return ticks
	}
	for want, ticks := range map[string][]tick{
		"0 1":                            values(Count, 0),
		"0 5 10 15":                      values(Count, 13),
		"$0.00 $0.50 $1.00 $1.50":        values(DollarsPerHour, 1.3),
		"$0 $1 $2 $3 $4":                 values(DollarsPerHour, 3.1),
		"0m 10m 20m 30m 40m 50m 60m":     timeTicks(time.Hour),
		"0h 4h 8h 12h 16h 20h 24h":       timeTicks(day),
		"0d 2d 4d 6d":                    timeTicks(7 * day),
		"$0 $1,000 $2,000 $3,000 $4,000": values(Dollars, 4000),
		"$0.00 $0.01 $0.02 $0.03 $0.04":  values(Dollars, 0.031),
	} {
		var labels []string
		for _, tick := range ticks {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALineKeepsItsSpikes(t *testing.T) {
	series := Series{Points: []Point{{0, 2}, {5 * time.Hour, 10}, {5*time.Hour + time.Second, 4}, {10 * time.Hour, 4}}}
	if got, want := series.path(10*time.Hour, 10), "M0 800H500V0V600H1000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	got := []float64{series.highest(time.Hour, 5*time.Hour), series.highest(4*time.Hour, 6*time.Hour), series.highest(6*time.Hour, 7*time.Hour)}
	if diff := cmp.Diff([]float64{2, 10, 4}, got); diff != "" {
		t.Error(diff)
	}
}

// week has a point for every second.
func week() Page {
	var series Series
	for second := range 7 * day / time.Second {
		series.Points = append(series.Points, Point{second * time.Second, float64(second * 7919 % 101)})
	}
	return Page{Charts: []Chart{{Series: []Series{series}}}}
}

func TestSizeDoesNotGrowWithPoints(t *testing.T) {
	if size := len(render(t, week())); size > 50<<10 {
		t.Errorf("the page has %d bytes", size)
	}
}

func TestOnlyColumnsOfFiguresAreAlignedRight(t *testing.T) {
	table := Table{Header: make([]string, 5), Rows: [][]string{{"m5.large", "-$1,200.50", "1m30s", "3.5%", "1"}, {"2", "$0.10/h", "-", "", "1st"}}}
	if got, want := fmt.Sprint(table.figures()), "map[0:false 1:true 2:true 3:true 4:false]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWriteFile(t *testing.T) {
	page, path := sample("a"), filepath.Join(t.TempDir(), "report.html")
	if err := page.WriteFile(path); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != render(t, page) {
		t.Errorf("the file is not the page: %v", err)
	}
	if err := page.WriteFile(filepath.Join(path, "below")); err == nil || !strings.Contains(err.Error(), "below") {
		t.Errorf("got %v, want an error with the path", err)
	}
}

func BenchmarkWeek(b *testing.B) {
	page := week()
	for b.Loop() {
		render(b, page)
	}
}
