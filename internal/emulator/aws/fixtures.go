package awsemu

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// GroupSpec describes the usual kind of group. Only Name and Max are needed.
type GroupSpec struct {
	Name string
	// Types defaults to m5.large. More than one gives a mixed instances policy, in this order.
	Types []string
	// Weights has one entry for each of Types, or none.
	Weights []int
	// Zones defaults to the region's zone a.
	Zones []string
	// Desired instances are in service from the start. It is at least Min.
	Min, Max, Desired int
	Spot              bool
	Tags              map[string]string

	// Labels and Taints (key=value:Effect) become kubelet flags in the stock user data, and not tags.
	Labels map[string]string
	Taints []string
	// UserData replaces the stock NodeConfig. It is plain, not base64.
	UserData string
	// ImageID defaults to the AL2023 EKS image that suits the first type.
	ImageID string
	// DiskGiB is the size of the root volume. By default the image decides.
	DiskGiB int

	// EditTemplate and Edit have the last word on the launch template and the group.
	EditTemplate func(*ec2types.ResponseLaunchTemplateData)
	Edit         func(*astypes.AutoScalingGroup)
}

// AddGroup adds a self-managed group, which follows the latest version of a launch template of the same name.
func (e *Emulator) AddGroup(spec GroupSpec) {
	spec = e.withDefaults(spec)
	spec.UserData = cmp.Or(spec.UserData, e.nodeConfig(spec, 0))
	e.addGroup(spec, len(spec.Types) > 1 || len(spec.Weights) > 0)
}

func (e *Emulator) withDefaults(spec GroupSpec) GroupSpec {
	if len(spec.Types) == 0 {
		spec.Types = []string{"m5.large"}
	}
	spec.ImageID = cmp.Or(spec.ImageID, stockImageFor(e.types[spec.Types[0]]))
	return spec
}

func (e *Emulator) addGroup(spec GroupSpec, mixed bool) {
	data := ec2types.ResponseLaunchTemplateData{
		ImageId: &spec.ImageID, InstanceType: ec2types.InstanceType(spec.Types[0]),
		UserData: new(base64.StdEncoding.EncodeToString([]byte(spec.UserData))),
	}
	if spec.DiskGiB > 0 {
		image, _ := e.Image(spec.ImageID)
		data.BlockDeviceMappings = []ec2types.LaunchTemplateBlockDeviceMapping{{
			DeviceName: cmp.Or(image.RootDeviceName, new(linuxRoot)),
			Ebs:        &ec2types.LaunchTemplateEbsBlockDevice{VolumeSize: new(int32(spec.DiskGiB)), VolumeType: ec2types.VolumeTypeGp3},
		}}
	}
	if spec.Spot && !mixed {
		data.InstanceMarketOptions = &ec2types.LaunchTemplateInstanceMarketOptions{MarketType: ec2types.MarketTypeSpot}
	}
	if spec.EditTemplate != nil {
		spec.EditTemplate(&data)
	}
	template := &astypes.LaunchTemplateSpecification{LaunchTemplateId: new(e.AddLaunchTemplate(spec.Name, data)), Version: new("$Latest")}

	config := astypes.AutoScalingGroup{
		AutoScalingGroupName: &spec.Name, AvailabilityZones: spec.Zones, Tags: describeTags(spec.Tags),
		MinSize: new(int32(spec.Min)), MaxSize: new(int32(spec.Max)), DesiredCapacity: new(int32(spec.Desired)),
	}
	if mixed {
		config.MixedInstancesPolicy = mixedPolicy(spec, template)
	} else {
		config.LaunchTemplate = template
	}
	if spec.Edit != nil {
		spec.Edit(&config)
	}
	e.AddAutoScalingGroup(config)
}

func mixedPolicy(spec GroupSpec, template *astypes.LaunchTemplateSpecification) *astypes.MixedInstancesPolicy {
	overrides := make([]astypes.LaunchTemplateOverrides, len(spec.Types))
	for n, name := range spec.Types {
		overrides[n].InstanceType = &name
	}
	for n, weight := range spec.Weights {
		overrides[n].WeightedCapacity = new(strconv.Itoa(weight))
	}
	percent := int32(100)
	if spec.Spot {
		percent = 0
	}
	return &astypes.MixedInstancesPolicy{
		LaunchTemplate: &astypes.LaunchTemplate{LaunchTemplateSpecification: template, Overrides: overrides},
		InstancesDistribution: &astypes.InstancesDistribution{
			OnDemandBaseCapacity: new(int32(0)), OnDemandPercentageAboveBaseCapacity: &percent,
			OnDemandAllocationStrategy: new("prioritized"), SpotAllocationStrategy: new("price-capacity-optimized"),
		},
	}
}

// UserData returns the stock user data for labels and taints (key=value:Effect).
func (e *Emulator) UserData(labels map[string]string, taints []string) string {
	return e.nodeConfig(GroupSpec{Labels: labels, Taints: taints}, 0)
}

// nodeConfig writes AL2023 user data. A maxPods of zero leaves the limit to the node.
func (e *Emulator) nodeConfig(spec GroupSpec, maxPods int) string {
	var labels, flags []string
	for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
		labels = append(labels, key+"="+spec.Labels[key])
	}
	if len(labels) > 0 {
		flags = append(flags, "--node-labels="+strings.Join(labels, ","))
	}
	if len(spec.Taints) > 0 {
		flags = append(flags, "--register-with-taints="+strings.Join(spec.Taints, ","))
	}
	var kubelet string
	if maxPods > 0 {
		kubelet += fmt.Sprintf("    config:\n      maxPods: %d\n", maxPods)
	}
	if len(flags) > 0 {
		kubelet += "    flags:\n"
		for _, flag := range flags {
			kubelet += fmt.Sprintf("    - %q\n", flag)
		}
	}
	if kubelet != "" {
		kubelet = "  kubelet:\n" + kubelet
	}
	return fmt.Sprintf(`MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="//"

--//
Content-Type: application/node.eks.aws

---
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: %q
    apiServerEndpoint: https://cluster.invalid
    certificateAuthority: ZW11bGF0ZWQ=
    cidr: 10.100.0.0/16
%s
--//--
`, e.options.Cluster, kubelet)
}
