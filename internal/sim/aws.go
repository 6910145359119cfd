package sim

import (
	"cmp"
	"net/http"
	"slices"
	"sync"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	awsprice "github.com/plimsoll-autoscaler/plimsoll/pricing/aws"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// DiscoveryTag selects the Auto Scaling groups when the flags select none.
const DiscoveryTag = "k8s.io/cluster-autoscaler/enabled"

var awsCloud = Cloud{
	Zones: []string{"us-east-1a", "us-east-1b", "us-east-1c", "us-east-1d", "us-east-1e", "us-east-1f"},
	Types: func() (names []string) {
		for _, shape := range builtInShapes() {
			names = append(names, shape.Type)
		}
		return names
	},
	New: func(options AccountOptions) Account {
		return newAWSAccount(awsemu.New(awsemu.Options{Region: "us-east-1", Seed: options.Seed}), nil)
	},
}

var builtInShapes = sync.OnceValue(func() (shapes []pricing.Shape) {
	for _, machine := range catalogue.Builtin().All() {
		shapes = append(shapes, catalogue.Shape(machine))
	}
	return shapes
})

// awsAccount is an AWS account, and perhaps a Spot account that launches in it.
type awsAccount struct {
	cloud *awsemu.Emulator
	ocean *oceanemu.Emulator
	book  func() *pricing.Book
}

func newAWSAccount(cloud *awsemu.Emulator, ocean *oceanemu.Emulator) *awsAccount {
	return &awsAccount{cloud: cloud, ocean: ocean, book: sync.OnceValue(func() *pricing.Book {
		book, err := awsprice.BuiltIn(cloud.Region(), builtInShapes())
		if err != nil {
			panic(err) // The tables are compiled in.
		}
		return book
	})}
}

// AddGroup adds an EKS managed node group or a launch spec.
func (a *awsAccount) AddGroup(g ScenarioGroup) {
	if g.Ocean {
		if a.ocean == nil {
			a.ocean = oceanemu.New(oceanemu.Options{AWS: a.cloud})
		}
		a.ocean.AddSpec(oceanemu.Spec{
			ID: g.Name, Types: g.Types, Zones: g.Zones, Min: g.Min, Max: g.Max, Size: g.Size, OnDemand: !g.Spot, Labels: g.Labels, Taints: g.Taints,
		})
		return
	}
	a.cloud.AddManagedGroup(awsemu.GroupSpec{
		Name: g.Name, Types: g.Types, Zones: g.Zones, Min: g.Min, Max: g.Max, Desired: g.Size, Spot: g.Spot, Labels: g.Labels, Taints: g.Taints,
		Edit: func(group *astypes.AutoScalingGroup) {
			// EKS points its groups at a numbered version.
			group.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.Version = new("1")
		},
	})
}

func (a *awsAccount) Instances() []Instance {
	if a.ocean == nil {
		return fromAWS(a.cloud.Instances())
	}
	return append(fromAWS(a.cloud.Instances()), fromAWS(a.ocean.Instances())...)
}

func (a *awsAccount) AllInstances() []Instance {
	all := fromAWS(a.cloud.AllInstances())
	if a.ocean != nil {
		all = append(all, fromAWS(a.ocean.AllInstances())...)
		slices.SortStableFunc(all, func(a, b Instance) int { return a.LaunchedAt.Compare(b.LaunchedAt) })
	}
	return all
}

func fromAWS(instances []awsemu.Instance) []Instance {
	neutral := make([]Instance, len(instances))
	for n := range instances {
		i := &instances[n]
		neutral[n] = Instance{
			ID: i.ID, ProviderID: i.ProviderID, Group: i.Group, Type: i.Type, Zone: i.Zone, Market: i.Market,
			LaunchedAt: i.LaunchedAt, TerminatingAt: i.TerminatingAt, EndedAt: i.EndedAt, Cause: i.Cause, Parked: i.Warm(),
		}
	}
	return neutral
}

func (a *awsAccount) Machine(instance Instance) kubelet.Machine {
	if inGroup, found := a.cloud.Instance(instance.ID); found {
		return kubelet.FromAWS(a.cloud, inGroup)
	}
	all := a.ocean.AllInstances()
	return kubelet.FromOcean(a.cloud, all[slices.IndexFunc(all, func(i awsemu.Instance) bool { return i.ID == instance.ID })])
}

// PerHour is the price in the built-in table.
func (a *awsAccount) PerHour(instance Instance) float64 {
	machine, _ := catalogue.Builtin().Lookup(instance.Type)
	return a.book().PoolPrice(pricing.Machine{Shape: catalogue.Shape(machine), Zone: instance.Zone, Market: pricing.Market(instance.Market)}).PerHour
}

// Reach gives DiscoveryTag to the groups that exist by now. Only Wire leads to the emulators.
func (a *awsAccount) Reach(_, _ string) (flags, env []string, err error) {
	for _, group := range a.cloud.Groups() {
		a.cloud.SetTags(group.Name, map[string]string{DiscoveryTag: "true"})
	}
	flags = []string{"--node-group-auto-discovery=asg:tag=" + DiscoveryTag}
	if a.ocean != nil {
		flags = append(flags, "--node-group-auto-discovery=ocean:cluster="+a.ocean.Cluster())
	}
	return flags, nil, nil
}

// Wire keeps the options' own configuration and transport, if they have any.
func (a *awsAccount) Wire(options *wiring.Options, via func(http.RoundTripper) http.RoundTripper) {
	config := *cmp.Or(options.AWSConfig, new(a.cloud.Config()))
	config.HTTPClient = transport(via(transport(config.HTTPClient.Do)).RoundTrip)
	options.AWSConfig = &config
	if a.ocean != nil {
		options.Ocean = ocean.ClientOptions{
			URL:       oceanemu.URL,
			Transport: via(cmp.Or[http.RoundTripper](options.Ocean.Transport, a.ocean)),
			Credentials: func() (ocean.Credentials, error) {
				return ocean.Credentials{Token: oceanemu.Token, Account: oceanemu.Account}, nil
			},
		}
	}
}

// transport is both an http.RoundTripper and the AWS SDK's kind of client.
type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) { return t(request) }
func (t transport) Do(request *http.Request) (*http.Response, error)        { return t(request) }
