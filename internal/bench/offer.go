package bench

import (
	"fmt"
	"sync"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	awsprice "github.com/plimsoll-autoscaler/plimsoll/pricing/aws"
)

const region = "us-east-1"

// sameMachines makes all machines of a type alike, as those of Karpenter's kwok provider are.
var sameMachines = kubelet.Quirks{SameMemory: true}

// Offer is an instance type at its on-demand price.
type Offer struct {
	Type    string
	PerHour float64
	// Allocatable is what its kubelet reports.
	Allocatable apiv1.ResourceList
}

var listPrices = sync.OnceValues(func() (*pricing.Book, error) { return awsprice.BuiltIn(region, nil) })

// newOffer boots a machine of the type to see what it has room for.
func newOffer(instanceType string) (Offer, error) {
	book, err := listPrices()
	if err != nil {
		return Offer{}, fmt.Errorf("reading the built-in prices: %w", err)
	}
	machine, known := catalogue.Builtin().Lookup(instanceType)
	if !known {
		return Offer{}, fmt.Errorf("%s is not in the built-in catalogue", instanceType)
	}
	cloud := awsemu.New(awsemu.Options{Region: region})
	cloud.AddGroup(awsemu.GroupSpec{Name: instanceType, Types: []string{instanceType}, Min: 1, Max: 1})
	node, err := kubelet.AWSMachines(cloud)[0].Node(sameMachines)
	if err != nil {
		return Offer{}, err
	}
	price := book.PoolPrice(pricing.Machine{Shape: catalogue.Shape(machine), Market: pricing.OnDemand})
	return Offer{Type: instanceType, PerHour: price.PerHour, Allocatable: node.Status.Allocatable}, nil
}
