package awsemu

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

func init() { handle("eks:DescribeNodegroup", (*Emulator).describeNodegroup) }

type nodegroupKey struct{ cluster, name string }

func (e *Emulator) describeNodegroup(in *eks.DescribeNodegroupInput) (*eks.DescribeNodegroupOutput, error) {
	nodegroup, ok := e.nodegroups[nodegroupKey{*in.ClusterName, *in.NodegroupName}]
	if !ok {
		return nil, &refusal{http.StatusNotFound, "ResourceNotFoundException", fmt.Sprintf("No node group found for name: %s.", *in.NodegroupName)}
	}
	for _, backing := range deref(nodegroup.Resources).AutoScalingGroups {
		if s, err := e.readable(deref(backing.Name)); err == nil {
			nodegroup.ScalingConfig = &ekstypes.NodegroupScalingConfig{
				MinSize: s.config.MinSize, MaxSize: s.config.MaxSize, DesiredSize: new(int32(s.desired)),
			}
		}
	}
	return &eks.DescribeNodegroupOutput{Nodegroup: &nodegroup}, nil
}

// AddNodegroup adds or replaces what DescribeNodegroup returns, and nothing else. ClusterName has a default.
func (e *Emulator) AddNodegroup(nodegroup ekstypes.Nodegroup) {
	defer e.lock()()
	nodegroup.ClusterName = cmp.Or(nodegroup.ClusterName, &e.options.Cluster)
	e.nodegroups[nodegroupKey{*nodegroup.ClusterName, deref(nodegroup.NodegroupName)}] = clone(nodegroup)
}

// EditNodegroup changes what DescribeNodegroup returns. The function must not call the Emulator.
func (e *Emulator) EditNodegroup(name string, edit func(*ekstypes.Nodegroup)) {
	defer e.lock()()
	key := nodegroupKey{e.options.Cluster, name}
	nodegroup, ok := e.nodegroups[key]
	if !ok {
		panic(fmt.Sprintf("awsemu: no node group %q", name))
	}
	edit(&nodegroup)
	e.nodegroups[key] = clone(nodegroup)
}

// AddManagedGroup adds an EKS managed node group and the group behind it, both of the spec's name. As with EKS, the
// group gets the discovery tags and a mixed instances policy, and its user data gets the labels, the taints and
// the pod limit of the smallest type.
func (e *Emulator) AddManagedGroup(spec GroupSpec) {
	spec = e.withDefaults(spec)
	cluster := e.options.Cluster
	nodegroup := ekstypes.Nodegroup{
		NodegroupName: &spec.Name, Status: ekstypes.NodegroupStatusActive, Version: new(kubernetesVersion),
		NodegroupArn: new(fmt.Sprintf("arn:aws:eks:%s:%s:nodegroup/%s/%s/emulated", e.options.Region, account, cluster, spec.Name)),
		AmiType:      amiType(spec.ImageID), CapacityType: ekstypes.CapacityTypesOnDemand,
		InstanceTypes: spec.Types, DiskSize: new(int32(cmp.Or(spec.DiskGiB, 20))), Labels: spec.Labels,
		Resources: &ekstypes.NodegroupResources{AutoScalingGroups: []ekstypes.AutoScalingGroup{{Name: &spec.Name}}},
	}
	if spec.Spot {
		nodegroup.CapacityType = ekstypes.CapacityTypesSpot
	}
	for _, taint := range spec.Taints {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		nodegroup.Taints = append(nodegroup.Taints, ekstypes.Taint{Key: &key, Value: optional(value), Effect: taintEffects[effect]})
	}
	e.AddNodegroup(nodegroup)

	spec.Labels = merged(spec.Labels, map[string]string{
		"eks.amazonaws.com/nodegroup":       spec.Name,
		"eks.amazonaws.com/nodegroup-image": spec.ImageID,
		"eks.amazonaws.com/capacityType":    string(nodegroup.CapacityType),
	})
	spec.Tags = merged(spec.Tags, map[string]string{
		"eks:cluster-name":                     cluster,
		"eks:nodegroup-name":                   spec.Name,
		"k8s.io/cluster-autoscaler/enabled":    "true",
		"k8s.io/cluster-autoscaler/" + cluster: "owned",
		"kubernetes.io/cluster/" + cluster:     "owned",
	})
	spec.UserData = cmp.Or(spec.UserData, e.nodeConfig(spec, e.managedMaxPods(spec.Types)))
	e.addGroup(spec, true)
}

var taintEffects = map[string]ekstypes.TaintEffect{
	"NoSchedule":       ekstypes.TaintEffectNoSchedule,
	"NoExecute":        ekstypes.TaintEffectNoExecute,
	"PreferNoSchedule": ekstypes.TaintEffectPreferNoSchedule,
}

func merged(a, b map[string]string) map[string]string {
	maps.Copy(b, a)
	return b
}

func (e *Emulator) managedMaxPods(types []string) int {
	limit := int32(250)
	for _, name := range types {
		info := e.types[name]
		if info == nil || vCPUs(info) <= 30 {
			limit = min(limit, 110)
		}
		if network := deref(info).NetworkInfo; network != nil {
			limit = min(limit, defaultCardInterfaces(network)*(deref(network.Ipv4AddressesPerInterface)-1)+2)
		}
	}
	return int(limit)
}
