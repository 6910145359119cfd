package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apiv1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/dynamic"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func newGroups(base wiring.Options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "groups [NAME...]",
		Short: "List the node groups, what one new node offers and costs, and where each figure came from",
		Long: `List the node groups that the autoscaler would find with the same flags. Name some to see all of their templates.

CPU, MEMORY, PODS and ACCELERATORS are what one new node offers to pods. PRICE/HOUR is for the group's next node, with
its volumes. Findings do not change the exit status.`,
		Example: "  plimsoll groups --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/my-cluster",
	}
	var s *session
	s = newSession(cmd, base, func(ctx context.Context, names []string) (answer, error) { return s.groups(ctx, names) })
	s.addClusterFlags(cmd, "")
	s.addNoClusterFlag(cmd)
	cmd.ValidArgsFunction = s.completeGroups
	return cmd
}

type groupsAnswer struct {
	Groups   []groupReport  `json:"groups"`
	Prices   priceTables    `json:"priceTables"`
	Findings findingReports `json:"findings"`
	Notes    notes          `json:"notes"`
	detailed bool
}

type groupReport struct {
	Name string `json:"name"`
	// ID is absent where it is the name.
	ID         string   `json:"id,omitempty"`
	Min        int      `json:"min"`
	Max        int      `json:"max"`
	LimitsFrom string   `json:"limitsFrom"`
	Size       int      `json:"size"`
	Types      []string `json:"types,omitempty"`
	Zones      []string `json:"zones,omitempty"`
	// Stuck says why the group cannot grow now.
	Stuck string `json:"stuck,omitempty"`
	// The rest is absent when it is not known what the group launches.
	Market          pricing.Market                          `json:"market,omitempty"`
	Allocatable     apiv1.ResourceList                      `json:"allocatable,omitempty"`
	AllocatableFrom map[apiv1.ResourceName]templates.Source `json:"allocatableFrom,omitempty"`
	Labels          map[string]string                       `json:"labels,omitempty"`
	Taints          []string                                `json:"taints,omitempty"`
	Price           *priceReport                            `json:"price,omitempty"`
}

type priceReport struct {
	PerHour  float64          `json:"perHour"`
	Currency pricing.Currency `json:"currency"`
	Source   pricing.Source   `json:"source"`
}

func priceReportOf(price pricing.Price) *priceReport {
	return &priceReport{PerHour: price.PerHour, Currency: price.Currency, Source: price.Source}
}

func (p *priceReport) String() string {
	if p == nil {
		return ""
	}
	return fmt.Sprintf("%.4f %s (%s)", p.PerHour, p.Currency, p.Source)
}

