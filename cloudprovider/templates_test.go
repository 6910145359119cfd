package cloudprovider_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	appsv1 "k8s.io/api/apps/v1"
	apiv1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

func podSelecting(key, value string) []sim.Workload {
	return []sim.Workload{{Name: "selecting", Replicas: 1, CPU: "1500m", NodeSelector: map[string]string{key: value}}}
}

func findingSays(words ...string) func(*testing.T, *awsemu.Emulator, *sim.Sim) {
	return func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
		var text string
		for _, f := range s.Findings() {
			text += f.String() + "\n"
		}
		for _, word := range words {
			if !strings.Contains(text, word) {
				t.Errorf("the findings do not say %q:\n%s", word, text)
			}
		}
	}
}

func anyNVIDIAGPU(group *astypes.AutoScalingGroup) {
	group.MixedInstancesPolicy.LaunchTemplate.Overrides = []astypes.LaunchTemplateOverrides{{
		InstanceRequirements: &astypes.InstanceRequirements{
			VCpuCount:                &astypes.VCpuCountRequest{Min: new(int32(4)), Max: new(int32(8))},
			MemoryMiB:                &astypes.MemoryMiBRequest{Min: new(int32(8192))},
			AcceleratorTypes:         []astypes.AcceleratorType{astypes.AcceleratorTypeGpu},
			AcceleratorManufacturers: []astypes.AcceleratorManufacturer{astypes.AcceleratorManufacturerNvidia},
		},
	}}
}

func withGPUClaim(t *testing.T, s *sim.Sim) {
	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: tags.NVIDIADRADriver}}
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: "gpu", Namespace: metav1.NamespaceDefault}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: class.Name, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1,
	}}}
	_, classErr := s.Client().ResourceV1().DeviceClasses().Create(t.Context(), class, metav1.CreateOptions{})
	_, claimErr := s.Client().ResourceV1().ResourceClaims(claim.Namespace).Create(t.Context(), claim, metav1.CreateOptions{})
	if err := errors.Join(classErr, claimErr); err != nil {
		t.Fatal(err)
	}
}

func statusSays(lines ...string) func(*testing.T, *awsemu.Emulator, *sim.Sim) {
	return func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
		status, err := s.Client().CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), "cluster-autoscaler-status", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		clusterWide, _, _ := strings.Cut(status.Data["status"], "nodeGroups:")
		for _, line := range lines {
			if !strings.Contains(clusterWide, " "+line+"\n") {
				t.Errorf("the status does not say %q:\n%s", line, clusterWide)
			}
		}
	}
}

