package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	baseconfig "k8s.io/component-base/config"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/cmdline"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

const pasteHint = `

Every flag of the autoscaler is accepted, so its whole argument list can be pasted. Only the usual ones are listed here.`

// listedFlags are the autoscaler's flags that the help shows.
var listedFlags = []string{
	"cloud-provider", "cloud-config", "nodes", "node-group-auto-discovery", "kubeconfig", "expander", "plimsoll-config",
	"price-rates-file", "gke-cluster",
}

// session is the flags that the commands share, and what one run has to tell besides its answer.
type session struct {
	scaling cmdline.Scaling
	output  *format
	context string
	region  string
	timeout time.Duration
	// saved, noCluster and offline say what stands in for the cluster and the cloud.
	saved              []string
	noCluster, offline bool
	logging            *logsapi.LoggingConfiguration

	// These are set by begin.
	cmd   *cobra.Command
	core  config.AutoscalingOptions
	bar   *progress
	notes notes
	// clusterRegion is set by the commands that want no more of the cluster than that.
	clusterRegion string
}

// newSession defines the flags of cmd, and has it call run with the arguments that are its own.
func newSession(cmd *cobra.Command, base wiring.Options, run func(ctx context.Context, args []string) (answer, error)) *session {
	s := &session{scaling: cmdline.Scaling{Provider: base}, logging: logsapi.NewLoggingConfiguration(), notes: notes{}}
	pasted, process := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	s.scaling.AddFlags(pasted)
	cmdline.AddProcessFlags(process, &baseconfig.LeaderElectionConfiguration{}, s.logging)
	process.VisitAll(func(f *pflag.Flag) {
		// These would turn the log on, or send it to a file.
		if ignored := *f; f.Name != "v" {
			ignored.Value, f = new(anyValue), &ignored
		}
		if pasted.Lookup(f.Name) == nil {
			pasted.AddFlag(f)
		}
	})
	set := cmd.Flags()
	set.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	pasted.VisitAll(func(f *pflag.Flag) {
		f.Hidden = !slices.Contains(listedFlags, f.Name)
		set.AddFlag(f)
	})
	set.Lookup("kubeconfig").Usage = "The kubeconfig file. The default is kubectl's."
	set.Lookup("nodes").Usage = "A group and its limits, as MIN:MAX:NAME. May be repeated."
	set.Lookup("node-group-auto-discovery").Usage = "Find groups, such as by asg:tag=KEY[=VALUE][,...] or ocean:cluster=NAME. May be repeated."
	set.Lookup("expander").Usage = "How the group to grow is chosen, such as price, or priority,price."
	set.StringVar(&s.region, "region", "", "The AWS region. The default is that of the AWS settings, or else of the nodes.")
	set.DurationVar(&s.timeout, "timeout", 2*time.Minute, "How long to wait for the cluster, and for the cloud.")
	set.StringVar(&s.context, "context", "", "The kubeconfig context. The default is the current one.")
	s.output = addOutputFlag(cmd)
	completeFlag(cmd, "context", s.completeContexts)
	completeFlag(cmd, "cloud-provider", cobra.FixedCompletions(wiring.Providers(), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "expander", cobra.FixedCompletions(coreexpander.AvailableExpanders, cobra.ShellCompDirectiveNoFileComp))

	cmd.Long += pasteHint
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := s.begin(cmd); err != nil {
			return err
		}
		defer s.bar.done()
		found, err := run(cmd.Context(), ownArguments(args))
		if s.bar.done(); found != nil {
			err = errors.Join(s.output.print(cmd.OutOrStdout(), found), err)
		}
		return err
	}
	return s
}

// addClusterFlags is for the commands that read a cluster.
func (s *session) addClusterFlags(cmd *cobra.Command, shorthand string) {
	cmd.Flags().StringArrayVarP(&s.saved, "cluster-file", shorthand, nil,
		"Saved output of kubectl get -o json or -o yaml, in place of the cluster. May be repeated, and - is standard input.")
}

func (s *session) addNoClusterFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.noCluster, "no-cluster", false, "Read the cloud alone.")
	cmd.MarkFlagsMutuallyExclusive("no-cluster", "cluster-file")
}

func (s *session) addOfflineFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.offline, "offline", false,
		"Call no cloud: use built-in prices, and make groups of the nodes. It is on for a saved cluster without group flags.")
}

func (s *session) begin(cmd *cobra.Command) (err error) {
	s.cmd, s.bar = cmd, newProgress(cmd.ErrOrStderr())
	if logged, _ := cmd.Flags().GetBool("log"); logged {
		s.bar = &progress{}
		if err := new(klog.Level).Set(fmt.Sprint(uint32(s.logging.Verbosity))); err != nil {
			return err
		}
	}
	if s.core, err = s.scaling.Core(); err != nil {
		return err
	}
	s.scaling.Provider.ReadOnly = true
	return nil
}

func (s *session) namesGroups() bool {
	return len(s.core.NodeGroups)+len(s.core.NodeGroupAutoDiscovery) > 0
}

// ownArguments drops what a container's command holds besides flags, and the autoscaler ignores too.
func ownArguments(args []string) []string {
	return slices.DeleteFunc(args, func(arg string) bool {
		return arg == "true" || arg == "false" || path.Base(arg) == "cluster-autoscaler"
	})
}

// anyValue is a flag that is accepted and has no effect.
type anyValue struct{}

func (anyValue) String() string   { return "" }
func (anyValue) Set(string) error { return nil }
func (anyValue) Type() string     { return "string" }

// notes say what an answer rests on.
type notes []string

func (n *notes) addf(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

func (n notes) describe(p *page) {
	if len(n) > 0 {
		p.gap()
	}
	for _, note := range n {
		p.linef("Note: %s", note)
	}
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
