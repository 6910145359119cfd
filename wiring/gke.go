package wiring

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/dynamic"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
	gkeprice "github.com/plimsoll-autoscaler/plimsoll/pricing/gke"
)

var gkeGPUs = cloudprovider.GPUs{
	Label: gke.GPULabel,
	Types: map[string]struct{}{
		"nvidia-tesla-p4": {}, "nvidia-tesla-p100": {}, "nvidia-tesla-v100": {}, "nvidia-tesla-t4": {}, "nvidia-tesla-a100": {},
		"nvidia-a100-80gb": {}, "nvidia-l4": {}, "nvidia-h100-80gb": {}, "nvidia-h100-mega-80gb": {}, "nvidia-h200-141gb": {}, "nvidia-b200": {},
	},
}

// GKEOptions holds the flags of --cloud-provider=gke.
type GKEOptions struct {
	Cluster        string
	ScaleDownRoles []string
	// DataprocFee is in dollars for a vCPU and hour.
	DataprocFee float64
	TokenFile   string
	// Client says how Google's APIs are reached. A flag sets its URL, and its Token wins over TokenFile.
	Client gke.ClientOptions
}

func (o *GKEOptions) addFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.Cluster, "gke-cluster", "",
		"The GKE cluster, as projects/PROJECT/locations/LOCATION/clusters/NAME. Required with --cloud-provider=gke.")
	fs.StringSliceVar(&o.ScaleDownRoles, "gke-scale-down-roles", nil,
		"Dataproc roles whose node pools may shrink too: controller, spark-driver. Draining a driver ends its job.")
	fs.Float64Var(&o.DataprocFee, "gke-dataproc-fee", gkeprice.DataprocFee,
		"Dataproc's charge in dollars per vCPU and hour, added to the price of each node pool that serves it.")
	fs.StringVar(&o.TokenFile, "gke-token-file", "",
		"File with an OAuth access token, read before each call. The default is Google's Application Default Credentials.")
	fs.StringVar(&o.Client.URL, "gke-api-url", "",
		"One address for the Compute Engine, GKE and Dataproc APIs, such as an emulator's. Needs --gke-token-file.")
}

func newGKE(ctx context.Context, core coreconfig.AutoscalingOptions, opts Options) (*cloud, error) {
	settings, err := opts.GKE.backend(core)
	if err != nil {
		return nil, err
	}
	client := opts.GKE.Client
	if client.Version = opts.Version; client.Token == nil && opts.GKE.TokenFile != "" {
		client.Token = gke.TokenFile(opts.GKE.TokenFile)
	}
	if settings.Client, err = gke.NewClient(ctx, client); err != nil {
		return nil, err
	}
	prices, err := gkeprice.New(gkeprice.Options{Region: settings.Cluster.Region(), RatesFile: opts.RatesFile})
	if err != nil {
		return nil, err
	}
	return &cloud{backends: []manager.Backend{gke.New(settings)}, prices: prices, gpus: gkeGPUs}, nil
}

func (o *GKEOptions) backend(core coreconfig.AutoscalingOptions) (settings gke.Options, err error) {
	if o.Cluster == "" {
		return settings, errors.New("--cloud-provider=gke needs --gke-cluster=projects/PROJECT/locations/LOCATION/clusters/NAME; " +
			"a Dataproc cluster on Compute Engine has no Kubernetes nodes, and cannot be scaled")
	}
	if settings.Cluster, err = gke.ParseCluster(o.Cluster); err != nil {
		return settings, fmt.Errorf("--gke-cluster: %w", err)
	}
	if settings.DataprocFee = o.DataprocFee; !(o.DataprocFee >= 0 && o.DataprocFee < 1) {
		return settings, fmt.Errorf("--gke-dataproc-fee=%g: expected dollars per vCPU and hour, such as 0.01", o.DataprocFee)
	}
	for _, text := range o.ScaleDownRoles {
		role, err := gke.ParseRole(text)
		if err != nil {
			return settings, fmt.Errorf("--gke-scale-down-roles: %w", err)
		}
		settings.ScaleDownRoles = append(settings.ScaleDownRoles, role)
	}
	settings.Selection, err = gkeSelection(core)
	return settings, err
}

func gkeSelection(core coreconfig.AutoscalingOptions) (selection gke.Selection, err error) {
	for _, value := range core.NodeGroups {
		spec, err := dynamic.SpecFromString(value, true)
		if err == nil {
			err = selection.Name(spec.Name, manager.Limits{Min: spec.MinSize, Max: spec.MaxSize})
		}
		if err != nil {
			return selection, fmt.Errorf("--nodes=%s: expected MIN:MAX:POOL: %w", value, err)
		}
	}
	for _, value := range core.NodeGroupAutoDiscovery {
		discovery, err := gke.ParseDiscovery(value)
		if err != nil {
			return selection, err
		}
		selection.Discoveries = append(selection.Discoveries, discovery)
	}
	return selection, nil
}
