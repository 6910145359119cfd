package awsemu_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

func TestDescribeGroups(t *testing.T) {
	w := newWorld(t, awsemu.Options{})
	for n := range 120 {
		w.AddGroup(spec{Name: fmt.Sprint(n), Tags: map[string]string{"half": fmt.Sprint(n % 2), fmt.Sprint("third", n%3): ""}})
	}
	pageSizes := func(in autoscaling.DescribeAutoScalingGroupsInput) (sizes []int, err error) {
		for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(w.asg, &in); pages.HasMorePages(); {
			page, err := pages.NextPage(t.Context())
			if err != nil {
				return nil, err
			}
			sizes = append(sizes, len(page.AutoScalingGroups))
		}
		return sizes, nil
	}
	filter := func(name string, values ...string) astypes.Filter { return astypes.Filter{Name: &name, Values: values} }
	type input = autoscaling.DescribeAutoScalingGroupsInput
	for _, test := range []struct {
		in      input
		want    []int
		refusal string
	}{
		{in: input{}, want: []int{50, 50, 20}},
		{in: input{MaxRecords: new(int32(100))}, want: []int{100, 20}},
		{in: input{AutoScalingGroupNames: []string{"7", "unknown"}}, want: []int{1}},
		{in: input{Filters: []astypes.Filter{filter("tag:half", "0"), filter("tag-key", "third0", "third1")}}, want: []int{40}},
		{in: input{Filters: []astypes.Filter{filter("tag-value", "1")}}, want: []int{50, 10}},
		{in: input{Filters: []astypes.Filter{filter("name", "1")}}, refusal: "ValidationError"},
		{in: input{AutoScalingGroupNames: make([]string, 51)}, refusal: "limited to 50"},
		{in: input{MaxRecords: new(int32(101))}, refusal: "ValidationError"},
		{in: input{NextToken: new("1")}, refusal: "InvalidNextToken"},
	} {
		sizes, err := pageSizes(test.in)
		if test.refusal != "" {
			w.refused(err, test.refusal)
		}
		w.equal(sizes, test.want)
	}
}

func TestActivities(t *testing.T) {
	scenario(t, "unfinished first, then newest", spec{}, func(w world) {
		statuses := func(filters ...astypes.Filter) string {
			return fmt.Sprint(each(w.activities(filters...), func(a astypes.Activity) string { return string(a.StatusCode) }))
		}
		w.SetLifecycleHooks("g", time.Hour, 0)
		w.ok(w.setDesired(1))
		time.Sleep(time.Minute)
		since := time.Now().Format(time.RFC3339)
		w.FailLaunches("", awsemu.Quota)
		w.ok(w.setDesired(2))
		time.Sleep(time.Second)
		w.FailLaunches("", awsemu.Cancelled)
		time.Sleep(time.Minute)
		w.equal(statuses(), "[PreInService Cancelled Failed]")
		w.equal(statuses(astypes.Filter{Name: new("Status"), Values: []string{"Failed"}}), "[Failed]")
		w.equal(statuses(astypes.Filter{Name: new("StartTimeLowerBound"), Values: []string{since}}), "[Cancelled Failed]")
		w.equal(statuses(astypes.Filter{Name: new("StartTimeUpperBound"), Values: []string{since}}), "[PreInService]")
	})
}

