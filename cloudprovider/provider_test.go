package cloudprovider_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

// withProvider runs a test on the provider alone, with one group named g.
func withProvider(t *testing.T, spec awsemu.GroupSpec, test func(*testing.T, *awsemu.Emulator, *cloudprovider.Provider, ca.NodeGroup)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{})
		cloud.AllowOnlyUpstream()
		spec.Name, spec.Max = "g", 10
		cloud.AddGroup(spec)
		awsConfig := cloud.Config()
		p, err := wiring.NewProvider(t.Context(), config.AutoscalingOptions{NodeGroups: []string{"1:5:g"}}, wiring.Options{AWSConfig: &awsConfig})
		if err != nil {
			t.Fatal(err)
		}
		test(t, cloud, p, p.NodeGroups(t.Context())[0])
	})
}

func nodeWithID(providerID string) *apiv1.Node {
	return &apiv1.Node{Spec: apiv1.NodeSpec{ProviderID: providerID}}
}

func wantTargetSize(t *testing.T, group ca.NodeGroup, want int) {
	t.Helper()
	instances, _ := group.Nodes(t.Context())
	counted := 0
	for _, instance := range instances {
		if instance.Status.State != ca.InstanceDeleting {
			counted++
		}
	}
	if got, err := group.TargetSize(t.Context()); got != want || counted != want || err != nil {
		t.Errorf("target size %d with %d instances, error %v; want %d", got, counted, err, want)
	}
}

func TestForeignNodesAreNoError(t *testing.T) {
	withProvider(t, awsemu.GroupSpec{Desired: 1}, func(t *testing.T, _ *awsemu.Emulator, p *cloudprovider.Provider, _ ca.NodeGroup) {
		for _, providerID := range []string{
			"", "aws:///", "aws:///us-east-1a/i-0123456789abcdef0", "aws:///us-east-1a/5f3c/fargate-ip-10-0-0-1",
			"eks-hybrid:///us-east-1/test/mi-0123", "not an ID",
		} {
			if group, err := p.NodeGroupForNode(t.Context(), nodeWithID(providerID)); group != nil || err != nil {
				t.Errorf("%q is in group %v, error %v", providerID, group, err)
			}
			if _, err := p.HasInstance(t.Context(), nodeWithID(providerID)); !errors.Is(err, ca.ErrNotImplemented) {
				t.Errorf("%q: HasInstance gave %v", providerID, err)
			}
		}
		optedOut := &apiv1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"k8s.io/cluster-autoscaler-enabled": "false"}}}
		if has, err := p.HasInstance(t.Context(), optedOut); has || err != nil {
			t.Errorf("an opted-out node gave %v, %v", has, err)
		}
	})
}

func TestWritesShowAtOnce(t *testing.T) {
	withProvider(t, awsemu.GroupSpec{Desired: 2}, func(t *testing.T, cloud *awsemu.Emulator, p *cloudprovider.Provider, group ca.NodeGroup) {
		ctx := t.Context()
		cloud.SetReadLag(20 * time.Second)
		cloud.SellOut(awsemu.Pool{})
		first, second := nodeWithID(cloud.Instances()[0].ProviderID), nodeWithID(cloud.Instances()[1].ProviderID)
		if got := group.Debug(ctx); got != "g (1:5)" {
			t.Errorf("Debug gives %q", got)
		}

		check(group.IncreaseSize(ctx, 2))
		wantTargetSize(t, group, 4)
		if group.IncreaseSize(ctx, 2) == nil || group.DecreaseTargetSize(ctx, 1) == nil {
			t.Error("an impossible change was accepted")
		}
		check(group.DecreaseTargetSize(ctx, -4))
		wantTargetSize(t, group, 2)

		check(group.DeleteNodes(ctx, []*apiv1.Node{first}))
		check(group.DeleteNodes(ctx, []*apiv1.Node{first}))
		wantTargetSize(t, group, 1)
		if has, err := p.HasInstance(ctx, first); has || err != nil {
			t.Errorf("a deleted node gave %v, %v", has, err)
		}
		if group.DeleteNodes(ctx, []*apiv1.Node{second}) == nil {
			t.Error("the group went below its minimum")
		}
		check(group.ForceDeleteNodes(ctx, []*apiv1.Node{second}))
		wantTargetSize(t, group, 0)

		time.Sleep(10 * time.Minute)
		if has, err := p.HasInstance(ctx, first); has || err != nil {
			t.Errorf("a node whose machine has gone gave %v, %v", has, err)
		}
	})
}

