package describe

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

type (
	templateData = ec2types.ResponseLaunchTemplateData
	override     = astypes.LaunchTemplateOverrides
)

const script = "#!/bin/bash\nPASSWORD=made-up-password\n/etc/eks/bootstrap.sh test --kubelet-extra-args '--node-labels=team=ml'\n"

func TestLaunchTemplate(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddGroup(awsemu.GroupSpec{
			Name: "g", Max: 1, Types: []string{"c5n.18xlarge"}, Zones: []string{"us-east-1b", "us-east-1a"}, Spot: true,
			ImageID: awsemu.ImageAL2, UserData: script, Tags: map[string]string{"owner": "me"},
			EditTemplate: func(d *templateData) {
				d.CpuOptions = &ec2types.LaunchTemplateCpuOptions{CoreCount: new(int32(36)), ThreadsPerCore: new(int32(1))}
				d.NetworkInterfaces = []ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification{
					{InterfaceType: new("efa")}, {InterfaceType: new("efa-only")}, {},
				}
				d.BlockDeviceMappings = []ec2types.LaunchTemplateBlockDeviceMapping{
					{DeviceName: new("xvda"), Ebs: &ec2types.LaunchTemplateEbsBlockDevice{Iops: new(int32(4000))}},
					{DeviceName: new("/dev/sdf"), Ebs: &ec2types.LaunchTemplateEbsBlockDevice{VolumeSize: new(int32(100))}},
					{DeviceName: new("/dev/sdg"), VirtualName: new("ephemeral0")},
				}
			},
		})
		a.describe()
		spec := a.spec("g")
		c := spec.Candidates[0]
		a.wantTypes("g", "c5n.18xlarge")
		equal(a.t, "us-east-1", spec.Region)
		equal(a.t, "me", spec.Tags["owner"])
		equal(a.t, []templates.Zone{{Name: "us-east-1a", ID: "use1-az2"}, {Name: "us-east-1b", ID: awsemu.ZoneID("us-east-1b")}}, spec.Zones)
		equal(a.t, templates.Image{ID: awsemu.ImageAL2, Family: userdata.AL2, RootDevice: "/dev/xvda", KubernetesMinor: 32}, c.Image)
		equal(a.t, map[string]int64{"/dev/xvda": 20, "/dev/sdf": 100}, c.Disks)
		equal(a.t, []int64{36, 2}, []int64{c.CPUs, c.EFAs})
		equal(a.t, "ml", c.Boot.Labels["team"])
		equal(a.t, []pricing.Volume{{Type: "gp2", GiB: 100}, {Type: "gp3", GiB: 20, IOPS: 4000}}, a.last["g"].Purchase.Volumes)
		equal(a.t, pricing.Spot, a.last["g"].Purchase.NextMarket(0))
		equal(a.t, nil, a.last["g"].Findings)
		if kept, err := json.Marshal(a.last); err != nil || strings.Contains(string(kept), "made-up-password") {
			a.t.Errorf("the user data was kept (error %v)", err)
		}
	})
}

func TestLaunchConfiguration(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		for name, data := range map[string]string{"old": "not base64!", "new": base64.StdEncoding.EncodeToString([]byte(script))} {
			a.AddLaunchConfiguration(astypes.LaunchConfiguration{
				LaunchConfigurationName: &name, InstanceType: new("m5.xlarge"), ImageId: new(awsemu.ImageBottlerocket),
				SpotPrice: new("0.1"), UserData: &data,
				BlockDeviceMappings: []astypes.BlockDeviceMapping{{DeviceName: new("/dev/xvdb"), NoDevice: new(true)}},
			})
			a.AddGroup(awsemu.GroupSpec{Name: name, Max: 1, Desired: 1, Edit: func(g *astypes.AutoScalingGroup) {
				g.LaunchTemplate, g.LaunchConfigurationName = nil, &name
			}})
		}
		a.describe()
		a.wantTypes("new", "m5.xlarge")
		equal(a.t, "ml", a.spec("new").Candidates[0].Boot.Labels["team"])
		equal(a.t, true, a.spec("old").Candidates[0].Boot.Lacks(userdata.Everything))
		equal(a.t, map[string]int64{"/dev/xvda": 2}, a.spec("new").Candidates[0].Disks)
		equal(a.t, 100, a.last["new"].Purchase.SpotPercent)
		equal(a.t, 1, a.CallCount("DescribeLaunchConfigurations"))
		instance := a.list("old")[0].Instances[0]
		equal(a.t, []bool{false, true}, []bool{a.last["old"].Outdated(instance), a.last["new"].Outdated(instance)})
	})
}

