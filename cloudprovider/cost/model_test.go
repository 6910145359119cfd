package cost_test

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/component-base/metrics/legacyregistry"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost/costtest"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

const spotShare = 1 - pricing.SpotDiscount

func near(a, b float64) bool { return math.Abs(a-b) < 1e-6 }

// mixed has a large on-demand machine as its base, and a small spot one. What it launches next is large and spot.
func mixed() manager.Group {
	g := costtest.Group("mixed", 2, costtest.Large, costtest.Small)
	g.Purchase.OnDemandBase, g.Purchase.SpotPercent = 1, 100
	g.Instances[0].Pool.Market = pricing.OnDemand
	g.Instances[1].Pool = pricing.Pool{Type: costtest.Small.Name, Zone: costtest.Zone, Market: pricing.Spot}
	return g
}

func TestNodePrice(t *testing.T) {
	discounted := costtest.Group("discounted", 1, costtest.Small)
	discounted.Spec.Tags[pricing.DiscountTag] = "25%"
	unknown := templates.Machine{Name: "unheard-of", CPUs: 4, MemoryMiB: 16384}
	labelled := func(node *apiv1.Node, key, value string) *apiv1.Node {
		node.Labels[key] = value
		return node
	}
	template := costtest.Node("mixed-0", costtest.Large)
	template.Annotations = map[string]string{cost.GroupAnnotation: "mixed"}

	for name, test := range map[string]struct {
		node *apiv1.Node
		want float64
	}{
		"a member":                        {costtest.Node("mixed-0", costtest.Large), 0.4},
		"a member of another pool":        {costtest.Node("mixed-1", costtest.Small), 0.1 * spotShare},
		"a member whose labels mislead":   {labelled(costtest.Node("mixed-0", costtest.Small), "lifecycle", "Ec2Spot"), 0.4},
		"a template copied from a member": {template, 0.4 * spotShare},
		"a member with a discount":        {costtest.Node("discounted-0", costtest.Small), 0.075},
		"a stranger":                      {costtest.Node("x", costtest.Large), 0.4},
		"a stranger on spot":              {labelled(costtest.Node("x", costtest.Large), "karpenter.sh/capacity-type", "spot"), 0.4 * spotShare},
		"a stranger of an unknown type":   {costtest.Node("x", unknown), 0.2},
		"a node that says nothing at all": {&apiv1.Node{}, 0.8},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, model := costtest.New(t, mixed(), discounted)
				ctx, start := t.Context(), time.Now()
				got, err := model.NodePrice(ctx, test.node, start, start.Add(2*time.Hour))
				if err != nil || !near(got, 2*test.want) {
					t.Errorf("two hours cost %v, %v; want %v", got, err, 2*test.want)
				}
				if allocs := testing.AllocsPerRun(10, func() { _, _ = model.NodePrice(ctx, test.node, start, start) }); allocs > 0 {
					t.Errorf("a lookup allocates %v times", allocs)
				}
			})
		})
	}
}

func TestNext(t *testing.T) {
	based := costtest.Group("based", 1, costtest.Small)
	based.Purchase.OnDemandBase, based.Purchase.SpotPercent = 2, 100
	soldOut := costtest.Group("sold-out", 0, costtest.Small, costtest.Large)
	soldOut.Purchase.SpotPercent = 100
	soldOut.Failure = &manager.Failure{SoldOut: []pricing.Pool{{Type: "small", Zone: costtest.Zone, Market: pricing.Spot}}}
	refused := costtest.Group("refused", 0, costtest.Large)
	refused.Spec.Tags[pricing.PriceTag] = "-1"

	_, before := costtest.New(t, based)
	if got, want := before.Next("based", 3, "").PerHour, 0.1+2*0.1*spotShare; !near(got, want) {
		t.Errorf("the rest of the base and two spot nodes cost %v, want %v", got, want)
	}
	_, model := costtest.New(t, soldOut, refused)
	for group, want := range map[string]float64{"sold-out": 0.4 * spotShare, "refused": 0.4, "vanished": 0.8} {
		if got := model.Next(group, 1, "").PerHour; !near(got, want) {
			t.Errorf("the next node of %s costs %v, want %v", group, got, want)
		}
	}
	if got := model.Findings(); len(got) != 1 || got[0].Group != "refused" || got[0].Code != pricing.CodeOverrideRefused {
		t.Errorf("the findings are %v", got)
	}
}

