package gkeprice_test

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	gkeprice "github.com/plimsoll-autoscaler/plimsoll/pricing/gke"
)

const zone = "us-central1-a"

var n2 = pricing.Shape{Type: "n2-standard-4", CPUs: 4, MemoryGiB: 16}

func newSource(t testing.TB, path string) *gkeprice.Source {
	t.Helper()
	source, err := gkeprice.New(gkeprice.Options{Region: "us-central1", RatesFile: path})
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func buy(shape pricing.Shape, spotPercent int) *pricing.Purchase {
	return &pricing.Purchase{Types: []pricing.Shape{shape}, Zones: []string{zone}, SpotPercent: spotPercent}
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-9 }

func TestTheExamplePricesMachinesByTheirParts(t *testing.T) {
	book := newSource(t, "../../examples/gke-rates.csv").Book()
	if findings := book.Findings(); len(findings) > 0 {
		t.Error(findings)
	}
	spark := buy(n2, 100)
	spark.FeePerCPU, spark.Volumes = gkeprice.DataprocFee, []pricing.Volume{{Type: "pd-balanced", GiB: 73}}
	for name, c := range map[string]struct {
		purchase *pricing.Purchase
		want     float64
		source   pricing.Source
	}{
		"a family's parts":   {buy(n2, 0), 4*0.03 + 16*0.004, pricing.Overridden},
		"disk and Dataproc":  {spark, 4*0.01 + 16*0.001 + 0.01 + 4*0.01, pricing.Overridden},
		"a shared core":      {buy(pricing.Shape{Type: "e2-small", CPUs: 2, MemoryGiB: 2}, 0), 0.5*0.02 + 2*0.003, pricing.Overridden},
		"an N1 custom type":  {buy(pricing.Shape{Type: "custom-2-4096", CPUs: 2, MemoryGiB: 4}, 0), 2*0.03 + 4*0.004, pricing.Overridden},
		"spot without a row": {buy(pricing.Shape{Type: "n1-standard-1", CPUs: 1, MemoryGiB: 5}, 100), 0.05 * 0.4, pricing.Estimate},
		"attached GPUs": {
			buy(pricing.Shape{Type: "n1-standard-1", CPUs: 1, MemoryGiB: 5, Accelerators: 2, AcceleratorModel: "nvidia-tesla-t4"}, 0),
			0.05 + 0.8, pricing.Overridden,
		},
		"a whole type": {
			buy(pricing.Shape{Type: "g2-standard-8", CPUs: 8, MemoryGiB: 32, Accelerators: 1, AcceleratorModel: "nvidia-l4"}, 0), 0.9, pricing.Overridden,
		},
	} {
		book.Observe([]pricing.Group{{ID: "g", Purchase: c.purchase}})
		machine := pricing.Machine{Shape: c.purchase.Types[0], Zone: zone, Market: c.purchase.NextMarket(0)}
		for _, got := range []pricing.Price{book.Next(pricing.Order{Group: "g"}).Price, book.Running(pricing.Node{Group: "g", Machine: machine}).Price} {
			if !near(got.PerHour, c.want) || got.Source != c.source || got.Currency != pricing.USD {
				t.Errorf("%s: got %+v, want %g from %s", name, got, c.want, c.source)
			}
		}
	}
}

func TestUnknownIsNeverFree(t *testing.T) {
	for _, path := range []string{"", "../../examples/gke-rates.csv"} {
		source := newSource(t, path)
		purchase, last := buy(pricing.Shape{Type: "x9-standard-4", CPUs: 4, MemoryGiB: 16}, 100), 0.0
		for _, add := range []func(){
			func() {},
			func() { purchase.Types[0].Accelerators, purchase.Types[0].AcceleratorModel = 1, "nvidia-next" },
			func() { purchase.Volumes = []pricing.Volume{{Type: "hyperdisk-next", GiB: 100}} },
			func() { purchase.Windows = true },
		} {
			add()
			quote := source.Book().Next(pricing.Order{Purchase: purchase})
			if quote.PerHour <= last || quote.Source != pricing.Estimate {
				t.Errorf("%+v costs %+v, after %g", purchase, quote, last)
			}
			last = quote.PerHour
		}
		if nothing := source.Book().Next(pricing.Order{}); nothing.PerHour < 0.5 {
			t.Errorf("a machine of which nothing is known costs %g", nothing.PerHour)
		}

		source.Book().Observe([]pricing.Group{{ID: "g", Purchase: purchase}})
		source.Read(t.Context())
		want := "hyperdisk-next-gib-month (on-demand), nvidia-next (spot), x9-gib (spot), x9-vcpu (spot)"
		if findings := source.Book().Findings(); len(findings) != 1 || !strings.HasSuffix(findings[0].Cause, want) {
			t.Errorf("got %v, want %s", findings, want)
		}
	}
}

func TestTheFileIsFollowedAndItsFaultsAreNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rates.csv")
	synctest.Test(t, func(t *testing.T) {
		source := newSource(t, write(t, path, "\ufeffOur rates\r\nTYPE;Price;Market\r\nN2-vCPU;0,05;On demand\r\nn2-GiB;0,005;\r\n"))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go source.Run(ctx)
		for _, step := range []struct {
			text      string
			want      float64
			complaint string
		}{
			{"type,price,market\nn2-vcpu,0.04\nn2-gib,0.005\nn2-vcpu,0.01,preemptible\n", 0.24, ""},
			{"type,price\nn2-vcpu,0\nn2-gib,0.005\n", 0.24, "is zero"},
			{"type,price\nn2-vcpu,0.04\nn2-gib,0.005\nn2-cpu,0.04\n", 0.24, `"n2-cpu" is not a known`},
			{"nonsense", 0.24, "no header"},
		} {
			write(t, path, step.text)
			time.Sleep(pricing.RatesEvery + time.Second)
			complaints := ""
			for _, f := range source.Book().Findings() {
				complaints += f.Cause
			}
			got := source.Book().Next(pricing.Order{Purchase: buy(n2, 0)}).PerHour
			if !near(got, step.want) || !strings.Contains(complaints, step.complaint) || step.complaint == "" && complaints != "" {
				t.Errorf("after %q: got %g and %q", step.text, got, complaints)
			}
		}
	})
	if _, err := gkeprice.New(gkeprice.Options{RatesFile: path}); err == nil {
		t.Error("started on a file that does not parse")
	}
}

func BenchmarkQuote(b *testing.B) {
	book, order := newSource(b, "../../examples/gke-rates.csv").Book(), pricing.Order{Purchase: buy(n2, 100)}
	b.ReportAllocs()
	for b.Loop() {
		book.Next(order)
	}
}
