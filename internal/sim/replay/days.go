package replay

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

const (
	region      = "us-east-1"
	gpuResource = "nvidia.com/gpu"
	groupLimit  = 400
	month       = 30 * day
	// interruptInterval is how often the market may take machines back.
	interruptInterval = 10 * time.Minute
)

// TraceTypes suit pods that have up to eight GPUs, or many CPUs and none.
var TraceTypes = []string{
	"c6a.4xlarge", "c6a.12xlarge", "m6a.2xlarge", "m6a.8xlarge", "r6a.4xlarge",
	"g4dn.xlarge", "g4dn.2xlarge", "g4dn.4xlarge", "g4dn.8xlarge", "g4dn.12xlarge",
	"g5.2xlarge", "g5.4xlarge", "g5.12xlarge", "g5.48xlarge",
}

// Days is a scenario in a spot market.
type Days struct {
	sim.Scenario
	// Market, if it is not empty, prices the spot groups and interrupts their machines.
	Market Market
	// Seed decides the interruptions, and the scheduler's ties.
	Seed uint64
}

// NewDays has a DaemonSet and no other work. In the first so many zones, it has an on-demand group for each type,
// and a spot group for those in the market.
func NewDays(types []string, zones int, length time.Duration, market Market, seed uint64) *Days {
	d := &Days{Market: market, Seed: seed, Scenario: sim.Scenario{
		Duration: metav1.Duration{Duration: length},
		Services: []sim.Service{{Workload: sim.Workload{Name: "agent", Kind: sim.DaemonSet, CPU: "150m", Memory: "256Mi"}}},
	}}
	for _, name := range types {
		group := sim.ScenarioGroup{
			Name: strings.ReplaceAll(name, ".", "-"), Types: []string{name}, Zones: sim.Clouds[wiring.DefaultProvider].Zones[:zones], Max: groupLimit,
		}
		if strings.HasPrefix(name, "g") {
			group.Taints = []string{gpuResource + "=true:NoSchedule"}
		}
		d.Groups = append(d.Groups, group)
		if market[name].Discount > 0 {
			group.Name, group.Spot = group.Name+"-spot", true
			d.Groups = append(d.Groups, group)
		}
	}
	return d
}

// WithGPUs has each pod of a workload ask for GPUs, and tolerate the nodes that have them.
func WithGPUs(w sim.Workload, gpus int) sim.Workload {
	if gpus > 0 {
		w.Resources = map[apiv1.ResourceName]string{gpuResource: fmt.Sprint(gpus)}
		w.Tolerations = []apiv1.Toleration{{Key: gpuResource, Operator: apiv1.TolerationOpExists}}
	}
	return w
}

// CheckMarket reports why the market cannot price the scenario's spot groups.
func (d *Days) CheckMarket() error {
	if len(d.Market) == 0 {
		return nil
	}
	if d.Cloud != "" && d.Cloud != wiring.DefaultProvider || slices.ContainsFunc(d.Groups, func(g sim.ScenarioGroup) bool { return g.Ocean }) {
		return errors.New("a market applies to Auto Scaling groups on aws alone: play this scenario without one")
	}
	spot := slices.DeleteFunc(slices.Clone(d.Groups), func(g sim.ScenarioGroup) bool { return !g.Spot })
	if len(spot) == 0 {
		return errors.New("no group would buy in the market: give a group spot: true, and list its types in the market")
	}
	for _, group := range spot {
		for _, name := range group.Types {
			if d.Market[name].Discount == 0 {
				return fmt.Errorf("group %s is spot, but the market has no saving for %s: add a row for it", group.Name, name)
			}
		}
	}
	return nil
}

// Run plays the days. Call it inside a bubble.
func (d *Days) Run(t testing.TB, options sim.Options) sim.Ledger {
	options.Seed = d.Seed
	if len(d.Market) > 0 {
		prices := d.prices()
		options.Cloud = awsemu.New(awsemu.Options{Region: region})
		for pool, perHour := range prices {
			options.Cloud.SetPrice(pool, perHour)
		}
		options.Price = func(pool sim.Pool) float64 { return prices[sim.Pool{Type: pool.Type, Market: pool.Market}] }
		go d.interrupt(t.Context(), options.Cloud)
	}
	return d.Scenario.Run(t, options)
}

// prices are the same in every zone.
func (d *Days) prices() map[sim.Pool]float64 {
	list, prices := sim.Clouds[wiring.DefaultProvider].New(sim.AccountOptions{}), map[sim.Pool]float64{}
	for _, group := range d.Groups {
		for _, name := range group.Types {
			onDemand := list.PerHour(sim.Instance{Type: name, Market: sim.OnDemand})
			prices[sim.Pool{Type: name, Market: sim.OnDemand}] = onDemand
			if group.Spot {
				prices[sim.Pool{Type: name, Market: sim.Spot}] = onDemand * (1 - d.Market[name].Discount)
			}
		}
	}
	return prices
}

// interrupt takes spot machines back at the market's rates, without notice.
func (d *Days) interrupt(ctx context.Context, cloud *awsemu.Emulator) {
	random := rand.New(rand.NewPCG(d.Seed, 4))
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interruptInterval):
		}
		for _, instance := range cloud.Instances() {
			chance := d.Market[instance.Type].Interrupted * float64(interruptInterval) / float64(month)
			if instance.Market == awsemu.Spot && instance.TerminatingAt.IsZero() && random.Float64() < chance {
				cloud.Interrupt(instance.ID)
			}
		}
	}
}

// Toll is the part of a ledger that depends on the market.
type Toll struct {
	// OnSpot is a part of the bill.
	OnSpot float64
	// Interrupted pods went down with a spot machine, and Lost ones with a machine taken for any other reason.
	Interrupted, Lost int
}

// TollOf adds up a ledger's purchases.
func TollOf(ledger sim.Ledger) (toll Toll) {
	for _, purchase := range ledger.Purchases {
		if purchase.Market == sim.Spot {
			toll.OnSpot += purchase.Cost
		}
		if purchase.Cause == sim.Interrupted {
			toll.Interrupted += purchase.PodsLost
		} else {
			toll.Lost += purchase.PodsLost
		}
	}
	return toll
}
