package awsemu

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func init() {
	handle("ec2:DescribeCapacityReservations", (*Emulator).describeCapacityReservations)
	handle("ec2:DescribeReservedInstances", (*Emulator).describeReservedInstances)
	handle("savingsplans:DescribeSavingsPlans", (*Emulator).describeSavingsPlans)
	handle("savingsplans:DescribeSavingsPlanRates", (*Emulator).describeSavingsPlanRates)
}

const commitmentTerm = 365 * 24 * time.Hour

// AddCapacityReservation adds a reservation and returns its ID. It needs InstanceType, AvailabilityZone and
// TotalInstanceCount, and is by default active, open and for Linux. The on-demand instances that match an open
// one fill it. It does not shield them from [Emulator.SellOut].
func (e *Emulator) AddCapacityReservation(cr ec2types.CapacityReservation) (id string) {
	defer e.lock()()
	cr = clone(cr)
	cr.CapacityReservationId = cmp.Or(cr.CapacityReservationId, new(e.newID("cr")))
	cr.OwnerId = cmp.Or(cr.OwnerId, new(account))
	cr.State = cmp.Or(cr.State, ec2types.CapacityReservationStateActive)
	cr.InstanceMatchCriteria = cmp.Or(cr.InstanceMatchCriteria, ec2types.InstanceMatchCriteriaOpen)
	cr.InstancePlatform = cmp.Or(cr.InstancePlatform, ec2types.CapacityReservationInstancePlatformLinuxUnix)
	cr.Tenancy = cmp.Or(cr.Tenancy, ec2types.CapacityReservationTenancyDefault)
	cr.ReservationType = cmp.Or(cr.ReservationType, ec2types.CapacityReservationTypeDefault)
	e.billing.reservations = append(e.billing.reservations, cr)
	return *cr.CapacityReservationId
}

func (e *Emulator) describeCapacityReservations(in *ec2.DescribeCapacityReservationsInput) (*ec2.DescribeCapacityReservationsOutput, error) {
	unplaced := map[priceKey]int32{}
	for _, i := range e.instances {
		if i.ec2State().Name == ec2types.InstanceStateNameRunning || i.pending() {
			unplaced[priceKey{i.Pool(), i.Windows}]++
		}
	}
	all := slices.Clone(e.billing.reservations)
	for n := range all {
		cr := &all[n]
		if reached(deref(cr.EndDate), e.now) {
			cr.State = ec2types.CapacityReservationStateExpired
		}
		free := deref(cr.TotalInstanceCount)
		key := priceKey{Pool{deref(cr.InstanceType), deref(cr.AvailabilityZone), OnDemand}, cr.InstancePlatform == "Windows"}
		if cr.State == ec2types.CapacityReservationStateActive && cr.InstanceMatchCriteria == ec2types.InstanceMatchCriteriaOpen &&
			string(cr.InstancePlatform) == key.platform() && cr.Tenancy == ec2types.CapacityReservationTenancyDefault {
			used := min(free, unplaced[key])
			free, unplaced[key] = free-used, unplaced[key]-used
		}
		cr.AvailableInstanceCount = &free
	}
	found, err := filtered(all, in.Filters, func(cr ec2types.CapacityReservation) (bool, attributes) {
		return selects(in.CapacityReservationIds, *cr.CapacityReservationId), attributes{"state": string(cr.State)}
	})
	if err != nil {
		return nil, err
	}
	page, next, err := paginate(e, found, in.MaxResults, in.NextToken, ec2Pages(1, 1000))
	return &ec2.DescribeCapacityReservationsOutput{CapacityReservations: page, NextToken: next}, err
}

// AddReservedInstances adds a purchase. It needs InstanceType, InstanceCount and a price. By default it is for
// Linux, lasts a year, and is regional unless it has an AvailabilityZone.
func (e *Emulator) AddReservedInstances(ri ec2types.ReservedInstances) {
	defer e.lock()()
	ri = clone(ri)
	ri.ReservedInstancesId = cmp.Or(ri.ReservedInstancesId, new(e.newUUID()))
	ri.State = cmp.Or(ri.State, ec2types.ReservedInstanceStateActive)
	ri.ProductDescription = cmp.Or(ri.ProductDescription, ec2types.RIProductDescriptionLinuxUnix)
	ri.InstanceTenancy = cmp.Or(ri.InstanceTenancy, ec2types.TenancyDefault)
	ri.CurrencyCode = cmp.Or(ri.CurrencyCode, ec2types.CurrencyCodeValues(e.currency()))
	ri.Duration = cmp.Or(ri.Duration, new(int64(commitmentTerm/time.Second)))
	ri.End = cmp.Or(ri.End, new(e.now.Add(commitmentTerm)))
	if ri.Scope = ec2types.ScopeRegional; ri.AvailabilityZone != nil {
		ri.Scope = ec2types.ScopeAvailabilityZone
	}
	e.billing.reserved = append(e.billing.reserved, ri)
}

func (e *Emulator) describeReservedInstances(in *ec2.DescribeReservedInstancesInput) (*ec2.DescribeReservedInstancesOutput, error) {
	for n, ri := range e.billing.reserved {
		if reached(*ri.End, e.now) {
			e.billing.reserved[n].State = ec2types.ReservedInstanceStateRetired
		}
	}
	found, err := filtered(e.billing.reserved, in.Filters, func(ri ec2types.ReservedInstances) (bool, attributes) {
		return selects(in.ReservedInstancesIds, *ri.ReservedInstancesId), attributes{"state": string(ri.State)}
	})
	return &ec2.DescribeReservedInstancesOutput{ReservedInstances: found}, err
}

