package cloudprovider

import (
	"slices"
	"testing"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/cost/costtest"
)

func TestATaintThatLastsInAnyGroupIsNoStartupTaint(t *testing.T) {
	starting, dedicated := costtest.Group("starting", 0, costtest.Small), costtest.Group("dedicated", 0, costtest.Small)
	starting.StartupTaints = []string{"booting", "team"}
	dedicated.Spec.Candidates[0].Boot.Taints = []apiv1.Taint{{Key: "team", Effect: apiv1.TaintEffectNoSchedule}}
	m, _ := costtest.New(t, starting, dedicated)
	if got := startupTaints(m.Snapshot()); !slices.Equal(got, []string{"booting"}) {
		t.Errorf("the startup taints are %v", got)
	}
}
