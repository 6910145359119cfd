package awsprice

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

const zoneA, zoneB = "us-east-1a", "us-east-1b"

func newSource(t testing.TB, cloud *awsemu.Emulator, options Options) *Source {
	t.Helper()
	var err error
	if options.Clients, err = awsclient.New(t.Context(), awsclient.Options{Base: new(cloud.Config())}); err != nil {
		t.Fatal(err)
	}
	options.Shapes = shapes()
	source, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// start runs a Source until the test's bubble ends, and waits for its first readings.
func start(t *testing.T, cloud *awsemu.Emulator, options Options) *Source {
	t.Helper()
	source := newSource(t, cloud, options)
	go source.Run(t.Context())
	synctest.Wait()
	return source
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *Source) price(name, zone string, market pricing.Market) pricing.Price {
	return s.book.PoolPrice(pricing.Machine{Shape: shape(name), Zone: zone, Market: market})
}

// wantFindings expects one finding for each text.
func wantFindings(t *testing.T, s *Source, texts ...string) {
	t.Helper()
	var lines []string
	for _, f := range append(s.book.Findings(), s.options.Clients.Optional.Findings()...) {
		lines = append(lines, f.String())
	}
	all := strings.Join(lines, "\n")
	if len(lines) != len(texts) || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) }) {
		t.Errorf("got findings:\n%s\nwant %q", all, texts)
	}
}

func onDemand(name string) awsemu.Pool { return awsemu.Pool{Type: name, Market: awsemu.OnDemand} }

func spot(name, zone string) awsemu.Pool {
	return awsemu.Pool{Type: name, Zone: zone, Market: awsemu.Spot}
}

func TestLivePrices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{Quirks: awsemu.Quirks{ShortPages: 2}})
		for name, perHour := range map[string]float64{"m5.large": 0.1, "m5.metal": 5, "m7i.metal-24xl": 5.5, "z9.large": 0.3, "z9.unsold": 0} {
			cloud.SetPrice(onDemand(name), perHour)
		}
		cloud.SetPrice(spot("m5.large", ""), 0.05)
		cloud.SetVolumePrice("gp3", awsemu.VolumePrice{PerGiB: 0.073, PerIOPS: 0.0073, PerMiBs: 0.073})
		cloud.SetVolumePrice("io2", awsemu.VolumePrice{PerGiB: 0.146, PerIOPS: 0.073})
		source := start(t, cloud, Options{})

		wantPrice(t, source.price("m5.large", zoneA, pricing.OnDemand), 0.1, pricing.Live)
		wantPrice(t, source.price("m5.metal", zoneA, pricing.OnDemand), 5, pricing.Live)
		wantPrice(t, source.price("m7i.metal-24xl", zoneA, pricing.OnDemand), 5.5, pricing.Live)
		wantPrice(t, source.price("c5.large", zoneA, pricing.OnDemand), 0.085, pricing.BuiltIn)
		wantPrice(t, source.book.PoolPrice(pricing.Machine{Shape: pricing.Shape{Type: "z9.large"}}), 0.3, pricing.Live)
		if got := source.book.PoolPrice(pricing.Machine{Shape: pricing.Shape{Type: "z9.unsold"}}); got.Source != pricing.Estimate {
			t.Errorf("a type listed at zero costs %+v", got)
		}
		wantPrice(t, source.book.Next(pricing.Order{Purchase: &pricing.Purchase{Types: []pricing.Shape{shape("m5.large")}, Volumes: []pricing.Volume{
			{Type: "gp3", GiB: 100, IOPS: 4000, ThroughputMiBs: 225}, {Type: "io2", GiB: 100, IOPS: 1000},
		}}}).Price, 0.1+0.03+0.12, pricing.Live)

		pass(time.Minute)
		cloud.SetPrice(spot("m5.large", zoneB), 0.02)
		pass(spotInterval)
		wantPrice(t, source.price("m5.large", zoneA, pricing.Spot), 0.05, pricing.Live)
		wantPrice(t, source.price("m5.large", zoneB, pricing.Spot), 0.02, pricing.Live)
		cloud.SetPrice(onDemand("m5.large"), 0.09)
		pass(listInterval)
		wantPrice(t, source.price("m5.large", zoneA, pricing.OnDemand), 0.09, pricing.Live)
		wantFindings(t, source)
	})
}

