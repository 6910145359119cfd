package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	baseconfig "k8s.io/component-base/config"
	logsapi "k8s.io/component-base/logs/api/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/cmdline"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// notSimulated are flags of a real Deployment that the simulator would refuse or be misled by: a scenario has its own
// cloud and groups, and no CRDs. With a dry run there would be nothing to compare.
var notSimulated = []string{
	"nodes", "node-group-auto-discovery", "cloud-provider", "cloud-config", "kubeconfig", "kubernetes",
	"enable-provisioning-requests", "capacity-buffer-controller-enabled", "capacity-buffer-pod-injection-enabled",
	"capacity-quotas-enabled", "consolidation-dry-run",
}

// simulationRun is one set-up of the autoscaler.
type simulationRun struct {
	Name  string   `json:"name"`
	Flags []string `json:"flags"`
}

// simulationFlags collects the autoscaler's flags, in order and as text, for each run to parse for itself.
type simulationFlags []struct{ name, value string }

// addFlags accepts all that the autoscaler does, without listing it in the help.
func (f *simulationFlags) addFlags(set *pflag.FlagSet) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(cmdline.Scaling).AddFlags(all)
	cmdline.AddProcessFlags(all, new(baseconfig.LeaderElectionConfiguration), logsapi.NewLoggingConfiguration())
	set.SetNormalizeFunc(all.GetNormalizeFunc())
	all.VisitAll(func(flag *pflag.Flag) {
		set.FuncP(flag.Name, flag.Shorthand, "", func(value string) error {
			*f = append(*f, struct{ name, value string }{flag.Name, value})
			return nil
		})
		added := set.Lookup(flag.Name)
		added.NoOptDefVal, added.Hidden = flag.NoOptDefVal, true
	})
}

// plan returns the runs, Plimsoll's first and the stock one last, and a note if some flags play no part.
func (f simulationFlags) plan(ofScenario []string) (runs []simulationRun, remarks notes, err error) {
	var given simulationFlags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	given.addFlags(set)
	if err := set.Parse(ofScenario); err != nil {
		return nil, nil, fmt.Errorf("the scenario's flags: %w", err)
	}

	simulated := pflag.NewFlagSet("", pflag.ContinueOnError)
	sim.AddFlags(simulated)
	var common, unused []string
	ours, stock, consolidate := expander.PriceBasedExpanderName, expander.LeastWasteExpanderName, true
	for _, flag := range append(given, f...) {
		switch {
		case flag.name == "expander":
			if slices.Contains(strings.Split(flag.value, ","), expander.PriceBasedExpanderName) {
				ours = flag.value
			} else {
				stock = flag.value
			}
		case flag.name == "consolidation":
			if consolidate, err = strconv.ParseBool(flag.value); err != nil {
				return nil, nil, fmt.Errorf("--consolidation is %q: write true or false", flag.value)
			}
		case simulated.Lookup(flag.name) == nil || slices.Contains(notSimulated, flag.name):
			unused = append(unused, "--"+flag.name)
		default:
			common = append(common, "--"+flag.name+"="+flag.value)
		}
	}

	run := func(name string, own ...string) simulationRun { return simulationRun{name, slices.Concat(own, common)} }
	runs = []simulationRun{run("plimsoll", "--expander="+ours), run(stock, "--expander="+stock)}
	if consolidate {
		runs[0].Name = "price-only"
		runs = slices.Insert(runs, 0, run("plimsoll", "--expander="+ours, "--consolidation"))
	}
	if len(unused) > 0 {
		slices.Sort(unused)
		remarks = append(remarks, "These flags play no part in a simulation: "+strings.Join(slices.Compact(unused), ", ")+".")
	}
	if slices.Contains(strings.Split(ours+","+stock, ","), expander.PriorityBasedExpanderName) {
		remarks = append(remarks, "The priority expander has no ConfigMap here, so it prefers no group.")
	}
	return runs, remarks, cmp.Or(sim.CheckFlags(runs[0].Flags), sim.CheckFlags(runs[len(runs)-1].Flags))
}