func TestEmptyGroups(t *testing.T) {
	one := map[string]int{"g": 1}
	ofType := func(types ...string) []awsemu.GroupSpec { return []awsemu.GroupSpec{{Name: "g", Types: types}} }
	tagged := func(key, value string) []awsemu.GroupSpec {
		return []awsemu.GroupSpec{{Name: "g", Tags: map[string]string{key: value}}}
	}
	withCNI := func(variable string) func(*testing.T, *sim.Sim) {
		return func(t *testing.T, s *sim.Sim) {
			cni := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "aws-node", Namespace: metav1.NamespaceSystem}}
			cni.Spec.Template.Spec.Containers = []apiv1.Container{{Env: []apiv1.EnvVar{{Name: variable, Value: "true"}}}}
			if _, err := s.Client().AppsV1().DaemonSets(cni.Namespace).Create(t.Context(), cni, metav1.CreateOptions{}); err != nil {
				t.Fatal(err)
			}
		}
	}
	runPurchases(t, map[string]purchase{
		"7500Mi does not fit an m5.large": {groups: ofType("m5.large"), pods: podsOf(1, "100m", "7500Mi"), pending: 1},
		"100 tiny pods take four m5.large, bought at once": {
			groups: ofType("m5.large"), pods: podsOf(100, "10m", "10Mi"), want: map[string]int{"g": 4},
			after: func(t *testing.T, cloud *awsemu.Emulator, _ *sim.Sim) {
				all := cloud.AllInstances()
				if gap := all[len(all)-1].LaunchedAt.Sub(all[0].LaunchedAt); gap > 5*time.Second {
					t.Errorf("the last node was launched %s after the first", gap)
				}
			},
		},
		"a 100 GiB root volume holds 60Gi": {
			groups: []awsemu.GroupSpec{{Name: "g", DiskGiB: 100}}, pods: podAsking(apiv1.ResourceEphemeralStorage, "60Gi"), want: one,
		},
		"the stock volume does not":       {groups: ofType("m5.large"), pods: podAsking(apiv1.ResourceEphemeralStorage, "60Gi"), pending: 1},
		"inf2.xlarge has a Neuron device": {groups: ofType("inf2.xlarge"), pods: podAsking("aws.amazon.com/neuron", "1"), want: one},
		"g4ad.xlarge has no NVIDIA GPU":   {groups: ofType("g4ad.xlarge"), pods: podAsking("nvidia.com/gpu", "1"), pending: 1},
		"a Windows image": {
			groups: []awsemu.GroupSpec{{
				Name: "g", ImageID: awsemu.ImageWindows,
				UserData: `<powershell>& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1" -EKSClusterName test</powershell>`,
			}},
			pods: podSelecting(apiv1.LabelOSStable, "windows"), want: one,
		},
		"c5.2xlarge or c5.large cannot promise 6 CPUs": {groups: ofType("c5.2xlarge", "c5.large"), pods: podsOf(1, "6", "1Gi"), pending: 1},
		"any NVIDIA GPU, with no count": {
			groups: []awsemu.GroupSpec{{Name: "g", Types: []string{"g4dn.xlarge", "g5.xlarge"}, Edit: anyNVIDIAGPU}},
			pods:   podAsking("nvidia.com/gpu", "1"), want: one,
		},
		"a taint tag with only an effect": {groups: tagged(tags.TaintPrefix+"team", "NoSchedule"), pods: podsOf(1, "1", "1Gi"), pending: 1},
		"a taint tag with no effect": {
			groups: tagged(tags.TaintPrefix+"team", "ml"), findings: []finding.Code{tags.CodeInvalid},
			after: findingSays("group g", tags.TaintPrefix+"team", "NoSchedule"),
		},
		"a tag that lacks label/": {
			groups: tagged(tags.Prefix+"app", "ci"), findings: []finding.Code{tags.CodeInvalid},
			after: findingSays("group g", tags.Prefix+"app", "label/"),
		},
		"a label from user data": {
			groups: []awsemu.GroupSpec{{Name: "g", Labels: map[string]string{"team": "ml"}}, {Name: "other"}},
			pods:   podSelecting("team", "ml"), want: one,
		},
		"a taint from user data": {
			groups: []awsemu.GroupSpec{{Name: "g", Taints: []string{"team=ml:NoSchedule"}}}, pods: podsOf(1, "1", "1Gi"), pending: 1,
		},
		"a pod with a volume": {
			groups: ofType("m5.large"), pods: []sim.Workload{{Name: "db", Kind: sim.StatefulSet, Replicas: 1, CPU: "1"}}, want: one,
		},
		"a DaemonSet takes its share": {
			groups: ofType("m5.large"),
			before: func(_ *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
				s.Deploy(sim.Workload{Name: "agent", Kind: sim.DaemonSet, CPU: "500m"})
			},
			pods: podsOf(1, "1500m", "1Gi"), pending: 1,
		},
		"a pod that claims a GPU": {
			groups: []awsemu.GroupSpec{{Name: "g", Types: []string{"g6.xlarge"}, Max: 1}, {Name: "plain"}}, cluster: withGPUClaim,
			pods: []sim.Workload{{Name: "claiming", Replicas: 1, CPU: "1", Customize: func(spec *apiv1.PodSpec) {
				spec.ResourceClaims = []apiv1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
			}}},
			// The simulated scheduler ignores claims, and the node runs no DRA driver. It must not look unready for that.
			want: one, after: statusSays("notStarted: 0", "ready: 1"),
		},
		"pod ENIs, where the CNI has them on": {
			groups: ofType("m5.large"), cluster: withCNI("ENABLE_POD_ENI"),
			after: func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
				got := s.Provider().Snapshot().Group("g").Template.Node.Status.Allocatable["vpc.amazonaws.com/pod-eni"]
				if got.Value() != 9 {
					t.Errorf("the template has %s pod ENIs, want 9", &got)
				}
			},
		},
	})
}

