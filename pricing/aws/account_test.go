package awsprice

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// newAccount runs two m5.large on demand and one as spot, in zone a.
func newAccount() *awsemu.Emulator {
	cloud := awsemu.New(awsemu.Options{Quirks: awsemu.Quirks{ShortPages: 2}})
	cloud.SetPrice(onDemand("m5.large"), 0.1)
	cloud.SetPrice(onDemand("c5.large"), 0.08)
	cloud.Publish(awsemu.Listing{Pool: onDemand("m5.large"), Windows: true, PerHour: "0.2"})
	cloud.AddGroup(awsemu.GroupSpec{Name: "on-demand", Max: 9, Desired: 2})
	cloud.AddGroup(awsemu.GroupSpec{Name: "spot", Max: 9, Desired: 1, Spot: true})
	return cloud
}

type addition func(*awsemu.Emulator)

// reserve adds five slots for m5.large in zone a.
func reserve(cr ec2types.CapacityReservation) addition {
	cr.InstanceType, cr.AvailabilityZone, cr.TotalInstanceCount = new("m5.large"), new(zoneA), new(int32(5))
	return func(cloud *awsemu.Emulator) { cloud.AddCapacityReservation(cr) }
}

// buy adds three Reserved Instances at 0.12 an hour, half of it paid in advance.
func buy(ri ec2types.ReservedInstances) addition {
	ri.InstanceCount, ri.FixedPrice = new(int32(3)), new(float32(0.06*8760))
	ri.RecurringCharges = []ec2types.RecurringCharge{{Amount: new(0.06), Frequency: ec2types.RecurringChargeFrequencyHourly}}
	return func(cloud *awsemu.Emulator) { cloud.AddReservedInstances(ri) }
}

func commit(plan awsemu.SavingsPlan) addition {
	return func(cloud *awsemu.Emulator) { cloud.AddSavingsPlan(plan) }
}

func wantPrepaid(t *testing.T, source *Source, name string, windows bool, want float64) {
	t.Helper()
	purchase := &pricing.Purchase{Types: []pricing.Shape{shape(name)}, Zones: []string{zoneA}, Windows: windows}
	if got := source.book.Next(pricing.Order{Purchase: purchase, Count: 20}).Prepaid; math.Abs(got-want) > 1e-6 {
		t.Errorf("%g of %s are prepaid, want %g", got, name, want)
	}
}

func TestUnusedCommitments(t *testing.T) {
	type (
		cr = ec2types.CapacityReservation
		ri = ec2types.ReservedInstances
		sp = awsemu.SavingsPlan
	)
	for name, tc := range map[string]struct {
		add     addition
		next    string
		windows bool
		want    float64
	}{
		"open reservation":      {reserve(cr{}), "m5.large", false, 3},
		"Windows reservation":   {reserve(cr{InstancePlatform: "Windows"}), "m5.large", true, 5},
		"Red Hat reservation":   {reserve(cr{InstancePlatform: "Red Hat Enterprise Linux"}), "m5.large", false, 0},
		"targeted reservation":  {reserve(cr{InstanceMatchCriteria: "targeted"}), "m5.large", false, 0},
		"dedicated reservation": {reserve(cr{Tenancy: "dedicated"}), "m5.large", false, 0},
		"cancelled reservation": {reserve(cr{State: "cancelled"}), "m5.large", false, 0},
		"another account's":     {reserve(cr{OwnerId: new("999999999999")}), "m5.large", false, 0},
		"zonal":                 {buy(ri{InstanceType: "m5.large", AvailabilityZone: new(zoneA)}), "m5.large", false, 1},
		"zonal, other zone":     {buy(ri{InstanceType: "m5.large", AvailabilityZone: new(zoneB)}), "m5.large", false, 0},
		"zonal, other size":     {buy(ri{InstanceType: "m5.xlarge", AvailabilityZone: new(zoneA)}), "m5.large", false, 0},
		"regional, smaller":     {buy(ri{InstanceType: "m5.xlarge"}), "m5.large", false, 4},
		"regional, larger":      {buy(ri{InstanceType: "m5.xlarge"}), "m5.4xlarge", false, 0.5},
		"regional, metal":       {buy(ri{InstanceType: "c5.12xlarge"}), "c5.metal", false, 1.5},
		"regional, sized metal": {buy(ri{InstanceType: "c7i.metal-24xl"}), "c7i.12xlarge", false, 6},
		"other family":          {buy(ri{InstanceType: "m5.xlarge"}), "m5d.large", false, 0},
		"fixed-size family":     {buy(ri{InstanceType: "g5.2xlarge"}), "g5.xlarge", false, 0},
		"Windows, other size":   {buy(ri{InstanceType: "m5.xlarge", ProductDescription: "Windows"}), "m5.large", true, 0},
		"Windows":               {buy(ri{InstanceType: "m5.large", ProductDescription: "Windows (Amazon VPC)"}), "m5.large", true, 3},
		"compute plan":          {commit(sp{PerHour: "0.35", Discount: 0.3}), "c5.large", false, 0.21 / 0.056},
		"compute plan, Windows": {commit(sp{PerHour: "0.35", Discount: 0.3}), "m5.large", true, 1.5},
		"family plan":           {commit(sp{PerHour: "0.3", Discount: 0.4, Family: "m5"}), "m5.large", false, 3},
		"plan, other family":    {commit(sp{PerHour: "0.3", Discount: 0.4, Family: "m5"}), "c5.large", false, 0},
		"plan, other region":    {commit(sp{PerHour: "0.3", Discount: 0.4, Family: "m5", Region: "eu-west-1"}), "m5.large", false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newAccount()
			tc.add(cloud)
			source := newSource(t, cloud, Options{})
			source.Read(t.Context())
			wantPrepaid(t, source, tc.next, tc.windows, tc.want)
			wantFindings(t, source)
		})
	}
}

