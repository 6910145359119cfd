package main

import (
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	baseconfig "k8s.io/component-base/config"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // --logging-format=json
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/cmdline"
	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/version"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// errPrinted means that the command line asked only for the help or the version.
var errPrinted = errors.New("nothing to run")

type options struct {
	core     config.AutoscalingOptions
	election baseconfig.LeaderElectionConfiguration
	provider wiring.Options
}

// configure reads the command line. It also sets up logging and feature gates, which are global, so it runs once.
func configure(args []string, out io.Writer) (options, error) {
	opts := options{election: defaultElection()}
	scaling := cmdline.Scaling{Provider: wiring.Options{Version: version.Number()}}
	logging := logsapi.NewLoggingConfiguration()

	set := pflag.NewFlagSet("cluster-autoscaler", pflag.ContinueOnError)
	scaling.AddFlags(set)
	// As upstream: --stderrthreshold applies with --logtostderr too, and lets everything through until set.
	if err := errors.Join(flag.Set("legacy_stderr_threshold_behavior", "false"), flag.Set("stderrthreshold", "INFO")); err != nil {
		return opts, fmt.Errorf("preparing logging: %w", err)
	}
	cmdline.AddProcessFlags(set, &opts.election, logging)
	showVersion := set.Bool("version", false, "Print the version and exit.")
	showHelp := set.BoolP("help", "h", false, "Print this help and exit.")

	if err := set.Parse(args); err != nil {
		return opts, fmt.Errorf("%w (--help lists the flags)", err)
	}
	switch {
	case *showHelp:
		return opts, show(out, "Usage: cluster-autoscaler [flags]\n\n"+set.FlagUsages())
	case *showVersion:
		return opts, show(out, version.String()+"\n")
	}

	if err := startLogging(logging, set); err != nil {
		return opts, fmt.Errorf("setting up logging: %w", err)
	}
	if set.NArg() > 0 {
		// Upstream starts with these too, so refusing them would break a working Deployment.
		klog.InfoS("Ignoring arguments that are not flags; write a boolean as --flag=false", "arguments", set.Args())
	}
	cliflag.PrintFlags(set)

	var err error
	opts.provider = scaling.Provider
	opts.core, err = scaling.Core()
	return opts, err
}

func show(out io.Writer, text string) error {
	if _, err := io.WriteString(out, text); err != nil {
		return fmt.Errorf("printing: %w", err)
	}
	return errPrinted
}

func startLogging(logging *logsapi.LoggingConfiguration, set *pflag.FlagSet) error {
	logs.InitLogs()
	streams, err := flags.ComputeLoggingOptions(set)
	if err != nil {
		return err
	}
	if err := logsapi.ValidateAndApplyWithOptions(logging, streams, feature.DefaultFeatureGate); err != nil {
		return err
	}
	ctrllog.SetLogger(klog.Background())
	return nil
}