// untilEmpty lets a group's first node serve as a sample, does something to it, and takes it away.
func untilEmpty(meanwhile func(*testing.T, *awsemu.Emulator, *sim.Sim)) func(*testing.T, *awsemu.Emulator, *sim.Sim) {
	return func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		s.Run(90 * time.Second)
		if meanwhile != nil {
			meanwhile(t, cloud, s)
			s.Run(90 * time.Second)
		}
		for _, instance := range cloud.Instances() {
			cloud.Terminate(instance.ID, true)
		}
		s.Run(2 * time.Minute)
	}
}

func editingNodes(edit func(*apiv1.Node)) func(*testing.T, *awsemu.Emulator, *sim.Sim) {
	return func(t *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
		for _, node := range s.Nodes() {
			node = node.DeepCopy()
			edit(node)
			if _, err := s.Client().CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{}); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func tainting(key string) func(*testing.T, *awsemu.Emulator, *sim.Sim) {
	return editingNodes(func(node *apiv1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, apiv1.Taint{Key: key, Effect: apiv1.TaintEffectNoSchedule})
	})
}

func inTurn(steps ...func(*testing.T, *awsemu.Emulator, *sim.Sim)) func(*testing.T, *awsemu.Emulator, *sim.Sim) {
	return func(t *testing.T, cloud *awsemu.Emulator, s *sim.Sim) {
		for _, step := range steps {
			step(t, cloud, s)
			s.Run(90 * time.Second)
		}
	}
}

func TestLearningFromNodes(t *testing.T) {
	one := map[string]int{"g": 1}
	running := []awsemu.GroupSpec{{Name: "g", Desired: 1}}
	hidden := map[string]kubelet.Quirks{"g": {Labels: map[string]string{"hidden": "yes"}}}
	upsize := func(_ *testing.T, cloud *awsemu.Emulator, _ *sim.Sim) {
		cloud.EditLaunchTemplate("g", func(data *ec2types.ResponseLaunchTemplateData) { data.InstanceType = "m5.2xlarge" })
	}
	retag := func(_ *testing.T, cloud *awsemu.Emulator, _ *sim.Sim) {
		cloud.SetTags("g", map[string]string{tags.LabelPrefix + "team": "ml"})
	}
	fill := func(cpu string) func(*testing.T, *awsemu.Emulator, *sim.Sim) {
		return func(_ *testing.T, _ *awsemu.Emulator, s *sim.Sim) {
			s.Deploy(sim.Workload{Name: "filler", Replicas: 1, CPU: cpu})
		}
	}
	mixed := []awsemu.GroupSpec{{Name: "g", Types: []string{"c5.2xlarge", "c5.large"}, Desired: 1}}
	runPurchases(t, map[string]purchase{
		"a label that only a real node shows is remembered": {
			groups: running, quirks: hidden, before: untilEmpty(nil), pods: podSelecting("hidden", "yes"), want: one,
		},
		"until --node-info-cache-expire-time": {
			groups: running, quirks: hidden, flags: []string{"--node-info-cache-expire-time=30s"},
			before: untilEmpty(nil), pods: podSelecting("hidden", "yes"), pending: 1,
		},
		"or until the tags change": {
			groups: running, quirks: hidden, before: inTurn(untilEmpty(nil), retag), pods: podSelecting("hidden", "yes"), pending: 1,
		},
		"even if they changed while it ran": {
			groups: running, quirks: hidden, before: untilEmpty(retag), pods: podSelecting("hidden", "yes"), pending: 1,
		},
		"a new launch template replaces a remembered node": {
			groups: running, before: inTurn(untilEmpty(nil), upsize), pods: podsOf(1, "6", "1Gi"), want: one,
		},
		"and a node that still runs": {groups: running, before: inTurn(fill("1"), upsize), pods: podsOf(1, "6", "1Gi"), want: one},
		"a taint that only a real node shows is remembered": {
			groups: running, quirks: map[string]kubelet.Quirks{"g": {Taints: []apiv1.Taint{{Key: "hidden", Effect: apiv1.TaintEffectNoSchedule}}}},
			before: untilEmpty(nil), pods: podsOf(1, "1", "1Gi"), pending: 1,
		},
		"the termination handler's is not": {
			groups: running, before: untilEmpty(tainting("aws-node-termination-handler/asg-lifecycle-termination")),
			pods: podsOf(1, "1", "1Gi"), want: one,
		},
		"nor any other that came later": {
			groups: running, before: untilEmpty(tainting("example.com/draining")), pods: podsOf(1, "1", "1Gi"), want: one,
		},
		"nor a cordon": {
			groups: running, before: untilEmpty(editingNodes(func(node *apiv1.Node) { node.Spec.Unschedulable = true })),
			pods: podsOf(1, "1", "1Gi"), want: one,
		},
		"a tagged resource that the real node lacks": {
			groups: []awsemu.GroupSpec{{Name: "g", Desired: 1, Max: 2, Tags: map[string]string{tags.ResourcePrefix + "example.com/dongle": "1"}}},
			before: inTurn(fill("1")), pods: podAsking("example.com/dongle", "1"), want: one, pending: 1,
		},
		"a large node does not speak for a mixed group": {groups: mixed, before: inTurn(fill("7")), pods: podsOf(1, "6", "1Gi"), pending: 1},
		"nor does its type label": {
			groups: mixed, before: inTurn(fill("7")), pods: podSelecting(apiv1.LabelInstanceTypeStable, "c5.2xlarge"), pending: 1,
		},
		"but its other labels do": {groups: mixed, quirks: hidden, before: inTurn(fill("7")), pods: podSelecting("hidden", "yes"), want: one},
		"a real node stands in where the launch template cannot be read": {
			groups: running, cloud: func(cloud *awsemu.Emulator) { cloud.Deny("DescribeLaunchTemplateVersions") },
			before: inTurn(fill("1500m")), pods: podsOf(1, "1500m", "1Gi"), want: one,
		},
	})
}

func TestEqualGroupsBalance(t *testing.T) {
	perZone := func(add func(*awsemu.Emulator, awsemu.GroupSpec), label string) func(*awsemu.Emulator) {
		return func(cloud *awsemu.Emulator) {
			for i, zone := range []string{zoneA, zoneB, zoneC} {
				spec := awsemu.GroupSpec{Name: zone, Zones: []string{zone}, Max: 10, Desired: max(1-i, 0)}
				if label != "" {
					spec.Labels = map[string]string{label: zone}
				}
				add(cloud, spec)
			}
		}
	}
	settle := func(_ *testing.T, _ *awsemu.Emulator, s *sim.Sim) { s.Run(90 * time.Second) }
	nine, level := podsOf(9, "1500m", "1Gi"), map[string]int{zoneA: 2, zoneB: 3, zoneC: 3}
	runPurchases(t, map[string]purchase{
		"self-managed": {
			cloud: perZone((*awsemu.Emulator).AddGroup, ""), flags: []string{balancing},
			quirks: map[string]kubelet.Quirks{zoneA: {Labels: map[string]string{"k8s.io/cloud-provider-aws": "0123abcd"}}},
			before: settle, pods: nine, want: level,
		},
		"managed": {
			cloud: perZone((*awsemu.Emulator).AddManagedGroup, ""), flags: []string{balancing}, before: settle, pods: nine, want: level,
		},
		"a label on upstream's list": {
			cloud: perZone((*awsemu.Emulator).AddGroup, "alpha.eksctl.io/nodegroup-name"), flags: []string{balancing},
			before: settle, pods: nine, want: level,
		},
		"--balancing-ignore-label": {
			cloud: perZone((*awsemu.Emulator).AddGroup, "shard"), flags: []string{balancing, "--balancing-ignore-label=shard"},
			before: settle, pods: nine, want: level,
		},
		"any other label keeps them apart": {
			cloud: perZone((*awsemu.Emulator).AddGroup, "shard"), flags: []string{balancing, "--expander=priority"},
			cluster: withPriorities("10: ['" + zoneB + "']"), before: settle, pods: nine, want: map[string]int{zoneB: 8},
		},
	})
}
