package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

func TestForeignNodesCauseNoErrorAndNoLineOfOurs(t *testing.T) {
	t.Parallel()
	w := newFlowWorld(t, rig.ClusterOptions{}, foreignMachines()...)
	w.Await("the foreign nodes have joined", func(ctx context.Context) (err error) {
		for _, machine := range foreignMachines() {
			_, missing := w.Client.CoreV1().Nodes().Get(ctx, machine.Name, metav1.GetOptions{})
			err = errors.Join(err, missing)
		}
		return err
	})

	// Only this format gives each line's level and directory.
	log, _ := fromZeroAndBack(t, w.Cluster, w.sizes, "--logging-format=json", noConsolidation)

	ours := ourSources(t)
	var sawForeign, sawOurs bool
	for line := range strings.Lines(log) {
		var entry struct {
			Caller string
			// V is missing from errors.
			V *int
		}
		w.Must("reading the line "+line, json.Unmarshal([]byte(line), &entry))
		source, _, _ := strings.Cut(entry.Caller, ":")
		isForeign, isError := strings.Contains(line, foreign), entry.V == nil
		sawForeign, sawOurs = sawForeign || isForeign, sawOurs || ours[source]
		switch {
		case isForeign && (ours[source] || isError || *entry.V <= 1):
			t.Fatalf("a foreign node made noise: %s", line)
		case isError && ours[source]:
			t.Fatalf("nothing went wrong, yet: %s", line)
		}
	}
	if !sawForeign || !sawOurs {
		t.Errorf("the log proves nothing: names a foreign node %v, has a line of ours %v", sawForeign, sawOurs)
	}
}

// foreign is in the name and the provider ID of every foreign node.
const foreign = "0f0f0f0f"

func foreignMachines() (machines []kubelet.Machine) {
	for owner, providerID := range map[string]string{
		"karpenter": "aws:///" + zone + "/i-" + foreign + "000000001",
		"fargate":   "aws:///" + zone + "/" + foreign + "/fargate-" + foreign,
		"hybrid":    "eks-hybrid:///" + region + "/my-cluster/" + foreign,
		"unmanaged": "",
	} {
		machines = append(machines, kubelet.Machine{
			Name: owner + "-" + foreign, ProviderID: providerID, Type: "m5.large", Region: region, Zone: zone, CPUs: 2, MemoryMiB: 8192,
		})
	}
	return machines
}

// ourSources returns this repository's Go files, named as the log names them.
func ourSources(t *testing.T) map[string]bool {
	t.Helper()
	list, err := rig.Go(t.Context(), "list", "-find", "-f", `{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}`, repository+"/...")
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]bool{}
	for file := range strings.FieldsSeq(list) {
		sources[filepath.Base(filepath.Dir(file))+"/"+filepath.Base(file)] = true
	}
	return sources
}
