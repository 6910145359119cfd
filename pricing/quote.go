package pricing

import (
	"cmp"
	"math"
	"slices"
)

// Order asks what a group's next nodes cost.
type Order struct {
	// Group is the ID under which the group was observed. It gives the overrides and the spread over zones.
	Group string
	// Purchase defaults to the one observed.
	Purchase *Purchase
	// Size is the group's target size now, and Count the number of nodes to add. Zero counts as one.
	Size, Count int
	// Zone is set when the nodes must be in one zone.
	Zone string
	// SoldOut lists pools that will not deliver. An empty field in a pool matches anything.
	SoldOut []Pool
}

// Quote is what an Order is expected to add to the bill.
type Quote struct {
	// Price is for all the nodes together, with their volumes.
	Price
	// Prepaid is how many of the nodes are paid for already.
	Prepaid float64
	// SoldOut is true when some of the nodes have no pool left to come from. They are priced as if they had.
	SoldOut bool
}

// Next prices a group's next nodes. It reserves nothing: commitments are drawn on once Observe shows the nodes.
func (b *Book) Next(order Order) Quote {
	q := quoter{snapshot: b.current.Load()}
	return q.quote(order)
}

// unknownPurchase prices a group of which nothing is known as one typical on-demand machine.
var unknownPurchase = &Purchase{}

func (q *quoter) quote(order Order) Quote {
	g := q.group(order.Group)
	if order.Purchase == nil {
		order.Purchase = g.purchase
	}
	if order.Purchase == nil {
		order.Purchase = unknownPurchase
	}
	p, size, count := order.Purchase, max(order.Size, 0), max(order.Count, 1)
	q.order, q.perZone = order, g.perZone
	if p.CapacityBlock {
		q.buy(CapacityBlock, count)
	} else {
		onDemand := p.OnDemandNodes(size+count) - p.OnDemandNodes(size)
		spot := count - onDemand
		spot -= q.useUp(p.BeforeSpot, spot)
		if p.FallingBack || p.FallsBack && !q.anyOpen(Spot) {
			onDemand, spot = onDemand+spot, 0
		}
		q.buy(OnDemand, onDemand)
		q.buy(Spot, spot)
	}
	result := Quote{Price: q.total, Prepaid: q.prepaid, SoldOut: q.soldOut}
	result.PerHour += float64(count) * q.volumesPerHour(p.Volumes)
	result.Price = g.override.apply(result.Price, float64(count), g.overrideSince)
	return result
}

// quoter adds up one quote. Nodes are split into fractions over the zones and types that they may come from.
type quoter struct {
	*snapshot
	order   Order
	perZone map[string]float64
	ledger  ledger
	// onlyZone spares zones an allocation.
	onlyZone [1]string

	total   Price
	prepaid float64
	soldOut bool
	// ignoreSoldOut is set while pricing a market that has nothing left.
	ignoreSoldOut bool
}

var (
	anyZone      = []string{""}
	unknownTypes = []Shape{{}}
)

func (q *quoter) types() []Shape {
	if len(q.order.Purchase.Types) == 0 {
		return unknownTypes
	}
	return q.order.Purchase.Types
}

func (q *quoter) zones() []string {
	switch {
	case q.order.Zone != "":
		q.onlyZone[0] = q.order.Zone
		return q.onlyZone[:]
	case len(q.order.Purchase.Zones) == 0:
		return anyZone
	}
	return q.order.Purchase.Zones
}

func (q *quoter) anyOpen(market Market) bool {
	return slices.ContainsFunc(q.zones(), func(zone string) bool { return q.open(zone, market) })
}

// useUp buys as many of the nodes as unused commitments pay for in full, and returns how many that is.
func (q *quoter) useUp(kinds Commitments, nodes int) (bought int) {
	if kinds == (Commitments{}) || len(q.unused) == 0 {
		return 0
	}
	for _, zone := range q.zones() {
		for _, shape := range q.types() {
			m := Machine{Shape: shape, Zone: zone, Market: OnDemand, Windows: q.order.Purchase.Windows}
			if bought == nodes || !q.available(m.key().Pool) {
				continue
			}
			if whole := math.Floor(q.ledger.draw(q.snapshot, m.key(), float64(nodes-bought), kinds.include) + dust); whole > 0 {
				bought, q.prepaid = bought+int(whole), q.prepaid+whole
				q.total.add(q.poolPrice(m), whole*PrepaidShare)
			}
		}
	}
	return bought
}

