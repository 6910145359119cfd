package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/spreadsheet"
)

const (
	cpuColumn       spreadsheet.Column = "cpu_milli"
	memoryColumn    spreadsheet.Column = "memory_mib"
	gpuColumn       spreadsheet.Column = "num_gpu"
	createdColumn   spreadsheet.Column = "creation_time"
	scheduledColumn spreadsheet.Column = "scheduled_time"
	deletedColumn   spreadsheet.Column = "deletion_time"

	// maxTraceFigure keeps times within a Duration, and requests within a quantity.
	maxTraceFigure = 4e9
	// maxWindowPods keeps a run to minutes, as the simulator has a controller for each.
	maxWindowPods = 10000

	day = 24 * time.Hour
	// forever is how long a pod runs that was never deleted.
	forever = maxTraceFigure * time.Second
)

var traceFormat = spreadsheet.Options{
	Headings: map[spreadsheet.Column][]string{
		cpuColumn:       {"cpumilli"},
		memoryColumn:    {"memorymib"},
		gpuColumn:       {"numgpu", "numgpus", "gpu", "gpus"},
		createdColumn:   {"creationtime"},
		scheduledColumn: {"scheduledtime"},
		deletedColumn:   {"deletiontime"},
	},
	Required: []spreadsheet.Column{cpuColumn, memoryColumn, createdColumn, deletedColumn},
	MaxBytes: 32 << 20, IfTooLarge: "keep only the days to be played",
}

// Trace is the pods that ran in a real cluster. Its times count from the creation of the first.
type Trace struct {
	Pods []Pod
	// Length is the last time that the file mentions.
	Length time.Duration
}

// Pod is a pod of a Trace.
type Pod struct {
	MilliCPU, MiB int64
	GPUs          int
	Created, Ran  time.Duration
}

// ReadTrace reads a CSV file of up to 32 MiB with the columns of Alibaba's cluster-trace-gpu-v2023. A pod that was
// never scheduled is left out, as nobody knows how long it would have run.
func ReadTrace(r io.Reader) (*Trace, error) {
	t, err := readTable(r, traceFormat, cpuColumn, memoryColumn, gpuColumn, createdColumn, scheduledColumn, deletedColumn)
	if err != nil {
		return nil, err
	}
	trace, first := &Trace{}, forever
	for _, row := range t.Rows {
		cells := traceRow{table: t, row: row}
		pod := Pod{MilliCPU: cells.count(cpuColumn), MiB: cells.count(memoryColumn), Created: cells.time(createdColumn), Ran: forever}
		if cells.has(gpuColumn) {
			pod.GPUs = int(cells.count(gpuColumn))
		}
		scheduled := pod.Created
		if cells.has(scheduledColumn) {
			scheduled = cells.time(scheduledColumn)
		}
		last := scheduled
		if cells.has(deletedColumn) {
			last = cells.time(deletedColumn)
			pod.Ran = last - scheduled
		}
		if cells.err != nil {
			return nil, cells.err
		}
		first = min(first, pod.Created)
		if t.Has(scheduledColumn) && !cells.has(scheduledColumn) {
			continue
		}
		if last < scheduled || scheduled < pod.Created {
			return nil, fmt.Errorf("line %d: the times of creation, scheduling and deletion are not in that order", row.Line)
		}
		trace.Pods, trace.Length = append(trace.Pods, pod), max(trace.Length, last)
	}
	if len(trace.Pods) == 0 {
		return nil, fmt.Errorf("no pod has a %s: fill that column, or remove it", scheduledColumn)
	}
	for i := range trace.Pods {
		trace.Pods[i].Created -= first
	}
	trace.Length -= first
	return trace, nil
}

// traceRow reads the cells of a row, and keeps the first error.
type traceRow struct {
	table
	row spreadsheet.Row
	err error
}

func (r *traceRow) has(column spreadsheet.Column) bool { return r.Cell(r.row, column) != "" }

var (
	thousands = regexp.MustCompile(`[.,]\d{3}$`)
	spaced    = regexp.MustCompile(`^\d{1,3}(\pZ\d{3})+$`)
	// dateLayouts are RFC 3339, and what strftime, PostgreSQL and spreadsheets make of it.
	dateLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04"}
)

func (r *traceRow) count(column spreadsheet.Column) int64 {
	text := r.Cell(r.row, column)
	if spaced.MatchString(text) {
		text = strings.Join(strings.Fields(text), "")
	}
	value, err := r.numberIn(text, r.row, column, maxTraceFigure)
	// Each is a count of small units, so 12.000 is twelve thousand or twelve, but 12.0 is how some tools write twelve.
	if value != math.Trunc(value) || thousands.MatchString(text) {
		err = r.refuse(r.row, column, errors.New("is not a plain whole number: write it with no point or comma"))
	}
	r.err = cmp.Or(r.err, err)
	return int64(value)
}

// time reads seconds, or a date as seconds since 1970. A date without a zone is in UTC.
func (r *traceRow) time(column spreadsheet.Column) time.Duration {
	text := r.Cell(r.row, column)
	if !strings.ContainsAny(text, ":/") {
		return time.Duration(r.count(column)) * time.Second
	}
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil && date.Unix() >= 0 && date.Unix() <= maxTraceFigure {
			return time.Duration(date.Unix()) * time.Second
		}
	}
	r.err = cmp.Or(r.err, r.refuse(r.row, column, errors.New("is neither seconds nor a date such as 2026-03-31T09:30:00Z")))
	return 0
}

// BusiestDay is the start of the day on which most pods were created.
func (t *Trace) BusiestDay() time.Duration {
	created := make([]int, t.Length/day+1)
	for _, pod := range t.Pods {
		created[pod.Created/day]++
	}
	return time.Duration(slices.Index(created, slices.Max(created))) * day
}

// Window has each pod as a Job, so one that is evicted starts over. Those that were running when the window opens
// arrive at once, with the time that they had left.
func (t *Trace) Window(from, length time.Duration) (jobs []sim.Batch, err error) {
	for i, pod := range t.Pods {
		at := max(pod.Created-from, 0)
		if left := pod.Created + pod.Ran - from - at; at < length && left > 0 {
			job := sim.Workload{Name: fmt.Sprint("pod-", i), Replicas: 1, CPU: fmt.Sprint(pod.MilliCPU, "m"), Memory: fmt.Sprint(pod.MiB, "Mi")}
			jobs = append(jobs, sim.Batch{Workload: WithGPUs(job, pod.GPUs), At: metav1.Duration{Duration: at}, Takes: metav1.Duration{Duration: left}})
		}
	}
	if len(jobs) == 0 || len(jobs) > maxWindowPods {
		return nil, fmt.Errorf("%d pods run in the %s from day %.6g, of %.1f days: choose a window with 1 to %d",
			len(jobs), length, from.Hours()/24, t.Length.Hours()/24, maxWindowPods)
	}
	return jobs, nil
}
