package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	apiv1 "k8s.io/api/core/v1"
	podutils "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
)

type explainAnswer struct {
	Workloads []explainedWorkload `json:"workloads"`
	Expander  string              `json:"expander"`
	Purchases []explainedPurchase `json:"purchases"`
	Findings  findingReports      `json:"findings"`
	Notes     notes               `json:"notes"`
}

type explainedWorkload struct {
	Kind      string             `json:"kind"`
	Namespace string             `json:"namespace"`
	Name      string             `json:"name"`
	Requests  apiv1.ResourceList `json:"requests"`
	// These three add up to the replicas.
	OnExistingNodes int `json:"onExistingNodes"`
	OnNewNodes      int `json:"onNewNodes"`
	StillPending    int `json:"stillPending"`
	// Node is one of the existing ones.
	Node     string           `json:"node,omitempty"`
	Obstacle string           `json:"obstacle,omitempty"`
	Groups   []explainedGroup `json:"groups"`
}

type explainedGroup struct {
	Name string `json:"name"`
	Fits bool   `json:"fits"`
	// OnlyInZones is absent where the zone makes no difference.
	OnlyInZones []string     `json:"onlyInZones,omitempty"`
	Price       *priceReport `json:"price,omitempty"`
	Filter      string       `json:"filter,omitempty"`
	Reason      string       `json:"reason,omitempty"`
	Detail      string       `json:"detail,omitempty"`
	Stuck       string       `json:"stuck,omitempty"`
}

type explainedPurchase struct {
	Group string `json:"group"`
	Zone  string `json:"zone,omitempty"`
	Nodes int    `json:"nodes"`
	// Price is for all the nodes.
	Price *priceReport `json:"price"`
}

func newExplainAnswer(w dryrun.World, workloads []objects.Workload, found *dryrun.Explanation, n notes) explainAnswer {
	a := explainAnswer{Expander: dryrun.Expanders(w.Core), Purchases: []explainedPurchase{}, Findings: findingReportsOf(found.Findings), Notes: n}
	names := map[string]string{}
	for _, group := range w.Groups {
		names[group.ID] = cmp.Or(group.Name, group.ID)
	}
	for _, p := range found.Purchases {
		a.Purchases = append(a.Purchases, explainedPurchase{Group: names[p.Group], Zone: p.Zone, Nodes: p.Nodes, Price: priceReportOf(p.Price)})
	}
	for i, v := range found.Verdicts {
		pod := workloads[i].Pod
		e := explainedWorkload{
			Kind: workloads[i].Kind, Namespace: pod.Namespace, Name: pod.Name, Requests: podutils.PodRequests(pod),
			OnExistingNodes: v.Placed, OnNewNodes: v.Served, StillPending: v.Left, Node: v.Node, Obstacle: v.Obstacle, Groups: []explainedGroup{},
		}
		for _, fit := range v.Groups {
			g := explainedGroup{
				Name: names[fit.Group], Fits: fit.Fits, OnlyInZones: fit.Zones, Filter: fit.Filter, Reason: fit.Reason, Detail: fit.Detail, Stuck: fit.Stuck,
			}
			if g.Fits {
				g.Price = priceReportOf(fit.Price)
			}
			e.Groups = append(e.Groups, g)
		}
		slices.SortFunc(e.Groups, func(a, b explainedGroup) int {
			if a.Fits && b.Fits {
				return cmp.Or(cmp.Compare(a.Stuck, b.Stuck), cmp.Compare(a.Price.PerHour, b.Price.PerHour), cmp.Compare(a.Name, b.Name))
			}
			return cmp.Or(cmp.Compare(b.verdict(), a.verdict()), cmp.Compare(a.Name, b.Name))
		})
		a.Workloads = append(a.Workloads, e)
	}
	return a
}

func (a explainAnswer) describe(p *page) {
	for _, w := range a.Workloads {
		w.describe(p)
	}
	p.gap()
	if len(a.Purchases) == 0 {
		p.linef("Nothing would be bought.")
	} else {
		p.linef("With --expander=%s, the autoscaler would buy:", a.Expander)
		p.row("GROUP", "ZONE", "NODES", "PRICE/HOUR")
	}
	for _, purchase := range a.Purchases {
		p.row(purchase.Group, cmp.Or(purchase.Zone, "any"), fmt.Sprint(purchase.Nodes), purchase.Price.String())
	}
	a.Findings.describe(p)
	a.Notes.describe(p)
}

func (w explainedWorkload) describe(p *page) {
	var requests, outcomes []string
	for name := range w.Requests {
		requests = append(requests, fmt.Sprint(name, " ", dryrun.Amount(w.Requests, name)))
	}
	slices.Sort(requests)
	if w.OnExistingNodes > 0 {
		outcomes = append(outcomes, fmt.Sprintf("%d would fit without a new node (such as on %s)", w.OnExistingNodes, w.Node))
	}
	if w.OnNewNodes > 0 {
		outcomes = append(outcomes, fmt.Sprint(w.OnNewNodes, " would get a new node"))
	}
	if w.StillPending > 0 {
		outcomes = append(outcomes, strings.TrimSuffix(fmt.Sprint(w.StillPending, " would stay pending, as ", w.Obstacle), ", as "))
	}
	p.gap()
	p.linef("%s %s/%s requests %s.", w.Kind, w.Namespace, w.Name, cmp.Or(strings.Join(requests, ", "), "nothing"))
	p.linef("Of %s, %s.", counted(w.OnExistingNodes+w.OnNewNodes+w.StillPending, "pod"), strings.Join(outcomes, ", "))
	p.gap()
	p.row("GROUP", "FITS", "PRICE/HOUR", "WHY NOT")
	for _, g := range w.Groups {
		p.row(g.Name, g.verdict(), g.Price.String(), g.why())
	}
}

func (g explainedGroup) verdict() string {
	if g.Fits {
		return "yes"
	}
	return "no"
}

func (g explainedGroup) why() string {
	var parts []string
	if g.Filter != "" {
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s: %s (%s)", g.Filter, g.Reason, g.Detail), " ()"))
	}
	if len(g.OnlyInZones) > 0 {
		parts = append(parts, "only in "+strings.Join(g.OnlyInZones, ", "))
	}
	if g.Stuck != "" {
		parts = append(parts, "cannot grow: "+g.Stuck)
	}
	return strings.Join(parts, "; ")
}
