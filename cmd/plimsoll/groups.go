package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func newGroups(base wiring.Options) *cobra.Command {
	d := discovery{provider: base}
	var output string
	cmd := &cobra.Command{
		Use:   "groups",
		Short: "List the node groups, what one new node offers and costs, and what needs fixing",
		Long: `List the node groups that the autoscaler would find with the same flags.

CPU, MEMORY, PODS and ACCELERATORS are what one new node offers to pods. They come from the cloud alone: the running
autoscaler also learns from the cluster's nodes. PRICE/HOUR is for the group's next node, with its volumes.

Findings do not change the exit status.`,
		Example: "  plimsoll groups --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/my-cluster",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			write, ok := map[string]func(report, io.Writer) error{"table": report.writeTable, "json": report.writeJSON}[output]
			if !ok {
				return fmt.Errorf("--output=%s is not known: use table or json", output)
			}
			return d.withProvider(cmd.Context(), func(provider *cloudprovider.Provider) error {
				return write(newReport(provider), cmd.OutOrStdout())
			})
		},
	}
	d.addFlags(cmd.Flags())
	cmd.Flags().StringVarP(&output, "output", "o", "table", "Format: table or json.")
	return cmd
}

// report is also the JSON format, which scripts rely on.
type report struct {
	Groups   []groupReport   `json:"groups"`
	Findings []findingReport `json:"findings"`
}

type groupReport struct {
	Name  string   `json:"name"`
	Min   int      `json:"min"`
	Max   int      `json:"max"`
	Size  int      `json:"size"`
	Types []string `json:"types,omitempty"`
	// Allocatable and Price are absent when it is not known what the group launches.
	Allocatable apiv1.ResourceList `json:"allocatable,omitempty"`
	Price       *priceReport       `json:"price,omitempty"`
}

type priceReport struct {
	PerHour  float64          `json:"perHour"`
	Currency pricing.Currency `json:"currency"`
	Source   pricing.Source   `json:"source"`
}

type findingReport struct {
	Group    string           `json:"group,omitempty"`
	Code     finding.Code     `json:"code"`
	Severity finding.Severity `json:"severity"`
	Cause    string           `json:"cause"`
	Remedy   string           `json:"remedy"`
}

func newReport(provider *cloudprovider.Provider) report {
	r := report{Groups: []groupReport{}, Findings: []findingReport{}}
	for _, view := range provider.Snapshot().Groups() {
		group := groupReport{Name: view.ID, Min: view.Min, Max: view.Max, Size: view.Target}
		if node := view.Template.Node; node != nil {
			group.Allocatable = node.Status.Allocatable
		}
		if view.Purchase != nil {
			for _, shape := range view.Purchase.Types {
				group.Types = append(group.Types, shape.Type)
			}
			quote := provider.Cost().Next(view.ID, 1, "")
			group.Price = &priceReport{PerHour: quote.PerHour, Currency: quote.Currency, Source: quote.Source}
		}
		r.Groups = append(r.Groups, group)
	}
	for _, f := range provider.Findings() {
		r.Findings = append(r.Findings, findingReport(f))
	}
	return r
}

func (r report) writeJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func (r report) writeTable(out io.Writer) error {
	lines := []string{"GROUP\tMIN\tMAX\tSIZE\tTYPE\tCPU\tMEMORY\tPODS\tACCELERATORS\tPRICE/HOUR"}
	if len(r.Groups) == 0 {
		lines = []string{"No group was found. Check the region, the account, and the names or tags."}
	}
	for _, group := range r.Groups {
		lines = append(lines, group.row())
	}
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprintf("\n%s (%s): %s", f.Severity, f.Code, finding.Finding(f)))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

func (g groupReport) row() string {
	types, offer, price := "-", "-\t-\t-\t-", "-"
	if len(g.Types) > 0 {
		types = g.Types[0]
	}
	if len(g.Types) > 1 {
		types += fmt.Sprintf(" +%d", len(g.Types)-1)
	}
	if a := g.Allocatable; a != nil {
		offer = fmt.Sprintf("%s\t%dMi\t%s\t%g", a.Cpu(), a.Memory().Value()>>20, a.Pods(), cost.Accelerators(a))
	}
	if p := g.Price; p != nil {
		price = fmt.Sprintf("%.4f %s (%s)", p.PerHour, p.Currency, p.Source)
	}
	return fmt.Sprintf("%s\t%d\t%d\t%d\t%s\t%s\t%s", g.Name, g.Min, g.Max, g.Size, types, offer, price)
}
