package savings

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// mostModels is the number of kinds of group for which other types are tried.
const mostModels = 3

// plainType matches EC2's general, compute and memory types whose CPUs are always there in full, up to the size at
// which one node's loss matters too much to suggest it.
var plainType = regexp.MustCompile(`^[cmr]\d[a-z]*\.(large|xlarge|[248]xlarge)$`)

// candidate is a group that could be added.
type candidate struct {
	manager.Group
	Addition
}

// candidates copies the groups that cost most, each with other machine types of its architecture and in its market.
// Of the types of one size it takes the cheapest.
func candidates(w dryrun.World, run *dryrun.Run) []candidate {
	spend, zones := map[string]float64{}, map[string]bool{}
	for _, node := range w.Objects.Nodes() {
		if view, instance := run.Provider.Snapshot().Lookup(node.Spec.ProviderID); view != nil {
			spend[view.ID] += run.Provider.Cost().Saving(node)
			zones[instance.Pool.Zone] = true
		}
	}
	type kind struct {
		model *manager.View
		spend float64
	}
	var kinds []*kind
	byKey, have := map[string]*kind{}, map[string]bool{}
	views := slices.Clone(run.Provider.Snapshot().Groups())
	slices.SortStableFunc(views, func(a, b *manager.View) int { return cmp.Compare(spend[b.ID], spend[a.ID]) })
	keyOf := func(view *manager.View) string {
		node := run.Template(view.ID).Node()
		return fmt.Sprint(node.Labels[apiv1.LabelArchStable], view.Purchase.SpotPercent, node.Spec.Taints)
	}
	for _, view := range views {
		template, p := run.Template(view.ID), view.Purchase
		if template == nil || p == nil || len(p.Types) == 0 || p.Windows || p.CapacityBlock || cost.Accelerators(template.Node().Status.Capacity) > 0 {
			continue
		}
		key := keyOf(view)
		// A group that was made of nodes may lack zones.
		have[key+p.Types[0].Type] = have[key+p.Types[0].Type] || len(p.Types) == 1 && view.Spec != nil && view.Target < view.MaxSize()
		if byKey[key] == nil {
			byKey[key] = &kind{model: view}
			kinds = append(kinds, byKey[key])
		}
		byKey[key].spend += spend[view.ID]
	}
	slices.SortStableFunc(kinds, func(a, b *kind) int { return cmp.Compare(b.spend, a.spend) })

	var all []candidate
	for _, k := range kinds[:min(len(kinds), mostModels)] {
		node := run.Template(k.model.ID).Node()
		for _, machine := range cheapestOfEachSize(w.Provider.Book, node.Labels[apiv1.LabelArchStable]) {
			if k.spend > 0 && !have[keyOf(k.model)+machine.Name] {
				all = append(all, copyWith(k.model, node, machine, slices.Sorted(maps.Keys(zones))))
			}
		}
	}
	return all
}

func cheapestOfEachSize(book *pricing.Book, arch string) []templates.Machine {
	listed := map[string]bool{}
	for _, key := range book.Keys() {
		listed[key.Type] = true
	}
	price := func(m templates.Machine) float64 {
		return book.PoolPrice(pricing.Machine{Shape: catalogue.Shape(m)}).PerHour
	}
	machines := slices.DeleteFunc(catalogue.Builtin().All(), func(m templates.Machine) bool {
		return m.Arch != arch || !m.Nitro || !listed[m.Name] || !plainType.MatchString(m.Name)
	})
	slices.SortStableFunc(machines, func(a, b templates.Machine) int {
		// At one price, the later generation wins.
		return cmp.Or(cmp.Compare(a.CPUs, b.CPUs), cmp.Compare(a.MemoryMiB, b.MemoryMiB), cmp.Compare(price(a), price(b)), cmp.Compare(b.Name, a.Name))
	})
	return slices.CompactFunc(machines, func(a, b templates.Machine) bool { return a.CPUs == b.CPUs && a.MemoryMiB == b.MemoryMiB })
}

// copyWith describes a group like the model, whose node is given, but for its machine type and zones.
func copyWith(model *manager.View, node *apiv1.Node, machine templates.Machine, zones []string) candidate {
	launch := templates.Candidate{
		Image: templates.Image{Family: userdata.AL2023},
		Disks: map[string]int64{"/dev/xvda": node.Status.Capacity.StorageEphemeral().Value()>>30 + 1},
	}
	spec := &templates.Spec{
		Group: "new " + machine.Name + " like " + model.ID, Region: node.Labels[apiv1.LabelTopologyRegion],
		Labels: maps.Clone(node.Labels), Managed: &templates.Managed{Taints: node.Spec.Taints, CapsPods: true},
	}
	maps.DeleteFunc(spec.Labels, func(key, _ string) bool {
		return key == apiv1.LabelHostname || strings.Contains(key, "/instance-") || strings.Contains(key, "/zone")
	})
	if model.Spec != nil && len(model.Spec.Candidates) > 0 {
		launch = model.Spec.Candidates[0]
		launch.CPUs, launch.EFAs, launch.Boot.MaxPods, launch.Boot.LocalStorage = 0, 0, 0, ""
		if discount, found := model.Spec.Tags[pricing.DiscountTag]; found {
			spec.Tags = map[string]string{pricing.DiscountTag: discount}
		}
	}
	launch.Machine = machine
	spec.Candidates = []templates.Candidate{launch}
	for _, zone := range zones {
		spec.Zones = append(spec.Zones, templates.Zone{Name: zone})
	}
	purchase := *model.Purchase
	purchase.Types, purchase.Weights, purchase.Zones, purchase.OnDemandBase = []pricing.Shape{catalogue.Shape(machine)}, nil, zones, 0
	return candidate{
		Group:    manager.Group{ID: spec.Group, Max: dryrun.NoLimit, Spec: spec, Purchase: &purchase, ChoosesZone: true},
		Addition: Addition{Type: machine.Name, Market: purchase.NextMarket(1), Like: cmp.Or(model.Name, model.ID)},
	}
}
