package huawei

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/templates/tags"
)

// volumeZoneLabel is that of Huawei's EVS CSI driver.
const volumeZoneLabel = "topology.evs.csi.huaweicloud.com/zone"

// description is what a group launches, and what that was worked out from.
type description struct {
	config    *configuration
	flavorsAt time.Time
	zones     []string
	tags      map[string]string

	spec     *templates.Spec
	purchase *pricing.Purchase
	noLaunch string
	findings []finding.Finding
}

// describe brings a ledger's description up to date.
func (b *Backend) describe(l *ledger) {
	r, d := l.reading, &l.description
	c := b.catalogue.configs[r.config]
	if c != nil && c == d.config && d.flavorsAt.Equal(b.catalogue.flavorsAt) && slices.Equal(d.zones, r.zones) && maps.Equal(d.tags, l.tags) {
		return
	}
	*d = description{config: c, flavorsAt: b.catalogue.flavorsAt, zones: r.zones, tags: l.tags}
	if c == nil || b.catalogue.flavors == nil {
		cause := "the group's scaling configuration or its flavors cannot be read, so it cannot grow from zero"
		if r.config == "" {
			d.noLaunch = "it has no scaling configuration"
			cause = "the group cannot grow, as " + d.noLaunch
		}
		d.findings = append(d.findings, l.finding(templates.CodeNoTemplate, finding.Error, cause,
			"give the group a scaling configuration, and allow "+showConfig.name+" and "+listFlavors.name))
		return
	}

	d.spec = &templates.Spec{Group: r.id, Region: b.opts.Region, Revision: r.config}
	d.spec.Labels, d.spec.Tags = translate(l.tags)
	for _, zone := range r.zones {
		d.spec.Zones = append(d.spec.Zones, templates.Zone{Name: zone, VolumeKey: volumeZoneLabel})
	}
	d.purchase = &pricing.Purchase{Zones: r.zones, Volumes: c.volumes, OnDemandStrategy: pricing.Ranked, SpotStrategy: pricing.Ranked}
	if c.costFirst {
		d.purchase.OnDemandStrategy, d.purchase.SpotStrategy = pricing.Cheapest, pricing.Cheapest
	}
	if c.market == pricing.Spot {
		d.purchase.SpotPercent = 100
	}

	bySale := map[string][]templates.Machine{}
	for _, id := range c.flavors {
		f, known := b.catalogue.flavors[id]
		sale := f.sale(c.market, r.zones)
		if !known {
			f.machine.Name, sale = id, abandoned
		}
		bySale[sale] = append(bySale[sale], f.machine)
	}
	// A flavor that is sold out may come back before the catalogue is read again, so the template has to fit it too.
	bought, possible := bySale[""], slices.Concat(bySale[""], bySale[soldOut])
	if len(possible) == 0 {
		possible = bySale[abandoned]
	}
	if len(bought) == 0 {
		bought = possible
		d.findings = append(d.findings, l.finding(CodeFlavorNotOnSale, finding.Warning,
			fmt.Sprintf("none of the flavors %q is on sale %s in the group's zones", c.flavors, c.market), "give the group more flavors or zones"))
	}
	for _, machine := range possible {
		d.spec.Candidates = append(d.spec.Candidates, c.candidate(machine))
	}
	for _, machine := range bought {
		shape := pricing.Shape{Type: machine.Name, CPUs: float64(machine.CPUs), MemoryGiB: float64(machine.MemoryMiB) / 1024}
		for _, gpu := range machine.Accelerators {
			shape.Accelerators, shape.AcceleratorModel = float64(gpu.Count), gpu.Model
		}
		d.purchase.Types = append(d.purchase.Types, shape)
	}
}

// candidate errs on the low side, as no node has been measured. The memory allows for the kernel's page records and
// for a crash kernel, and the disk for ext4 and a boot partition.
func (c *configuration) candidate(machine templates.Machine) templates.Candidate {
	const miB = 1 << 20
	hiddenMiB := min(machine.MemoryMiB*4/100+512, machine.MemoryMiB/4)
	candidate := templates.Candidate{
		Machine: machine, Image: templates.Image{ID: c.image}, Boot: c.boot,
		Stock: &templates.Stock{MemoryBytes: (machine.MemoryMiB - hiddenMiB) * miB, FilesystemBytes: max(c.systemGB*1024*93/100-512, 0) * miB},
	}
	if c.oneThread && machine.Arch == "amd64" {
		candidate.CPUs = max(machine.CPUs/2, 1)
	}
	return candidate
}

// templatePrefix is tags.Prefix as upstream spells it here, where a tag's key may have no slash.
var templatePrefix = strings.ReplaceAll(tags.Prefix, "/", "_")

// translate gives the tags that are meant for the autoscaler their usual spelling. As upstream, any other becomes a
// label, if it can be one.
func translate(groupTags map[string]string) (labels, meant map[string]string) {
	labels, meant = map[string]string{}, map[string]string{}
	for key, text := range groupTags {
		rest, template := strings.CutPrefix(key, templatePrefix)
		kind, name, _ := strings.Cut(rest, "_")
		switch {
		case template && kind == "resources":
			meant[tags.ResourcePrefix+strings.Replace(name, "_", "/", 1)] = text
		case template:
			meant[tags.Prefix+strings.Replace(rest, "_", "/", 1)] = text
		case strings.HasPrefix(key, "plimsoll_"):
			meant[strings.Replace(key, "_", "/", 1)] = text
		case strings.HasPrefix(key, tags.Prefix), strings.HasPrefix(key, "plimsoll/"):
			meant[key] = text
		case len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(text)) == 0:
			labels[key] = text
		}
	}
	return labels, meant
}
