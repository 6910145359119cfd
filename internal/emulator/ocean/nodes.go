package oceanemu

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

const registerAfter = time.Minute

type node struct {
	awsemu.Instance
	cluster string
	// old nodes have been registered and listed for ever.
	old, neverJoins bool
	// listedAt and unlistedAt bound its stay in the node list, before any lag. The second is zero while it runs.
	listedAt, unlistedAt time.Time
}

func (n *node) running() bool { return n.TerminatingAt.IsZero() }

// Instances returns the instances of the given launch specs, or of all, that have not ended, in order of launch.
// Group is the launch spec's ID, and Counted is true until termination begins.
func (e *Emulator) Instances(specs ...string) []awsemu.Instance {
	return slices.DeleteFunc(e.AllInstances(specs...), func(i awsemu.Instance) bool { return !i.EndedAt.IsZero() })
}

// AllInstances returns every instance that the given launch specs, or all, ever launched.
func (e *Emulator) AllInstances(specs ...string) (instances []awsemu.Instance) {
	defer e.lock()()
	for _, n := range e.nodes {
		if len(specs) == 0 || slices.Contains(specs, n.Group) {
			instances = append(instances, n.Instance)
		}
	}
	return instances
}

// Size counts a launch spec's instances that are not being terminated.
func (e *Emulator) Size(spec string) int {
	defer e.lock()()
	return len(e.live("", spec))
}

// Target is a cluster's capacity.target.
func (e *Emulator) Target(cluster string) int {
	defer e.lock()()
	return *must(e.cluster(cluster), cluster).Capacity.Target
}

// live returns the running nodes of a cluster, or of a launch spec.
func (e *Emulator) live(cluster, spec string) (live []*node) {
	for _, n := range e.nodes {
		if n.running() && (n.cluster == cluster || spec != "" && n.Group == spec) {
			live = append(live, n)
		}
	}
	return live
}

func (e *Emulator) node(id string) *node {
	return find(e.nodes, func(n *node) bool { return n.ID == id || n.ProviderID == id })
}

// grow launches up to n nodes, as capacity allows, and raises the target for them.
func (e *Emulator) grow(s *launchSpec, n int) (launched []*node) {
	for range n {
		fresh := e.launch(s)
		if fresh == nil {
			break
		}
		launched = append(launched, fresh)
	}
	*e.cluster(*s.OceanID).Capacity.Target += len(launched)
	return launched
}

// launch takes the types and subnets in turn. It returns nil when there is no capacity.
func (e *Emulator) launch(s *launchSpec) *node {
	c, aws := e.cluster(*s.OceanID), e.options.AWS
	market, ok := e.market(s)
	if !ok {
		return nil
	}
	base, turn := c.Compute.LaunchSpecification, len(e.nodes)
	subnets := firstList(s.SubnetIDs, c.Compute.SubnetIDs)
	zone := aws.SubnetZone(subnets[turn%len(subnets)])
	userData, _ := base64.StdEncoding.DecodeString(value(cmp.Or(s.UserData, base.UserData)))
	n := &node{cluster: *c.ID, neverJoins: s.neverJoins, listedAt: time.Now(), Instance: awsemu.Instance{
		ID: e.newID("i-f"), Group: *s.ID, Zone: zone, ZoneID: awsemu.ZoneID(zone), Market: market, Weight: 1,
		State: astypes.LifecycleStateInService, LaunchedAt: time.Now(), InServiceAt: time.Now(), UserData: string(userData),
	}}
	n.ProviderID = "aws:///" + zone + "/" + n.ID

	images := []string{value(cmp.Or(s.ImageID, base.ImageID))}
	if len(s.Images) > 0 {
		images = nil
	}
	for _, image := range s.Images {
		images = append(images, *image.ImageId)
	}
	types := e.specTypes(s)
	for i := range types {
		machine, _ := catalogue.Builtin().Lookup(types[(turn+i)%len(types)])
		for _, id := range images {
			if image, _ := aws.Image(id); machine.Name != "" && strings.HasPrefix(string(image.Architecture), "arm64") == (machine.Arch == "arm64") {
				n.Type, n.Arch, n.CPUs, n.ImageID, n.ImageName = machine.Name, machine.Arch, machine.CPUs, id, value(image.Name)
				n.Disks = map[string]int64{}
				for _, m := range image.BlockDeviceMappings {
					n.Disks[*m.DeviceName] = int64(value(value(m.Ebs).VolumeSize))
				}
				e.resize(n, s, value(image.RootDeviceName))
				e.nodes = append(e.nodes, n)
				return n
			}
		}
	}
	return nil
}

func (e *Emulator) resize(n *node, s *launchSpec, root string) {
	base := e.cluster(*s.OceanID).Compute.LaunchSpecification
	for _, m := range s.BlockDeviceMappings {
		ebs := value(m.EBS)
		dynamic := value(ebs.DynamicVolumeSize)
		n.Disks[*m.DeviceName] = int64(ptr.Deref(ebs.VolumeSize, value(dynamic.BaseSize)+value(dynamic.SizePerResourceUnit)*int(n.CPUs)))
	}
	if len(s.BlockDeviceMappings) > 0 {
		return
	}
	if size := cmp.Or(s.RootVolumeSize, base.RootVolumeSize); size != nil {
		n.Disks[root] = int64(*size)
		return
	}
	for _, m := range base.BlockDeviceMappings {
		n.Disks[*m.DeviceName] = int64(value(value(m.EBS).VolumeSize))
	}
}

func firstList(own, inherited []string) []string {
	if len(own) > 0 {
		return own
	}
	return inherited
}

// market keeps the share of spot nodes at or below the percentage, and takes one machine of stock.
func (e *Emulator) market(s *launchSpec) (awsemu.Market, bool) {
	strategy := e.cluster(*s.OceanID).Strategy
	percent := ptr.Deref(value(s.Strategy).SpotPercentage, int(ptr.Deref(strategy.SpotPercentage, 100)))
	live := e.live("", *s.ID)
	size := len(live)
	spots := len(slices.DeleteFunc(live, func(n *node) bool { return n.Market != awsemu.Spot }))
	if 100*(spots+1) <= percent*(size+1) {
		if e.faults.take(awsemu.Spot) {
			return awsemu.Spot, true
		}
		if !ptr.Deref(strategy.FallbackToOnDemand, true) {
			return "", false
		}
	}
	return awsemu.OnDemand, e.faults.take(awsemu.OnDemand)
}

func (e *Emulator) terminate(n *node, cause awsemu.Cause, decrement bool) {
	n.State, n.Cause, n.TerminatingAt, n.unlistedAt = astypes.LifecycleStateTerminating, cause, time.Now(), time.Now()
	if decrement {
		*e.cluster(n.cluster).Capacity.Target--
	}
}

// replace is Ocean's recovery. Without capacity, it gives the node up.
func (e *Emulator) replace(n *node, cause awsemu.Cause) {
	e.terminate(n, cause, true)
	if s := e.spec(n.Group); s != nil {
		e.grow(s, 1)
	}
}

// listed returns a cluster's nodes as the node list shows them.
func (e *Emulator) listed(cluster string) (nodes []*node) {
	at := time.Now().Add(-e.faults.lag)
	for _, n := range e.nodes {
		if n.cluster == cluster && (n.old || !n.listedAt.After(at)) && (n.unlistedAt.IsZero() || n.unlistedAt.After(at)) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}
