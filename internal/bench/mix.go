package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim/replay"
)

// mixTypes are of several generations, as in a cluster whose groups were added over the years.
var mixTypes = []string{
	"c6a.xlarge", "c5.2xlarge", "m5.large", "m6a.xlarge", "m6i.2xlarge", "m6a.4xlarge", "r5.xlarge", "r6a.2xlarge",
	"g4dn.xlarge", "g5.2xlarge",
}

// MixDays draws services that follow the day, and batches that come every few hours, in three zones.
func MixDays(length time.Duration, market replay.Market, seed uint64) Days {
	random := rand.New(rand.NewPCG(seed, 3))
	d := replay.NewDays(mixTypes, 3, length, market, seed)
	workload := func(name string, i int) sim.Workload {
		size := drawSize(random)
		return sim.Workload{Name: fmt.Sprint(name, "-", i), CPU: size.cpu(), Memory: size.memory()}
	}
	for i := range 8 {
		service := sim.Service{Workload: workload("service", i)}
		peak := between(random, 6, 24)
		switch i {
		case 0:
			service.OnePerNode, peak = true, between(random, 3, 6)
		case 1, 2:
			service.SpreadZones = true
		case 3:
			// The usual guard against losing a whole service to the spot market.
			service.NodeSelector = map[string]string{"eks.amazonaws.com/capacityType": "ON_DEMAND"}
		}
		if i%2 == 0 {
			service.MaxUnavailable = new(int32(between(random, 1, 2)))
		}
		service.Curve = drawCurve(random, peak)
		d.Services = append(d.Services, service)
	}
	for i := range 4 {
		job := workload("batch", i)
		job.Replicas = between(random, 4, 20)
		if i == 0 {
			job = replay.WithGPUs(sim.Workload{Name: "training", Replicas: between(random, 1, 4), CPU: pick(random, "3", "6"), Memory: "12Gi"}, 1)
		}
		minutes := func(low, high int) metav1.Duration {
			return metav1.Duration{Duration: time.Duration(between(random, low, high)) * time.Minute}
		}
		d.Batches = append(d.Batches, sim.Batch{Workload: job, At: minutes(10, 240), Every: minutes(180, 720), Takes: minutes(10, 90)})
	}
	return Days{d}
}

// drawCurve is a wave with its top between noon and 20:00, and a fifth to a half of that at its bottom.
func drawCurve(random *rand.Rand, peak int) []int {
	top, bottom := float64(between(random, 12, 20)), float64(between(random, 20, 50))/100
	curve := make([]int, 24)
	for hour := range curve {
		height := (1 + math.Cos((float64(hour)-top)*math.Pi/12)) / 2
		curve[hour] = int(math.Ceil(float64(peak) * (bottom + (1-bottom)*height)))
	}
	return curve
}
