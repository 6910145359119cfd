package wiring_test

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
	coreconfig "sigs.k8s.io/cluster-autoscaler/pkg/config"

	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func TestGKEFlagsAreCheckedWithoutACall(t *testing.T) {
	const cluster = "--gke-cluster=" + gkeemu.Cluster
	for _, c := range []struct{ flags, nodes, want string }{
		{cluster + " --gke-scale-down-roles=CONTROLLER,spark-driver --price-rates-file=../examples/gke-rates.csv", "0:3:web 1:3:web/us-central1-a", ""},
		{"", "0:3:web", "Dataproc cluster on Compute Engine"},
		{"--gke-cluster=main", "0:3:web", "projects/PROJECT"},
		{cluster, "web", "MIN:MAX:POOL"},
		{cluster, "0:3:projects/p/zones/z/instanceGroups/g", "not an instance group"},
		{cluster, "0:3:web 0:4:web", "given twice"},
		{cluster + " --gke-scale-down-roles=master", "0:3:web", "not a role"},
		{cluster + " --gke-dataproc-fee=NaN", "0:3:web", "such as 0.01"},
		{cluster + " --price-rates-file=none.csv", "0:3:web", "rates file"},
	} {
		var opts wiring.Options
		flags, cloud := pflag.NewFlagSet("", pflag.ContinueOnError), gkeemu.New(gkeemu.Options{})
		opts.AddFlags(flags)
		if err := flags.Parse(strings.Fields(c.flags)); err != nil {
			t.Fatal(err)
		}
		opts.GKE.Client = gke.ClientOptions{Transport: cloud, Token: gke.StaticToken(gkeemu.Token)}
		err := wiring.Check(t.Context(), coreconfig.AutoscalingOptions{CloudProviderName: "gke", NodeGroups: strings.Fields(c.nodes)}, opts)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || len(cloud.Calls()) > 0 {
			t.Errorf("%s %s: got %v after %d calls, want %q", c.flags, c.nodes, err, len(cloud.Calls()), c.want)
		}
	}
}
