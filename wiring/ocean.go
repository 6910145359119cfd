package wiring

import (
	"fmt"

	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
)

// oceanSetUp is the part of the AWS provider that Spot Ocean serves.
type oceanSetUp struct {
	selection ocean.Selection
	// client is nil unless something is selected, so that nobody else needs Spot credentials.
	client *ocean.Client
}

func newOcean(selection ocean.Selection, opts Options) (oceanSetUp, error) {
	if selection.Empty() {
		return oceanSetUp{}, nil
	}
	opts.Ocean.Version = opts.Version
	client, err := ocean.NewClient(opts.Ocean)
	if err != nil {
		return oceanSetUp{}, fmt.Errorf("setting up Ocean: %w", err)
	}
	return oceanSetUp{selection: selection, client: client}, nil
}

// addTo puts the backend last, so that a machine which an Auto Scaling group lists too stays in that group.
func (o oceanSetUp) addTo(c *cloud, clients *awsclient.Clients, core coreconfig.AutoscalingOptions) {
	if o.client == nil {
		return
	}
	c.backends = append(c.backends, ocean.New(ocean.Options{
		Client: o.client, Selection: o.selection, AWS: clients, StaticCatalogue: core.AWSUseStaticInstanceList,
	}))
	c.pinningLabels = append(c.pinningLabels, ocean.RestrictScaleDownLabel)
}