func TestOverridesBringTheirOwnTemplateAndImage(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddLaunchTemplate("arm", templateData{ImageId: new(awsemu.ImageAL2023ARM)})
		a.AddGroup(awsemu.GroupSpec{Name: "g", Max: 1, Edit: mixed(nil,
			override{InstanceType: new("c5.2xlarge")},
			override{InstanceType: new("c6g.large"), LaunchTemplateSpecification: templateRef("arm", "1")},
			override{InstanceType: new("c5.large"), ImageId: new(awsemu.ImageAL2)},
		)})
		a.describe()
		var got []string
		for _, c := range a.spec("g").Candidates {
			got = append(got, c.Machine.Name, c.Image.ID)
		}
		equal(a.t, []string{"c5.2xlarge", awsemu.ImageAL2023, "c6g.large", awsemu.ImageAL2023ARM, "c5.large", awsemu.ImageAL2}, got)
		equal(a.t, 2, a.CallCount("DescribeLaunchTemplateVersions"))

		revision := a.spec("g").Revision
		a.EditGroup("g", func(g *astypes.AutoScalingGroup) { slices.Reverse(g.MixedInstancesPolicy.LaunchTemplate.Overrides) })
		a.describe()
		a.wantTypes("g", "c5.large", "c6g.large", "c5.2xlarge")
		equal(a.t, revision, a.spec("g").Revision)
	})
}

func TestPurchase(t *testing.T) {
	reserved := func(d *templateData) {
		d.CapacityReservationSpecification = &ec2types.LaunchTemplateCapacityReservationSpecificationResponse{
			CapacityReservationTarget: &ec2types.CapacityReservationTargetResponse{CapacityReservationId: new("cr-1")},
		}
	}
	large := override{InstanceType: new("m5.large")}
	for name, tc := range map[string]struct {
		group awsemu.GroupSpec
		want  pricing.Purchase
	}{
		"plain":   {want: pricing.Purchase{OnDemandStrategy: pricing.Ranked, SpotStrategy: pricing.Ranked}},
		"windows": {awsemu.GroupSpec{ImageID: awsemu.ImageWindows}, pricing.Purchase{Windows: true, OnDemandStrategy: pricing.Ranked, SpotStrategy: pricing.Ranked}},
		"policy defaults": {awsemu.GroupSpec{Edit: mixed(nil, large)},
			pricing.Purchase{OnDemandStrategy: pricing.Ranked, SpotStrategy: pricing.Cheapest, SpotPools: 2}},
		"split and weighted": {
			awsemu.GroupSpec{Edit: mixed(&astypes.InstancesDistribution{
				OnDemandBaseCapacity: new(int32(4)), OnDemandPercentageAboveBaseCapacity: new(int32(25)),
				OnDemandAllocationStrategy: new("lowest-price"), SpotAllocationStrategy: new("capacity-optimized-prioritized"),
			}, override{InstanceType: new("m5.large"), WeightedCapacity: new("2")})},
			pricing.Purchase{
				OnDemandBase: 4, SpotPercent: 75, OnDemandStrategy: pricing.Cheapest, SpotStrategy: pricing.AnyType,
				Weights: map[string]float64{"m5.large": 2},
			}},
		"capacity block": {
			awsemu.GroupSpec{EditTemplate: func(d *templateData) {
				reserved(d)
				d.InstanceMarketOptions = &ec2types.LaunchTemplateInstanceMarketOptions{MarketType: ec2types.MarketTypeCapacityBlock}
			}},
			pricing.Purchase{
				CapacityBlock: true, Reservations: pricing.Reservations{IDs: []string{"cr-1"}},
				OnDemandStrategy: pricing.Ranked, SpotStrategy: pricing.Ranked,
			}},
		"the group opts out of reservations": {
			awsemu.GroupSpec{EditTemplate: reserved, Edit: func(g *astypes.AutoScalingGroup) {
				g.CapacityReservationSpecification = &astypes.CapacityReservationSpecification{CapacityReservationPreference: "none"}
			}},
			pricing.Purchase{Reservations: pricing.Reservations{Never: true}, OnDemandStrategy: pricing.Ranked, SpotStrategy: pricing.Ranked}},
	} {
		t.Run(name, func(t *testing.T) {
			inAccount(t, awsemu.Options{}, func(a *account) {
				tc.group.Name, tc.group.Max = "g", 1
				a.AddGroup(tc.group)
				a.describe()
				got := *a.last["g"].Purchase
				got.Volumes = nil
				tc.want.Types, tc.want.Zones = []pricing.Shape{{Type: "m5.large", CPUs: 2, MemoryGiB: 8}}, []string{"us-east-1a"}
				equal(a.t, tc.want, got)
			})
		})
	}
}

