package wiring

import (
	"context"
	"errors"

	"github.com/spf13/pflag"
	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"
)

// GKEOptions is being written.
type GKEOptions struct{}

func (*GKEOptions) addFlags(*pflag.FlagSet) {}

func newGKE(context.Context, coreconfig.AutoscalingOptions, Options) (*cloud, error) {
	return nil, errors.New("not built yet")
}
