package pricing

import (
	"fmt"
	"math"
	"testing"
)

func TestNext(t *testing.T) {
	book := newBook(t)
	setSpot(book, map[Key]float64{
		key(small, zoneA, Spot): 0.03, key(lean, zoneA, Spot): 0.05, key(large, zoneA, Spot): 0.10,
		key(small, zoneB, Spot): 0.07,
	})
	one, three := []Shape{small}, []Shape{large, small, lean}
	a, ab := []string{zoneA}, []string{zoneA, zoneB}
	book.Observe([]Group{{ID: "lopsided", Members: []Member{{"1", Pool{Zone: zoneA}}, {"2", Pool{Zone: zoneA}}}}})
	spot := func(strategy Strategy, pools int, zones []string) Purchase {
		return Purchase{Types: three, Zones: zones, SpotPercent: 100, SpotStrategy: strategy, SpotPools: pools}
	}
	for name, tc := range map[string]struct {
		purchase Purchase
		order    Order
		perHour  float64
		source   Source
	}{
		"on-demand":           {Purchase{Types: one}, Order{Count: 3}, 0.3, BuiltIn},
		"base, then spot":     {Purchase{Types: one, Zones: a, OnDemandBase: 2, SpotPercent: 100}, Order{Size: 1, Count: 3}, 0.16, BuiltIn},
		"past the base":       {Purchase{Types: one, Zones: a, OnDemandBase: 2, SpotPercent: 100}, Order{Size: 2}, 0.03, Live},
		"rounds to on-demand": {Purchase{Types: one, Zones: a, SpotPercent: 75}, Order{Count: 5}, 0.29, BuiltIn},
		"ranked":              {Purchase{Types: three, OnDemandStrategy: Ranked}, Order{}, 0.2, BuiltIn},
		"ranked, sold out":    {Purchase{Types: three}, Order{SoldOut: []Pool{{Type: large.Type}}}, 0.1, BuiltIn},
		"other market is out": {Purchase{Types: three}, Order{SoldOut: []Pool{{Type: large.Type, Market: Spot}}}, 0.2, BuiltIn},
		"cheapest":            {Purchase{Types: three, OnDemandStrategy: Cheapest}, Order{}, 0.1, BuiltIn},
		"cheapest per unit":   {Purchase{Types: three, OnDemandStrategy: Cheapest, Weights: map[string]float64{lean.Type: 2}}, Order{}, 0.16, BuiltIn},
		"two cheapest pools":  {spot(Cheapest, 2, a), Order{}, 0.04, Live},
		"cheap and deep":      {spot(CheapAndDeep, 0, a), Order{}, 0.04, Live},
		"any pool":            {spot(AnyType, 0, a), Order{}, 0.06, Live},
		"only what's offered": {spot(AnyType, 0, ab), Order{Zone: zoneB}, 0.07, Live},
		"level zones":         {spot(Cheapest, 1, ab), Order{}, 0.05, Live},
		"emptier zone first":  {spot(Cheapest, 1, ab), Order{Group: "lopsided"}, 0.07, Live},
		"then both zones":     {spot(Cheapest, 1, ab), Order{Group: "lopsided", Count: 4}, 3*0.07 + 0.03, Live},
		"zone sold out":       {spot(Cheapest, 1, ab), Order{Count: 2, SoldOut: []Pool{{Zone: zoneA}}}, 0.14, Live},
		"volumes":             {Purchase{Types: one, Volumes: []Volume{{Type: "gp3", GiB: 100, IOPS: 3000}, {Type: "new", GiB: 100}}}, Order{Count: 2}, 0.26, BuiltIn},
		"Capacity Block":      {Purchase{Types: []Shape{gpu}, CapacityBlock: true}, Order{}, PrepaidShare, Estimate},
	} {
		t.Run(name, func(t *testing.T) {
			tc.order.Purchase = &tc.purchase
			got := book.Next(tc.order)
			wantPrice(t, got.Price, tc.perHour, tc.source)
			if got.SoldOut {
				t.Error("the quote says sold out")
			}
		})
	}

	got := book.Next(Order{Purchase: &Purchase{Types: one, Zones: ab}, SoldOut: []Pool{{Type: small.Type}}})
	if wantPrice(t, got.Price, 0.1, BuiltIn); !got.SoldOut {
		t.Error("a group with no pool left is not marked")
	}
	if got := book.Next(Order{Group: "unheard of"}); !(got.PerHour > 0.2) || got.Source != Estimate {
		t.Errorf("an unknown group costs %+v", got)
	}
}

