package cloudprovider_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

const keepingNoRoom = "--consolidation-wait-worth=0"

func minutes(n time.Duration) metav1.Duration { return metav1.Duration{Duration: n * time.Minute} }

// changing has a service that leaves two m5.2xlarge 70% full, which the core lets be, and a batch every ten minutes.
// Consolidation may begin after an hour.
func changing(batch sim.Batch) *sim.Scenario {
	batch.Name, batch.At, batch.Every = "batch", minutes(11), minutes(10)
	return &sim.Scenario{
		Duration: minutes(150), Flags: []string{byPrice, "--scan-interval=1m", "--consolidation-hours=01:00-23:00"},
		Groups: []sim.ScenarioGroup{
			{Name: "small", Types: []string{"m5.large"}, Max: 20},
			{Name: "medium", Types: []string{"m5.xlarge"}, Max: 20},
			{Name: "large", Types: []string{"m5.2xlarge"}, Max: 20, Size: 2},
		},
		Services: []sim.Service{{Workload: sim.Workload{Name: "web", Replicas: 22, CPU: "500m"}}},
		Batches:  []sim.Batch{batch},
	}
}

// waitedForANode counts pods.
func waitedForANode(ledger sim.Ledger) int {
	prompt, _ := slices.BinarySearch(ledger.Waits, 30*time.Second)
	return len(ledger.Waits) - prompt
}

func TestConsolidationLeavesRoomForABatchThatRecurs(t *testing.T) {
	scenario := changing(sim.Batch{Workload: sim.Workload{Replicas: 6, CPU: "500m"}, Takes: minutes(3)})
	if kept := scenario.Play(t, consolidating); kept.Evictions > 0 || waitedForANode(kept) > 0 {
		t.Errorf("%d pods were evicted, and %d waited for a node", kept.Evictions, waitedForANode(kept))
	}
	if tight := scenario.Play(t, consolidating, keepingNoRoom); tight.Evictions == 0 || waitedForANode(tight) == 0 {
		t.Errorf("with no room kept, %d pods were evicted, and %d waited for a node", tight.Evictions, waitedForANode(tight))
	}
}

func TestAGrowingClusterBuysRoomOnlyWithConsolidation(t *testing.T) {
	// The cheapest node holds one of these.
	scenario := changing(sim.Batch{Workload: sim.Workload{Replicas: 1, CPU: "1"}, Takes: minutes(600)})
	plain := waitedForANode(scenario.Play(t))
	if padded := waitedForANode(scenario.Play(t, consolidating)); 2*padded > plain {
		t.Errorf("%d pods waited for a node, against %d without consolidation", padded, plain)
	}
	if dry := waitedForANode(scenario.Play(t, consolidating, "--consolidation-dry-run")); dry != plain {
		t.Errorf("%d pods waited for a node in a dry run, and %d without", dry, plain)
	}
}

func TestALargeChangingClusterReturnsToSpot(t *testing.T) {
	scenario := changing(sim.Batch{Workload: sim.Workload{Replicas: 2, CPU: "10m"}, Takes: minutes(1)})
	// So many pods bring the highest toll, and the nodes are full.
	scenario.Services[0].Replicas, scenario.Services[0].CPU = 275, "140m"
	scenario.Groups = []sim.ScenarioGroup{
		{Name: "dear", Types: []string{"m5.2xlarge"}, Max: 20, Size: 5},
		{Name: "spot", Types: []string{"m5.2xlarge"}, Max: 20, Spot: true},
	}
	scenario.Duration = minutes(100)
	for _, machine := range scenario.Play(t, consolidating).Purchases {
		if strings.Contains(machine.Group, "dear") && machine.EndedAt.IsZero() {
			t.Errorf("%s still runs on demand", machine.ID)
		}
	}
}
