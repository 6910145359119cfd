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
	selection, err := awsSelection(core)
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
	backend := asg.New(asg.Options{Clients: clients, Selection: selection, StaticCatalogue: core.AWSUseStaticInstanceList})
	prices, err := awsprice.New(awsprice.Options{
		Clients: clients, Shapes: awsShapes(), PricingRegion: opts.PricingRegion, Isolated: opts.IsolatedVPC, RatesFile: opts.RatesFile,
	})
	if err != nil {
		return nil, err
	}
	return &cloud{backends: []manager.Backend{backend}, prices: prices, gpus: awsGPUs}, nil
}

func awsSelection(core coreconfig.AutoscalingOptions) (asg.Selection, error) {
	named := map[string]asg.Limits{}
	for _, value := range core.NodeGroups {
		spec, err := dynamic.SpecFromString(value, true)
		if err != nil {
			return asg.Selection{}, fmt.Errorf("--nodes=%s: expected MIN:MAX:NAME: %w", value, err)
		}
		named[spec.Name] = asg.Limits{Min: spec.MinSize, Max: spec.MaxSize}
	}
	tags, err := asg.ParseDiscovery(core.NodeGroupAutoDiscovery)
	return asg.Selection{Named: named, Tags: tags}, err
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
