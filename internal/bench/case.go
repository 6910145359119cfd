package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/packing"
)

// Phase is one of the two states in which a Case settles.
type Phase int

// The phases, in order.
const (
	Peak Phase = iota
	Trough
)

var phases = []Phase{Peak, Trough}

func (p Phase) String() string { return [...]string{"peak", "trough"}[p] }

const (
	// groupLimit is more nodes than any case can use.
	groupLimit = 400
	// boundSteps is enough for the relaxation to reach its optimum.
	boundSteps = 2e9
)

// Size is what a pod requests.
type Size struct{ MilliCPU, MiB int64 }

// agent is the DaemonSet's pod.
var agent = Size{MilliCPU: 150, MiB: 256}

func (s Size) cpu() string    { return fmt.Sprintf("%dm", s.MilliCPU) }
func (s Size) memory() string { return fmt.Sprintf("%dMi", s.MiB) }

func (s Size) requests() apiv1.ResourceList {
	return apiv1.ResourceList{apiv1.ResourceCPU: resource.MustParse(s.cpu()), apiv1.ResourceMemory: resource.MustParse(s.memory())}
}

// vector is the size as the packing package takes it: CPU, memory and pods.
func (s Size) vector() []int64 { return []int64{s.MilliCPU, s.MiB, 1} }

// Deployment is a set of equal pods.
type Deployment struct {
	Name string
	Size
	// Replicas is indexed by Phase.
	Replicas [2]int
}

// Case is a workload and the types on offer for it.
type Case struct {
	Seed        uint64
	Offers      []Offer
	Deployments []Deployment
}

// NewCase draws 20 to 24 types, and Deployments with 100 to 360 pods at their peak.
func NewCase(seed uint64) (*Case, error) {
	random := rand.New(rand.NewPCG(seed, 1))
	c := &Case{Seed: seed}
	for _, name := range drawTypes(random) {
		offer, err := newOffer(name)
		if err != nil {
			return nil, err
		}
		c.Offers = append(c.Offers, offer)
	}
	c.Deployments = make([]Deployment, between(random, 6, 16))
	// Each has a pod. The others go by weight, so that a few Deployments have most of them.
	var tickets []int
	for i := range c.Deployments {
		c.Deployments[i] = Deployment{Name: fmt.Sprintf("app-%d", i), Size: drawSize(random), Replicas: [2]int{Peak: 1}}
		tickets = append(tickets, slices.Repeat([]int{i}, pick(random, 1, 2, 3, 5, 8))...)
	}
	for range between(random, 100, 360) - len(c.Deployments) {
		c.Deployments[pick(random, tickets...)].Replicas[Peak]++
	}
	for i := range c.Deployments {
		replicas := &c.Deployments[i].Replicas
		replicas[Trough] = int(math.Ceil(float64(replicas[Peak]*between(random, 15, 75)) / 100))
	}
	return c, nil
}

func between(random *rand.Rand, low, high int) int { return low + random.IntN(high-low+1) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// drawTypes has each ratio of memory to CPU in four sizes, so that every pod fits, and then others at random.
func drawTypes(random *rand.Rand) []string {
	classes, sizes := []string{"c", "m", "r"}, []string{"large", "xlarge", "2xlarge", "4xlarge", "8xlarge"}
	name := func(class, size string) string {
		// That family has no 8xlarge.
		return strings.Replace(class+pick(random, "5", "5a", "6a", "6i", "7i")+"."+size, "c5.8x", "c5.9x", 1)
	}
	var types []string
	for _, class := range classes {
		for _, size := range sizes[:4] {
			types = append(types, name(class, size))
		}
	}
	for count := between(random, 20, 24); len(types) < count; {
		if extra := name(pick(random, classes...), pick(random, sizes...)); !slices.Contains(types, extra) {
			types = append(types, extra)
		}
	}
	slices.Sort(types)
	return types
}

// drawSize gives a pod 0.1 to 4 CPUs, and 0.5 to 16 GiB for each of them, up to 32 GiB.
func drawSize(random *rand.Rand) Size {
	milliCPU := pick[int64](random, 100, 200, 250, 250, 300, 500, 500, 500, 750, 1000, 1000, 1500, 2000, 3000, 4000)
	perCPU := pick[int64](random, 512, 1024, 1024, 2048, 2048, 3072, 4096, 4096, 6144, 8192, 16384)
	return Size{MilliCPU: milliCPU, MiB: min((milliCPU*perCPU/1000+63)/64*64, 32<<10)}
}

// Pods is the number of pods in a phase, without the DaemonSet's.
func (c *Case) Pods(phase Phase) (count int) {
	for _, d := range c.Deployments {
		count += d.Replicas[phase]
	}
	return count
}

// Bound is an hourly price below which the pods of a phase cannot be packed.
func (c *Case) Bound(phase Phase) float64 { return c.problem(phase).LowerBound(boundSteps).Cost }

func (c *Case) problem(phase Phase) (problem packing.Problem) {
	for _, d := range c.Deployments {
		problem.Classes = append(problem.Classes, packing.Class{Size: d.vector(), Count: d.Replicas[phase]})
	}
	for _, offer := range c.Offers {
		room := offer.Allocatable
		problem.Kinds = append(problem.Kinds, packing.Kind{Price: offer.PerHour, Capacity: []int64{
			room.Cpu().MilliValue() - agent.MilliCPU, room.Memory().Value()>>20 - agent.MiB, room.Pods().Value() - 1,
		}})
	}
	return problem
}

// addGroups gives each type an empty group of its name, and returns how their kubelets behave.
func (c *Case) addGroups(cloud *awsemu.Emulator, spec awsemu.GroupSpec) map[string]kubelet.Quirks {
	for _, offer := range c.Offers {
		spec.Name, spec.Types, spec.Max = offer.Type, []string{offer.Type}, groupLimit
		cloud.AddGroup(spec)
	}
	return c.quirks()
}

func (c *Case) quirks() map[string]kubelet.Quirks {
	quirks := map[string]kubelet.Quirks{}
	for _, offer := range c.Offers {
		quirks[offer.Type] = sameMachines
	}
	return quirks
}
