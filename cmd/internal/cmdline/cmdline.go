// Package cmdline defines the autoscaler's flags, once for both commands, so that plimsoll accepts whatever the
// autoscaler does.
package cmdline

import (
	"flag"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	baseconfig "k8s.io/component-base/config"
	baseoptions "k8s.io/component-base/config/options"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"

	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// prepareGlobals may run only once in a process, and before any flag is defined.
var prepareGlobals = sync.OnceValue(func() error {
	klog.InitFlags(nil)
	builder.SetDefaultCloudProvider(wiring.DefaultProvider)
	return logsapi.AddFeatureGates(feature.DefaultMutableFeatureGate)
})

// Scaling holds the flags that decide what the autoscaler does.
type Scaling struct {
	Provider wiring.Options
	core     flags.AutoscalingFlags
	err      error
}

// AddFlags defines the core's flags, Plimsoll's, and the feature gates.
func (s *Scaling) AddFlags(set *pflag.FlagSet) {
	s.err = prepareGlobals()
	set.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	s.core.AddFlags(set)
	set.Lookup("cloud-provider").Usage = "The cloud to scale. This build has: " + strings.Join(wiring.Providers(), ", ") + "."
	s.Provider.AddFlags(set)
	feature.DefaultMutableFeatureGate.AddFlag(set)
}

// Core checks the parsed flags, sets the feature gates that follow from them, and returns the core's options.
func (s *Scaling) Core() (config.AutoscalingOptions, error) {
	if s.err != nil {
		return config.AutoscalingOptions{}, fmt.Errorf("preparing the feature gates: %w", s.err)
	}
	core, err := s.core.Options()
	if err != nil {
		return core, fmt.Errorf("checking the flags: %w", err)
	}
	// The scheduler plugins that the core runs read this gate, not the core's flag.
	if err := feature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{
		string(features.InterPodAffinityHostnameFastPath): core.InterPodAffinityHostnameFastPath,
	}); err != nil {
		return core, fmt.Errorf("setting feature gates: %w", err)
	}
	return core, nil
}

// AddProcessFlags defines the flags of leader election and logging. It comes after Scaling.AddFlags.
func AddProcessFlags(set *pflag.FlagSet, election *baseconfig.LeaderElectionConfiguration, logging *logsapi.LoggingConfiguration) {
	baseoptions.BindLeaderElectionFlags(election, set)
	logsapi.AddFlags(logging, set)
	set.AddGoFlagSet(flag.CommandLine)
}
