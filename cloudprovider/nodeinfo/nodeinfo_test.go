package nodeinfo

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	corecontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	coreoptions "sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/customresources"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodeinfosprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	csisnapshot "sigs.k8s.io/cluster-autoscaler/pkg/simulator/csi/snapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	kubeutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost/costtest"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// cluster stands in for the core's snapshot and cloud provider.
type cluster struct {
	clustersnapshot.ClusterSnapshot
	nodes      []*framework.NodeInfo
	daemonSets []*appsv1.DaemonSet
	options    coreoptions.AutoscalerOptions
	core       corecontext.AutoscalingContext
}

func (c *cluster) ListNodeInfos() ([]*framework.NodeInfo, error) { return c.nodes, nil }

func newCluster(t testing.TB, forceDaemonSets bool, groups ...manager.Group) *cluster {
	c := &cluster{}
	c.options.InformerFactory = informers.NewSharedInformerFactory(&fake.Clientset{}, 0)
	c.options.Processors = &processors.AutoscalingProcessors{CustomResourcesProcessor: &customresources.CSICustomResourcesProcessor{}}
	c.options.NodeInfoCacheExpireTime, c.options.ForceDaemonSets = time.Hour, forceDaemonSets
	c.options.DynamicResourceAllocationEnabled = true
	m, model := costtest.New(t, groups...)
	Install(&c.options, Options{Manager: m, Cost: model})
	c.core.ClusterSnapshot = c
	c.core.TemplateNodeInfoRegistry = nodeinfosprovider.NewTemplateNodeInfoRegistry(c.options.Processors.TemplateNodeInfoProvider)
	return c
}

func (c *cluster) add(name string, machine templates.Machine) *framework.NodeInfo {
	c.nodes = append(c.nodes, framework.NewNodeInfo(costtest.Node(name, machine), nil))
	return c.nodes[len(c.nodes)-1]
}

// loop returns the template of the group g.
func (c *cluster) loop(t testing.TB, now time.Time) *framework.NodeInfo {
	nodes := make([]*apiv1.Node, len(c.nodes))
	for i, info := range c.nodes {
		nodes[i] = info.Node()
	}
	if err := c.core.TemplateNodeInfoRegistry.Recompute(t.Context(), &c.core, nodes, c.daemonSets, taints.TaintConfig{}, now); err != nil {
		t.Fatal(err)
	}
	template, _ := c.core.TemplateNodeInfoRegistry.GetNodeInfo("g")
	return template
}

func daemonSet(name string) *appsv1.DaemonSet {
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem, UID: types.UID(name)}}
	set.Spec.Template.Spec = costtest.Pod("cpu", "100m").Spec
	return set
}

func podOf(set *appsv1.DaemonSet, node string) *apiv1.Pod {
	pod := &apiv1.Pod{Spec: set.Spec.Template.Spec}
	pod.Name, pod.Spec.NodeName = set.Name+"-"+node, node
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", UID: set.UID, Controller: new(true)}}
	return pod
}

func ebs(limit int32) *storagev1.CSINode {
	return &storagev1.CSINode{Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
		{Name: ebsDriver, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}},
	}}}
}

func gpuSlices(node string) []*resourcev1.ResourceSlice {
	return []*resourcev1.ResourceSlice{{Spec: resourcev1.ResourceSliceSpec{Driver: tags.NVIDIADRADriver, NodeName: &node}}}
}

func TestDaemonSetPods(t *testing.T) {
	for _, test := range []struct {
		nodes int
		force bool
		want  int
	}{{0, false, 2}, {1, false, 1}, {1, true, 2}} {
		c := newCluster(t, test.force, costtest.Group("g", test.nodes, costtest.Small))
		c.daemonSets = []*appsv1.DaemonSet{daemonSet("running")}
		for range test.nodes {
			node := c.add("g-0", costtest.Small)
			node.AddPod(framework.NewPodInfo(podOf(c.daemonSets[0], "g-0"), nil))
			node.AddPod(framework.NewPodInfo(costtest.Pod("cpu", "1"), nil))
		}
		c.loop(t, time.Now())
		c.daemonSets = append(c.daemonSets, daemonSet("pending"))
		if got := len(c.loop(t, time.Now()).Pods()); got != test.want {
			t.Errorf("%+v: the template has %d pods", test, got)
		}
	}
}