func TestPodPrice(t *testing.T) {
	container := func(requests ...string) apiv1.Container { return costtest.Pod(requests...).Spec.Containers[0] }
	sidecar := container("cpu", "1", "memory", "4Gi")
	sidecar.RestartPolicy = new(apiv1.ContainerRestartPolicyAlways)
	// One CPU with 4 GiB is half a small machine, and a GPU is what the GPU machine costs beyond a small one.
	const unit, device = 0.05, 0.6
	for name, test := range map[string]struct {
		change func(*apiv1.PodSpec)
		want   float64
	}{
		"one container": {func(*apiv1.PodSpec) {}, unit},
		"a larger init container": {
			func(s *apiv1.PodSpec) { s.InitContainers = []apiv1.Container{container("cpu", "3", "memory", "12Gi")} }, 3 * unit,
		},
		"a smaller init container": {func(s *apiv1.PodSpec) { s.InitContainers = []apiv1.Container{container("cpu", "1")} }, unit},
		"a sidecar":                {func(s *apiv1.PodSpec) { s.InitContainers = []apiv1.Container{sidecar} }, 2 * unit},
		"overhead":                 {func(s *apiv1.PodSpec) { s.Overhead = costtest.Resources("cpu", "500m", "memory", "2Gi") }, 1.5 * unit},
		"pod-level requests": {
			func(s *apiv1.PodSpec) {
				s.Resources = &apiv1.ResourceRequirements{Requests: costtest.Resources("cpu", "4", "memory", "16Gi")}
			}, 4 * unit,
		},
		"two GPUs": {func(s *apiv1.PodSpec) { s.Containers = append(s.Containers, container("nvidia.com/gpu", "2")) }, unit + 2*device},
		"a Neuron core": {func(s *apiv1.PodSpec) {
			s.Containers = append(s.Containers, container("aws.amazon.com/neuroncore", "1"))
		}, unit + device/2},
		"a MIG slice": {func(s *apiv1.PodSpec) { s.Containers = append(s.Containers, container("nvidia.com/mig-3g.20gb", "1")) }, unit + device*3/7},
	} {
		t.Run(name, func(t *testing.T) {
			_, model := costtest.New(t)
			pod := costtest.Pod("cpu", "1", "memory", "4Gi")
			test.change(&pod.Spec)
			start := time.Now()
			if got, err := model.PodPrice(t.Context(), pod, start, start.Add(time.Hour)); err != nil || !near(got, test.want) {
				t.Errorf("an hour costs %v, %v; want %v", got, err, test.want)
			}
		})
	}
}

func TestNeuronDevicesCountOnce(t *testing.T) {
	if got := cost.Accelerators(costtest.Resources("aws.amazon.com/neuron", "6", "aws.amazon.com/neuroncore", "12")); got != 6 {
		t.Errorf("six devices count as %v", got)
	}
}

// scrape returns our series by name and label values, the latter in the order of their names.
func scrape(t *testing.T) map[string]float64 {
	families, err := legacyregistry.DefaultGatherer.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		name, ours := strings.CutPrefix(family.GetName(), "plimsoll_")
		if !ours {
			continue
		}
		for _, metric := range family.GetMetric() {
			key := name
			for _, label := range metric.GetLabel() {
				key += " " + label.GetValue()
			}
			values[key] = metric.GetGauge().GetValue()
		}
	}
	return values
}

func TestPublish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, earlier := costtest.New(t, costtest.Group("vanished", 1, costtest.Small))
		earlier.Publish(nil)

		_, model := costtest.New(t, mixed())
		time.Sleep(time.Minute)
		// The large node is a quarter full, and the small one has yet to register.
		quarter := framework.NewPodInfo(costtest.Pod("cpu", "2", "memory", "8Gi"), nil)
		model.Publish([]*framework.NodeInfo{
			framework.NewNodeInfo(costtest.Node("mixed-0", costtest.Large), nil, quarter),
			framework.NewNodeInfo(costtest.Node("stranger", costtest.Large), nil),
		})
		want := map[string]float64{
			"hourly_cost USD on-demand mixed":          0.4,
			"hourly_cost USD spot mixed":               0.1 * spotShare,
			"unrequested_hourly_cost USD mixed":        0.3 + 0.1*spotShare,
			"next_node_hourly_cost USD mixed estimate": 0.4 * spotShare,
			"price_age_seconds built-in on-demand":     60,
			"price_age_seconds built-in volumes":       60,
			"price_age_seconds estimate spot":          60,
		}
		if diff := cmp.Diff(want, scrape(t), cmpopts.EquateApprox(0, 1e-6)); diff != "" {
			t.Error(diff)
		}
	})
}
