package pricing

import (
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	zoneA = "us-east-1a"
	zoneB = "us-east-1b"
	local = "us-east-1-bos-1a"
)

var (
	small  = Shape{Type: "m5.large", CPUs: 2, MemoryGiB: 8}
	large  = Shape{Type: "m5.xlarge", CPUs: 4, MemoryGiB: 16}
	lean   = Shape{Type: "c6g.xlarge", CPUs: 4, MemoryGiB: 8}
	gpu    = Shape{Type: "g5.2xlarge", CPUs: 8, MemoryGiB: 32, Accelerators: 1, AcceleratorModel: "A10G"}
	listed = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
)

// newBook prices a CPU at 0.03, a GiB at 0.005 and the GPU at 0.6.
func newBook(t testing.TB) *Book {
	t.Helper()
	table := Table{}
	for name, perHour := range map[string]float64{small.Type: 0.1, large.Type: 0.2, lean.Type: 0.16, gpu.Type: 1, "p5.48xlarge": 55} {
		table[listKey(name)] = Price{PerHour: perHour, Currency: USD, Source: BuiltIn, At: listed}
	}
	book, err := NewBook(Options{
		Region: "us-east-1", Currency: USD, OnDemand: table, Source: BuiltIn, At: listed,
		Shapes: []Shape{small, large, lean, gpu}, WindowsPerCPU: 0.05,
		Volumes: VolumeRates{Source: BuiltIn, Types: map[string]VolumeRate{
			"gp3": {PerGiB: 0.073, PerIOPS: 0.0073, PerMiBs: 0.073, FreeIOPS: 3000, FreeMiBs: 125},
			"":    {PerGiB: 0.146},
		}},
		Location: func(zone string) string {
			if zone == local {
				return "us-east-1-bos-1"
			}
			return ""
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return book
}

func key(shape Shape, zone string, market Market) Key {
	return Key{Pool: Pool{Type: shape.Type, Zone: zone, Market: market}}
}

func setSpot(book *Book, prices map[Key]float64) {
	book.Update(Sheet{Topic: "spot prices", Market: Spot, Currency: USD, Prices: prices})
}

// wantPrice allows for what prepaid nodes keep of their price.
func wantPrice(t *testing.T, got Price, perHour float64, source Source) {
	t.Helper()
	if !(got.PerHour > 0) || math.Abs(got.PerHour-perHour) > 2e-4 || got.Source != source || got.Currency != USD {
		t.Errorf("got %+v, want %g USD from %s", got, perHour, source)
	}
}

func wantFinding(t *testing.T, book *Book, parts ...string) {
	t.Helper()
	findings := book.Findings()
	if len(findings) != min(len(parts), 1) {
		t.Fatalf("got findings %v, want %q", findings, parts)
	}
	for _, part := range parts {
		if !strings.Contains(findings[0].String(), part) {
			t.Errorf("%q lacks %q", findings[0], part)
		}
	}
}

func TestPoolPrice(t *testing.T) {
	book := newBook(t)
	setSpot(book, map[Key]float64{key(small, zoneA, Spot): 0.03})
	book.Update(Sheet{Market: OnDemand, Currency: USD, Prices: map[Key]float64{
		key(small, "us-east-1-bos-1", OnDemand):         0.125,
		{Pool: listKey(large.Type).Pool, Windows: true}: 0.38,
	}})
	for name, tc := range map[string]struct {
		machine Machine
		perHour float64
		source  Source
	}{
		"listed":               {Machine{Shape: small, Zone: zoneA}, 0.1, BuiltIn},
		"spot":                 {Machine{Shape: small, Zone: zoneA, Market: Spot}, 0.03, Live},
		"spot with no price":   {Machine{Shape: small, Zone: zoneB, Market: Spot}, 0.04, Estimate},
		"Windows":              {Machine{Shape: large, Windows: true}, 0.38, Live},
		"Windows by licence":   {Machine{Shape: small, Windows: true}, 0.2, Estimate},
		"Windows spot":         {Machine{Shape: small, Zone: zoneA, Market: Spot, Windows: true}, 0.13, Estimate},
		"Local Zone":           {Machine{Shape: small, Zone: local}, 0.125, Live},
		"Local Zone, unlisted": {Machine{Shape: large, Zone: local}, 0.2, Estimate},
		"Capacity Block":       {Machine{Shape: gpu, Market: CapacityBlock}, 1, Estimate},
	} {
		t.Run(name, func(t *testing.T) { wantPrice(t, book.PoolPrice(tc.machine), tc.perHour, tc.source) })
	}
}

func TestUnknownTypesAreEstimated(t *testing.T) {
	book := newBook(t)
	for name, tc := range map[string]struct {
		shape Shape
		want  float64
	}{
		"plain":         {Shape{Type: "new", CPUs: 16, MemoryGiB: 128}, 1.12},
		"accelerated":   {Shape{Type: "new", CPUs: 8, MemoryGiB: 32, Accelerators: 2, AcceleratorModel: "other"}, 1.6},
		"nothing known": {Shape{}, 0.8},
	} {
		got := book.PoolPrice(Machine{Shape: tc.shape})
		if math.Abs(got.PerHour/tc.want-1) > 0.01 || got.Source != Estimate || !got.At.Equal(listed) {
			t.Errorf("%s: got %+v, want an estimate of %g", name, got, tc.want)
		}
	}
	empty, err := NewBook(Options{Currency: USD})
	if err != nil || !(empty.PoolPrice(Machine{}).PerHour > 0) {
		t.Errorf("a book with no prices gives machines away, or fails: %v", err)
	}
}

func TestImpossiblePricesAreRefusedByName(t *testing.T) {
	for reason, sheet := range map[string]struct {
		perHour  float64
		currency Currency
	}{
		"is negative": {-1, USD}, "is zero": {0, USD}, "is not a number": {math.NaN(), USD},
		"is above": {math.Inf(1), USD}, "is below": {1e-5, USD}, "is out of all proportion": {11, USD}, "is in CNY": {0.7, CNY},
	} {
		t.Run(reason, func(t *testing.T) {
			book := newBook(t)
			update := func(perHour float64, currency Currency) int {
				return book.Update(Sheet{Topic: "prices", Market: OnDemand, Currency: currency, Prices: map[Key]float64{listKey(small.Type): perHour}})
			}
			update(0.11, USD)
			if changed := update(sheet.perHour, sheet.currency); changed != 0 {
				t.Errorf("%d prices changed", changed)
			}
			wantPrice(t, book.PoolPrice(Machine{Shape: small}), 0.11, Live)
			wantFinding(t, book, "m5.large on-demand "+reason)
			update(0.12, USD)
			wantFinding(t, book)
		})
	}
}

func TestOnlyAFullReadingMakesATableFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		book := newBook(t)
		sheet := Sheet{Market: OnDemand, Currency: USD, Prices: map[Key]float64{listKey(small.Type): 0.11}, Partial: true}
		book.Update(sheet)
		book.Update(Sheet{Market: OnDemand, Currency: USD})
		wantPrice(t, book.PoolPrice(Machine{Shape: small}), 0.11, Live)
		wantPrice(t, book.PoolPrice(Machine{Shape: large}), 0.2, BuiltIn)
		if got, want := book.Tables()[0], (TableInfo{OnDemandTable, BuiltIn, listed}); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
		sheet.Partial = false
		book.Update(sheet)
		if got := book.Tables()[0]; got.Source != Live || !got.At.Equal(time.Now()) {
			t.Errorf("got %v after a full reading", got)
		}
	})
}

