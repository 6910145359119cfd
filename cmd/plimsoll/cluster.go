package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	coreexpander "sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander/priority"

	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// regionWait is short, as the answer is only a fallback. Tests lengthen it.
var regionWait = 3 * time.Second

var errNoCluster = errors.New("no cluster is given: set KUBECONFIG or --kubeconfig, or give a saved one with --cluster-file")

// kubeconfig finds the cluster as kubectl does.
func (s *session) kubeconfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// Migration would write to the home directory.
	rules.ExplicitPath, rules.MigrationRules = s.core.KubeClientOpts.KubeConfigPath, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{
		CurrentContext: s.context, ClusterInfo: clientcmdapi.Cluster{Server: s.core.KubeClientOpts.Master},
	})
}

func (s *session) connect() (*objects.Server, error) {
	config, err := s.kubeconfig().ClientConfig()
	if s.noCluster || clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.UserAgent, config.WarningHandler = "plimsoll/"+s.scaling.Provider.Version, rest.NoWarnings{}
	return objects.Connect(config)
}

// readCluster returns at least the nodes, and a function that reads the other kinds.
func (s *session) readCluster(ctx context.Context, kinds []objects.Kind) (objects.Set, func(context.Context) (objects.Set, error), error) {
	if len(s.saved) > 0 {
		set, err := s.readSaved(kinds)
		return set, func(context.Context) (objects.Set, error) { return set, nil }, err
	}
	server, err := s.connect()
	if err != nil {
		return nil, nil, err
	}
	s.bar.step("Reading the nodes", 0)
	nodes, err := server.Read(ctx, []objects.Kind{objects.Nodes}, s.bar.add)
	return nodes, func(ctx context.Context) (objects.Set, error) {
		set, err := server.Read(ctx, slices.DeleteFunc(slices.Clone(kinds), func(k objects.Kind) bool { return k == objects.Nodes }), s.bar.add)
		if err != nil {
			return nil, err
		}
		set[objects.Nodes] = nodes[objects.Nodes]
		if slices.Contains(kinds, objects.Pods) && strings.Contains(s.core.ExpanderNames, coreexpander.PriorityBasedExpanderName) {
			query := objects.Query{Namespace: s.core.ConfigNamespace, FieldSelector: "metadata.name=" + priority.PriorityConfigMapName}
			set[objects.ConfigMaps], err = server.List(ctx, objects.ConfigMaps, query, s.bar.add)
		}
		return set, err
	}, err
}

// askRegion has the nodes say where they are, if nothing plainer does and they answer soon.
func (s *session) askRegion(ctx context.Context) {
	if s.region != "" || os.Getenv("AWS_REGION") != "" || !wiring.IsAWS(s.core) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, regionWait)
	defer cancel()
	if nodes, _, err := s.readCluster(ctx, nil); err == nil {
		s.clusterRegion = nodes.Region()
	}
}

func (s *session) readSaved(kinds []objects.Kind) (objects.Set, error) {
	var size int64
	for _, file := range s.saved {
		if info, err := os.Stat(file); err == nil && !slices.Contains(s.saved, objects.Stdin) {
			size += info.Size()
		}
	}
	s.bar.step("Reading the saved cluster", size)
	return objects.Files{Stdin: s.cmd.InOrStdin(), NeedsPods: slices.Contains(kinds, objects.Pods), Progress: s.bar.add}.Read(s.saved)
}
