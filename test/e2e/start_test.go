package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

func TestAThrottledStartWaitsAndStaysHealthy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, rig.ClusterOptions{})
	w.addGroup("only", "m6a.xlarge", 0)
	w.cloud.Throttle(awsemu.Always)
	w.Deploy(rig.Workload{Name: "web", Replicas: 1, CPU: "3"})
	autoscaler := w.start()

	// The SDK makes three attempts by itself, so a fourth is the autoscaler's own doing.
	w.Await("the SDK's retries are used up", func(ctx context.Context) error {
		calls := w.cloud.CallCount("DescribeAutoScalingGroups")
		if calls > 0 {
			_, err := autoscaler.Get(ctx, "/health-check")
			w.Must("checking health", err)
		}
		if calls < 4 {
			return fmt.Errorf("%d calls were refused", calls)
		}
		return nil
	})
	w.Await("the log says what the autoscaler is waiting for", func(context.Context) error {
		if !strings.Contains(autoscaler.Log(), "Rate exceeded") {
			return errors.New("it does not")
		}
		return nil
	})

	w.cloud.Throttle(0)
	w.AwaitRunning("web", 1)
	w.wantBought(map[string]int{"only": 1})
}

// This test runs alone, as the autoscaler would take the region from another test's node.
func TestBadSettingsEndInAClearError(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	garbled := filepath.Join(t.TempDir(), "garbled")
	if err := os.WriteFile(garbled, []byte("[Global\n\t: {"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		name      string
		args, env []string
		want      []string
	}{
		{name: "nodes without limits", args: []string{"--nodes=web"}, want: []string{"--nodes=web", "MIN:MAX:NAME"}},
		{name: "nodes with crossed limits", args: []string{"--nodes=5:1:web"}, want: []string{"--nodes=5:1:web", "max size"}},
		{name: "malformed discovery", args: []string{"--node-group-auto-discovery=mig:x"}, want: []string{"mig:x", "asg:tag="}},
		{name: "unknown expander", args: []string{"--expander=cheapest"}, want: []string{"cheapest", "least-waste"}},
		{name: "unknown provider", args: []string{"--cloud-provider=azure"}, want: []string{"--cloud-provider", "azure", "aws"}},
		{name: "no region", env: []string{"AWS_REGION="}, want: []string{"region is unknown", "AWS_REGION"}},
		{name: "missing cloud-config", args: []string{"--cloud-config=" + missing}, want: []string{"cloud-config " + missing, "no such file"}},
		{name: "garbled cloud-config", args: []string{"--cloud-config=" + garbled}, want: []string{"cloud-config " + garbled}},
		{name: "missing config file", args: []string{"--plimsoll-config=" + missing}, want: []string{"config file " + missing, "no such file"}},
		{name: "garbled config file", args: []string{"--plimsoll-config=" + garbled}, want: []string{"config file " + garbled, "line 1"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, rig.ClusterOptions{})
			autoscaler := w.StartAutoscaler(rig.AutoscalerOptions{Binary: binary, Args: tc.args, Env: tc.env})
			if code := autoscaler.Wait(); code != 1 {
				t.Errorf("got exit code %d, want 1", code)
			}
			_, reason, _ := strings.Cut(autoscaler.Log(), `"Exiting"`)
			t.Log(strings.TrimSpace(reason))
			for _, want := range tc.want {
				if !strings.Contains(reason, want) {
					t.Errorf("the error does not say %q", want)
				}
			}
		})
	}
}
