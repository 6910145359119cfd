package huaweiprice

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/huaweiclient"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// CodeRefreshFailing is the finding for prices that cannot be read.
const CodeRefreshFailing finding.Code = "price-refresh-failing"

// The kinds of account, each of which has a billing API and a currency of its own.
const (
	International = "international"
	China         = "china"
)

const (
	// tick is how often the groups are looked at for new flavors, and the first wait after a failure.
	tick         = time.Minute
	longestRetry = 30 * time.Minute
	refreshEvery = 12 * time.Hour
	topic        = "reading prices"
)

// Options configures a Source.
type Options struct {
	Client *huaweiclient.Client
	Region string
	// Account is International or China. The default is China for a region on the mainland.
	Account string
	// Endpoint defaults to the account's own, but only for a Client on Huawei's public cloud.
	Endpoint string
	// RatesFile is the path of a CSV file of negotiated rates, if there is one. It is read again as it changes.
	RatesFile string
}

// Source keeps a Book up to date with BSS.
type Source struct {
	options Options
	book    *pricing.Book

	// mu admits one reading at a time, and guards the rest.
	mu     sync.Mutex
	shapes map[string]pricing.Shape
	// askedAt is when BSS last answered for a product, and unknown holds those for which it has no price.
	askedAt map[product]time.Time
	unknown map[product]bool
}

// New returns a Source whose Book holds the negotiated rates. It makes no call.
func New(options Options) (*Source, error) {
	if options.Account = strings.ToLower(options.Account); options.Account == "" && strings.HasPrefix(options.Region, "cn-") {
		options.Account = China
	}
	currency, endpoint := pricing.USD, "https://bss-intl.myhuaweicloud.com"
	switch options.Account {
	case "", International:
	case China:
		currency, endpoint = pricing.CNY, "https://bss.myhuaweicloud.com"
	default:
		return nil, fmt.Errorf("--huawei-account=%s: expected %s or %s", options.Account, International, China)
	}
	var err error
	if options.Endpoint != "" {
		if options.Endpoint, err = huaweiclient.Endpoint(options.Endpoint); err != nil {
			return nil, fmt.Errorf("--huawei-bss-endpoint %w", err)
		}
	} else if options.Client.PublicRegion() != "" {
		options.Endpoint = endpoint
	}

	s := &Source{options: options, shapes: map[string]pricing.Shape{}, askedAt: map[product]time.Time{}, unknown: map[product]bool{}}
	s.book, err = pricing.NewBook(pricing.Options{
		Region: options.Region, Currency: currency, Source: pricing.Estimate, At: time.Now(), SomeShapes: true,
	})
	if err != nil {
		return nil, err
	}
	if options.RatesFile != "" {
		if _, err := s.book.LoadRatesFile(options.RatesFile); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Book is usable at once, whether or not Run is ever called.
func (s *Source) Book() *pricing.Book { return s.book }

// Read reads the prices that the Book's groups need, once. What fails is a finding.
func (s *Source) Read(ctx context.Context) { s.report(s.read(ctx)) }

// Run refreshes the Book until ctx ends.
func (s *Source) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	if s.options.RatesFile != "" {
		wg.Go(func() { s.book.WatchRatesFile(ctx, s.options.RatesFile) })
	}
	for failures := 0; ctx.Err() == nil; {
		err := s.read(ctx)
		if failures++; err == nil {
			failures = 0
		}
		// One failure that may pass is not worth the operator's attention.
		if failures != 1 || huaweiclient.Refused(err) {
			s.report(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(tick<<min(max(failures-1, 0), 10), longestRetry)):
		}
	}
}

func (s *Source) report(err error) {
	problem := finding.Finding{Code: CodeRefreshFailing, Severity: finding.Warning}
	switch {
	case s.options.Endpoint == "" || s.options.Region == "":
		if s.options.RatesFile != "" {
			return
		}
		problem.Cause = "as-endpoint is not that of a public Huawei Cloud region, so prices are estimates"
		problem.Remedy = "give --huawei-region and --huawei-bss-endpoint, or --price-rates-file"
	case err != nil:
		problem.Cause = fmt.Sprintf("the billing API fails (%s), so prices are estimates or stay as last read", huaweiclient.Reason(err))
		problem.Remedy = "check --huawei-account, that the access key's user may query prices, and that " + s.options.Endpoint + " can be reached"
	default:
		s.book.Report(topic)
		return
	}
	s.book.Report(topic, problem)
}

func (s *Source) read(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.wanted()
	if s.options.Endpoint == "" || s.options.Region == "" {
		return nil
	}
	due := slices.DeleteFunc(slices.Clone(wanted), func(p product) bool { return time.Since(s.askedAt[p]) < refreshEvery })
	for batch := range slices.Chunk(due, maxProducts) {
		if err := s.ask(ctx, batch); err != nil {
			return err
		}
	}
	var refused []string
	for _, p := range wanted {
		if s.unknown[p] {
			refused = append(refused, p.name+" has no price in "+s.options.Region)
		}
	}
	s.book.Report("products", pricing.Refusal("on-demand prices", refused)...)
	return nil
}

// wanted lists the products of the Book's groups, and tells it the shapes of their flavors.
func (s *Source) wanted() []product {
	products, known := map[product]bool{}, len(s.shapes)
	for _, purchase := range s.book.Purchases() {
		for _, shape := range purchase.Types {
			s.shapes[shape.Type] = shape
		}
		for _, volume := range purchase.Volumes {
			products[product{volume.Type, true}] = true
		}
	}
	// A flavor that has left its group may still have nodes.
	var shapes []pricing.Shape
	for _, name := range slices.Sorted(maps.Keys(s.shapes)) {
		products[product{name, false}], shapes = true, append(shapes, s.shapes[name])
	}
	if len(shapes) > known {
		s.book.SetShapes(shapes)
	}
	return slices.SortedFunc(maps.Keys(products), func(a, b product) int { return cmp.Compare(a.name, b.name) })
}

// ask puts the prices of products in the Book. One that BSS does not know may fail them all, so it halves a batch
// that is refused.
func (s *Source) ask(ctx context.Context, products []product) error {
	amounts, currency, err := s.quote(ctx, products)
	switch refused := huaweiclient.Invalid(err); {
	case refused && len(products) > 1:
		if err := s.ask(ctx, products[:len(products)/2]); err != nil {
			return err
		}
		return s.ask(ctx, products[len(products)/2:])
	case err != nil && !refused:
		return err
	}

	sheet := pricing.Sheet{Topic: "on-demand prices", Market: pricing.OnDemand, Currency: currency, Prices: map[pricing.Key]float64{}}
	volumes := map[string]pricing.VolumeRate{}
	for _, p := range products {
		perHour := amounts[p.id()]
		switch s.askedAt[p], s.unknown[p] = time.Now(), perHour == 0; {
		case perHour == 0:
		case !p.disk:
			sheet.Prices[pricing.Key{Pool: pricing.Pool{Type: p.name, Market: pricing.OnDemand}}] = perHour
		case currency == s.book.Currency():
			volumes[p.name] = pricing.VolumeRate{PerGiB: perHour / quotedGB * pricing.HoursPerMonth}
		}
	}
	if len(sheet.Prices) > 0 {
		s.book.Update(sheet)
	}
	if len(volumes) > 0 {
		s.book.UpdateVolumes(volumes)
	}
	return nil
}
