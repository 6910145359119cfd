package e2e

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

const (
	chart        = repository + "/charts/plimsoll"
	helmExamples = repository + "/examples/helm/"
)

func TestValuesForUpstreamsChartGiveAnAutoscalerThatBuysByPrice(t *testing.T) {
	t.Parallel()
	// Any other key would change more than the image and the flags.
	var values struct {
		Image     struct{ Repository, Tag string }
		ExtraArgs map[string]string
	}
	if err := yaml.UnmarshalStrict([]byte(readFile(t, helmExamples+"upstream.yaml")), &values); err != nil {
		t.Fatal(err)
	}
	// That chart runs ./cluster-autoscaler, with these flags before those of extraArgs.
	for _, line := range []string{" /cluster-autoscaler\n", "\nWORKDIR /\n"} {
		if _, image, _ := strings.Cut(readFile(t, repository+"/Dockerfile"), "FROM ${BASE_IMAGE}"); !strings.Contains(image, line) {
			t.Errorf("the image's stage of the Dockerfile lacks %q", line)
		}
	}
	args := []string{
		"--cloud-provider=aws", "--logtostderr=true", "--stderrthreshold=info", "--v=4",
		"--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/my-cluster",
	}
	for name, value := range values.ExtraArgs {
		args = append(args, fmt.Sprintf("--%s=%s", name, value))
	}

	w := newWorld(t, rig.ClusterOptions{})
	w.addGroup("dear", "c5n.xlarge", 0)
	w.addGroup("cheap", "t3a.xlarge", 0)
	w.StartAutoscaler(rig.AutoscalerOptions{Binary: binary, OnlyArgs: true, Args: args})
	w.Deploy(rig.Workload{Name: "web", Replicas: 1, CPU: "3"})
	w.AwaitRunning("web", 1)
	w.wantBought(map[string]int{"cheap": 1})
}