func (s *session) groups(ctx context.Context, names []string) (answer, error) {
	if !s.namesGroups() {
		return nil, errNoGroups
	}
	w, err := s.load(ctx, objects.ForTemplates)
	if err != nil {
		return nil, err
	}
	run, err := w.WithOnlyNodes().Start(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	if w.Objects == nil {
		s.notes.addf("no cluster was read. The running autoscaler also learns from its nodes.")
	} else if w.Strangers() {
		s.notes.addf("none of these groups' machines is a node of the cluster that was read. Check --context.")
	}
	a := groupsAnswer{Groups: []groupReport{}, Prices: priceTablesOf(w.Provider.Book), Notes: s.notes, detailed: len(names) > 0}
	for _, name := range names {
		if !slices.ContainsFunc(w.Groups, func(g manager.Group) bool { return g.ID == name || g.Name == name }) {
			return nil, fmt.Errorf("no group is called %q: leave the name out to list them all", name)
		}
	}
	findings, shown := run.Provider.Findings(), map[string]bool{"": true}
	for _, group := range w.Groups {
		if len(names) == 0 || slices.Contains(names, group.ID) || slices.Contains(names, group.Name) {
			a.Groups, shown[group.ID] = append(a.Groups, s.describeGroup(w, group, run)), true
		}
	}
	a.Findings = findingReportsOf(slices.DeleteFunc(findings, func(f finding.Finding) bool { return a.detailed && !shown[f.Group] }))
	slices.SortStableFunc(a.Groups, func(a, b groupReport) int { return cmp.Compare(a.Name, b.Name) })
	return a, nil
}

func (s *session) describeGroup(w dryrun.World, group manager.Group, run *dryrun.Run) groupReport {
	r := groupReport{
		Name: cmp.Or(group.Name, group.ID), Min: group.Min, Max: group.Max, LimitsFrom: s.limitsFrom(group), Size: dryrun.Size(group),
		Stuck: cmp.Or(group.ReadOnly, group.NoLaunch),
	}
	if r.Name != group.ID {
		r.ID = group.ID
	}
	if p := group.Purchase; p != nil {
		for _, shape := range p.Types {
			r.Types = append(r.Types, shape.Type)
		}
		r.Zones, r.Market = p.Zones, p.NextMarket(r.Size)
		r.Price = priceReportOf(w.Provider.Book.Next(pricing.Order{Group: group.ID, Size: r.Size}).Price)
	}
	if info := run.Template(group.ID); info != nil {
		node, planned := info.Node(), run.Provider.Snapshot().Group(group.ID).Template
		r.Allocatable, r.AllocatableFrom, r.Labels = node.Status.Allocatable, map[apiv1.ResourceName]templates.Source{}, maps.Clone(node.Labels)
		delete(r.Labels, apiv1.LabelHostname)
		for name, amount := range r.Allocatable {
			// The core is shown a real node, where the group has one.
			if r.AllocatableFrom[name] = templates.Learned; planned.Node != nil && amount.Equal(planned.Node.Status.Allocatable[name]) {
				r.AllocatableFrom[name] = cmp.Or(planned.Sources[name], templates.Learned)
			}
		}
		for _, taint := range node.Spec.Taints {
			r.Taints = append(r.Taints, taint.ToString())
		}
	}
	return r
}

func (s *session) limitsFrom(group manager.Group) string {
	for _, value := range s.core.NodeGroups {
		// A name may stand for a pool, which has a group in each zone.
		spec, err := dynamic.SpecFromString(value, true)
		if err == nil && spec.MinSize == group.Min && spec.MaxSize == group.Max &&
			(spec.Name == group.ID || spec.Name == group.Name || strings.HasPrefix(group.ID, spec.Name+"/")) {
			return "flags"
		}
	}
	for _, value := range s.core.NodeGroupAutoDiscovery {
		if slices.Contains(strings.Split(value, ","), fmt.Sprint("max=", group.Max)) {
			return "flags"
		}
	}
	return "cloud"
}

func (a groupsAnswer) describe(p *page) {
	switch {
	case len(a.Groups) == 0:
		p.linef("No group was found. Check the region, the account, and the names or tags.")
	case a.detailed:
		for _, group := range a.Groups {
			group.describe(p)
		}
	default:
		p.row("GROUP", "SIZE", "LIMITS", "TYPE", "MARKET", "CPU", "MEMORY", "PODS", "ACCELERATORS", "SIZED BY", "PRICE/HOUR")
		for _, group := range a.Groups {
			p.row(group.cells()...)
		}
	}
	p.gap()
	p.linef("%s", a.Prices)
	for _, group := range a.Groups {
		if group.Stuck != "" {
			p.linef("Group %s cannot grow: %s.", group.Name, group.Stuck)
		}
	}
	a.Findings.describe(p)
	a.Notes.describe(p)
}

func (g groupReport) limits() string { return fmt.Sprintf("%d-%d (%s)", g.Min, g.Max, g.LimitsFrom) }

func (g groupReport) cells() []string {
	var types, cpu, memory, pods, accelerators, sizedBy string
	if len(g.Types) > 0 {
		types = g.Types[0]
	}
	if len(g.Types) > 1 {
		types += fmt.Sprintf(" +%d", len(g.Types)-1)
	}
	if a := g.Allocatable; a != nil {
		cpu, memory, pods = dryrun.Amount(a, apiv1.ResourceCPU), dryrun.Amount(a, apiv1.ResourceMemory), dryrun.Amount(a, apiv1.ResourcePods)
		accelerators, sizedBy = fmt.Sprintf("%g", cost.Accelerators(a)), string(g.AllocatableFrom[apiv1.ResourceCPU])
		for _, name := range slices.Sorted(maps.Keys(a)) {
			shown := name == apiv1.ResourceMemory || name == apiv1.ResourcePods || cost.IsAccelerator(name)
			if shown && g.AllocatableFrom[name] != g.AllocatableFrom[apiv1.ResourceCPU] {
				sizedBy += fmt.Sprintf(", %s: %s", name, g.AllocatableFrom[name])
			}
		}
	}
	return []string{g.Name, fmt.Sprint(g.Size), g.limits(), types, string(g.Market), cpu, memory, pods, accelerators, sizedBy, g.Price.String()}
}

func (g groupReport) describe(p *page) {
	p.gap()
	p.linef("%s", strings.TrimSpace("Group "+g.Name+" "+g.ID))
	p.row("  size", fmt.Sprint(g.Size))
	p.row("  limits", g.limits())
	p.row("  types", strings.Join(g.Types, ", "))
	p.row("  zones", strings.Join(g.Zones, ", "))
	p.row("  market", string(g.Market))
	p.row("  price/hour", g.Price.String())
	for _, name := range slices.Sorted(maps.Keys(g.Allocatable)) {
		p.row("  "+string(name), fmt.Sprintf("%s (%s)", dryrun.Amount(g.Allocatable, name), g.AllocatableFrom[name]))
	}
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		p.row("  label", key+"="+g.Labels[key])
	}
	for _, taint := range g.Taints {
		p.row("  taint", taint)
	}
}
