package main

import (
	"github.com/spf13/pflag"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"

	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func ownFlags() table {
	set := pflag.FlagSet{SortFlags: true}
	new(wiring.Options).AddFlags(&set)
	t := table{{"Flag", "Default", "Meaning"}}
	set.VisitAll(func(f *pflag.Flag) { t = append(t, append(flagCells(f), prose(f.Usage))) })
	return t
}

func coreFlags() table {
	builder.SetDefaultCloudProvider(wiring.DefaultProvider)
	set := pflag.FlagSet{SortFlags: true}
	new(flags.AutoscalingFlags).AddFlags(&set)
	t := table{{"Flag", "Default", "Type"}}
	set.VisitAll(func(f *pflag.Flag) { t = append(t, append(flagCells(f), f.Value.Type())) })
	return t
}

func flagCells(f *pflag.Flag) []string {
	if f.DefValue == "[]" {
		return []string{literal("--" + f.Name), ""}
	}
	return []string{literal("--" + f.Name), literal(f.DefValue)}
}
