package pricing

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func reservation(id string, free float64) Commitment {
	return Commitment{ID: id, Zone: zoneA, Amount: free, Units: map[Offer]float64{{Type: small.Type}: 1}, Reservation: true}
}

// plan covers small machines at 30% off, and large ones at 40% off.
func plan(perHour float64) Commitment {
	return Commitment{Amount: perHour, PerUnit: 1, Units: map[Offer]float64{{Type: small.Type}: 0.07, {Type: large.Type}: 0.12}}
}

func running(n int, shape Shape) map[string]Key {
	instances := map[string]Key{}
	for i := range n {
		instances[fmt.Sprint("i-", i)] = key(shape, zoneA, OnDemand)
	}
	return instances
}

func wantPrepaid(t *testing.T, got Quote, want float64) {
	t.Helper()
	if math.Abs(got.Prepaid-want) > 1e-6 {
		t.Errorf("%g nodes are prepaid, want %g", got.Prepaid, want)
	}
}

func TestCommitmentsCoverWhatIsUnusedAndNoMore(t *testing.T) {
	targeted, ended := reservation("cr", 2), reservation("cr", 2)
	targeted.Targeted, ended.End = true, listed
	none := map[string]Key{}
	for name, tc := range map[string]struct {
		commitments []Commitment
		instances   map[string]Key
		purchase    Purchase
		want        float64
	}{
		"reservation":           {[]Commitment{reservation("cr", 2)}, nil, Purchase{}, 2},
		"more than ordered":     {[]Commitment{reservation("cr", 9)}, nil, Purchase{}, 5},
		"other zone":            {[]Commitment{reservation("cr", 2)}, nil, Purchase{Zones: []string{zoneB}}, 0},
		"one zone of two":       {[]Commitment{reservation("cr", 9)}, nil, Purchase{Zones: []string{zoneA, zoneB}}, 2.5},
		"other system":          {[]Commitment{reservation("cr", 2)}, nil, Purchase{Windows: true}, 0},
		"spot":                  {[]Commitment{reservation("cr", 2), plan(1)}, none, Purchase{SpotPercent: 100}, 0},
		"group opts out":        {[]Commitment{reservation("cr", 2)}, nil, Purchase{Reservations: Reservations{Never: true}}, 0},
		"targeted":              {[]Commitment{targeted}, nil, Purchase{}, 0},
		"targeted and named":    {[]Commitment{targeted, reservation("open", 1)}, nil, Purchase{Reservations: Reservations{IDs: []string{"cr"}}}, 2},
		"ended":                 {[]Commitment{ended}, nil, Purchase{}, 0},
		"plan":                  {[]Commitment{plan(0.175)}, none, Purchase{}, 2.5},
		"plan across zones":     {[]Commitment{plan(0.14)}, none, Purchase{Zones: []string{zoneA, zoneB}}, 2},
		"plan partly used":      {[]Commitment{plan(0.31)}, running(2, large), Purchase{}, 1},
		"plan overdrawn":        {[]Commitment{plan(0.31)}, running(9, large), Purchase{}, 0},
		"plan, usage unknown":   {[]Commitment{plan(1)}, nil, Purchase{}, 0},
		"plan, Local Zone":      {[]Commitment{plan(1)}, none, Purchase{Zones: []string{local}}, 0},
		"free slots use a plan": {[]Commitment{reservation("cr", 2), plan(0.21)}, none, Purchase{}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			book := newBook(t)
			book.SetAccount(Account{Commitments: tc.commitments, Instances: tc.instances})
			tc.purchase.Types = []Shape{small}
			if tc.purchase.Zones == nil {
				tc.purchase.Zones = []string{zoneA}
			}
			order := Order{Purchase: &tc.purchase, Count: 5}
			got, full := book.Next(order), newBook(t).Next(order)
			wantPrepaid(t, got, tc.want)
			wantPrice(t, got.Price, full.PerHour-0.1*tc.want, full.Source)
		})
	}
}

func TestGroupsAndLoopsShareOneCommitment(t *testing.T) {
	for name, tc := range map[string]struct{ before, after Account }{
		"plan": {
			Account{Commitments: []Commitment{plan(5 * 0.07)}, Instances: running(1, small)},
			Account{Commitments: []Commitment{plan(5 * 0.07)}, Instances: running(3, small)},
		},
		"reservation, instances unknown": {
			Account{Commitments: []Commitment{reservation("cr", 4)}},
			Account{Commitments: []Commitment{reservation("cr", 2)}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				book := newBook(t)
				purchase := &Purchase{Types: []Shape{small}, Zones: []string{zoneA}}
				observe := func(members, unfilled int) {
					time.Sleep(time.Second)
					first := Group{ID: "first", Purchase: purchase, Unfilled: unfilled}
					for i := range members {
						first.Members = append(first.Members, Member{fmt.Sprint("aws:///us-east-1a/i-", i), Pool{Type: small.Type, Zone: zoneA}})
					}
					book.Observe([]Group{first, {ID: "second", Purchase: purchase}})
				}
				read := func(account Account) {
					time.Sleep(time.Second)
					account.At = time.Now()
					book.SetAccount(account)
				}
				next := func() Quote { return book.Next(Order{Group: "second", Count: 9}) }

				observe(1, 0)
				read(tc.before)
				wantPrepaid(t, next(), 4)
				wantPrepaid(t, next(), 4) // asking reserves nothing
				observe(1, 3)
				wantPrepaid(t, next(), 1)
				observe(3, 1)
				wantPrepaid(t, next(), 1)
				read(tc.after) // the new machines are not counted twice
				wantPrepaid(t, next(), 1)
				observe(3, 0)
				wantPrepaid(t, next(), 2)
				observe(3, 7)
				wantPrepaid(t, next(), 0)
			})
		})
	}
}

