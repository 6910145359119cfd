package bench

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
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
)

var thousands = regexp.MustCompile(`[.,]\d{3}$`)

// traceTypes suit pods that have up to eight GPUs, or many CPUs and none.
var traceTypes = []string{
	"c6a.4xlarge", "c6a.12xlarge", "m6a.2xlarge", "m6a.8xlarge", "r6a.4xlarge",
	"g4dn.xlarge", "g4dn.2xlarge", "g4dn.4xlarge", "g4dn.8xlarge", "g4dn.12xlarge",
	"g5.2xlarge", "g5.4xlarge", "g5.12xlarge", "g5.48xlarge",
}

// TracePod is a pod that ran in a real cluster.
type TracePod struct {
	Size
	GPUs int
	// Created counts from the trace's time zero.
	Created, Ran time.Duration
}

// ReadTrace reads a CSV file of up to 32 MiB with the columns of Alibaba's cluster-trace-gpu-v2023. Times are in
// seconds. A pod that was never scheduled is left out, as nobody knows how long it would have run.
func ReadTrace(r io.Reader) ([]TracePod, error) {
	columns := []spreadsheet.Column{cpuColumn, memoryColumn, gpuColumn, createdColumn, scheduledColumn, deletedColumn}
	headings := map[spreadsheet.Column][]string{}
	for _, column := range columns {
		headings[column] = []string{spreadsheet.Letters(string(column))}
	}
	t, err := readTable(r, spreadsheet.Options{
		Headings: headings, Required: columns, MaxBytes: 32 << 20, IfTooLarge: "keep only the days to be played",
	}, columns...)
	if err != nil {
		return nil, err
	}
	var pods []TracePod
	for _, row := range t.Rows {
		cell := map[spreadsheet.Column]float64{}
		unscheduled := t.Cell(row, scheduledColumn) == ""
		for _, column := range columns {
			if column == scheduledColumn && unscheduled {
				continue
			}
			if cell[column], err = t.number(row, column, maxTraceFigure); err != nil {
				return nil, err
			}
			// Each is a count of small units, so 12.000 is twelve thousand or twelve, but 12.0 is how some tools write twelve.
			if cell[column] != math.Trunc(cell[column]) || thousands.MatchString(t.Cell(row, column)) {
				return nil, t.refuse(row, column, errors.New("is not a plain whole number: write it with no point or comma"))
			}
		}
		if unscheduled {
			continue
		}
		if cell[deletedColumn] < cell[scheduledColumn] || cell[scheduledColumn] < cell[createdColumn] {
			return nil, fmt.Errorf("line %d: the times of creation, scheduling and deletion are not in that order", row.Line)
		}
		pods = append(pods, TracePod{
			Size: Size{MilliCPU: int64(cell[cpuColumn]), MiB: int64(cell[memoryColumn])}, GPUs: int(cell[gpuColumn]),
			Created: time.Duration(cell[createdColumn]) * time.Second, Ran: time.Duration(cell[deletedColumn]-cell[scheduledColumn]) * time.Second,
		})
	}
	return pods, nil
}

// TraceDays plays a window of a trace. Each pod is a Job, so one that is evicted starts over. Those that were
// running when the window opens arrive at once, with the time that they had left.
func TraceDays(pods []TracePod, from, length time.Duration, market Market, seed uint64) (*Days, error) {
	d := newDays(traceTypes, []string{region + "a"}, length, market, seed)
	for i, pod := range pods {
		at := max(pod.Created-from, 0)
		if left := pod.Created + pod.Ran - from - at; at < length && left > 0 {
			job := withGPUs(sim.Workload{Name: fmt.Sprint("pod-", i), Replicas: 1, CPU: pod.cpu(), Memory: pod.memory()}, pod.GPUs)
			d.scenario.Batches = append(d.scenario.Batches, sim.Batch{Workload: job, At: metav1.Duration{Duration: at}, Takes: metav1.Duration{Duration: left}})
		}
	}
	if count := len(d.scenario.Batches); count == 0 || count > maxWindowPods {
		return nil, fmt.Errorf("%d pods run in the %s from %s: choose a window with 1 to %d", count, length, from, maxWindowPods)
	}
	return d, nil
}
