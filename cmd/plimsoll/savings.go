package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apiv1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/internal/savings"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

type forecaster struct {
	*session
	options savings.Options
	report  string
}

func newSavings(base wiring.Options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "savings [FILE...]",
		Short: "Forecast the bill after consolidation, and say which machine types would lower it further",
		Long: `Play the autoscaler's consolidation on a copy of the cluster until it finds nothing more. The cluster is the live
one, or files that were saved with

  ` + objects.SaveCommand + `

Without group flags, the groups are made up from the nodes, so it works on any cluster, whatever scales it today.
Files then need no cloud credentials.`,
		Example: "  plimsoll savings cluster.json --report savings.html\n" +
			"  plimsoll savings --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/my-cluster",
	}
	f := &forecaster{}
	f.session = newSession(cmd, base, f.forecast)
	f.addClusterFlags(cmd, "f")
	f.addOfflineFlag(cmd)
	cmd.Flags().StringVar(&f.report, "report", "", "Also write an HTML report to this file.")
	cmd.Flags().IntVar(&f.options.Sample, "sample", savings.DefaultSample,
		"In a larger cluster, play only this many nodes, and scale the result. 0 plays all.")
	cmd.Flags().IntVar(&f.options.Types, "suggest", savings.DefaultTypes, "The most machine types to suggest as new groups.")
	return cmd
}

func (f *forecaster) forecast(ctx context.Context, files []string) (answer, error) {
	if f.options.Sample < 0 || f.options.Types < 0 {
		return nil, fmt.Errorf("--sample is %d and --suggest is %d: give 0 or more", f.options.Sample, f.options.Types)
	}
	f.saved = append(f.saved, files...)
	if err := checkReportPath(f.report, f.saved...); err != nil {
		return nil, err
	}
	w, err := f.load(ctx, objects.ForDraining)
	if err != nil {
		return nil, err
	}
	if w.Objects == nil {
		return nil, errNoCluster
	}
	if !wiring.IsAWS(f.core) {
		f.options.Types = 0
		f.notes.addf("machine types are suggested only on AWS.")
	}
	f.bar.step("Consolidating a copy of the cluster", 0)
	f.options.Progress = f.bar.add
	result, err := savings.Forecast(ctx, w, f.options)
	if err != nil {
		return nil, err
	}
	f.noteInput(w)
	f.noteResult(result)
	a := savingsAnswer{Result: result, Tables: priceTablesOf(w.Provider.Book), Notes: f.notes, searched: f.options.Types > 0}
	if f.report != "" {
		err = a.page().WriteFile(f.report)
	}
	return a, err
}

func (f *forecaster) noteInput(w dryrun.World) {
	pods := w.Objects.Pods()
	if len(f.saved) > 0 {
		hasClaim := func(pod *apiv1.Pod) bool {
			return slices.ContainsFunc(pod.Spec.Volumes, func(v apiv1.Volume) bool { return v.PersistentVolumeClaim != nil })
		}
		nodes := w.Objects.Names(objects.Nodes)
		strays := slices.DeleteFunc(slices.Clone(pods), func(pod *apiv1.Pod) bool {
			return !dryrun.IsRunning(pod) || nodes.Has(types.NamespacedName{Name: pod.Spec.NodeName})
		})
		if len(strays) > 0 {
			f.notes.addf("the files lack the node of %s, such as %s. Neither is counted.", counted(len(strays), "pod"), strays[0].Name)
		}
		if !slices.ContainsFunc(pods, func(pod *apiv1.Pod) bool { return pod.Namespace != pods[0].Namespace }) {
			f.notes.addf("every pod is in the namespace %s. If the files were saved without -A, the saving is too high.", pods[0].Namespace)
		}
		if len(w.Objects[objects.Budgets]) == 0 {
			f.notes.addf("the files hold no PodDisruptionBudget, so none keeps a node.")
		}
		if slices.ContainsFunc(pods, hasClaim) && (len(w.Objects[objects.Claims]) == 0 || len(w.Objects[objects.Volumes]) == 0) {
			f.notes.addf("the files lack pvc or pv, so every node with a volume stays.")
		}
	}
	if waiting := slices.DeleteFunc(pods, func(pod *apiv1.Pod) bool { return !dryrun.IsWaiting(pod) }); len(waiting) > 0 {
		f.notes.addf("no bill has room for the %s.", counted(len(waiting), "pending pod"))
	}
	if !w.Provider.Consolidation.Enabled || !f.core.ScaleDownEnabled {
		f.notes.addf("the autoscaler does this only with --consolidation, and with scale-down on.")
	}
	f.notePrices(w.Provider.Book)
}

func (f *forecaster) noteResult(r *savings.Result) {
	if r.Sample > 0 {
		f.notes.addf("%d of %d nodes were played, and the result scaled. The bill now and the lower bound are of all. --sample=0 plays all.",
			r.Sample, r.Now.Nodes)
	}
	if r.ToSpot > 0 {
		f.notes.addf("%s would be spot, as nothing keeps their pods off the spot groups.", counted(r.ToSpot, "more node"))
	}
	if r.Outside.Nodes > 0 {
		f.notes.addf("every bill includes %.4f %s an hour for %s in no group.", r.Outside.PerHour, r.Currency, counted(r.Outside.Nodes, "node"))
	}
	if n := r.Sources[pricing.Estimate]; n > 0 {
		f.notes.addf("the price of %s is an estimate. Without a spot price, spot is taken at %.0f%% off.", counted(n, "node"), 100*pricing.SpotDiscount)
	}
}
