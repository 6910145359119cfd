package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

const (
	gpuResource = "nvidia.com/gpu"
	month       = 30 * 24 * time.Hour
	// interruptInterval is how often the market may take machines back.
	interruptInterval = 10 * time.Minute
)

// Days is work that comes and goes, with an on-demand group for each type and a spot group for those in a market.
type Days struct {
	scenario sim.Scenario
	market   Market
	seed     uint64
}

func newDays(types, zones []string, length time.Duration, market Market, seed uint64) *Days {
	d := &Days{market: market, seed: seed, scenario: sim.Scenario{
		Duration: metav1.Duration{Duration: length},
		// The other timers are the core's defaults. A pod that cannot be scheduled still starts a loop at once.
		Flags:    []string{"--scan-interval=1m"},
		Services: []sim.Service{{Workload: agentWorkload()}},
	}}
	for _, name := range types {
		group := sim.ScenarioGroup{Name: strings.ReplaceAll(name, ".", "-"), Types: []string{name}, Zones: zones, Max: groupLimit}
		if strings.HasPrefix(name, "g") {
			group.Taints = []string{gpuResource + "=true:NoSchedule"}
		}
		d.scenario.Groups = append(d.scenario.Groups, group)
		if market[name].Discount > 0 {
			group.Name, group.Spot = group.Name+"-spot", true
			d.scenario.Groups = append(d.scenario.Groups, group)
		}
	}
	return d
}

func withGPUs(w sim.Workload, gpus int) sim.Workload {
	if gpus > 0 {
		w.Resources = map[apiv1.ResourceName]string{gpuResource: fmt.Sprint(gpus)}
		w.Tolerations = []apiv1.Toleration{{Key: gpuResource, Operator: apiv1.TolerationOpExists}}
	}
	return w
}

// Spent is what Days cost.
type Spent struct {
	Seed uint64
	// OnSpot is a part of Bill.
	Bill, OnSpot float64
	// Waits has the time that each pod took to get a node.
	Waits []time.Duration
	// These count pods. Interrupted ones went down with a spot machine, Lost ones with a machine taken for any other
	// reason, and Pending ones had no node at the end.
	Evictions, Interrupted, Lost, Pending int
}

// Play runs the days in the simulator.
func (d *Days) Play(t *testing.T, contender Contender) (spent Spent) {
	prices := map[awsemu.Pool]float64{}
	for _, group := range d.scenario.Groups {
		offer, err := newOffer(group.Types[0])
		if err != nil {
			t.Fatal(err)
		}
		if group.Spot {
			prices[awsemu.Pool{Type: offer.Type, Market: awsemu.Spot}] = offer.PerHour * (1 - d.market[offer.Type].Discount)
		} else {
			prices[awsemu.Pool{Type: offer.Type, Market: awsemu.OnDemand}] = offer.PerHour
		}
	}
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{Region: region})
		d.scenario.AddGroups(cloud)
		for pool, perHour := range prices {
			cloud.SetPrice(pool, perHour)
		}
		s := contender.simulate(t, sim.Options{Cloud: cloud, Flags: d.scenario.Flags, Seed: d.seed, Price: func(pool awsemu.Pool) float64 {
			return prices[awsemu.Pool{Type: pool.Type, Market: pool.Market}]
		}})
		go d.interrupt(t.Context(), cloud)
		d.scenario.Perform(s)

		ledger := s.Ledger()
		spent = Spent{Seed: d.seed, Bill: ledger.Bill, Waits: ledger.Waits, Evictions: ledger.Evictions, Pending: len(s.Pending())}
		for _, purchase := range ledger.Purchases {
			if purchase.Market == awsemu.Spot {
				spent.OnSpot += purchase.Cost
			}
			if purchase.Cause == awsemu.Interrupted {
				spent.Interrupted += purchase.PodsLost
			} else {
				spent.Lost += purchase.PodsLost
			}
		}
	})
	return spent
}

// interrupt takes spot machines back at the market's rates, without notice.
func (d *Days) interrupt(ctx context.Context, cloud *awsemu.Emulator) {
	random := rand.New(rand.NewPCG(d.seed, 4))
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interruptInterval):
		}
		for _, instance := range cloud.Instances() {
			chance := d.market[instance.Type].Interrupted * float64(interruptInterval) / float64(month)
			if instance.Market == awsemu.Spot && instance.TerminatingAt.IsZero() && random.Float64() < chance {
				cloud.Interrupt(instance.ID)
			}
		}
	}
}