func TestChoiceOfSample(t *testing.T) {
	taint := func(key string) func(*apiv1.Node, *manager.Instance) {
		return func(node *apiv1.Node, _ *manager.Instance) {
			node.Spec.Taints = []apiv1.Taint{{Key: key, Effect: apiv1.TaintEffectNoSchedule}}
		}
	}
	for name, spoil := range map[string]func(*apiv1.Node, *manager.Instance){
		"outdated":        func(_ *apiv1.Node, i *manager.Instance) { i.Outdated = true },
		"terminating":     func(_ *apiv1.Node, i *manager.Instance) { i.State = manager.Deleting },
		"cordoned":        func(n *apiv1.Node, _ *manager.Instance) { n.Spec.Unschedulable = true },
		"unready":         func(n *apiv1.Node, _ *manager.Instance) { n.Status.Conditions[0].Status = apiv1.ConditionFalse },
		"just ready":      func(n *apiv1.Node, _ *manager.Instance) { n.Status.Conditions[0].LastTransitionTime = metav1.Now() },
		"interrupted":     taint("aws-node-termination-handler/spot-itn"),
		"disrupted":       taint("karpenter.sh/disrupted"),
		"tainted by hand": taint("example.com/debugging"),
	} {
		t.Run(name, func(t *testing.T) {
			group, first := costtest.Group("g", 2, costtest.Small), costtest.Node("g-0", costtest.Small)
			spoil(first, &group.Instances[0])
			c := newCluster(t, false, group)
			c.nodes = append(c.nodes, framework.NewNodeInfo(first, nil))
			c.add("g-1", costtest.Small)
			got := c.loop(t, time.Now()).Node()
			if got.Spec.ProviderID != "test:///g-1" || got.Annotations[cost.GroupAnnotation] != "g" {
				t.Errorf("the sample is %s, annotated %v", got.Spec.ProviderID, got.Annotations)
			}
			if len(c.nodes[1].Node().Annotations) > 0 {
				t.Error("the real node was changed")
			}
		})
	}
}

func TestLastResortSampleLosesOnlyTemporaryTaints(t *testing.T) {
	group := costtest.Group("g", 1, costtest.Small)
	group.Spec = nil
	c := newCluster(t, false, group)
	lasting := []apiv1.Taint{{Key: "karpenter.sh/controller"}, {Key: "eks.amazonaws.com/nodegroup", Value: "gpu"}}
	node := c.add("g-0", costtest.Small).Node()
	node.Spec.Unschedulable = true
	node.Spec.Taints = append(slices.Clone(lasting),
		apiv1.Taint{Key: apiv1.TaintNodeNotReady}, apiv1.Taint{Key: "aws-node-termination-handler/rebalance-recommendation"},
		apiv1.Taint{Key: "node.cilium.io/agent-not-ready"}, apiv1.Taint{Key: "eks.amazonaws.com/nodegroup", Value: "unschedulable"})
	if diff := cmp.Diff(apiv1.NodeSpec{ProviderID: node.Spec.ProviderID, Taints: lasting}, c.loop(t, time.Now()).Node().Spec); diff != "" {
		t.Error(diff)
	}
}

func outdated(group manager.Group) manager.Group {
	group.Instances = slices.Clone(group.Instances)
	group.Instances[0].Outdated = true
	return group
}

func TestForgottenSampleServesWhileANodeIsAwaited(t *testing.T) {
	for unfilled, want := range []bool{false, true} {
		group := costtest.Group("g", 1, costtest.Small)
		group.Spec, group.Unfilled = nil, unfilled
		c := newCluster(t, false, group)
		c.add("g-0", costtest.Small)
		c.loop(t, time.Now())
		// The node turns out to be from an earlier launch configuration.
		c.options.Processors.TemplateNodeInfoProvider.(*provider).Manager, _ = costtest.New(t, outdated(group))
		if got := c.loop(t, time.Now().Add(2*time.Hour)) != nil; got != want {
			t.Errorf("with %d unfilled, having a template is %t", unfilled, got)
		}
	}
}

