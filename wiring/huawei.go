package wiring

import (
	"context"
	"errors"

	"github.com/spf13/pflag"
	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"
)

// HuaweiOptions is being written.
type HuaweiOptions struct{}

func (*HuaweiOptions) addFlags(*pflag.FlagSet) {}

func newHuawei(context.Context, coreconfig.AutoscalingOptions, Options) (*cloud, error) {
	return nil, errors.New("not built yet")
}
