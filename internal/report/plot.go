package report

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"time"
)

const (
	// gridSize is the width and height of the grid that lines are drawn on, which the browser stretches to fit.
	gridSize = 1000
	// readings is how many times of a chart can be pointed at.
	readings = 72
	// maxSteps is the most intervals that an axis is divided into. More labels would collide on a phone.
	maxSteps = 6
)

// plot is a Chart as it is drawn.
type plot struct {
	Values, Times []tick
	// Lines has the first series last, to be drawn over the others.
	Lines []line
	// Area is under the last series, which the others are compared with. It shows where they hide its line.
	Area     *line
	Readings []reading
}

// line is a series as an SVG path.
type line struct {
	Series int
	Path   string
}

// tick is a label at a percentage of its axis.
type tick struct{ Percent, Label string }

// reading has the highest value of each series in a stretch of time.
type reading struct {
	From, To string
	Values   []string
	// Late is true in the second half of the chart.
	Late bool
}

func newPlot(c Chart) plot {
	length, highest := time.Minute, 0.0
	for _, series := range c.Series {
		for _, point := range series.Points {
			length, highest = max(length, point.At), max(highest, drawable(point.Value))
		}
	}
	var p plot
	var top float64
	p.Values, top = valueTicks(c.Unit, highest)
	p.Times = timeTicks(length)
	for i, series := range slices.Backward(c.Series) {
		p.Lines = append(p.Lines, line{i, series.path(length, top)})
	}
	if len(p.Lines) > 0 && p.Lines[0].Path != "" {
		last := p.Lines[0]
		p.Area = &line{last.Series, fmt.Sprintf("%sV%dH%d", last.Path, gridSize, column(c.Series[last.Series].Points[0], length))}
	}
	count := min(readings, length/time.Minute)
	for i := range count {
		from, to := length/count*i, length/count*(i+1)
		r := reading{From: Clock(from), To: Clock(to), Late: i >= count/2}
		for _, series := range c.Series {
			r.Values = append(r.Values, c.Unit.Format(series.highest(from, to)))
		}
		p.Readings = append(p.Readings, r)
	}
	return p
}

// drawable puts on the axis a value that has no place in a chart.
func drawable(value float64) float64 {
	if value > 0 && !math.IsInf(value, 0) {
		return value
	}
	return 0
}

func percent(part, whole float64) string {
	if whole == 0 {
		return "0"
	}
	return fmt.Sprintf("%.2f", 100*part/whole)
}

// valueTicks divides an axis into round steps, and returns the value at its top.
func valueTicks(unit Unit, highest float64) (ticks []tick, top float64) {
	step := 1.0
	if unit != Count {
		step = 0.01
	}
	for i := 0; highest/step > maxSteps; i++ {
		step *= [...]float64{2, 2.5, 2}[i%3]
	}
	decimals := 0
	if step < 1 {
		decimals = 2
	}
	steps := max(math.Ceil(highest/step), 1)
	for i := 0.0; i <= steps; i++ {
		ticks = append(ticks, tick{percent(steps-i, steps), unit.format(i*step, decimals)})
	}
	return ticks, steps * step
}

func timeTicks(length time.Duration) (ticks []tick) {
	step := time.Minute
	for _, next := range []time.Duration{2, 5, 10, 15, 30, 60, 2 * 60, 4 * 60, 6 * 60, 12 * 60, 24 * 60} {
		if length > maxSteps*step {
			step = next * time.Minute
		}
	}
	for length/maxSteps > step {
		step += day
	}
	unit, name := time.Minute, "m"
	switch {
	case step >= day:
		unit, name = day, "d"
	case step >= time.Hour:
		unit, name = time.Hour, "h"
	}
	for i := range length/step + 1 {
		ticks = append(ticks, tick{percent(float64(i*step), float64(length)), fmt.Sprintf("%d%s", i*step/unit, name)})
	}
	return ticks
}

func column(p Point, length time.Duration) int {
	return int(math.Round(gridSize * float64(p.At) / float64(length)))
}

// path draws the series on the grid. Points that share a column leave only their extremes and the last, so the
// path's size has a limit and no spike is lost.
func (s Series) path(length time.Duration, top float64) string {
	if len(s.Points) == 0 {
		return ""
	}
	y := func(p Point) int { return gridSize - int(math.Round(gridSize*drawable(p.Value)/top)) }
	var path strings.Builder
	pen := y(s.Points[0])
	fmt.Fprintf(&path, "M%d %d", column(s.Points[0], length), pen)
	for rest := s.Points; len(rest) > 0; {
		x, low, high, last := column(rest[0], length), pen, pen, pen
		for ; len(rest) > 0 && column(rest[0], length) == x; rest = rest[1:] {
			last = y(rest[0])
			low, high = min(low, last), max(high, last)
		}
		if low != high || len(rest) == 0 {
			fmt.Fprintf(&path, "H%d", x)
		}
		if low < min(pen, last) {
			fmt.Fprintf(&path, "V%d", low)
		}
		if high > max(pen, last) {
			fmt.Fprintf(&path, "V%d", high)
		}
		if low != high {
			fmt.Fprintf(&path, "V%d", last)
		}
		pen = last
	}
	return path.String()
}

// highest is the highest value that holds at some time from from until to.
func (s Series) highest(from, to time.Duration) (value float64) {
	holding := sort.Search(len(s.Points), func(i int) bool { return s.Points[i].At > from }) - 1
	for _, point := range s.Points[max(holding, 0):] {
		if point.At >= to {
			break
		}
		value = max(value, drawable(point.Value))
	}
	return value
}
