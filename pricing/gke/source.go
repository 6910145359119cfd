package gkeprice

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// CodeRatesMissing is the finding for parts that the cluster's groups need and the rates file lacks.
const CodeRatesMissing finding.Code = "rates-missing"

// windowsPerCPU is the hourly licence fee assumed for Windows Server.
const windowsPerCPU = 0.046

// Options configures a Source.
type Options struct {
	Region string
	// RatesFile is read again as it changes. Without one, every price is an estimate.
	RatesFile string
}

// Source keeps a Book up to date with a rates file. It calls no cloud.
type Source struct {
	options Options
	tariff  *tariff
	book    *pricing.Book
}

// New returns a Source whose Book holds the file's rates.
func New(options Options) (*Source, error) {
	s := &Source{options: options, tariff: &tariff{items: map[itemKey]string{}}}
	var err error
	s.book, err = pricing.NewBook(pricing.Options{
		Region: options.Region, Currency: pricing.USD, Source: pricing.Estimate, At: time.Now(),
		Volumes: pricing.VolumeRates{Source: pricing.Estimate, At: time.Now()}, WindowsPerCPU: windowsPerCPU, Tariff: s.tariff,
	})
	if err == nil && options.RatesFile != "" {
		_, err = s.book.LoadRatesFile(options.RatesFile)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Book is usable at once, whether or not Run is ever called.
func (s *Source) Book() *pricing.Book { return s.book }

// Read reports the rates that the observed groups lack.
func (s *Source) Read(context.Context) {
	items := map[string]bool{}
	for _, purchase := range s.book.Purchases() {
		s.tariff.missing(items, purchase, s.book.Rates())
	}
	var findings []finding.Finding
	if len(items) > 0 {
		findings = append(findings, finding.Finding{
			Code: CodeRatesMissing, Severity: finding.Warning,
			Cause:  "prices are estimates, as no rate is given for " + strings.Join(slices.Sorted(maps.Keys(items)), ", "),
			Remedy: "give --price-rates-file a row for each; examples/gke-rates.csv shows the form",
		})
	}
	s.book.Report("missing rates", findings...)
}

// Run follows the file and the groups until ctx ends.
func (s *Source) Run(ctx context.Context) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	if s.options.RatesFile != "" {
		watcher.Go(func() { s.book.WatchRatesFile(ctx, s.options.RatesFile) })
	}
	for {
		s.Read(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Minute):
		}
	}
}