func TestImageAlias(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.SetImageParameter("/eks", awsemu.ImageAL2)
		for name, parameter := range map[string]string{"good": "/eks", "bad": "/absent"} {
			a.AddGroup(awsemu.GroupSpec{
				Name: name, Max: 1, EditTemplate: func(d *templateData) { d.ImageId = new(aliasPrefix + parameter) },
				Edit: func(g *astypes.AutoScalingGroup) { g.LaunchTemplate.Version = new("1") },
			})
		}
		a.describe()
		before := a.spec("good")
		equal(a.t, userdata.AL2, before.Candidates[0].Image.Family)
		a.wantTypes("bad", "m5.large")
		a.wantFinding("bad", finding.Warning, "ssm:GetParameters")

		a.SetImageParameter("/eks", awsemu.ImageAL2023)
		a.run(time.Minute)
		equal(a.t, userdata.AL2023, a.spec("good").Candidates[0].Image.Family)
		equal(a.t, false, before.Revision == a.spec("good").Revision)
	})
}

func TestImageNames(t *testing.T) {
	for name, want := range map[string]templates.Image{
		"amazon-eks-node-1.29-v20240315":                                {Family: userdata.AL2, KubernetesMinor: 29},
		"amazon-eks-gpu-node-1.31-v20250101":                            {Family: userdata.AL2, KubernetesMinor: 31},
		"amazon-eks-node-al2023-arm64-standard-1.35-v20260101":          {Family: userdata.AL2023, KubernetesMinor: 35},
		"bottlerocket-aws-k8s-1.33-nvidia-x86_64-v1.40.0-807acc8b":      {Family: userdata.Bottlerocket, KubernetesMinor: 33},
		"Windows_Server-2019-English-Full-EKS_Optimized-1.30-2025.02.1": {Family: userdata.Windows, KubernetesMinor: 30, WindowsBuild: "10.0.17763"},
		"WINDOWS_CORE_2025_x86_64":                                      {Family: userdata.Windows, WindowsBuild: "10.0.26100"},
		"AL2_ARM_64":                                                    {Family: userdata.AL2},
		"AL2023_x86_64_NVIDIA":                                          {Family: userdata.AL2023},
		"BOTTLEROCKET_ARM_64":                                           {Family: userdata.Bottlerocket},
		"al2023-ami-2023.6.20250101.0-kernel-6.1-x86_64":                {},
		"our-image-1.22-2025":                                           {},
		"CUSTOM":                                                        {},
	} {
		if got := imageNamed(name); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
