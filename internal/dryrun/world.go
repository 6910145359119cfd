package dryrun

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// NoLimit is the maximum of a group whose own is not known.
const NoLimit = 100_000

// World is all that the autoscaler acts on. Copies share what it points to, so none of that is changed in place.
type World struct {
	Core coreconfig.AutoscalingOptions
	// Provider lacks a manager, which each run makes for itself.
	Provider cloudprovider.Options
	Groups   []manager.Group
	// Findings are those of no group.
	Findings []finding.Finding
	// Objects is nil if no cluster was read.
	Objects objects.Set
}

// Copy takes the groups and the prices that a provider has read from its cloud.
func Copy(core coreconfig.AutoscalingOptions, provider *cloudprovider.Provider) World {
	w, snapshot := World{Core: core, Provider: provider.Options()}, provider.Snapshot()
	w.Provider.Manager, w.Provider.Stop = nil, nil
	placed := map[finding.Finding]bool{}
	for _, view := range snapshot.Groups() {
		group := view.Group
		group.Untidy = false
		group.Instances = slices.DeleteFunc(slices.Clone(view.Instances), func(i manager.Instance) bool { return i.Placeholder })
		// A run builds the template again, and real nodes may settle what is wrong with it.
		group.Findings = slices.DeleteFunc(slices.Clone(view.Findings), func(f finding.Finding) bool {
			placed[f] = true
			return slices.Contains(view.Template.Findings, f)
		})
		w.Groups = append(w.Groups, group)
	}
	w.Findings = slices.DeleteFunc(slices.Clone(snapshot.Findings()), func(f finding.Finding) bool { return placed[f] })
	return w
}

// WithOnlyNodes leaves out the machines that have no Node, so that the core awaits none. Each group keeps its room
// to grow.
func (w World) WithOnlyNodes() World {
	registered := map[string]bool{}
	for _, node := range w.Objects.Nodes() {
		registered[manager.Key(node.Spec.ProviderID)] = true
	}
	w.Groups = slices.Clone(w.Groups)
	for i := range w.Groups {
		g := &w.Groups[i]
		room := max(g.Max-Size(*g), 0)
		g.Instances = slices.DeleteFunc(slices.Clone(g.Instances), func(i manager.Instance) bool { return !registered[manager.Key(i.ProviderID)] })
		g.Unfilled, g.Failure = 0, nil
		g.Max = Size(*g) + room
		g.Min = min(g.Min, g.Max)
	}
	return w
}

// Size counts a group's machines, those to come included and those that are leaving not.
func Size(g manager.Group) int {
	size := g.Unfilled
	for _, instance := range g.Instances {
		if instance.State != manager.Deleting {
			size++
		}
	}
	return size
}

// poolLabels are those by which the common provisioners name a node's group.
var poolLabels = [...]string{
	"karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup",
	"spotinst.io/ocean-vng-id", "cloud.google.com/gke-nodepool", "cce.cloud.com/cce-nodepool",
}

// GroupsOfNodes stands in for a cloud that is not asked. It makes a group without limits for each kind of node in
// each zone, whose template is then one of its nodes.
func GroupsOfNodes(nodes []*apiv1.Node) []manager.Group {
	var groups []manager.Group
	places, spellings := map[string]int{}, map[string]int{}
	for _, node := range slices.SortedFunc(slices.Values(nodes), func(a, b *apiv1.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		machine := cost.MachineOf(node)
		_, controls := node.Labels["node-role.kubernetes.io/control-plane"]
		if controls || machine.Shape.Type == "" || node.Spec.ProviderID == "" || node.Labels["eks.amazonaws.com/compute-type"] == "fargate" {
			continue
		}
		pool := pricing.Pool{Type: machine.Shape.Type, Zone: machine.Zone, Market: cmp.Or(machine.Market, pricing.OnDemand)}
		var name string
		for _, label := range poolLabels {
			name = cmp.Or(name, node.Labels[label])
		}
		id := strings.Join(slices.DeleteFunc([]string{name, pool.Type, string(pool.Market), pool.Zone}, func(s string) bool { return s == "" }), "/")
		key := fmt.Sprint(id, machine.Windows, lastingTaints(node))
		if _, found := places[key]; !found {
			if spellings[id]++; spellings[id] > 1 {
				id += fmt.Sprint("#", spellings[id])
			}
			purchase := &pricing.Purchase{Types: []pricing.Shape{machine.Shape}, Zones: []string{pool.Zone}, Windows: machine.Windows}
			if pool.Market == pricing.Spot {
				purchase.SpotPercent = 100
			}
			places[key], groups = len(groups), append(groups, manager.Group{ID: id, Max: NoLimit, Purchase: purchase})
		}
		g := &groups[places[key]]
		g.Instances = append(g.Instances, manager.Instance{ProviderID: node.Spec.ProviderID, State: manager.Running, Pool: pool})
	}
	return groups
}

func lastingTaints(node *apiv1.Node) []string {
	var taints []string
	for _, taint := range node.Spec.Taints {
		passing := strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasPrefix(taint.Key, "karpenter.sh/") || taint.Key == "ToBeDeletedByClusterAutoscaler"
		if taint.Effect != apiv1.TaintEffectPreferNoSchedule && !passing {
			taints = append(taints, taint.ToString())
		}
	}
	slices.Sort(taints)
	return taints
}