func TestMixedGroupPromisesWhatAllShare(t *testing.T) {
	group := costtest.Group("g", 2, costtest.Large, costtest.Small, costtest.GPU)
	group.Purchase.SpotPercent = 50
	c := newCluster(t, false, group)
	for _, name := range []string{"g-0", "g-1"} {
		info := c.add(name, costtest.Large).SetCSINode(ebs(27))
		info.LocalResourceSlices = gpuSlices(name)
		for key, value := range map[string]string{"team": "ml", "rack": name, "node-lifecycle": "spot", "nvidia.com/gpu.product": "T4"} {
			info.Node().Labels[key] = value
		}
		for name, amount := range costtest.Resources("nvidia.com/gpu", "1", "example.com/fuse", "5") {
			info.Node().Status.Allocatable[name] = amount
		}
	}
	got := c.loop(t, time.Now())
	for key, want := range map[string]bool{
		"team": true, "rack": false, "node-lifecycle": false, "nvidia.com/gpu.product": false, apiv1.LabelInstanceTypeStable: false,
	} {
		if _, found := got.Node().Labels[key]; found != want {
			t.Errorf("label %s: promised is %t", key, found)
		}
	}
	if diff := cmp.Diff(map[apiv1.ResourceName]int64{"example.com/fuse": 5}, got.Allocatable.ScalarResources); diff != "" {
		t.Error(diff)
	}
	if limit := *got.CSINode.Spec.Drivers[0].Allocatable.Count; got.Allocatable.MilliCPU > 2000 || limit > 10 || len(got.LocalResourceSlices) > 0 {
		t.Errorf("promised are %d millicores, %d volumes and %v", got.Allocatable.MilliCPU, limit, got.LocalResourceSlices)
	}
}

func TestLowestMemorySeenHolds(t *testing.T) {
	c := newCluster(t, false, costtest.Group("g", 1, costtest.Small), costtest.Group("other", 1, costtest.Small))
	c.add("g-0", costtest.Small)
	smaller := costtest.Small
	smaller.MemoryMiB = 7700
	c.add("other-0", smaller)
	if got := c.loop(t, time.Now()).Allocatable.Memory >> 20; got != 7700 {
		t.Errorf("the template has %d MiB", got)
	}
}

func TestFacts(t *testing.T) {
	store := func(t *testing.T, c *cluster, kind string) {
		factory, err := c.options.InformerFactory, error(nil)
		if kind == "CSIDriver" {
			err = factory.Storage().V1().CSIDrivers().Informer().GetStore().Add(&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: ebsDriver}})
		} else {
			err = factory.Resource().V1().DeviceClasses().Informer().GetStore().Add(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: tags.NVIDIADRADriver}})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, test := range map[string]struct {
		scene func(*testing.T, *cluster)
		want  templates.ClusterFacts
	}{
		"nothing":       {func(_ *testing.T, c *cluster) { c.add("x", costtest.Small) }, templates.ClusterFacts{}},
		"a CSIDriver":   {func(t *testing.T, c *cluster) { store(t, c, "CSIDriver") }, templates.ClusterFacts{EBSCSIDriver: true}},
		"a CSINode":     {func(_ *testing.T, c *cluster) { c.add("x", costtest.Small).SetCSINode(ebs(25)) }, templates.ClusterFacts{EBSCSIDriver: true}},
		"a DeviceClass": {func(t *testing.T, c *cluster) { store(t, c, "DeviceClass") }, templates.ClusterFacts{NVIDIADRADriver: true}},
		"a slice": {
			func(_ *testing.T, c *cluster) { c.add("x", costtest.GPU).LocalResourceSlices = gpuSlices("x") },
			templates.ClusterFacts{NVIDIADRADriver: true},
		},
		"a DeviceClass beside the device plugin": {func(t *testing.T, c *cluster) {
			store(t, c, "DeviceClass")
			c.daemonSets = append(c.daemonSets, daemonSet("nvidia-device-plugin-daemonset"))
		}, templates.ClusterFacts{}},
		"the CNI's settings": {func(_ *testing.T, c *cluster) {
			cni := daemonSet(cniDaemonSet)
			cni.Spec.Template.Spec.Containers[0].Env = []apiv1.EnvVar{
				{Name: "ENABLE_POD_ENI", Value: "false"}, {Name: "ENABLE_PREFIX_DELEGATION", Value: "true"},
				{Name: "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", Value: "True"}, {Name: "ENABLE_IPv6", Value: "maybe"},
			}
			c.daemonSets = append(c.daemonSets, cni)
		}, templates.ClusterFacts{PrefixDelegation: true, CustomNetworking: true}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, false)
			test.scene(t, c)
			if got := newFactFinder(&c.options).find(c.nodes, c.daemonSets); got != test.want {
				t.Errorf("the facts are %+v", got)
			}
		})
	}
}