func TestVolumeRatesKeepWhatIsMissingOrImpossible(t *testing.T) {
	book := newBook(t)
	book.UpdateVolumes(map[string]VolumeRate{"gp3": {PerGiB: 0.146, PerMiBs: 40.96}})
	purchase := &Purchase{Types: []Shape{small}, Volumes: []Volume{{Type: "gp3", GiB: 100, IOPS: 4000, ThroughputMiBs: 225}}}
	wantPrice(t, book.Next(Order{Purchase: purchase}).Price, 0.1+0.02+0.01+0.01, BuiltIn)
	wantFinding(t, book, "gp3 per MiB/s cannot be 40.96")
}

func TestReadersSeeWholeUpdates(t *testing.T) {
	book := newBook(t)
	order := Order{Purchase: &Purchase{Types: []Shape{small}, Zones: []string{zoneA, zoneB}, SpotPercent: 100}, Count: 2}
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 500 {
			shift := float64(i%10) / 1000
			setSpot(book, map[Key]float64{key(small, zoneA, Spot): 0.04 + shift, key(small, zoneB, Spot): 0.04 - shift})
			book.Observe([]Group{{ID: "g", Purchase: order.Purchase}})
		}
	})
	for range 5000 {
		if got := book.Next(order).PerHour; math.Abs(got-0.08) > 1e-9 {
			t.Errorf("got %g, which mixes two updates", got)
			break
		}
	}
	wg.Wait()
}
