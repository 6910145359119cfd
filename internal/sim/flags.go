package sim

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/consolidate"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/expander"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// inMemory is the address of an account in a simulation. Nothing can listen on it.
const inMemory = "http://127.0.0.1:0"

// AddFlags defines the flags that a simulation takes: the core's and consolidation's.
func AddFlags(set *pflag.FlagSet) {
	new(flags.AutoscalingFlags).AddFlags(set)
	new(consolidate.Settings).AddFlags(set)
}

// CheckFlags reports why a simulation would refuse the flags.
func CheckFlags(args []string) error {
	_, err := parseOwnFlags(args, new(consolidate.Settings))
	return err
}

// parseOwnFlags takes no flag that could lead a simulation to a real cloud, cluster or server.
func parseOwnFlags(args []string, settings *consolidate.Settings) (config.AutoscalingOptions, error) {
	core, err := parseFlags(args, settings.AddFlags)
	switch {
	case err != nil:
		return core, err
	case core.CloudProviderName != wiring.DefaultProvider || core.CloudConfig != "":
		return core, errors.New("a simulation sets --cloud-provider and --cloud-config itself: remove them, and name the cloud in the scenario")
	case strings.Contains(core.ExpanderNames, "grpc"):
		return core, errors.New("a simulation calls no server: remove grpc from --expander")
	case core.ProvisioningRequestEnabled || core.CapacitybufferControllerEnabled || core.CapacitybufferPodInjectionEnabled || core.CapacityQuotasEnabled:
		return core, errors.New("a simulation has no custom resources: remove the flags for provisioning requests, capacity buffers and quotas")
	}
	_, err = expander.Parse(core.ExpanderNames)
	return core, errors.Join(err, settings.Check())
}

func parseFlags(args []string, addFlags func(*pflag.FlagSet)) (config.AutoscalingOptions, error) {
	var parsed flags.AutoscalingFlags
	set := pflag.NewFlagSet("cluster-autoscaler", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	parsed.AddFlags(set)
	addFlags(set)
	if err := set.Parse(append([]string{"--cloud-provider=" + wiring.DefaultProvider}, args...)); err != nil {
		return config.AutoscalingOptions{}, fmt.Errorf("parsing the autoscaler's flags: %w", err)
	}
	if set.NArg() > 0 {
		return config.AutoscalingOptions{}, fmt.Errorf("%q is not a flag: write each as --name=value", set.Arg(0))
	}
	return parsed.Options()
}

// configure settles the account, and the autoscaler's options.
func (s *Sim) configure() (err error) {
	o := &s.options
	if s.core, err = parseOwnFlags(o.Flags, &o.Wiring.Consolidation); err != nil {
		return err
	}
	addFlags := o.Wiring.AddFlags
	if o.Account == nil {
		o.Account, addFlags = newAWSAccount(o.Cloud, o.Ocean), o.Wiring.Consolidation.AddFlags
	}
	var dir string
	if _, isAWS := o.Account.(*awsAccount); !isAWS {
		dir = s.t.TempDir()
	} else if len(s.core.NodeGroups)+len(s.core.NodeGroupAutoDiscovery) > 0 {
		return nil
	}
	reach, _, err := o.Account.Reach(dir, inMemory)
	if err != nil {
		return fmt.Errorf("preparing the way to the cloud: %w", err)
	}
	s.core, err = parseFlags(slices.Concat(o.Flags, reach), addFlags)
	return err
}