// oneGroup puts every node in the group g.
type oneGroup struct{ cloudprovider.CloudProvider }

type groupG struct{ cloudprovider.NodeGroup }

func (groupG) Id() string { return "g" } //nolint:revive // The core's interface spells it so.

func (oneGroup) NodeGroupForNode(context.Context, *apiv1.Node) (cloudprovider.NodeGroup, error) {
	return groupG{}, nil
}

func TestNodeWithoutItsTemplatesDriver(t *testing.T) {
	for name, test := range map[string]struct {
		age                 time.Duration
		proven, podStarting bool
		wantReady           bool
	}{
		"new, and the driver is a guess":   {wantReady: true},
		"new, and a DaemonSet pod starts":  {podStarting: true},
		"new, and its sibling has it":      {proven: true},
		"old, whatever else there is seen": {age: time.Hour, proven: true, podStarting: true, wantReady: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, false, costtest.Group("g", 2, costtest.Small))
			c.add("stranger", costtest.Small).SetCSINode(ebs(25))
			if test.proven {
				c.add("g-1", costtest.Small).SetCSINode(ebs(25))
			}
			if c.loop(t, time.Now()).CSINode == nil {
				t.Fatal("the template has no driver")
			}

			node := costtest.Node("g-0", costtest.Small)
			node.CreationTimestamp = metav1.NewTime(time.Now().Add(-test.age))
			pod := podOf(daemonSet("driver"), node.Name)
			if !test.podStarting {
				pod.Status.Conditions = []apiv1.PodCondition{{Type: apiv1.PodReady, Status: apiv1.ConditionTrue}}
			}
			c.core.ListerRegistry = kubeutils.NewListerRegistry(nil, nil, kubeutils.NewTestPodLister([]*apiv1.Pod{pod}), nil, nil, nil, nil, nil, nil)
			c.core.CloudProvider, c.core.NodeGroupDefaults.MaxNodeStartupTime = oneGroup{}, 15*time.Minute
			nodes := []*apiv1.Node{node}
			_, ready := c.options.Processors.CustomResourcesProcessor.FilterOutNodesWithUnreadyResources(
				t.Context(), &c.core, nodes, nodes, nil, csisnapshot.NewSnapshot(map[string]*storagev1.CSINode{node.Name: {}}))
			if got := len(ready) == 1; got != test.wantReady {
				t.Errorf("ready is %t", got)
			}
		})
	}
}

// BenchmarkLoop has 500 groups of 10 nodes and 10 DaemonSets. It includes learning, and the cost metrics.
func BenchmarkLoop(b *testing.B) {
	var groups []manager.Group
	for i := range 500 {
		groups = append(groups, costtest.Group(fmt.Sprint("g", i), 10, costtest.Small))
	}
	c := newCluster(b, false, groups...)
	for i := range 10 {
		c.daemonSets = append(c.daemonSets, daemonSet(fmt.Sprint("agent", i)))
	}
	for i := range 5000 {
		node := c.add(fmt.Sprintf("g%d-%d", i/10, i%10), costtest.Small)
		for _, set := range c.daemonSets {
			node.AddPod(framework.NewPodInfo(podOf(set, node.Node().Name), nil))
		}
	}
	now := time.Now()
	c.loop(b, now)
	for b.Loop() {
		now = now.Add(10 * time.Second)
		c.loop(b, now)
	}
}
