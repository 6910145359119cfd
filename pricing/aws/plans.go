package awsprice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/savingsplans"
	plantypes "github.com/aws/aws-sdk-go-v2/service/savingsplans/types"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

var (
	describePlans     = awsclient.Action{Name: "savingsplans:DescribeSavingsPlans", Buys: "the account's Savings Plans"}
	describePlanRates = awsclient.Action{Name: "savingsplans:DescribeSavingsPlanRates", Buys: "the prices of nodes under Savings Plans"}
)

// planRatesInterval is long because a plan's rates are fixed when it is bought. Only new types are added.
const planRatesInterval = 24 * time.Hour

func newPlansClient(clients *awsclient.Clients) *savingsplans.Client {
	return savingsplans.NewFromConfig(clients.Config)
}

// planReader reads Savings Plans, and remembers the rates of each by its ID.
type planReader struct {
	*accountReader
	client *savingsplans.Client
	rates  map[string]planRates
}

type planRates struct {
	perHour map[pricing.Offer]float64
	refused []string
	at      time.Time
}

func (a *accountReader) planJobs(client *savingsplans.Client) func() []job {
	reader := &planReader{accountReader: a, client: client}
	return func() []job { return []job{{name: "Savings Plans", every: termsInterval, run: reader.read}} }
}

func (p *planReader) read(ctx context.Context, r *reading) {
	var plans []plantypes.SavingsPlan
	err := r.try(describePlans, func() (err error) { plans, err = p.list(ctx, r); return err })
	if err != nil && !errors.Is(err, awsclient.ErrUnavailable) {
		return
	}
	var commitments []pricing.Commitment
	var refused []string
	kept := map[string]planRates{}
	for _, plan := range plans {
		c, err := planCommitment(plan, p.book.Currency())
		if err != nil {
			refused = append(refused, fmt.Sprintf("the commitment of %s %v", c.ID, err))
			continue
		}
		rates := p.rates[c.ID]
		if time.Since(rates.at) >= planRatesInterval {
			_ = r.try(describePlanRates, func() error { return p.readRates(ctx, r, c.ID, &rates) })
		}
		kept[c.ID], c.Units = rates, rates.perHour
		commitments, refused = append(commitments, c), append(refused, rates.refused...)
	}
	p.rates = kept
	p.book.Report("Savings Plans", pricing.Refusal("Savings Plans", refused)...)
	p.publish(func() { r.changed, p.plans = changes(p.plans, commitments), commitments })
}

// list returns the plans that can cover this region's instances: those for one family, then the general ones.
func (p *planReader) list(ctx context.Context, r *reading) ([]plantypes.SavingsPlan, error) {
	input := savingsplans.DescribeSavingsPlansInput{States: []plantypes.SavingsPlanState{plantypes.SavingsPlanStateActive}, MaxResults: aws.Int32(1000)}
	var family, general []plantypes.SavingsPlan
	err := r.pages(func(token *string) (*string, error) {
		input.NextToken = token
		page, err := p.client.DescribeSavingsPlans(ctx, &input)
		if err != nil {
			return nil, err
		}
		for _, plan := range page.SavingsPlans {
			switch {
			case plan.SavingsPlanType == plantypes.SavingsPlanTypeCompute:
				general = append(general, plan)
			case plan.SavingsPlanType == plantypes.SavingsPlanTypeEc2Instance && aws.ToString(plan.Region) == p.options.Clients.Region:
				family = append(family, plan)
			}
		}
		return page.NextToken, nil
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(family, general), nil
}

// planCommitment counts in money: a machine uses as much of the plan as its rate under the plan.
func planCommitment(plan plantypes.SavingsPlan, currency pricing.Currency) (pricing.Commitment, error) {
	c := pricing.Commitment{ID: aws.ToString(plan.SavingsPlanId), PerUnit: 1, Plan: true}
	// A plan whose end cannot be read lasts for as long as AWS lists it as active.
	c.End, _ = time.Parse(time.RFC3339, aws.ToString(plan.End))
	var err error
	if c.Amount, err = parseAmount(aws.ToString(plan.Commitment)); err != nil {
		return c, err
	}
	if !(c.Amount > 0 && c.Amount <= 1e7) {
		return c, fmt.Errorf("cannot be %g an hour", c.Amount)
	}
	return c, checkCurrency(string(plan.Currency), currency)
}

// sharedUsage matches running on shared hosts in the region itself, and not unused reservations, dedicated hosts
// or Local Zones, which have rates of their own.
var sharedUsage = regexp.MustCompile(`^([A-Z0-9]+-)?BoxUsage(:|$)`)

// readRates replaces rates once it has read them all. A rate that it refuses keeps its earlier figure.
func (p *planReader) readRates(ctx context.Context, r *reading, id string, rates *planRates) error {
	input := savingsplans.DescribeSavingsPlanRatesInput{
		SavingsPlanId: &id, MaxResults: aws.Int32(1000),
		Filters: []plantypes.SavingsPlanRateFilter{
			{Name: plantypes.SavingsPlanRateFilterNameRegion, Values: []string{p.options.Clients.Region}},
			{Name: plantypes.SavingsPlanRateFilterNameProductDescription, Values: []string{platformName(false), platformName(true)}},
		},
	}
	next, currency := planRates{perHour: map[pricing.Offer]float64{}, at: time.Now()}, p.book.Currency()
	err := r.pages(func(token *string) (*string, error) {
		input.NextToken = token
		page, err := p.client.DescribeSavingsPlanRates(ctx, &input)
		if err != nil {
			return nil, err
		}
		for _, row := range page.SearchResults {
			properties := map[plantypes.SavingsPlanRatePropertyKey]string{}
			for _, property := range row.Properties {
				properties[property.Name] = aws.ToString(property.Value)
			}
			offer, plain := offerOf(properties[plantypes.SavingsPlanRatePropertyKeyInstanceType],
				properties[plantypes.SavingsPlanRatePropertyKeyProductDescription])
			ownLicence := strings.HasSuffix(aws.ToString(row.Operation), ":0800")
			if !plain || ownLicence || !sharedUsage.MatchString(aws.ToString(row.UsageType)) {
				continue
			}
			perHour, err := parseAmount(aws.ToString(row.Rate))
			if err = cmp.Or(err, checkCurrency(string(row.Currency), currency), pricing.CheckPrice(perHour, currency)); err != nil {
				next.refused = append(next.refused, fmt.Sprintf("the %s rate of %s %v", systemName(offer.Windows), offer.Type, err))
				perHour = rates.perHour[offer]
			}
			next.perHour[offer] = perHour
		}
		return page.NextToken, nil
	})
	if err == nil {
		*rates = next
	}
	return err
}
