package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/internal/dryrun"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// completionWait is as long as anyone waits after pressing Tab. Tests lengthen it.
var completionWait = 5 * time.Second

// complete offers what list finds with the flags typed so far. A failure offers nothing.
func (s *session) complete(cmd *cobra.Command, typed string, list func(context.Context) ([]string, error)) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionWait)
	defer cancel()
	var names []string
	if s.begin(cmd) == nil {
		s.bar = &progress{}
		names, _ = list(ctx)
	}
	return startingWith(names, typed), cobra.ShellCompDirectiveNoFileComp
}

// startingWith leaves out names that a shell or a terminal would act on.
func startingWith(names []string, typed string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || printable(name) != name || strings.ContainsAny(name, "$`")
	})
}

func (s *session) completeGroups(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return s.complete(cmd, typed, func(ctx context.Context) (names []string, err error) {
		if !s.namesGroups() {
			return nil, errNoGroups
		}
		s.askRegion(ctx)
		options, err := s.scaling.Provider.InRegion(ctx, s.core, s.region, s.clusterRegion)
		if err != nil {
			return nil, err
		}
		options.PriceWait = time.Nanosecond
		provider, err := wiring.NewProvider(ctx, s.core, options)
		if err != nil {
			return nil, err
		}
		for _, view := range provider.Snapshot().Groups() {
			names = append(names, cmp.Or(view.Name, view.ID))
		}
		return names, provider.Cleanup(ctx)
	})
}

// completePods offers the pending ones.
func (e *explainer) completePods(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return e.complete(cmd, typed, func(ctx context.Context) (names []string, err error) {
		set := objects.Set{}
		if len(e.saved) > 0 {
			set, err = e.readSaved(nil)
		} else if server, unreachable := e.connect(); unreachable == nil {
			set[objects.Pods], err = server.List(ctx, objects.Pods, objects.Query{Namespace: e.namespace, FieldSelector: "spec.nodeName="}, e.bar.add)
		}
		for _, pod := range set.Pods() {
			if dryrun.IsWaiting(pod) && e.namespace == "" {
				names = append(names, pod.Namespace+"/"+pod.Name)
			} else if dryrun.IsWaiting(pod) && e.namespace == pod.Namespace {
				names = append(names, pod.Name)
			}
		}
		return names, err
	})
}

func (s *session) completeContexts(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return s.complete(cmd, typed, func(context.Context) ([]string, error) {
		config, err := s.kubeconfig().RawConfig()
		return slices.Collect(maps.Keys(config.Contexts)), err
	})
}

func completeTypes(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if cloud, _ := cmd.Flags().GetString("cloud-provider"); cloud == wiring.DefaultProvider {
		for _, machine := range catalogue.Builtin().All() {
			names = append(names, machine.Name)
		}
	}
	return startingWith(names, typed), cobra.ShellCompDirectiveNoFileComp
}