func TestRunning(t *testing.T) {
	book := newBook(t)
	setSpot(book, map[Key]float64{key(small, zoneA, Spot): 0.03})
	pool := Pool{Type: small.Type, Zone: zoneA}
	book.Observe([]Group{{
		ID: "g", Members: []Member{{"i-spot", pool}, {"i-base", pool}, {"i-above", pool}},
		Purchase: &Purchase{Types: []Shape{gpu}, OnDemandBase: 2, SpotPercent: 100, Volumes: []Volume{{Type: "gp3", GiB: 100}}},
	}})
	book.SetAccount(Account{Commitments: []Commitment{plan(0.12 + 0.035)}, Instances: map[string]Key{
		"i-spot": key(small, zoneA, Spot), "i-half": key(small, zoneA, OnDemand), "i-whole": key(large, zoneA, OnDemand),
		"i-block": key(gpu, zoneA, CapacityBlock),
	}})
	for _, tc := range []struct {
		group, id        string
		shape            Shape
		market           Market
		perHour, covered float64
		source           Source
	}{
		{"g", "aws:///us-east-1a/i-spot", small, Spot, 0.04, 0, Live},
		{"g", "i-base", small, OnDemand, 0.11, 0, BuiltIn},
		{"g", "i-above", small, Spot, 0.04, 0, Live},
		{"", "i-whole", large, OnDemand, 0.12, 1, BuiltIn},
		{"", "i-half", small, OnDemand, 0.085, 0.5, BuiltIn},
		{"", "i-block", gpu, CapacityBlock, 1, 1, Estimate},
		{"", "i-stranger", small, OnDemand, 0.1, 0, BuiltIn},
	} {
		got := book.Running(Node{Group: tc.group, ID: tc.id, Machine: Machine{Shape: tc.shape, Zone: zoneA}})
		wantPrice(t, got.Price, tc.perHour, tc.source)
		if got.Market != tc.market || math.Abs(got.Covered-tc.covered) > 1e-6 {
			t.Errorf("%s: got %+v, want %s, covered %g", tc.id, got, tc.market, tc.covered)
		}
	}
}

// BenchmarkObserve is the work of one loop in a cluster of 5,000 nodes, with a plan that is not used up.
func BenchmarkObserve(b *testing.B) {
	book := newBook(b)
	book.SetAccount(Account{Commitments: []Commitment{plan(400)}, Instances: running(4900, small)})
	groups := make([]Group, 100)
	for i := range 5000 {
		g := &groups[i%len(groups)]
		g.ID, g.Purchase = fmt.Sprint(i%len(groups)), &Purchase{Types: []Shape{small}, Zones: []string{zoneA}}
		g.Members = append(g.Members, Member{ID: fmt.Sprint("i-", i), Pool: key(small, zoneA, "").Pool})
	}
	for b.Loop() {
		book.Observe(groups)
	}
}

func TestCommitmentsAreSpentBeforeSpotOnWholeNodes(t *testing.T) {
	reserved, money := Commitment{Amount: 1, Units: map[Offer]float64{{Type: small.Type}: 1}}, plan(0.175)
	money.Plan = true
	book := newBook(t)
	purchase := Purchase{Types: []Shape{small}, Zones: []string{zoneA}, SpotPercent: 100}
	book.SetAccount(Account{Commitments: []Commitment{reserved, money}, Instances: map[string]Key{}})
	spot := book.Next(Order{Purchase: &purchase}).PerHour
	for kinds, want := range map[Commitments]float64{{}: 0, {Reserved: true}: 1, {Plans: true}: 2, {Reserved: true, Plans: true}: 3} {
		purchase.BeforeSpot = kinds
		got := book.Next(Order{Purchase: &purchase, Count: 5})
		if wantPrepaid(t, got, want); math.Abs(got.PerHour-(5-want)*spot) > 1e-3 {
			t.Errorf("with %+v, 5 nodes cost %g, want %g spot nodes at %g", kinds, got.PerHour, 5-want, spot)
		}
	}
}
