package sim_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	apiv1 "k8s.io/api/core/v1"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// menu is what a world is drawn from.
type menu struct {
	// zones has three.
	zones []string
	// types lists, by vCPUs, at least two types that can share a group.
	types map[int][]string
}

var awsMenu = menu{
	[]string{"us-east-1a", "us-east-1b", "us-east-1c"},
	map[int][]string{2: {"m5.large", "m5a.large", "m6i.large"}, 4: {"m5.xlarge", "m5a.xlarge", "c5.xlarge"}},
}

const groupLabel = "group"

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) seconds(least, most int) time.Duration {
	return time.Duration(least+d.IntN(most-least+1)) * time.Second
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// world is all that a seed fixes before the storm.
type world struct {
	menu
	seed      uint64
	dice      dice
	groups    []*chaosGroup
	workloads []sim.Workload
	flags     []string

	// granted lists the IAM actions beyond upstream's.
	granted                []string
	quirks                 awsemu.Quirks
	timing                 awsemu.Timing
	lag, latency, bootTime time.Duration
}

type chaosGroup struct {
	name         string
	types, zones []string
	cpus         int
	// weight is a machine's units. With unevenWeights it is the first type's, and the group must be left alone.
	weight        int
	unevenWeights bool
	// least and most are the autoscaler's limits, in machines. The group's own are wider by headroom.
	least, most, headroom, initial int
	spotPercent                    int
	noRebalance                    bool
	quirks                         kubelet.Quirks
	// ownerProtects makes the owner protect the first instance, which is then protectedID.
	ownerProtects bool
	protectedID   string
}

func newWorld(seed uint64, m menu) *world {
	d := dice{rand.New(rand.NewPCG(seed, 1))}
	w := &world{
		menu: m, seed: seed, dice: d,
		quirks: awsemu.Quirks{RepeatDecrements: d.oneIn(2), AtomicBatches: d.oneIn(2), NoBatches: d.oneIn(6), ShortPages: pick(d, 0, 0, 0, 2)},
		timing: awsemu.Timing{
			React: d.seconds(1, 5), Pending: d.seconds(5, 20), Terminating: d.seconds(10, 45),
			Retry: d.seconds(10, 60), Rebalance: d.seconds(30, 120),
		},
		lag:      pick(d, 0, 0, d.seconds(1, 10), d.seconds(10, 55)),
		latency:  pick(d, 0, 200*time.Millisecond, 2*time.Second),
		bootTime: d.seconds(30, 90),
	}
	// The backend assumes that reads show a machine before it becomes a node. Where they do not, no lowering of
	// desired capacity is safe, as the unseen node can be neither counted nor protected.
	w.bootTime = max(w.bootTime, w.lag+w.latency+10*time.Second)
	if d.oneIn(2) {
		w.granted = append(w.granted, "autoscaling:LaunchInstances", "ec2:CreateFleet")
	}
	if d.oneIn(2) {
		w.granted = append(w.granted, "autoscaling:SetInstanceProtection", "autoscaling:CreateOrUpdateTags", "autoscaling:DeleteTags")
	}
	// The core's waits are shortened, so that a few minutes hold many rounds of growing and shrinking.
	w.flags = []string{
		"--write-status-configmap=false", "--scan-interval=15s", "--max-node-provision-time=4m",
		"--scale-down-unneeded-time=45s", "--scale-down-delay-after-add=45s", "--scale-down-delay-after-failure=45s",
		"--unremovable-node-recheck-timeout=45s", "--initial-node-group-backoff-duration=1m", "--max-node-group-backoff-duration=4m",
		"--expander=" + pick(d, "price", "price", "least-waste"),
		"--node-deletion-batcher-interval=" + pick(d, "0s", "3s"),
		"--max-drain-parallelism=" + pick(d, "1", "3"),
		"--balance-similar-node-groups=" + pick(d, "true", "false"),
	}
	if seed%3 == 0 {
		w.flags = append(w.flags, "--consolidation")
	}
	named := d.oneIn(2)
	for n := range 2 + d.IntN(3) {
		g := w.newGroup(n)
		if named {
			g.headroom = 2
			w.flags = append(w.flags, fmt.Sprintf("--nodes=%d:%d:%s", g.least, g.most, g.name))
		}
		w.groups = append(w.groups, g)
	}
	for n := range 2 + d.IntN(3) {
		w.workloads = append(w.workloads, w.newWorkload(n))
	}
	if d.oneIn(2) {
		w.workloads = append(w.workloads, sim.Workload{Name: "agent", Kind: sim.DaemonSet, CPU: "100m"})
	}
	return w
}

func (w *world) newGroup(n int) *chaosGroup {
	d := w.dice
	g := &chaosGroup{
		name: fmt.Sprint("g", n), cpus: pick(d, 2, 2, 4), weight: pick(d, 1, 1, 2),
		zones: pick(d, w.zones[:1], w.zones[1:2], w.zones[:2], w.zones),
		least: pick(d, 0, 0, 1), most: 3 + d.IntN(6), spotPercent: pick(d, 0, 0, 0, 50, 100),
		noRebalance: d.oneIn(3), ownerProtects: d.oneIn(8),
	}
	g.initial = max(g.least, d.IntN(4))
	g.types = pick(d, w.types[g.cpus][:1], w.types[g.cpus][1:2], w.types[g.cpus])
	// The first group is always sound.
	switch odd := d.IntN(20); {
	case n == 0:
	case odd == 0:
		g.types, g.weight, g.unevenWeights = w.types[g.cpus], 2, true
	case odd == 1:
		g.quirks.NeverJoins, g.least, g.initial = true, 0, 0
	case odd == 2:
		g.quirks.ProviderIDZone = "use1-az9"
	}
	return g
}

func (w *world) newWorkload(n int) sim.Workload {
	d := w.dice
	workload := sim.Workload{Name: fmt.Sprint("w", n), Replicas: d.IntN(4), CPU: pick(d, "300m", "700m", "1500m", "1500m", "3"), Memory: "500Mi"}
	switch d.IntN(10) {
	case 0, 1, 2:
		workload.NodeSelector = map[string]string{groupLabel: pick(d, w.groups...).name}
	case 3:
		workload.NodeSelector = map[string]string{apiv1.LabelTopologyZone: pick(d, w.zones[:2]...)}
	case 4:
		workload.Kind, workload.VolumeZone = sim.StatefulSet, pick(d, w.zones[:2]...)
	case 5:
		workload.Kind, workload.RunTime = sim.Job, d.seconds(30, 240)
	case 6:
		workload.OnePerNode = true
	}
	if d.oneIn(4) {
		workload.MaxUnavailable = new(int32(1))
	}
	return workload
}

// withoutASGOddities leaves what every cloud has.
func (w *world) withoutASGOddities() *world {
	w.flags = slices.DeleteFunc(w.flags, func(flag string) bool { return strings.HasPrefix(flag, "--nodes=") })
	for _, g := range w.groups {
		g.unevenWeights, g.ownerProtects, g.noRebalance, g.weight, g.headroom = false, false, true, 1, 0
	}
	return w
}

// build makes an AWS account in which the given groups are Auto Scaling groups.
func (w *world) build(groups []*chaosGroup) *awsemu.Emulator {
	cloud := awsemu.New(awsemu.Options{Timing: w.timing, Quirks: w.quirks})
	cloud.AllowOnly(append(awsemu.UpstreamActions(), w.granted...)...)
	for _, g := range groups {
		cloud.AddGroup(g.spec())
		if g.noRebalance {
			cloud.Suspend(g.name, "AZRebalance")
		}
		if g.ownerProtects && g.initial > 0 {
			g.protectedID = cloud.Instances(g.name)[0].ID
			cloud.Protect(g.protectedID, true)
		}
	}
	return cloud
}

func (g *chaosGroup) spec() awsemu.GroupSpec {
	spec := awsemu.GroupSpec{
		Name: g.name, Types: g.types, Zones: g.zones, Spot: g.spotPercent == 100, Labels: map[string]string{groupLabel: g.name},
		Min: max(g.least-g.headroom, 0) * g.weight, Max: (g.most + g.headroom) * g.weight, Desired: g.initial * g.weight,
	}
	if g.weight > 1 || g.spotPercent == 50 {
		spec.Weights = slices.Repeat([]int{g.weight}, len(g.types))
	}
	if g.unevenWeights {
		spec.Weights[1] = 1
	}
	if g.spotPercent == 50 {
		spec.Edit = func(group *astypes.AutoScalingGroup) {
			group.MixedInstancesPolicy.InstancesDistribution.OnDemandPercentageAboveBaseCapacity = new(int32(50))
		}
	}
	return spec
}

func (w *world) options() sim.Options {
	quirks := map[string]kubelet.Quirks{}
	for _, g := range w.groups {
		quirks[g.name] = g.quirks
	}
	return sim.Options{Flags: w.flags, BootTime: w.bootTime, Quirks: quirks, Seed: w.seed}
}

func (w *world) group(name string) *chaosGroup {
	return w.groups[slices.IndexFunc(w.groups, func(g *chaosGroup) bool { return g.name == name })]
}

// describe gives the head of a trace. Its lines start with a space, and so sort before the timed ones.
func (w *world) describe() []string {
	lines := []string{
		fmt.Sprintf(" role: upstream's and %v; lag %s; latency %s; boot %s", w.granted, w.lag, w.latency, w.bootTime),
		fmt.Sprintf(" cloud: %+v %+v", w.quirks, w.timing),
		fmt.Sprintf(" flags: %v", w.flags),
	}
	for _, g := range w.groups {
		lines = append(lines, fmt.Sprintf(" group: %+v", *g))
	}
	for _, load := range w.workloads {
		lines = append(lines, fmt.Sprintf(" workload: %s %s, %d x %s CPU, selects %v, volumes in %q, one per node %t, budget %t",
			load.Name, load.Kind, load.Replicas, load.CPU, load.NodeSelector, load.VolumeZone, load.OnePerNode, load.MaxUnavailable != nil))
	}
	return lines
}
