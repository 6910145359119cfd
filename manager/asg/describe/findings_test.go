package describe

import (
	"strings"
	"testing"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

func TestARoleWithNoEC2OrEKSActions(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddGroup(awsemu.GroupSpec{Name: "overrides", Max: 1, Types: []string{"c5.large", "c5a.large"}})
		a.AddGroup(awsemu.GroupSpec{Name: "running", Max: 1, Desired: 1, Types: []string{"r5.large"}})
		a.AddGroup(awsemu.GroupSpec{Name: "tagged", Max: 1, Tags: map[string]string{tags.LabelPrefix + "node.kubernetes.io/instance-type": "m5.large"}})
		a.AddGroup(awsemu.GroupSpec{Name: "blank", Max: 1})
		a.AddManagedGroup(awsemu.GroupSpec{Name: "managed", Max: 1, Spot: true, Taints: []string{"dedicated:NoSchedule"}})
		a.AllowOnly("autoscaling:DescribeAutoScalingGroups")
		a.describe()
		a.wantTypes("overrides", "c5.large", "c5a.large")
		a.wantTypes("running", "r5.large")
		a.wantTypes("tagged", "m5.large")
		a.wantNoSpec("blank", "instance type is unknown")
		equal(a.t, nil, a.last["managed"].Findings)
		equal(a.t, "managed", a.spec("managed").Managed.Labels["eks.amazonaws.com/nodegroup"])
		equal(a.t, "SPOT", a.spec("managed").Labels["eks.amazonaws.com/capacityType"])
		equal(a.t, pricing.Spot, a.last["managed"].Purchase.NextMarket(0))
		equal(a.t, "use1-az2", a.spec("tagged").Zones[0].ID)
		const denied = "ec2:DescribeInstanceTypes, ec2:DescribeLaunchTemplateVersions, eks:DescribeNodegroup"
		if got := a.describer.Findings(); len(got) != 1 || !strings.Contains(got[0].Remedy, denied) {
			a.t.Errorf("got %v, want one finding for %s", got, denied)
		}

		if err := a.SetDesired("running", 0); err != nil {
			a.t.Fatal(err)
		}
		time.Sleep(time.Minute)
		a.run(time.Hour)
		a.wantTypes("running", "r5.large")

		a.Allow()
		a.run(13 * time.Minute)
		a.wantTypes("blank", "m5.large")
		equal(a.t, dedicated, a.spec("managed").Managed.Taints)
		equal(a.t, nil, a.describer.Findings())
	})
}

func TestZoneIDsAreOptional(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddGroup(awsemu.GroupSpec{Name: "g", Max: 1, Zones: []string{"us-east-1a", "us-east-1b"}})
		a.AllowOnlyUpstream()
		a.run(20 * time.Minute)
		equal(a.t, []templates.Zone{{Name: "us-east-1a"}, {Name: "us-east-1b"}}, a.spec("g").Zones)
		equal(a.t, []int{1, 1, 0}, []int{a.CallCount("DescribeAvailabilityZones"), len(a.clients.Optional.Findings()), len(a.describer.Findings())})
	})
}

func TestBrokenGroupsLeaveTheRestAlone(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddGroup(awsemu.GroupSpec{Name: "fine", Max: 1})
		a.AddGroup(awsemu.GroupSpec{Name: "no template", Max: 1, Edit: mixed(nil)})
		a.AddGroup(awsemu.GroupSpec{Name: "no image", Max: 1, ImageID: awsemu.ImageAL2})
		a.AddGroup(awsemu.GroupSpec{Name: "no type", Max: 1, EditTemplate: func(d *templateData) { d.InstanceType = "" }})
		a.AddGroup(awsemu.GroupSpec{Name: "typo", Max: 1, Types: []string{"m5.large", "m5.lrage"}})
		a.DeleteLaunchTemplate("no template")
		a.DeleteImage(awsemu.ImageAL2)
		a.run(30 * time.Minute)
		a.wantNoSpec("no template", "NotFound")
		a.wantNoSpec("no type", "instance type is unknown")
		a.wantFinding("no image", finding.Warning, awsemu.ImageAL2)
		a.wantFinding("typo", finding.Warning, "m5.lrage")
		for _, group := range []string{"fine", "no image", "typo"} {
			a.wantTypes(group, "m5.large")
		}
		equal(a.t, 34, a.spec("fine").Candidates[0].Image.KubernetesMinor)

		a.ResetCalls()
		a.run(30 * time.Minute)
		for _, action := range []string{"DescribeImages", "DescribeInstanceTypes"} {
			if n := a.CallCount(action); n < 2 || n > 3 {
				a.t.Errorf("%d calls of %s in half an hour, want one every 10 to 12 minutes", n, action)
			}
		}

		hollow := a.describer.Describe(a.t.Context(), []astypes.AutoScalingGroup{{MixedInstancesPolicy: &astypes.MixedInstancesPolicy{}}})
		equal(a.t, 1, len(hollow[""].Findings))
	})
}

func TestASilentServiceDelaysOnlyItsOwnGroups(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddManagedGroup(awsemu.GroupSpec{Name: "managed", Max: 1})
		a.AddGroup(awsemu.GroupSpec{Name: "plain", Max: 1})
		a.silentEKS = true
		equal(a.t, firstPatience, a.describe())
		a.wantNoSpec("managed", "did not answer in time")
		equal(a.t, 34, a.spec("plain").Candidates[0].Image.KubernetesMinor)
		equal(a.t, 0, a.describe())
	})
}

func TestATypeNewerThanTheBuiltinCatalogue(t *testing.T) {
	novel := awsemu.TypeInfo(templates.Machine{Name: "z9.large", Arch: "amd64", CPUs: 6, MemoryMiB: 8192, ENIs: 3, IPsPerENI: 10})
	inAccount(t, awsemu.Options{ExtraTypes: []ec2types.InstanceTypeInfo{novel}}, func(a *account) {
		a.AddGroup(awsemu.GroupSpec{Name: "g", Max: 1, Types: []string{"z9.large"}})
		a.describe()
		equal(a.t, 6, a.spec("g").Candidates[0].Machine.CPUs)

		a.ResetCalls()
		a.describer = New(Options{Clients: a.clients, StaticCatalogue: true})
		a.describe()
		a.wantNoSpec("g", "--aws-use-static-instance-list")
		equal(a.t, 0, a.CallCount("DescribeInstanceTypes"))
	})
}