func TestWindowsAndLocalZonesAreReadOnceAGroupNeedsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const boston = "us-east-1-bos-1"
		cloud := awsemu.New(awsemu.Options{})
		cloud.SetPrice(awsemu.Pool{Type: "m5.large", Zone: boston}, 0.12)
		cloud.Publish(awsemu.Listing{Pool: onDemand("m5.large"), Windows: true, PerHour: "0.2"},
			awsemu.Listing{Pool: spot("m5.large", zoneA), Windows: true, PerHour: "0.13"})
		source := start(t, cloud, Options{})
		windows := pricing.Machine{Shape: shape("m5.large"), Zone: zoneA, Windows: true}
		wantPrice(t, source.book.PoolPrice(windows), 0.188, pricing.Estimate)

		source.book.Observe([]pricing.Group{{ID: "g", Purchase: &pricing.Purchase{Windows: true, Zones: []string{zoneA, boston + "a"}}}})
		pass(tick)
		wantPrice(t, source.book.PoolPrice(windows), 0.2, pricing.Live)
		windows.Market = pricing.Spot
		wantPrice(t, source.book.PoolPrice(windows), 0.13, pricing.Live)
		wantPrice(t, source.price("m5.large", boston+"a", pricing.OnDemand), 0.12, pricing.Live)
		wantPrice(t, source.price("m5.large", zoneA, pricing.OnDemand), 0.096, pricing.BuiltIn)
	})
}

func TestEndpointsAndCurrencies(t *testing.T) {
	for _, tc := range []struct {
		region   string
		options  Options
		endpoint string
		currency pricing.Currency
	}{
		{"us-west-2", Options{}, "us-east-1", pricing.USD},
		{"eu-west-1", Options{}, "eu-central-1", pricing.USD},
		{"ap-northeast-1", Options{}, "ap-south-1", pricing.USD},
		{"eu-west-1", Options{PricingRegion: "us-east-1"}, "us-east-1", pricing.USD},
		{"cn-north-1", Options{}, "cn-northwest-1", pricing.CNY},
		{"us-gov-west-1", Options{}, "", pricing.USD},
		{"us-east-1", Options{Isolated: true, PricingRegion: "us-east-1"}, "", pricing.USD},
	} {
		cloud := awsemu.New(awsemu.Options{Region: tc.region})
		cloud.SetPrice(onDemand("m5.large"), 0.5)
		cloud.SetPrice(spot("m5.large", ""), 0.2)
		source := newSource(t, cloud, tc.options)
		source.Read(t.Context())
		endpoint := ""
		for _, call := range cloud.Calls("GetProducts") {
			endpoint = call.Region
		}
		got := source.price("m5.large", tc.region+"a", pricing.OnDemand)
		if endpoint != tc.endpoint || got.Currency != tc.currency || (got.Source == pricing.Live) != (tc.endpoint != "") {
			t.Errorf("%+v: called %q and got %+v", tc, endpoint, got)
		}
		wantPrice(t, source.price("m5.large", tc.region+"a", pricing.Spot), 0.2, pricing.Live)
		if asked := cloud.CallCount("DescribeSavingsPlans") > 0; asked == tc.options.Isolated {
			t.Errorf("%+v: asked for Savings Plans: %t", tc, asked)
		}
	}
}

func TestAPriceInAnotherCurrencyIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{Region: "eusc-de-east-1"})
		cloud.SetPrice(onDemand("m5.large"), 0.5)
		wantFindings(t, start(t, cloud, Options{}), "m5.large on-demand is in [USD], while this region is priced in EUR")
	})
}

func TestBadPricesFromAWSKeepThePreviousOnes(t *testing.T) {
	for text, reason := range map[string]string{
		"0.0000000000": "is zero", "-0.1": "is negative", "96": "is out of all proportion", "1e9": "is above",
		"NaN": "is not a number", "n/a": `is "n/a", which is not a number`,
	} {
		synctest.Test(t, func(t *testing.T) {
			cloud := awsemu.New(awsemu.Options{})
			cloud.SetPrice(onDemand("m5.large"), 0.1)
			cloud.SetPrice(spot("m5.large", zoneA), 0.03)
			source := start(t, cloud, Options{})
			pass(time.Minute)
			cloud.Publish(awsemu.Listing{Pool: onDemand("m5.large"), PerHour: text}, awsemu.Listing{Pool: spot("m5.large", zoneA), PerHour: text})
			cloud.SetPrice(onDemand("c5.large"), 0.08)
			source.Read(t.Context())
			wantPrice(t, source.price("m5.large", zoneA, pricing.OnDemand), 0.1, pricing.Live)
			wantPrice(t, source.price("m5.large", zoneA, pricing.Spot), 0.03, pricing.Live)
			wantPrice(t, source.price("c5.large", zoneA, pricing.OnDemand), 0.08, pricing.Live)
			wantFindings(t, source, "m5.large on-demand "+reason, "m5.large spot in us-east-1a "+reason)
		})
	}
}

func TestARefreshThatBreaksOffKeepsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{Quirks: awsemu.Quirks{ShortPages: 1}})
		publish := func(perHour float64) {
			cloud.SetPrice(onDemand("c5.large"), perHour)
			cloud.SetPrice(onDemand("m5.large"), perHour)
		}
		publish(0.1)
		source, began := start(t, cloud, Options{}), time.Now()
		publish(0.2)
		cloud.BeforeNext("GetProducts", func(awsemu.Call) { cloud.Throttle(awsemu.Always, "GetProducts") })
		pass(listInterval + time.Hour)
		wantPrice(t, source.price("c5.large", "", pricing.OnDemand), 0.2, pricing.Live)
		wantPrice(t, source.price("m5.large", "", pricing.OnDemand), 0.1, pricing.Live)
		if got := source.book.Tables()[0]; !got.At.Equal(began) {
			t.Errorf("the table counts as fresh: %v", got)
		}
		wantFindings(t, source, "pricing:GetProducts fails (AWS is throttling requests)")

		cloud.ClearFaults()
		pass(longestRetry + tick)
		wantPrice(t, source.price("m5.large", "", pricing.OnDemand), 0.2, pricing.Live)
		wantFindings(t, source)
	})
}

func TestNothingWaitsForAWS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{})
		cloud.SetLatency(time.Hour)
		began := time.Now()
		source := start(t, cloud, Options{})
		wantPrice(t, source.price("m5.large", zoneA, pricing.Spot), 0.096*0.4, pricing.Estimate)
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %v", waited)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		source.Read(ctx)
		if waited := time.Since(began); waited != time.Second || len(source.book.Findings()) == 0 {
			t.Errorf("Read took %v and found %v", waited, source.book.Findings())
		}
	})
}

func TestEachDeniedActionIsOneFinding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{})
		cloud.SetPrice(onDemand("m5.large"), 0.1)
		cloud.AddSavingsPlan(awsemu.SavingsPlan{PerHour: "1", Discount: 0.3})
		cloud.AllowOnlyUpstream()
		source := start(t, cloud, Options{})
		pass(2*time.Hour - time.Second)
		wantPrice(t, source.price("m5.large", zoneA, pricing.OnDemand), 0.096, pricing.BuiltIn)
		actions := []string{getProducts.Name, describeSpotPrices.Name, describeInstances.Name, describeReservations.Name, describeReserved.Name, describePlans.Name}
		wantFindings(t, source, actions...)
		if calls := cloud.CallCount(); calls > 4*len(actions) {
			t.Errorf("%d denied calls in two hours", calls)
		}

		cloud.Allow(actions...)
		pass(time.Hour)
		wantPrice(t, source.price("m5.large", zoneA, pricing.OnDemand), 0.1, pricing.Live)
		wantFindings(t, source, describePlanRates.Name)
	})
}

func TestOnlyChangesAreLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{})
		cloud.SetPrice(onDemand("m5.large"), 0.1)
		cloud.SetPrice(spot("m5.large", ""), 0.03)
		cloud.AddSavingsPlan(awsemu.SavingsPlan{PerHour: "1", Discount: 0.3})
		logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
		go newSource(t, cloud, Options{}).Run(klog.NewContext(t.Context(), logger))
		lines := func() int { return len(logger.GetSink().(ktesting.Underlier).GetBuffer().Data()) }
		pass(25 * time.Hour)
		atRest := lines()
		cloud.SetPrice(spot("m5.large", zoneA), 0.04)
		pass(time.Hour)
		if diff := cmp.Diff([]int{3, 4}, []int{atRest, lines()}); diff != "" {
			t.Error(diff)
		}
	})
}

func TestRatesFileIsFollowed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rates.csv")
	synctest.Test(t, func(t *testing.T) {
		save := func(text string) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		cloud := awsemu.New(awsemu.Options{})
		cloud.SetPrice(onDemand("m5.large"), 0.1)
		save("type,price\nm5.large,0.08")
		source := start(t, cloud, Options{RatesFile: path})
		wantPrice(t, source.price("m5.large", zoneA, pricing.OnDemand), 0.08, pricing.Overridden)
		save("")
		pass(10 * time.Minute)
		wantPrice(t, source.price("m5.large", zoneA, pricing.OnDemand), 0.08, pricing.Overridden)
		wantFindings(t, source, "no header")
		save("type,price\nm5.large,0.07")
		pass(5 * time.Minute)
		wantPrice(t, source.price("m5.large", zoneA, pricing.OnDemand), 0.07, pricing.Overridden)
		wantFindings(t, source)
	})
}

func TestBadSettingsStopStartUp(t *testing.T) {
	clients := &awsclient.Clients{Region: "us-east-1"}
	for want, options := range map[string]Options{
		"not the name of a region": {Clients: clients, PricingRegion: "Frankfurt"},
		"reading the rates file":   {Clients: clients, RatesFile: filepath.Join(t.TempDir(), "absent.csv")},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
