package awsprice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// Options configures a Source.
type Options struct {
	Clients *awsclient.Clients
	// Shapes are the known instance types. The Source keeps the slice and never changes it.
	Shapes []pricing.Shape
	// PricingRegion is the region whose Pricing API is called. The default is a near one in the same partition.
	PricingRegion string
	// Isolated rules out calls to the Pricing and Savings Plans APIs, for a VPC that cannot reach them.
	Isolated bool
	// RatesFile is the path of a CSV file of negotiated rates, if there is one. It is read again as it changes.
	RatesFile string
}

// Source keeps a Book up to date with AWS.
type Source struct {
	options Options
	book    *pricing.Book
}

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// New returns a Source whose Book holds the built-in prices and the negotiated rates. It makes no call to AWS.
func New(options Options) (*Source, error) {
	if options.Clients == nil {
		return nil, errors.New("creating the price source: no AWS clients are given")
	}
	if options.PricingRegion != "" && !regionName.MatchString(options.PricingRegion) {
		return nil, fmt.Errorf("the pricing region %q is not the name of a region: use us-east-1, eu-central-1 or ap-south-1",
			options.PricingRegion)
	}
	options.PricingRegion = cmp.Or(options.PricingRegion, partitionOf(options.Clients.Region).apiRegion)
	book, err := BuiltIn(options.Clients.Region, options.Shapes)
	if err != nil {
		return nil, err
	}
	s := &Source{options: options, book: book}
	if options.RatesFile != "" {
		if _, err := book.LoadRatesFile(options.RatesFile); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Book is usable at once, whether or not Run is ever called.
func (s *Source) Book() *pricing.Book { return s.book }

// Run refreshes the Book until ctx ends.
func (s *Source) Run(ctx context.Context) {
	s.eachLane(func(jobs func() []job) { s.schedule(ctx, jobs) })
}

// Read reads everything once, for a command that does not stay. What fails, or is not done when ctx ends, is a
// finding. Windows and Local Zone prices are read only if the Book has observed groups that need them.
func (s *Source) Read(ctx context.Context) {
	s.eachLane(func(jobs func() []job) {
		for _, j := range jobs() {
			s.book.Report(j.topic(), s.run(ctx, j).failures...)
		}
	})
}

// eachLane gives each endpoint's jobs a goroutine, so that one that does not answer holds up no other.
func (s *Source) eachLane(work func(jobs func() []job)) {
	account := &accountReader{Source: s}
	lanes := []func() []job{s.spotJobs, account.jobs}
	if !s.options.Isolated {
		lanes = append(lanes, account.planJobs(newPlansClient(s.options.Clients)))
		if s.options.PricingRegion != "" {
			lanes = append(lanes, s.listJobs(newPricingClient(s.options.Clients, s.options.PricingRegion)))
		}
	}
	if s.options.RatesFile != "" {
		lanes = append(lanes, s.ratesJobs)
	}
	var wg sync.WaitGroup
	for _, jobs := range lanes {
		wg.Go(func() { work(jobs) })
	}
	wg.Wait()
}

func (s *Source) ratesJobs() []job {
	return []job{{name: "negotiated rates", every: pricing.RatesEvery, run: func(_ context.Context, r *reading) {
		r.changed, r.failures = s.book.ReloadRatesFile(s.options.RatesFile)
	}}}
}
