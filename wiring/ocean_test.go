package wiring_test

import (
	"os"
	"strings"
	"testing"

	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func TestCheckOfOceanFlags(t *testing.T) {
	for name, c := range map[string]struct{ nodes, discovery, token, url, want string }{
		"no Ocean, no credentials":      {nodes: "0:5:ols-workers", url: "ignored"},
		"a launch spec":                 {nodes: "0:5:ols-12345abc", token: oceanemu.Token},
		"a launch spec, no credentials": {nodes: "0:5:ols-12345abc", want: "SPOTINST_TOKEN is not set"},
		"a cluster, no credentials":     {discovery: "ocean:cluster=prod", want: "SPOTINST_TOKEN is not set"},
		"no cluster":                    {discovery: "ocean:tag=a", token: oceanemu.Token, want: "the cluster is missing"},
		"a bad address":                 {discovery: "ocean:cluster=prod", token: oceanemu.Token, url: "/v2", want: "Spot API address"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("SPOTINST_TOKEN", c.token)
			t.Setenv("SPOTINST_ACCOUNT", oceanemu.Account)
			t.Setenv("SPOTINST_CREDENTIALS_FILE", os.DevNull)
			aws := awsemu.New(awsemu.Options{})
			spot := oceanemu.New(oceanemu.Options{AWS: aws})
			err := wiring.Check(t.Context(),
				coreconfig.AutoscalingOptions{NodeGroups: strings.Fields(c.nodes), NodeGroupAutoDiscovery: strings.Fields(c.discovery)},
				wiring.Options{AWSConfig: new(aws.Config()), Ocean: ocean.ClientOptions{URL: oceanemu.URL + c.url, Transport: spot}})
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || len(spot.Calls()) > 0 {
				t.Errorf("got %v after %d calls, want %q and no call", err, len(spot.Calls()), c.want)
			}
		})
	}
}
