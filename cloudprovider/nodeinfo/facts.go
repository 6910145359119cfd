package nodeinfo

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/gpu"

	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

const (
	ebsDriver    = "ebs.csi.aws.com"
	podENI       = "vpc.amazonaws.com/pod-eni"
	cniDaemonSet = "aws-node"
	devicePlugin = "nvidia-device-plugin"
)

// factFinder reads only what the core watches anyway, so it needs no permission of its own.
type factFinder struct {
	csiDrivers storagelisters.CSIDriverLister
	// deviceClasses is nil while dynamic resource allocation is off.
	deviceClasses resourcelisters.DeviceClassLister
	// sawPluginGPU outlives the nodes that showed it, as some images run the device plugin themselves.
	sawPluginGPU bool
}

func newFactFinder(core *coreoptions.AutoscalerOptions) *factFinder {
	f := &factFinder{csiDrivers: core.InformerFactory.Storage().V1().CSIDrivers().Lister()}
	if core.DynamicResourceAllocationEnabled {
		f.deviceClasses = core.InformerFactory.Resource().V1().DeviceClasses().Lister()
	}
	return f
}

func (f *factFinder) find(nodes []*framework.NodeInfo, daemonSets []*appsv1.DaemonSet) templates.ClusterFacts {
	var facts templates.ClusterFacts
	_, err := f.csiDrivers.Get(ebsDriver)
	facts.EBSCSIDriver = err == nil
	if f.deviceClasses != nil {
		_, err := f.deviceClasses.Get(tags.NVIDIADRADriver)
		facts.NVIDIADRADriver = err == nil
	}

	for _, info := range nodes {
		facts.EBSCSIDriver = facts.EBSCSIDriver || info.CSINode != nil && slices.ContainsFunc(info.CSINode.Spec.Drivers,
			func(d storagev1.CSINodeDriver) bool { return d.Name == ebsDriver })
		facts.NVIDIADRADriver = facts.NVIDIADRADriver || slices.ContainsFunc(info.LocalResourceSlices,
			func(s *resourcev1.ResourceSlice) bool { return s.Spec.Driver == tags.NVIDIADRADriver })
		facts.PodENIs = facts.PodENIs || info.Allocatable.ScalarResources[podENI] > 0
		f.sawPluginGPU = f.sawPluginGPU || info.Allocatable.ScalarResources[gpu.ResourceNvidiaGPU] > 0
	}

	// Where GPUs are offered both ways, only a group's tag can say which way is its own.
	hasPlugin := f.sawPluginGPU
	for _, daemonSet := range daemonSets {
		hasPlugin = hasPlugin || strings.Contains(daemonSet.Name, devicePlugin)
		if daemonSet.Namespace == metav1.NamespaceSystem && daemonSet.Name == cniDaemonSet {
			pod := &daemonSet.Spec.Template.Spec
			facts.PodENIs = facts.PodENIs || enables(pod, "ENABLE_POD_ENI")
			facts.PrefixDelegation = enables(pod, "ENABLE_PREFIX_DELEGATION")
			facts.CustomNetworking = enables(pod, "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG")
			facts.IPv6 = enables(pod, "ENABLE_IPv6")
		}
	}
	facts.NVIDIADRADriver = facts.NVIDIADRADriver && !hasPlugin
	return facts
}

func enables(pod *apiv1.PodSpec, variable string) bool {
	for _, container := range pod.Containers {
		for _, env := range container.Env {
			if env.Name == variable {
				on, err := strconv.ParseBool(env.Value)
				return err == nil && on
			}
		}
	}
	return false
}
