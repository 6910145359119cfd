package gkeprice

import (
	"regexp"
	"strings"
	"sync"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// DataprocFee is what Dataproc charges, in dollars an hour, for each vCPU of a pool that serves it.
const DataprocFee = 0.01

const (
	// The endings of the items that are not priced by the piece.
	perCPU      = "-vcpu"
	perGiB      = "-gib"
	perGiBMonth = "-gib-month"

	localSSD = "local-ssd"
	// guessPerGiBMonth is above the price of most disks.
	guessPerGiBMonth = 0.17
	gibPerGB         = 1e9 / (1 << 30)
)

var item = regexp.MustCompile(
	`^(nvidia-[a-z0-9-]+|(pd|hyperdisk|local)-[a-z-]+-gib-month|[a-z]\d[a-z]{0,2}-(vcpu|gib|micro|small|medium)|([a-z]\d[a-z]{0,2}-[a-z]+|custom)-\d[a-z0-9-]*)$`)

// sharedCores holds the vCPUs that are billed for the types that show more.
var sharedCores = map[string]float64{"e2-micro": 0.25, "e2-small": 0.5, "e2-medium": 1}

// tariff implements pricing.Tariff.
type tariff struct {
	// items maps an itemKey to its name, so that no quote has to join strings.
	mu    sync.RWMutex
	items map[itemKey]string
}

type itemKey struct{ subject, ending string }

func (t *tariff) item(subject, ending string) string {
	key := itemKey{subject, ending}
	t.mu.RLock()
	name, known := t.items[key]
	t.mu.RUnlock()
	if !known {
		t.mu.Lock()
		defer t.mu.Unlock()
		name = subject + ending
		t.items[key] = name
	}
	return name
}

func (*tariff) Knows(name string) bool { return item.MatchString(name) }

// part is something that a machine is billed for.
type part struct {
	item string
	// count is in the units of the item's row, for an hour. guess stands in for a row that is missing.
	count, guess float64
}

// parts lists what a machine is billed for. A row for its whole type covers all that always comes with the type.
func (t *tariff) parts(m pricing.Machine, rates pricing.Rates) [4]part {
	shape, card := m.Shape, rates.Card()
	family, _, _ := strings.Cut(shape.Type, "-")
	gpus := part{shape.AcceleratorModel, shape.Accelerators, card.PerAccelerator}
	if family == "custom" {
		family = "n1"
	}
	if _, whole := t.rate(shape.Type, m, rates); whole {
		if family != "n1" {
			// Only N1 machines have GPUs attached by choice.
			gpus = part{}
		}
		return [4]part{{item: shape.Type, count: 1}, gpus}
	}
	if !(shape.CPUs > 0 && shape.MemoryGiB > 0) {
		return [4]part{{count: 1, guess: card.PerHour(shape)}}
	}
	if cores, shared := sharedCores[shape.Type]; shared {
		shape.CPUs = cores
	}
	return [4]part{
		{t.item(family, perCPU), shape.CPUs, card.PerCPU},
		{t.item(family, perGiB), shape.MemoryGiB, card.PerGiB},
		gpus,
		t.disk(localSSD, shape.LocalDiskGB*gibPerGB),
	}
}

func (t *tariff) disk(diskType string, gib float64) part {
	return part{t.item(diskType, perGiBMonth), gib / pricing.HoursPerMonth, guessPerGiBMonth}
}

// rate finds an item's row, for the machine's market or else on-demand.
func (*tariff) rate(item string, m pricing.Machine, rates pricing.Rates) (price pricing.Price, found bool) {
	if price.PerHour, found = rates.Get(item, m.Zone, m.Market); found {
		price.Source = pricing.Overridden
		return price, true
	}
	if m.Market == pricing.Spot {
		price.PerHour, found = rates.Get(item, m.Zone, pricing.OnDemand)
		price.PerHour *= 1 - pricing.SpotDiscount
	}
	price.Source = pricing.Estimate
	return price, found
}

func (t *tariff) price(p part, m pricing.Machine, rates pricing.Rates) pricing.Price {
	price, found := t.rate(p.item, m, rates)
	if !found {
		if price.PerHour = p.guess; m.Market == pricing.Spot {
			price.PerHour *= 1 - pricing.SpotDiscount
		}
	}
	price.PerHour *= p.count
	return price
}

func (t *tariff) Machine(m pricing.Machine, rates pricing.Rates) pricing.Price {
	total := pricing.Price{Source: pricing.Overridden}
	for _, p := range t.parts(m, rates) {
		if p.count > 0 {
			price := t.price(p, m, rates)
			if total.PerHour += price.PerHour; price.Source == pricing.Estimate {
				total.Source = pricing.Estimate
			}
		}
	}
	return total
}

func (t *tariff) Volume(v pricing.Volume, rates pricing.Rates) float64 {
	return t.price(t.disk(v.Type, float64(max(v.GiB, 0))), pricing.Machine{Market: pricing.OnDemand}, rates).PerHour
}

// missing adds to items those that a purchase needs and that have no row for its market.
func (t *tariff) missing(items map[string]bool, p *pricing.Purchase, rates pricing.Rates) {
	note := func(p part, m pricing.Machine) {
		if price, _ := t.rate(p.item, m, rates); p.count > 0 && p.item != "" && price.Source == pricing.Estimate {
			items[p.item+" ("+string(m.Market)+")"] = true
		}
	}
	for _, zone := range p.Zones {
		for _, shape := range p.Types {
			m := pricing.Machine{Shape: shape, Zone: zone, Market: p.NextMarket(0)}
			for _, part := range t.parts(m, rates) {
				note(part, m)
			}
		}
	}
	for _, v := range p.Volumes {
		note(t.disk(v.Type, float64(v.GiB)), pricing.Machine{Market: pricing.OnDemand})
	}
}