// buy spreads nodes as clouds do: the zones with the fewest nodes are filled up to a common level.
func (q *quoter) buy(market Market, nodes int) {
	if nodes <= 0 {
		return
	}
	zones := q.zones()
	q.ignoreSoldOut = false
	if !q.anyOpen(market) {
		q.ignoreSoldOut, q.soldOut = true, true
	}
	level := math.Inf(1)
	for range zones {
		sum, below := float64(nodes), 0.0
		for _, zone := range zones {
			if have := q.perZone[zone]; have < level && q.open(zone, market) {
				sum, below = sum+have, below+1
			}
		}
		if sum/below == level {
			break
		}
		level = sum / below
	}
	for _, zone := range zones {
		if share := level - q.perZone[zone]; share > 0 && q.open(zone, market) {
			q.buyInZone(Machine{Zone: zone, Market: market, Windows: q.order.Purchase.Windows}, share)
		}
	}
}

// open says whether any of the group's types can be had in a zone.
func (q *quoter) open(zone string, market Market) bool {
	for _, shape := range q.types() {
		if q.available(Pool{Type: shape.Type, Zone: zone, Market: market}) {
			return true
		}
	}
	return false
}

func (q *quoter) available(pool Pool) bool {
	return q.ignoreSoldOut || !slices.ContainsFunc(q.order.SoldOut, func(out Pool) bool {
		return (out.Type == "" || out.Type == pool.Type) && (out.Zone == "" || out.Zone == pool.Zone) &&
			(out.Market == "" || out.Market == pool.Market)
	})
}

// candidate is a type that may launch, with its price per unit of capacity.
type candidate struct {
	index   int
	perUnit float64
}

// maxCandidates bounds the scratch space of a quote. It is above the number of types that any region offers.
const maxCandidates = 2048

// buyInZone splits nodes evenly over the types that the group's strategy may pick.
func (q *quoter) buyInZone(m Machine, nodes float64) {
	// Most groups list a few types, and should not pay for clearing the large array.
	if len(q.types()) <= 40 {
		var few [40]candidate
		q.buyFrom(q.choose(m, few[:0]), m, nodes)
		return
	}
	var many [maxCandidates]candidate
	q.buyFrom(q.choose(m, many[:0]), m, nodes)
}

func (q *quoter) buyFrom(chosen []candidate, m Machine, nodes float64) {
	each := nodes / float64(len(chosen))
	for _, c := range chosen {
		m.Shape = q.types()[c.index]
		var prepaid float64
		switch m.Market {
		case CapacityBlock:
			prepaid = each
		case OnDemand:
			prepaid = q.ledger.draw(q.snapshot, m.key(), each, q.order.Purchase.Reservations.include)
		}
		q.prepaid += prepaid
		q.total.add(q.poolPrice(m), each-prepaid+prepaid*PrepaidShare)
		q.total.PerHour += each * m.Shape.CPUs * q.order.Purchase.FeePerCPU
	}
}

// choose appends to scratch the types that may launch. At least one type must be available.
func (q *quoter) choose(m Machine, scratch []candidate) []candidate {
	p := q.order.Purchase
	strategy, pools := p.OnDemandStrategy, 1
	if m.Market == Spot {
		strategy, pools = p.SpotStrategy, max(p.SpotPools, 1)
	}
	// Where a zone has spot prices for some of the types, the others are not offered there.
	offeredOnly := false
	for i, shape := range q.types() {
		m.Shape = shape
		if len(scratch) == cap(scratch) || !q.available(m.key().Pool) {
			continue
		}
		if m.Market == Spot {
			_, offered := q.spot[m.key()]
			if offered && !offeredOnly {
				scratch, offeredOnly = scratch[:0], true
			}
			if offeredOnly && !offered {
				continue
			}
		}
		perUnit := q.published(m)
		if weight := p.Weights[shape.Type]; weight > 0 {
			perUnit /= weight
		}
		scratch = append(scratch, candidate{index: i, perUnit: perUnit})
	}
	switch strategy {
	case AnyType:
		return scratch
	case CheapAndDeep:
		return cheapest(scratch, (len(scratch)+1)/2)
	case Cheapest:
		return cheapest(scratch, pools)
	default:
		return scratch[:1]
	}
}

// published is the price by which the cloud picks a type. The cloud does not look at negotiated rates.
func (s *snapshot) published(m Machine) float64 {
	if s.options.Tariff != nil {
		return s.tariffPrice(m).PerHour
	}
	if m.Market == Spot {
		if price, ok := s.spot[m.key()]; ok {
			return price.PerHour
		}
	}
	return s.listPrice(m).PerHour
}

func cheapest(candidates []candidate, n int) []candidate {
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.perUnit, b.perUnit), a.index-b.index)
	})
	return candidates[:min(n, len(candidates))]
}
