package wiring

import (
	"context"
	"fmt"
	"strings"
	"sync"

	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/dynamic"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	awsprice "github.com/plimsoll-autoscaler/plimsoll/pricing/aws"
)

// awsGPUs has upstream's label and values, and later models named in the same way.
var awsGPUs = cloudprovider.GPUs{
	Label: "k8s.amazonaws.com/accelerator",
	Types: map[string]struct{}{
		"nvidia-tesla-k80": {}, "nvidia-tesla-p100": {}, "nvidia-tesla-v100": {}, "nvidia-tesla-t4": {},
		"nvidia-tesla-a100": {}, "nvidia-a10g": {}, "nvidia-l4": {}, "nvidia-l40s": {},
		"nvidia-h100": {}, "nvidia-h200": {}, "nvidia-b200": {},
	},
}

var awsShapes = sync.OnceValue(func() []pricing.Shape {
	var shapes []pricing.Shape
	for _, machine := range catalogue.Builtin().All() {
		shapes = append(shapes, catalogue.Shape(machine))
	}
	return shapes
})

func newAWS(ctx context.Context, core coreconfig.AutoscalingOptions, opts Options) (*cloud, error) {
	groups, specs, err := awsSelection(core)
	if err != nil {
		return nil, err
	}
	spot, err := newOcean(specs, opts)
	if err != nil {
		return nil, err
	}
	clients, err := awsclient.New(ctx, awsclient.Options{
		CloudConfig: core.CloudConfig, Version: opts.Version, Base: opts.AWSConfig,
		FallbackRegion: func(ctx context.Context) (string, error) { return regionOfNodes(ctx, core.KubeClientOpts) },
	})
	if err != nil {
		return nil, err
	}
	prices, err := awsprice.New(awsprice.Options{
		Clients: clients, Shapes: awsShapes(), PricingRegion: opts.PricingRegion, Isolated: opts.IsolatedVPC, RatesFile: opts.RatesFile,
	})
	if err != nil {
		return nil, err
	}
	c := &cloud{prices: prices, gpus: awsGPUs}
	if specs.Empty() || len(groups.Named)+len(groups.Tags) > 0 {
		c.backends = append(c.backends, asg.New(asg.Options{Clients: clients, Selection: groups, StaticCatalogue: core.AWSUseStaticInstanceList}))
	}
	spot.addTo(c, clients, core)
	return c, nil
}

// awsSelection shares the flags out between Auto Scaling groups and Ocean's launch specs.
func awsSelection(core coreconfig.AutoscalingOptions) (groups asg.Selection, specs ocean.Selection, err error) {
	groups.Named, specs.Named = map[string]manager.Limits{}, map[string]manager.Limits{}
	for _, value := range core.NodeGroups {
		spec, err := dynamic.SpecFromString(value, true)
		switch {
		case err != nil:
			return groups, specs, fmt.Errorf("--nodes=%s: expected MIN:MAX:NAME: %w", value, err)
		case ocean.IsLaunchSpecID(spec.Name):
			specs.Named[spec.Name] = manager.Limits{Min: spec.MinSize, Max: spec.MaxSize}
		default:
			groups.Named[spec.Name] = manager.Limits{Min: spec.MinSize, Max: spec.MaxSize}
		}
	}
	var tagged []string
	for _, value := range core.NodeGroupAutoDiscovery {
		if !ocean.IsDiscovery(value) {
			tagged = append(tagged, value)
			continue
		}
		discovery, err := ocean.ParseDiscovery(value)
		if err != nil {
			return groups, specs, err
		}
		specs.Discoveries = append(specs.Discoveries, discovery)
	}
	groups.Tags, err = asg.ParseDiscovery(tagged)
	return groups, specs, err
}

// regionOfNodes reads the region from the label of an EC2 node. It is empty if the cluster has none.
func regionOfNodes(ctx context.Context, opts coreconfig.KubeClientOptions) (string, error) {
	restConfig, err := clientcmd.BuildConfigFromFlags(opts.Master, opts.KubeConfigPath)
	if err != nil {
		return "", fmt.Errorf("finding the cluster: %w", err)
	}
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return "", fmt.Errorf("connecting to the cluster: %w", err)
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: apiv1.LabelTopologyRegion, Limit: 100})
	if err != nil {
		return "", fmt.Errorf("listing nodes: %w", err)
	}
	for _, node := range nodes.Items {
		if strings.HasPrefix(node.Spec.ProviderID, "aws://") {
			return node.Labels[apiv1.LabelTopologyRegion], nil
		}
	}
	return "", nil
}