// However unevenly a group is spread, the shares of its zones add up to the nodes ordered.
func TestNextBuysExactlyTheNodesOrdered(t *testing.T) {
	book := newBook(t)
	purchase := &Purchase{Types: []Shape{small}, Zones: []string{"a", "b", "c", "d"}}
	for spread := range 4 * 4 * 4 * 4 {
		var members []Member
		for i, zone := range purchase.Zones {
			for n := range []int{0, 1, 3, 9}[spread>>(2*i)&3] {
				members = append(members, Member{ID: fmt.Sprint(zone, n), Pool: Pool{Zone: zone}})
			}
		}
		book.Observe([]Group{{ID: "g", Purchase: purchase, Members: members}})
		for count := 1; count < 30; count++ {
			if got := book.Next(Order{Group: "g", Count: count}).PerHour; math.Abs(got-0.1*float64(count)) > 1e-9 {
				t.Fatalf("%d nodes on top of %v cost %g", count, members, got)
			}
		}
	}
}

// lookups returns every kind of read, on a book with commitments, overrides and spot prices.
func lookups(t testing.TB) map[string]func() {
	book := newBook(t)
	setSpot(book, map[Key]float64{key(small, zoneA, Spot): 0.03})
	mixed := &Purchase{
		Types: []Shape{small, large, lean}, Zones: []string{zoneA, zoneB, local}, SpotPercent: 50, SpotStrategy: CheapAndDeep,
		Volumes: []Volume{{Type: "gp3", GiB: 20}},
	}
	wide := &Purchase{Zones: mixed.Zones, SpotPercent: 50, SpotStrategy: CheapAndDeep, OnDemandStrategy: Cheapest}
	for i := range 400 {
		wide.Types = append(wide.Types, Shape{Type: fmt.Sprint("t", i), CPUs: float64(1 + i%7), MemoryGiB: 8})
	}
	book.Observe([]Group{{ID: "g", Purchase: mixed, Tags: map[string]string{DiscountTag: "10%"}}})
	book.SetAccount(Account{Commitments: []Commitment{reservation("cr", 1), plan(1)}, Instances: running(1, small)})
	soldOut := []Pool{{Type: large.Type}}
	return map[string]func(){
		"PoolPrice":    func() { book.PoolPrice(Machine{Shape: small, Zone: zoneA, Market: Spot}) },
		"Estimate":     func() { book.PoolPrice(Machine{Shape: Shape{Type: "new"}, Zone: local, Market: Spot, Windows: true}) },
		"Next":         func() { book.Next(Order{Group: "g", Count: 10, SoldOut: soldOut}) },
		"NextInZone":   func() { book.Next(Order{Group: "g", Count: 10, Zone: zoneA}) },
		"Next400Types": func() { book.Next(Order{Purchase: wide, Count: 10}) },
		"Running":      func() { book.Running(Node{Group: "g", ID: "aws:///us-east-1a/i-0", Machine: Machine{Shape: small}}) },
		"RateCard":     func() { book.RateCard().Accelerator("A10G") },
	}
}

func TestLookupsAllocateNothing(t *testing.T) {
	for name, lookup := range lookups(t) {
		if allocations := testing.AllocsPerRun(10, lookup); allocations != 0 {
			t.Errorf("%s allocates %g times", name, allocations)
		}
	}
}

func BenchmarkLookup(b *testing.B) {
	for name, lookup := range lookups(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				lookup()
			}
		})
	}
}

func TestSoldOutSpotIsPricedOnDemandWhereTheCloudFallsBack(t *testing.T) {
	book := newBook(t)
	purchase := Purchase{Types: []Shape{small}, Zones: []string{zoneA}}
	onDemand := book.Next(Order{Purchase: &purchase, Count: 2})
	purchase.SpotPercent, purchase.FallsBack = 100, true
	if spot := book.Next(Order{Purchase: &purchase, Count: 2}); spot.PerHour >= onDemand.PerHour {
		t.Errorf("with spot to be had, the quote is %+v", spot)
	}
	if got := book.Next(Order{Purchase: &purchase, Count: 2, SoldOut: []Pool{{Market: Spot}}}); got != onDemand {
		t.Errorf("got %+v, want %+v", got, onDemand)
	}
}
