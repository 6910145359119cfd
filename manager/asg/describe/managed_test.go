package describe

import (
	"testing"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

var dedicated = []apiv1.Taint{{Key: "dedicated", Effect: apiv1.TaintEffectNoSchedule}}

func TestManagedGroup(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		const gpus, other = tags.ResourcePrefix + "nvidia.com/gpu", tags.LabelPrefix + "other"
		a.AddManagedGroup(awsemu.GroupSpec{
			Name: "g", Max: 1, Spot: true, ImageID: awsemu.ImageBottlerocket, Labels: map[string]string{"team": "ml"},
			Taints: []string{"dedicated:NoSchedule"}, Tags: map[string]string{gpus: "1"},
			EditTemplate: func(d *templateData) { d.BlockDeviceMappings = nil },
		})
		a.EditNodegroup("g", func(n *ekstypes.Nodegroup) {
			n.DiskSize, n.Tags = new(int32(80)), map[string]string{gpus: "4", other: "x"}
			n.LaunchTemplate = &ekstypes.LaunchTemplateSpecification{Id: new("lt-mine"), Version: new("3")}
		})
		a.describe()
		spec := a.spec("g")
		equal(a.t, &templates.Managed{CapsPods: true, Taints: dedicated, Labels: map[string]string{
			"team": "ml", "eks.amazonaws.com/nodegroup": "g", "eks.amazonaws.com/capacityType": "SPOT",
			"eks.amazonaws.com/sourceLaunchTemplateId": "lt-mine", "eks.amazonaws.com/sourceLaunchTemplateVersion": "3",
		}}, spec.Managed)
		equal(a.t, awsemu.ImageBottlerocket, spec.Labels["eks.amazonaws.com/nodegroup-image"])
		equal(a.t, []string{"4", ""}, []string{spec.Tags[gpus], spec.Tags[other]})
		equal(a.t, map[string]int64{"/dev/xvda": 2, "/dev/xvdb": 80}, spec.Candidates[0].Disks)

		a.EditNodegroup("g", func(n *ekstypes.Nodegroup) { n.AmiType, n.Taints = ekstypes.AMITypesCustom, nil })
		a.run(time.Minute)
		equal(a.t, false, a.spec("g").Managed.CapsPods)
		equal(a.t, nil, a.spec("g").Managed.Taints)
	})
}

func TestTaintsOutlastAnEKSFault(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddManagedGroup(awsemu.GroupSpec{Name: "g", Max: 1, Taints: []string{"dedicated:NoSchedule"}})
		a.AddGroup(awsemu.GroupSpec{Name: "other", Max: 1})
		a.Throttle(awsemu.Always, "DescribeNodegroup")
		a.run(5 * time.Minute)
		a.wantNoSpec("g", "no template yet")
		a.wantTypes("other", "m5.large")

		a.ClearFaults()
		a.run(3 * time.Minute)
		answered := a.spec("g")
		equal(a.t, dedicated, answered.Managed.Taints)
		equal(a.t, nil, a.last["g"].Findings)

		a.Throttle(awsemu.Always, "DescribeNodegroup")
		a.run(10 * time.Minute)
		a.wantFinding("g", finding.Warning, "the last answer is in use")
		a.ClearFaults()
		a.Deny("DescribeNodegroup")
		a.run(10 * time.Minute)
		if a.spec("g") != answered {
			a.t.Error("the Spec changed while EKS gave no answer")
		}
	})
}

func TestTagsThatNameNoNodegroup(t *testing.T) {
	inAccount(t, awsemu.Options{}, func(a *account) {
		a.AddGroup(awsemu.GroupSpec{Name: "g", Max: 1, Tags: map[string]string{"eks:cluster-name": "test", "eks:nodegroup-name": "gone"}})
		a.describe()
		equal(a.t, nil, a.spec("g").Managed)
		a.wantFinding("g", finding.Warning, "EKS node group test/gone")
	})
}
