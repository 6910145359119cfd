// Package costtest builds a manager and a price model over fixed groups, for the tests of the core's hooks.
package costtest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// Zone is the zone of every group.
const Zone = "a"

// The machine types. They cost 0.10, 0.40 and 0.70 an hour on demand.
var (
	Small = templates.Machine{Name: "small", Arch: "amd64", CPUs: 2, MemoryMiB: 8192, ENIs: 3, IPsPerENI: 10, MaxVolumes: 10}
	Large = templates.Machine{Name: "large", Arch: "amd64", CPUs: 8, MemoryMiB: 32768, ENIs: 4, IPsPerENI: 15, MaxVolumes: 30}
	GPU   = templates.Machine{
		Name: "gpu", Arch: "amd64", CPUs: 2, MemoryMiB: 8192, ENIs: 3, IPsPerENI: 10,
		Accelerators: []templates.Accelerator{{Vendor: templates.NVIDIA, Model: "T4", Count: 1, MemoryMiB: 16384}},
	}
)

func shape(m templates.Machine) pricing.Shape {
	return pricing.Shape{Type: m.Name, CPUs: float64(m.CPUs), MemoryGiB: float64(m.MemoryMiB) / 1024, Accelerators: float64(len(m.Accelerators))}
}

// Group returns an on-demand group with size machines of the first type, named id-0 and so on.
func Group(id string, size int, types ...templates.Machine) manager.Group {
	g := manager.Group{
		ID: id, Max: 100,
		Spec:     &templates.Spec{Group: id, Zones: []templates.Zone{{Name: Zone}}, Tags: map[string]string{}},
		Purchase: &pricing.Purchase{Zones: []string{Zone}},
	}
	for _, machine := range types {
		g.Spec.Candidates = append(g.Spec.Candidates,
			templates.Candidate{Machine: machine, Boot: userdata.Settings{Family: userdata.AL2023}})
		g.Purchase.Types = append(g.Purchase.Types, shape(machine))
	}
	for i := range size {
		g.Instances = append(g.Instances, manager.Instance{
			ProviderID: fmt.Sprintf("test:///%s-%d", id, i), State: manager.Running,
			Pool: pricing.Pool{Type: types[0].Name, Zone: Zone},
		})
	}
	return g
}

// Node returns the node of the named machine, Ready for the last hour and with all of its capacity allocatable.
func Node(name string, machine templates.Machine) *apiv1.Node {
	resources := apiv1.ResourceList{
		apiv1.ResourceCPU:    *resource.NewQuantity(machine.CPUs, resource.DecimalSI),
		apiv1.ResourceMemory: *resource.NewQuantity(machine.MemoryMiB<<20, resource.BinarySI),
		apiv1.ResourcePods:   *resource.NewQuantity(29, resource.DecimalSI),
	}
	since := metav1.NewTime(time.Now().Add(-time.Hour))
	return &apiv1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: since, Labels: map[string]string{
			apiv1.LabelHostname: name, apiv1.LabelInstanceTypeStable: machine.Name, apiv1.LabelTopologyZone: Zone,
		}},
		Spec: apiv1.NodeSpec{ProviderID: "test:///" + name},
		Status: apiv1.NodeStatus{
			Capacity: resources, Allocatable: resources.DeepCopy(),
			Conditions: []apiv1.NodeCondition{{Type: apiv1.NodeReady, Status: apiv1.ConditionTrue, LastTransitionTime: since}},
		},
	}
}

// Resources makes a list from names and quantities in turn.
func Resources(pairs ...string) apiv1.ResourceList {
	list := apiv1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		list[apiv1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
	}
	return list
}

// Pod returns a pod with one container, whose requests are given as for Resources.
func Pod(requests ...string) *apiv1.Pod {
	return &apiv1.Pod{Spec: apiv1.PodSpec{Containers: []apiv1.Container{
		{Resources: apiv1.ResourceRequirements{Requests: Resources(requests...)}},
	}}}
}

// New returns a manager of the groups, which ends with the test, and a model of their prices.
func New(t testing.TB, groups ...manager.Group) (*manager.Manager, *cost.Model) {
	t.Helper()
	m, err := manager.New(t.Context(), manager.Options{Backends: []manager.Backend{fixed(groups)}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)

	options := pricing.Options{Currency: pricing.USD, OnDemand: pricing.Table{}, Source: pricing.BuiltIn, At: time.Now()}
	for i, machine := range []templates.Machine{Small, Large, GPU} {
		options.Shapes = append(options.Shapes, shape(machine))
		options.OnDemand[pricing.Key{Pool: pricing.Pool{Type: machine.Name, Market: pricing.OnDemand}}] = pricing.Price{
			PerHour: 0.1 + 0.3*float64(i), Currency: options.Currency, Source: options.Source, At: options.At,
		}
	}
	options.Volumes = pricing.VolumeRates{Source: options.Source, At: options.At}
	book, err := pricing.NewBook(options)
	if err != nil {
		t.Fatal(err)
	}
	return m, cost.New(cost.Options{Manager: m, Book: book})
}

// fixed is a backend whose groups never change.
type fixed []manager.Group

func (fixed) Name() string { return "test" }

func (f fixed) List(context.Context, []string) (manager.Listing, error) {
	return manager.Listing{Groups: f}, nil
}

func (fixed) Launch(context.Context, string, manager.Request) (manager.Launched, error) {
	return manager.Launched{}, errors.ErrUnsupported
}

func (fixed) Remove(context.Context, string, []string, bool) ([]string, error) {
	return nil, errors.ErrUnsupported
}

func (fixed) Cancel(context.Context, string, int) (int, error) { return 0, errors.ErrUnsupported }