func TestOptionTagsOverrideTheDefaults(t *testing.T) {
	const prefix = "k8s.io/cluster-autoscaler/node-template/autoscaling-options/"
	spec := awsemu.GroupSpec{Tags: map[string]string{
		prefix + "scaledownutilizationthreshold": "0.7", prefix + "scaledowngpuutilizationthreshold": "0.2",
		prefix + "scaledownunneededtime": "1h", prefix + "scaledownunreadytime": "soon",
		prefix + "ignoredaemonsetsutilization": "true", prefix + "maxnodestartuptime": "20m",
	}}
	withProvider(t, spec, func(t *testing.T, _ *awsemu.Emulator, _ *cloudprovider.Provider, group ca.NodeGroup) {
		got, err := group.GetOptions(t.Context(), config.NodeGroupAutoscalingOptions{ScaleDownUnreadyTime: time.Minute, MaxNodeProvisionTime: time.Second})
		want := &config.NodeGroupAutoscalingOptions{
			ScaleDownUtilizationThreshold: 0.7, ScaleDownGpuUtilizationThreshold: 0.2, ScaleDownUnneededTime: time.Hour,
			ScaleDownUnreadyTime: time.Minute, IgnoreDaemonSetsUtilization: true, MaxNodeProvisionTime: time.Second, MaxNodeStartupTime: 20 * time.Minute,
		}
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}

func TestGPUConfig(t *testing.T) {
	withProvider(t, awsemu.GroupSpec{}, func(t *testing.T, _ *awsemu.Emulator, p *cloudprovider.Provider, _ ca.NodeGroup) {
		const label = "k8s.amazonaws.com/accelerator"
		node := &apiv1.Node{}
		if got := p.GetNodeGpuConfig(t.Context(), node); got != nil {
			t.Errorf("a plain node has %+v", got)
		}
		node.Labels = map[string]string{label: "nvidia-a10g"}
		node.Status.Allocatable = apiv1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}
		want := &ca.GpuConfig{Label: label, Type: "nvidia-a10g", ExtendedResourceName: "nvidia.com/gpu"}
		if diff := cmp.Diff(want, p.GetNodeGpuConfig(t.Context(), node)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestHandleOutlivesItsGroup(t *testing.T) {
	withProvider(t, awsemu.GroupSpec{Desired: 2}, func(t *testing.T, cloud *awsemu.Emulator, _ *cloudprovider.Provider, group ca.NodeGroup) {
		cloud.RemoveGroup("g")
		time.Sleep(time.Minute)
		wantTargetSize(t, group, 0)
		if _, err := group.TemplateNodeInfo(t.Context()); !errors.Is(err, ca.ErrNotImplemented) {
			t.Errorf("the template gave %v", err)
		}
		if group.DecreaseTargetSize(t.Context(), -1) != nil || group.IncreaseSize(t.Context(), 1) == nil {
			t.Error("a decrease must pass quietly, and an increase fail")
		}
	})
}

func TestReadsAllocateNothing(t *testing.T) {
	withProvider(t, awsemu.GroupSpec{Desired: 1}, func(t *testing.T, cloud *awsemu.Emulator, p *cloudprovider.Provider, group ca.NodeGroup) {
		synctest.Wait()
		ctx, node := t.Context(), nodeWithID(cloud.Instances()[0].ProviderID)
		if n := testing.AllocsPerRun(100, func() {
			_, _ = p.NodeGroupForNode(ctx, node)
			_, _ = p.HasInstance(ctx, node)
			_, _ = group.TargetSize(ctx)
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
}