func TestLaunchSettings(t *testing.T) {
	scenario(t, "template versions", spec{DiskGiB: 100, UserData: "#!/bin/sh"}, func(w world) {
		w.SetImageParameter("/eks", awsemu.ImageAL2)
		w.EditLaunchTemplate("g", func(data *ec2types.ResponseLaunchTemplateData) { data.ImageId = new("resolve:ssm:/eks") })
		type input = ec2.DescribeLaunchTemplateVersionsInput
		id := w.describe().LaunchTemplate.LaunchTemplateId
		for _, test := range []struct {
			in   input
			want string
		}{
			{input{LaunchTemplateId: id, Versions: []string{"$Latest"}}, "[2 resolve:ssm:/eks]"},
			{input{LaunchTemplateId: id, Versions: []string{"2"}, ResolveAlias: new(true)}, "[2 " + awsemu.ImageAL2 + "]"},
			{input{LaunchTemplateName: new("g"), Versions: []string{"$Default"}}, "[1 " + awsemu.ImageAL2023 + "]"},
			{input{Versions: []string{"$Latest"}}, "[2 resolve:ssm:/eks]"},
			{input{Versions: []string{"1"}}, "MissingParameter"},
			{input{LaunchTemplateId: id, Versions: []string{"3"}}, "VersionNotFound"},
			{input{LaunchTemplateId: id, LaunchTemplateName: new("g")}, "InvalidParameterCombination"},
			{input{LaunchTemplateId: new("g")}, "InvalidLaunchTemplateId.NotFound"},
		} {
			out, err := w.ec2.DescribeLaunchTemplateVersions(w.t.Context(), &test.in)
			if err != nil {
				w.refused(err, test.want)
				continue
			}
			w.equal(fmt.Sprint(each(out.LaunchTemplateVersions, func(v ec2types.LaunchTemplateVersion) string {
				w.equal(*v.LaunchTemplateData.BlockDeviceMappings[0].Ebs.VolumeSize, int32(100))
				return fmt.Sprint(*v.VersionNumber, " ", *v.LaunchTemplateData.ImageId)
			})), test.want)
		}
		w.ok(w.setDesired(1))
		time.Sleep(time.Second)
		i := w.Instances()[0]
		w.equal([]any{i.ImageID, i.UserData, i.Disks, i.CPUs}, []any{awsemu.ImageAL2, "#!/bin/sh", map[string]int64{"/dev/xvda": 100}, int64(2)})
	})
	scenario(t, "launch configuration", spec{}, func(w world) {
		w.AddLaunchConfiguration(astypes.LaunchConfiguration{
			LaunchConfigurationName: new("old"), ImageId: new(awsemu.ImageAL2), InstanceType: new("c5.large"), SpotPrice: new("1"),
			UserData: new(base64.StdEncoding.EncodeToString([]byte("boot"))),
		})
		w.EditGroup("g", func(g *astypes.AutoScalingGroup) { g.LaunchTemplate, g.LaunchConfigurationName = nil, new("old") })
		out, err := w.asg.DescribeLaunchConfigurations(w.t.Context(), &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{"old", "x"}})
		w.ok(err)
		w.equal(*out.LaunchConfigurations[0].InstanceType, "c5.large")
		w.ok(w.setDesired(1))
		time.Sleep(time.Second)
		w.equal(w.Instances()[0].Pool(), awsemu.Pool{Type: "c5.large", Zone: zoneA, Market: awsemu.Spot})
		_, err = w.launch("t", 1, "")
		w.refused(err, "UnsupportedOperation")
	})
}

func ec2Filter(name string, values ...string) []ec2types.Filter {
	return []ec2types.Filter{{Name: &name, Values: values}}
}

func TestEC2(t *testing.T) {
	scenario(t, "images", spec{}, func(w world) {
		out, err := w.ec2.DescribeImages(w.t.Context(), &ec2.DescribeImagesInput{Filters: ec2Filter("image-id", awsemu.ImageWindows, "ami-0")})
		w.ok(err)
		w.equal(each(out.Images, func(i ec2types.Image) string { return string(i.Platform) + *i.RootDeviceName }), []string{"windows/dev/sda1"})
		_, err = w.ec2.DescribeImages(w.t.Context(), &ec2.DescribeImagesInput{ImageIds: []string{"ami-0"}})
		w.refused(err, "InvalidAMIID.NotFound")
		_, err = w.ec2.DescribeImages(w.t.Context(), &ec2.DescribeImagesInput{Filters: ec2Filter("colour", "red")})
		w.refused(err, "The filter 'colour' is invalid")
	})
	scenario(t, "zones", spec{}, func(w world) {
		out, err := w.ec2.DescribeAvailabilityZones(w.t.Context(), &ec2.DescribeAvailabilityZonesInput{ZoneNames: twoZones})
		w.ok(err)
		w.equal(each(out.AvailabilityZones, func(z ec2types.AvailabilityZone) string { return *z.ZoneId }), []string{"use1-az2", "use1-az3"})
	})
	scenario(t, "instances", spec{Desired: 2, Spot: true, Tags: map[string]string{"k8s.io/a": "b/c"}}, func(w world) {
		w.AddGroup(spec{Name: "other", Desired: 1, Max: 1})
		w.Interrupt(w.ids()[0])
		for want, filters := range map[string][]ec2types.Filter{
			"[spot:terminated spot:running :running]": nil,
			"[spot:running :running]":                 ec2Filter("instance-state-name", "pending", "running"),
			"[spot:terminated spot:running]":          ec2Filter("tag-key", "k8s*"),
			"[:running]":                              ec2Filter("tag:aws:autoscaling:groupName", "other"),
		} {
			out, err := w.ec2.DescribeInstances(w.t.Context(), &ec2.DescribeInstancesInput{Filters: filters})
			w.ok(err)
			w.equal(fmt.Sprint(each(out.Reservations, func(r ec2types.Reservation) string {
				return fmt.Sprint(r.Instances[0].InstanceLifecycle, ":", r.Instances[0].State.Name)
			})), want)
		}
	})
}

