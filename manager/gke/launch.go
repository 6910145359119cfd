package gke

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	compute "google.golang.org/api/compute/v1"

	"github.com/plimsoll-autoscaler/plimsoll/templates/userdata"
)

// launchTemplate is an instance template without its metadata, which holds the kubelet's keys.
type launchTemplate struct {
	*compute.InstanceProperties
	env userdata.KubeEnv
}

// choice is a machine type that a group may launch, with the disks that it gets.
type choice struct {
	machineType string
	disks       []*compute.AttachedDisk
}

// readLaunchSettings reads the instance templates and machine types that are new. Neither ever changes.
func (b *Backend) readLaunchSettings(ctx context.Context, groups map[string]*group) {
	templates := map[resource]func() (*launchTemplate, error){}
	for _, g := range groups {
		if address := g.template(); address.name != "" {
			templates[address] = func() (*launchTemplate, error) { return b.Client.template(ctx, address) }
		}
	}
	b.templates.fill(templates)

	types := map[string]func() (*compute.MachineType, error){}
	for _, g := range groups {
		if t := b.templates[g.template()]; t != nil && t.err == nil {
			for _, c := range g.choices(t.value) {
				types[g.typeKey(c)] = func() (*compute.MachineType, error) {
					return call(ctx, b.Client.compute.MachineTypes.Get(g.newest().project, g.zone, c.machineType),
						func(t *compute.MachineType) bool { return t.GuestCpus > 0 })
				}
			}
		}
	}
	b.types.fill(types)
}

func (g *group) newest() *mig { return g.migs[len(g.migs)-1] }

func (g *group) template() resource { return parseResource(g.newest().template()) }

// typeKey includes the zone, as not every zone has every type.
func (g *group) typeKey(c choice) string { return g.zone + "/" + c.machineType }

func (c *Client) template(ctx context.Context, address resource) (_ *launchTemplate, err error) {
	var template *compute.InstanceTemplate
	whole := func(t *compute.InstanceTemplate) bool { return t.Properties != nil }
	if address.region != "" {
		template, err = call(ctx, c.compute.RegionInstanceTemplates.Get(address.project, address.region, address.name), whole)
	} else {
		template, err = call(ctx, c.compute.InstanceTemplates.Get(address.project, address.name), whole)
	}
	if err != nil {
		return nil, err
	}
	t, kubeEnv := &launchTemplate{InstanceProperties: template.Properties}, ""
	if t.Metadata != nil {
		for _, item := range t.Metadata.Items {
			if item.Key == "kube-env" && item.Value != nil {
				kubeEnv = *item.Value
			}
		}
	}
	t.env, t.Metadata = userdata.ParseKubeEnv(kubeEnv), nil
	return t, nil
}

// choices lists what the group may launch, lowest rank first. A flexibility policy replaces the template's type.
func (g *group) choices(t *launchTemplate) (choices []choice) {
	if policy := g.newest().summary.InstanceFlexibilityPolicy; policy != nil {
		selections := policy.InstanceSelections
		byRank := func(a, b string) int {
			return cmp.Or(cmp.Compare(selections[a].Rank, selections[b].Rank), cmp.Compare(a, b))
		}
		for _, name := range slices.SortedFunc(maps.Keys(selections), byRank) {
			for _, machineType := range selections[name].MachineTypes {
				c := choice{path.Base(machineType), selections[name].Disks}
				if len(c.disks) == 0 {
					c.disks = t.Disks
				}
				if !slices.ContainsFunc(choices, func(other choice) bool { return other.machineType == c.machineType }) {
					choices = append(choices, c)
				}
			}
		}
	}
	if len(choices) == 0 {
		return []choice{{path.Base(t.MachineType), t.Disks}}
	}
	return choices
}
