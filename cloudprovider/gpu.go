package cloudprovider

import (
	"context"

	apiv1 "k8s.io/api/core/v1"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/gpu"
)

// GPUs says how a cloud's users label nodes that have GPUs.
type GPUs struct {
	Label string
	// Types are the values of the label that appear in metrics as they are.
	Types map[string]struct{}
}

// GPULabel returns the label that marks a node as having GPUs.
func (p *Provider) GPULabel(context.Context) string { return p.opts.GPUs.Label }

// GetAvailableGPUTypes returns the known values of the GPU label.
func (p *Provider) GetAvailableGPUTypes(context.Context) map[string]struct{} {
	return p.opts.GPUs.Types
}

// GetNodeGpuConfig returns nil for a node without GPUs.
func (p *Provider) GetNodeGpuConfig(ctx context.Context, node *apiv1.Node) *ca.GpuConfig {
	// Without the driver's name, the core would wait for ever for such a node's GPUs to become allocatable.
	if _, allocatable := gpu.NodeHasGpuAllocatable(node); !allocatable {
		if view, _ := p.manager.Snapshot().Lookup(node.Spec.ProviderID); view != nil && len(view.Template.Slices) > 0 {
			label := p.opts.GPUs.Label
			return &ca.GpuConfig{Label: label, Type: node.Labels[label], DraDriverName: view.Template.Slices[0].Spec.Driver}
		}
	}
	return gpu.GetNodeGPUFromCloudProvider(ctx, p, node)
}
