package describe

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

const eksLabel = "eks.amazonaws.com/"

type nodegroupName struct{ cluster, name string }

// nodegroupOf finds the EKS node group behind a group, by any of the tags that upstream goes by.
func nodegroupOf(groupTags map[string]string) (nodegroupName, bool) {
	tag := func(name string) string {
		return cmp.Or(groupTags["eks:"+name], groupTags["aws:eks:"+name], groupTags[tags.LabelPrefix+name])
	}
	n := nodegroupName{cluster: tag("cluster-name"), name: tag("nodegroup-name")}
	return n, n.cluster != "" && n.name != ""
}

func (n nodegroupName) String() string { return "EKS node group " + n.cluster + "/" + n.name }

// nodegroup is what matters in an EKS managed node group.
type nodegroup struct {
	labels       map[string]string
	taints       []apiv1.Taint
	resourceTags map[string]string
	types        []string
	market       pricing.Market
	customImage  bool
	// image is what the AMI type tells, for when the AMI itself cannot be read.
	image   templates.Image
	diskGiB int64
}

var (
	taintEffects = map[ekstypes.TaintEffect]apiv1.TaintEffect{
		ekstypes.TaintEffectNoSchedule:       apiv1.TaintEffectNoSchedule,
		ekstypes.TaintEffectNoExecute:        apiv1.TaintEffectNoExecute,
		ekstypes.TaintEffectPreferNoSchedule: apiv1.TaintEffectPreferNoSchedule,
	}
	markets = map[ekstypes.CapacityTypes]pricing.Market{
		ekstypes.CapacityTypesSpot:          pricing.Spot,
		ekstypes.CapacityTypesCapacityBlock: pricing.CapacityBlock,
	}
)

func (r reader) nodegroup(ctx context.Context, key nodegroupName) (answer[nodegroup], error) {
	out, err := r.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &key.cluster, NodegroupName: &key.name})
	if err != nil {
		return answer[nodegroup]{}, err
	}
	if out.Nodegroup == nil {
		return answer[nodegroup]{}, errNotFound
	}
	return answer[nodegroup]{value: fromNodegroup(out.Nodegroup), lifetime: moving}, nil
}

func fromNodegroup(from *ekstypes.Nodegroup) nodegroup {
	n := nodegroup{
		labels:       map[string]string{},
		resourceTags: maps.Clone(from.Tags),
		types:        from.InstanceTypes,
		market:       markets[from.CapacityType],
		customImage:  from.AmiType == ekstypes.AMITypesCustom,
		image:        imageNamed(string(from.AmiType)),
		diskGiB:      int64(aws.ToInt32(from.DiskSize)),
	}
	maps.DeleteFunc(n.resourceTags, func(key, _ string) bool { return !strings.Contains(key, tags.ResourcePrefix) })
	if !n.customImage {
		n.image.KubernetesMinor = kubernetesMinor(aws.ToString(from.Version))
	}
	template := orZero(from.LaunchTemplate)
	for name, value := range map[string]string{
		"capacityType":                string(from.CapacityType),
		"sourceLaunchTemplateId":      aws.ToString(template.Id),
		"sourceLaunchTemplateVersion": aws.ToString(template.Version),
	} {
		if value != "" {
			n.labels[eksLabel+name] = value
		}
	}
	maps.Copy(n.labels, from.Labels)
	for _, taint := range from.Taints {
		// An effect that is new to us is taken to repel pods: the other mistake buys nodes in vain.
		effect := cmp.Or(taintEffects[taint.Effect], apiv1.TaintEffectNoSchedule)
		n.taints = append(n.taints, apiv1.Taint{Key: aws.ToString(taint.Key), Value: aws.ToString(taint.Value), Effect: effect})
	}
	return n
}

// disks has the node group's disk size on the device that holds the kubelet's directory.
func (n nodegroup) disks(img templates.Image) disks {
	device := img.RootDevice
	if img.Family == userdata.Bottlerocket {
		device = "/dev/xvdb"
	}
	if n.diskGiB == 0 || device == "" {
		return nil
	}
	return disks{device: {GiB: n.diskGiB}}
}

// apply adds what EKS does to the group's nodes. The zero nodegroup adds what holds for any managed group.
func (n nodegroup) apply(name string, spec *templates.Spec, purchase *pricing.Purchase) {
	labels := map[string]string{eksLabel + "nodegroup": name}
	// Without an answer from EKS these are inferences, so they go where a tag can override them.
	spec.Labels = map[string]string{eksLabel + "capacityType": string(ekstypes.CapacityTypesOnDemand)}
	for capacityType, market := range markets {
		if market == purchase.NextMarket(0) {
			spec.Labels[eksLabel+"capacityType"] = string(capacityType)
		}
	}
	if id := spec.Candidates[0].Image.ID; id != "" {
		spec.Labels[eksLabel+"nodegroup-image"] = id
	}
	maps.Copy(labels, n.labels)
	spec.Managed = &templates.Managed{Labels: labels, Taints: n.taints, CapsPods: !n.customImage}
	if len(n.resourceTags) > 0 {
		spec.Tags = maps.Clone(spec.Tags)
		maps.Copy(spec.Tags, n.resourceTags)
	}
}