// SavingsPlan is a commitment to spend so much an hour. Its rates follow from the published on-demand prices.
type SavingsPlan struct {
	// PerHour is sent as it is, so it may be nonsense.
	PerHour string
	// Discount is the share taken off on-demand prices.
	Discount float64
	// Family, such as m5, makes it an EC2 Instance plan in Region, which defaults to the emulator's.
	// Otherwise it is a Compute plan.
	Family, Region string
	// End defaults to a year from now.
	End time.Time

	id string
}

// AddSavingsPlan adds a plan that is active from now on.
func (e *Emulator) AddSavingsPlan(plan SavingsPlan) {
	defer e.lock()()
	plan.id, plan.End = e.newUUID(), cmp.Or(plan.End, e.now.Add(commitmentTerm))
	if plan.Family != "" {
		plan.Region = cmp.Or(plan.Region, e.options.Region)
	}
	e.billing.plans = append(e.billing.plans, plan)
}

var planPages = pageLimits{1, 1000, 1000, "ValidationException", "ValidationException"}

type plansInput struct {
	SavingsPlanID string
	States        []string
	Filters       []struct {
		Name   string
		Values []string
	}
	MaxResults *int32
	NextToken  *string
}

type plansOutput struct {
	SavingsPlans []map[string]string `json:"savingsPlans"`
	NextToken    *string             `json:"nextToken,omitempty"`
}

func (e *Emulator) describeSavingsPlans(in *plansInput) (*plansOutput, error) {
	found := []map[string]string{}
	for _, plan := range e.billing.plans {
		fields := map[string]string{
			"savingsPlanId": plan.id, "savingsPlanType": "Compute", "state": "active", "paymentOption": "No Upfront",
			"commitment": plan.PerHour, "currency": e.currency(), "end": plan.End.UTC().Format("2006-01-02T15:04:05.000Z"),
		}
		if plan.Family != "" {
			fields["savingsPlanType"], fields["ec2InstanceFamily"], fields["region"] = "EC2Instance", plan.Family, plan.Region
		}
		if reached(plan.End, e.now) {
			fields["state"] = "retired"
		}
		if selects(in.States, fields["state"]) {
			found = append(found, fields)
		}
	}
	page, next, err := paginate(e, found, in.MaxResults, in.NextToken, planPages)
	return &plansOutput{page, next}, err
}

type planRate struct {
	Rate        string              `json:"rate"`
	Currency    string              `json:"currency"`
	Unit        string              `json:"unit"`
	ProductType string              `json:"productType"`
	ServiceCode string              `json:"serviceCode"`
	UsageType   string              `json:"usageType"`
	Operation   string              `json:"operation"`
	Properties  []map[string]string `json:"properties"`
}

type planRatesOutput struct {
	SavingsPlanID string     `json:"savingsPlanId"`
	SearchResults []planRate `json:"searchResults"`
	NextToken     *string    `json:"nextToken,omitempty"`
}

func (e *Emulator) describeSavingsPlanRates(in *plansInput) (*planRatesOutput, error) {
	n := slices.IndexFunc(e.billing.plans, func(plan SavingsPlan) bool { return plan.id == in.SavingsPlanID })
	if n < 0 {
		return nil, &refusal{http.StatusNotFound, "ResourceNotFoundException", "The Savings Plan does not exist."}
	}
	plan, rates := e.billing.plans[n], []planRate{}
	for _, key := range e.billing.keys(OnDemand) {
		family, _, _ := strings.Cut(key.Type, ".")
		if key.Zone != "" || plan.Family != "" && (plan.Family != family || plan.Region != e.options.Region) {
			continue
		}
		add := func(usage, tenancy, operation string, factor float64) {
			rate := planRate{
				Rate: scaled(e.billing.current(key), (1-plan.Discount)*factor), Currency: e.currency(), Unit: "Hrs",
				ProductType: "EC2", ServiceCode: "AmazonEC2", UsageType: "USE1-" + usage + ":" + key.Type, Operation: operation,
			}
			has := map[string]string{
				"region": e.options.Region, "instanceType": key.Type, "instanceFamily": family,
				"productDescription": key.platform(), "tenancy": tenancy,
			}
			for _, filter := range in.Filters {
				if !slices.Contains(filter.Values, has[filter.Name]) {
					return
				}
			}
			for _, name := range slices.Sorted(maps.Keys(has)) {
				rate.Properties = append(rate.Properties, map[string]string{"name": name, "value": has[name]})
			}
			rates = append(rates, rate)
		}
		operation := "RunInstances"
		if key.windows {
			operation += ":0002"
		}
		add("BoxUsage", "shared", operation, 1)
		add("DedicatedUsage", "dedicated", operation, 1.1)
		add("HostBoxUsage", "host", operation, 0)
		if key.windows {
			add("BoxUsage", "shared", "RunInstances:0800", 0.5)
		}
	}
	page, next, err := paginate(e, rates, in.MaxResults, in.NextToken, planPages)
	return &planRatesOutput{plan.id, page, next}, err
}
