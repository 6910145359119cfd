package huaweiprice

import (
	"math"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	emu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

// An hour of c7.large.2 with a disk of 40 GB, in the emulator's dollars.
const machine, disk = 0.084, 40 * emu.DiskPerGBHour

func newSource(t *testing.T, cloud http.RoundTripper, endpoint string, options Options) *Source {
	t.Helper()
	var err error
	if options.Client, err = huaweiclient.New(huaweiclient.Options{Config: emu.Config(endpoint), Transport: cloud}); err != nil {
		t.Fatal(err)
	}
	s, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func group(id, flavor string, spotPercent int) pricing.Group {
	return pricing.Group{ID: id, Purchase: &pricing.Purchase{
		Types: []pricing.Shape{{Type: flavor, CPUs: 2, MemoryGiB: 4}}, SpotPercent: spotPercent, Volumes: []pricing.Volume{{Type: "GPSSD", GiB: 40}},
	}}
}

func wantPrice(t *testing.T, s *Source, id string, perHour float64, source pricing.Source) {
	t.Helper()
	if got := s.book.Next(pricing.Order{Group: id}); math.Abs(got.PerHour-perHour) > 1e-6 || got.Source != source {
		t.Errorf("%s costs %+v, want %g (%s)", id, got.Price, perHour, source)
	}
}

func wantFinding(t *testing.T, s *Source, code finding.Code) {
	t.Helper()
	if all := s.book.Findings(); code == "" && len(all) > 0 || code != "" && (len(all) != 1 || all[0].Code != code) {
		t.Errorf("the findings are %v, want only %q", all, code)
	}
}

func TestBothAccounts(t *testing.T) {
	for account, rate := range map[string]float64{International: 1, China: 7} {
		cloud := emu.New(emu.Options{China: account == China})
		s := newSource(t, cloud, "", Options{Region: emu.Region, Account: account, Endpoint: emu.NoURL})
		tagged := group("tagged", "c7.large.2", 100)
		tagged.Tags = map[string]string{pricing.PriceTag: "0.05"}
		s.book.Observe([]pricing.Group{group("plain", "c7.large.2", 0), group("spot", "c7.large.2", 100), group("new", "x9.large.2", 0), tagged})
		s.Read(t.Context())
		wantPrice(t, s, "plain", (machine+disk)*rate, pricing.Live)
		wantPrice(t, s, "spot", (machine*(1-pricing.SpotDiscount)+disk)*rate, pricing.Estimate)
		wantPrice(t, s, "new", (machine+disk)*rate, pricing.Estimate)
		wantPrice(t, s, "tagged", 0.05, pricing.Overridden)
		wantFinding(t, s, pricing.CodePriceRefused)
	}
}

func TestDefaults(t *testing.T) {
	for endpoint, want := range map[string]string{
		"as.cn-north-4.myhuaweicloud.com":     "CNY https://bss.myhuaweicloud.com",
		"as.ap-southeast-3.myhuaweicloud.com": "USD https://bss-intl.myhuaweicloud.com",
		"as.private.example":                  "USD ",
	} {
		cloud := emu.New(emu.Options{})
		region := newSource(t, cloud, endpoint, Options{}).options.Client.PublicRegion()
		if s := newSource(t, cloud, endpoint, Options{Region: region}); string(s.book.Currency())+" "+s.options.Endpoint != want {
			t.Errorf("%s: got %s at %q, want %s", endpoint, s.book.Currency(), s.options.Endpoint, want)
		}
	}
}

func TestWithoutABillingAPI(t *testing.T) {
	cloud := emu.New(emu.Options{})
	s := newSource(t, cloud, "", Options{})
	s.Read(t.Context())
	wantFinding(t, s, CodeRefreshFailing)

	rates := filepath.Join(t.TempDir(), "rates.csv")
	if err := os.WriteFile(rates, []byte("type,price\nc7.large.2,0.07\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s = newSource(t, cloud, "", Options{RatesFile: rates})
	s.book.Observe([]pricing.Group{group("plain", "c7.large.2", 0)})
	s.Read(t.Context())
	wantPrice(t, s, "plain", 0.07, pricing.Overridden)
	if wantFinding(t, s, ""); len(cloud.Calls()) > 0 {
		t.Errorf("made the calls %v", cloud.Calls())
	}
}

func TestRunOutlastsFaultsAndFollowsTheGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := emu.New(emu.Options{})
		s := newSource(t, cloud, "", Options{Region: emu.Region, Endpoint: emu.NoURL})
		s.book.Observe([]pricing.Group{group("plain", "c7.large.2", 0)})
		cloud.Deny(emu.Rate)
		go s.Run(t.Context())
		time.Sleep(time.Second)
		if quote := s.book.Next(pricing.Order{Group: "plain"}); quote.PerHour <= 0 || quote.Source != pricing.Estimate {
			t.Errorf("got %+v, want an estimate", quote)
		}
		wantFinding(t, s, CodeRefreshFailing)

		cloud.Deny()
		s.book.Observe([]pricing.Group{group("plain", "c7.large.2", 0), group("later", "s7.large.2", 0)})
		time.Sleep(2 * time.Minute)
		wantPrice(t, s, "later", 0.06+disk, pricing.Live)
		wantFinding(t, s, "")

		cloud.EditFlavor("c7.large.2", func(f *emu.Flavor) { f.PerHour = 0.09 })
		time.Sleep(13 * time.Hour)
		wantPrice(t, s, "plain", 0.09+disk, pricing.Live)
		cloud.SetOutage(true)
		if calls := len(cloud.Calls()); calls != 3 {
			t.Errorf("made %d calls, want 3", calls)
		}
		time.Sleep(13 * time.Hour)
		wantPrice(t, s, "plain", 0.09+disk, pricing.Live)
		wantFinding(t, s, CodeRefreshFailing)
	})
}