func TestInstanceTypes(t *testing.T) {
	extra := awsemu.TypeInfo(templates.Machine{Name: "z9.large", Arch: "amd64", CPUs: 2, MemoryMiB: 1024})
	for want, options := range map[string]awsemu.Options{
		"[m5.large]":          {},
		"[m5.large z9.large]": {ExtraTypes: []ec2types.InstanceTypeInfo{extra}},
		"[c5.large m5.large]": {Types: []string{"m5.large", "c5.large"}},
	} {
		w := newWorld(t, options)
		w.AddGroup(spec{Name: "g"})
		out, err := w.ec2.DescribeInstanceTypes(t.Context(), &ec2.DescribeInstanceTypesInput{})
		w.ok(err)
		w.equal(fmt.Sprint(each(out.InstanceTypes, func(i ec2types.InstanceTypeInfo) ec2types.InstanceType { return i.InstanceType })), want)
	}

	w := newWorld(t, awsemu.Options{ListAllTypes: true})
	fetched, err := catalogue.Fetch(t.Context(), w.ec2)
	w.ok(err)
	w.equal(fetched.All(), catalogue.Builtin().All())
	w.equal(w.CallCount(), (len(fetched.All())+99)/100)
}

func TestRequirements(t *testing.T) {
	w := newWorld(t, awsemu.Options{Types: []string{"m5.xlarge", "m5a.xlarge", "m5d.xlarge", "m7g.xlarge", "t3.xlarge", "c5.xlarge", "g4dn.xlarge", "inf2.xlarge", "m5.metal"}})
	type requirements = ec2types.InstanceRequirementsRequest
	for want, r := range map[string]requirements{
		"[g4dn.xlarge inf2.xlarge m5.xlarge m5a.xlarge m5d.xlarge]": {},
		"[t3.xlarge]":             {BurstablePerformance: "required"},
		"[m5.metal]":              {BareMetal: "required"},
		"[g4dn.xlarge]":           {AcceleratorManufacturers: []ec2types.AcceleratorManufacturer{"nvidia"}},
		"[m5a.xlarge]":            {CpuManufacturers: []ec2types.CpuManufacturer{"amd"}, ExcludedInstanceTypes: []string{"inf*"}},
		"[m5d.xlarge]":            {LocalStorage: "required", AcceleratorCount: &ec2types.AcceleratorCountRequest{Max: new(int32(0))}},
		"[inf2.xlarge m5.xlarge]": {AllowedInstanceTypes: []string{"m5.*", "inf*"}, MemoryGiBPerVCpu: &ec2types.MemoryGiBPerVCpuRequest{Min: new(3.5)}},
	} {
		r.VCpuCount, r.MemoryMiB = &ec2types.VCpuCountRangeRequest{Min: new(int32(4))}, &ec2types.MemoryMiBRequest{Min: new(int32(16384))}
		out, err := w.ec2.GetInstanceTypesFromInstanceRequirements(t.Context(), &ec2.GetInstanceTypesFromInstanceRequirementsInput{
			ArchitectureTypes: []ec2types.ArchitectureType{"x86_64"}, VirtualizationTypes: []ec2types.VirtualizationType{"hvm"}, InstanceRequirements: &r,
		})
		w.ok(err)
		w.equal(fmt.Sprint(each(out.InstanceTypes, func(i ec2types.InstanceTypeInfoFromInstanceRequirements) string { return *i.InstanceType })), want)
	}
}

func TestManagedGroup(t *testing.T) {
	w := newWorld(t, awsemu.Options{})
	w.AddManagedGroup(spec{
		Name: "g", Types: []string{"m5.xlarge", "m5.large"}, Desired: 1, Max: 3, Spot: true,
		Labels: map[string]string{"team": "ml"}, Taints: []string{"gpu=yes:NoSchedule"},
	})
	tags := w.Group("g").Tags
	out, err := w.eks.DescribeNodegroup(t.Context(), &eks.DescribeNodegroupInput{ClusterName: new(tags["eks:cluster-name"]), NodegroupName: new(tags["eks:nodegroup-name"])})
	w.ok(err)
	n := out.Nodegroup
	w.equal(fmt.Sprintln(n.AmiType, n.CapacityType, n.Labels, *n.Taints[0].Key, n.Taints[0].Effect, *n.ScalingConfig.MaxSize),
		"AL2023_x86_64_STANDARD SPOT map[team:ml] gpu NO_SCHEDULE 3\n")
	for _, want := range []string{"maxPods: 29", "eks.amazonaws.com/capacityType=SPOT", "team=ml", "--register-with-taints=gpu=yes:NoSchedule"} {
		w.contains(w.Instances()[0].UserData, want)
	}

	_, err = w.eks.DescribeNodegroup(t.Context(), &eks.DescribeNodegroupInput{ClusterName: new("other"), NodegroupName: new("g")})
	_, typed := errors.AsType[*ekstypes.ResourceNotFoundException](err)
	w.equal(typed, true)
}
