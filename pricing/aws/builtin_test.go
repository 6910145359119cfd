package awsprice

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var shapes = sync.OnceValue(func() []pricing.Shape {
	var all []pricing.Shape
	for _, machine := range catalogue.Builtin().All() {
		all = append(all, catalogue.Shape(machine))
	}
	return all
})

func shape(name string) pricing.Shape {
	machine, _ := catalogue.Builtin().Lookup(name)
	return catalogue.Shape(machine)
}

func wantPrice(t *testing.T, got pricing.Price, perHour float64, source pricing.Source) {
	t.Helper()
	if !(got.PerHour > 0) || math.Abs(got.PerHour-perHour) > 2e-4 || got.Source != source {
		t.Errorf("got %+v, want %g from %s", got, perHour, source)
	}
}

func TestBuiltInPrices(t *testing.T) {
	for _, tc := range []struct {
		region, zone string
		perHour      float64
		currency     pricing.Currency
		source       pricing.Source
	}{
		{"us-east-1", "us-east-1a", 0.096, pricing.USD, pricing.BuiltIn},
		{"us-east-1", "us-east-1-bos-1a", 0.096, pricing.USD, pricing.Estimate},
		{"xx-new-1", "xx-new-1a", 0.096, pricing.USD, pricing.Estimate},
		{"us-gov-west-1", "us-gov-west-1a", 0.121, pricing.USD, pricing.BuiltIn},
		{"cn-north-1", "cn-north-1a", 1.013, pricing.CNY, pricing.BuiltIn},
		{"cn-new-1", "cn-new-1a", 1.013, pricing.CNY, pricing.Estimate},
	} {
		book, err := BuiltIn(tc.region, shapes())
		if err != nil {
			t.Fatal(err)
		}
		got := book.PoolPrice(pricing.Machine{Shape: shape("m5.large"), Zone: tc.zone})
		wantPrice(t, got, tc.perHour, tc.source)
		if got.Currency != tc.currency || got.At.IsZero() || book.RateCard().Currency != tc.currency {
			t.Errorf("%s: got %+v, want a date and %s", tc.zone, got, tc.currency)
		}
	}
}

func TestEveryTableIsSoundAndPricesEveryType(t *testing.T) {
	files, err := fs.Glob(tables, "tables/*.json")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		book, err := BuiltIn(strings.TrimSuffix(path.Base(file), ".json"), shapes())
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range shapes() {
			onDemand, spot := book.PoolPrice(pricing.Machine{Shape: s}), book.PoolPrice(pricing.Machine{Shape: s, Market: pricing.Spot})
			if err := pricing.CheckPrice(spot.PerHour, spot.Currency); err != nil || spot.PerHour >= onDemand.PerHour {
				t.Errorf("%s: %s costs %v on demand and %v as spot: %v", file, s.Type, onDemand, spot, err)
			}
		}
	}
}

// A new type usually comes with its whole family, so each family in turn is left out of the fit and estimated.
func TestRateCardErrorOnFamiliesLeftOut(t *testing.T) {
	options, err := builtIn("us-east-1")
	if err != nil {
		t.Fatal(err)
	}
	familyOf := func(s pricing.Shape) string { family, _, _ := strings.Cut(s.Type, "."); return family }
	cards := map[string]pricing.RateCard{}
	errs := map[bool][]float64{}
	for _, s := range shapes() {
		price, ok := options.OnDemand[pricing.Key{Pool: pricing.Pool{Type: s.Type, Market: pricing.OnDemand}}]
		if !ok {
			continue
		}
		family := familyOf(s)
		if _, ok := cards[family]; !ok {
			others := slices.DeleteFunc(slices.Clone(shapes()), func(o pricing.Shape) bool { return familyOf(o) == family })
			cards[family] = pricing.FitRateCard(others, options.OnDemand, pricing.USD)
		}
		accelerated := s.Accelerators > 0
		errs[accelerated] = append(errs[accelerated], math.Abs(cards[family].PerHour(s)/price.PerHour-1))
	}
	for accelerated, limit := range map[bool]float64{false: 0.2, true: 0.6} {
		e := errs[accelerated]
		slices.Sort(e)
		t.Logf("accelerated=%t: %d types, error: median %.1f%%, 90th percentile %.1f%%, worst %.0f%%",
			accelerated, len(e), 100*e[len(e)/2], 100*e[len(e)*9/10], 100*e[len(e)-1])
		if e[len(e)/2] > limit {
			t.Errorf("accelerated=%t: the median error is above %g", accelerated, limit)
		}
	}
	t.Logf("%+v", pricing.FitRateCard(shapes(), options.OnDemand, pricing.USD))
}

func BenchmarkNew(b *testing.B) {
	options := Options{Clients: &awsclient.Clients{Region: "us-east-1"}, Shapes: shapes()}
	for b.Loop() {
		if _, err := New(options); err != nil {
			b.Fatal(err)
		}
	}
}