func TestRunningNodesArePricedAsTheyAreBilled(t *testing.T) {
	cloud := newAccount()
	cloud.SetPrice(spot("m5.large", ""), 0.03)
	buy(ec2types.ReservedInstances{InstanceType: "m5.xlarge"})(cloud)
	source := newSource(t, cloud, Options{})
	source.Read(t.Context())
	for group, perHour := range map[string]float64{"on-demand": 0.06, "spot": 0.03} {
		id := cloud.Instances(group)[0].ProviderID
		got := source.book.Running(pricing.Node{ID: id, Machine: pricing.Machine{Shape: shape("m5.large"), Zone: zoneA}})
		wantPrice(t, got.Price, perHour, pricing.Live)
		if key, _ := source.book.Instance(id); string(key.Market) != group || key.Zone != zoneA {
			t.Errorf("the instance of group %s is %v", group, key)
		}
	}
}

func TestCommitmentsFollowUsageFaultsAndTheirEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := newAccount()
		cloud.SetQuirks(awsemu.Quirks{})
		cloud.AddSavingsPlan(awsemu.SavingsPlan{PerHour: "0.35", Discount: 0.3, End: time.Now().Add(150 * time.Minute)})
		source := start(t, cloud, Options{})
		check := func(after time.Duration, want float64) {
			t.Helper()
			pass(after)
			wantPrepaid(t, source, "m5.large", false, want)
		}
		check(0, 3)
		if err := cloud.SetDesired("on-demand", 4); err != nil {
			t.Fatal(err)
		}
		check(usageInterval, 1)
		cloud.SetOutage(true)
		check(30*time.Minute, 1)
		check(time.Hour, 0) // usage that old says nothing
		cloud.ClearFaults()
		check(10*time.Minute, 1)
		check(50*time.Minute, 0)
	})
}

func TestUsageIsAskedToIncludeHiddenInstances(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := newAccount()
		cloud.AddSavingsPlan(awsemu.SavingsPlan{PerHour: "0.35", Discount: 0.3})
		start(t, cloud, Options{})
		calls := cloud.Calls("DescribeInstances")
		if len(calls) == 0 || !aws.ToBool(calls[0].Input.(*ec2.DescribeInstancesInput).IncludeManagedResources) {
			t.Errorf("got the calls %+v", calls)
		}
	})
}

func TestImpossibleCommitmentsAreRefused(t *testing.T) {
	cloud := newAccount()
	cloud.AddSavingsPlan(awsemu.SavingsPlan{PerHour: "-5"})
	cloud.AddSavingsPlan(awsemu.SavingsPlan{PerHour: "5", Discount: 1})
	cloud.AddReservedInstances(ec2types.ReservedInstances{InstanceType: "m5.large", InstanceCount: new(int32(9))})
	source := newSource(t, cloud, Options{})
	source.Read(t.Context())
	wantPrepaid(t, source, "m5.large", false, 0)
	wantFindings(t, source, "the Windows rate of m5.large is zero; the commitment of", "for m5.large is zero")
}
