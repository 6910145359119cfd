package sim_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

const launchSpec = "ols-0000000a"

// withOcean gives a test a launch spec of spot m5.large, beside an Auto Scaling group of on-demand ones.
func withOcean(t *testing.T, spec oceanemu.Spec, test func(*testing.T, sim.Options)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{})
		cloud.AddGroup(awsemu.GroupSpec{Name: "fallback", Max: 10})
		ocean := oceanemu.New(oceanemu.Options{AWS: cloud})
		spec.ID, spec.Types, spec.Max = launchSpec, []string{"m5.large"}, 10
		ocean.AddSpec(spec)
		test(t, sim.Options{Cloud: cloud, Ocean: ocean, Flags: []string{"--expander=price", "--write-status-configmap=false"}})
	})
}

func started(t *testing.T, options sim.Options, workloads ...sim.Workload) *sim.Sim {
	t.Helper()
	s := sim.New(t, options)
	for _, workload := range workloads {
		s.Deploy(workload)
	}
	s.Start()
	return s
}

func wantSizes(t *testing.T, o sim.Options, ocean, fallback int) {
	t.Helper()
	if got := []int{o.Ocean.Size(launchSpec), o.Cloud.Group("fallback").Desired}; got[0] != ocean || got[1] != fallback {
		t.Errorf("Ocean and the Auto Scaling group have %v machines, want %d and %d", got, ocean, fallback)
	}
}

func wantAllRunning(t *testing.T, s *sim.Sim, limit time.Duration) {
	t.Helper()
	if !s.RunUntil(limit, s.AllRunning) {
		t.Fatalf("pods are pending after %s: %v %v", limit, s.Events(), s.Findings())
	}
}

func hasFinding(s *sim.Sim, code finding.Code) bool {
	return slices.ContainsFunc(s.Findings(), func(f finding.Finding) bool { return f.Code == code })
}

func TestShortLaunchInOceanFallsBackAndBothReturnToZero(t *testing.T) {
	withOcean(t, oceanemu.Spec{}, func(t *testing.T, o sim.Options) {
		// One spot machine is left, and one on-demand.
		o.Ocean.SellOut(1)
		s := started(t, o, sim.Workload{Name: "web", Replicas: 3, CPU: "1500m"})
		wantAllRunning(t, s, 2*time.Minute)
		// The core counts no machine of a backed-off group as upcoming, so it may buy for all three pods again.
		wantSizes(t, o, 2, max(o.Cloud.Group("fallback").Desired, 1))
		s.Scale("web", 0)
		s.Run(25 * time.Minute)
		wantSizes(t, o, 0, 0)
		if calls := o.Ocean.Calls(oceanemu.Launch); len(calls) != 1 || len(s.Ledger().Undrained()) > 0 {
			t.Errorf("launches: %v; lost: %v", calls, s.Ledger().Undrained())
		}
	})
}

func TestOceanAloneNeedsNoAWSCredentials(t *testing.T) {
	withOcean(t, oceanemu.Spec{Labels: map[string]string{"team": "a"}}, func(t *testing.T, o sim.Options) {
		config := o.Cloud.Config()
		config.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{}, errors.New("there are none")
		})
		o.Wiring.AWSConfig, o.Flags = &config, append(o.Flags, "--nodes=0:5:"+launchSpec)
		s := started(t, o, sim.Workload{Name: "web", Replicas: 2, CPU: "1500m", NodeSelector: map[string]string{"team": "a"}})
		wantAllRunning(t, s, 90*time.Second)
		if backends := s.Provider().Snapshot().ListedAt(); len(backends) != 1 || backends["ocean"].IsZero() {
			t.Errorf("the backends are %v", backends)
		}
	})
}

func TestOceanWithItsOwnAutoscalerOnIsLeftAlone(t *testing.T) {
	withOcean(t, oceanemu.Spec{Size: 1}, func(t *testing.T, o sim.Options) {
		o.Ocean.EditCluster(o.Ocean.Cluster(), func(c *spot.Cluster) { c.AutoScaler.IsEnabled = new(true) })
		s := started(t, o, sim.Workload{Name: "web", Replicas: 2, CPU: "1500m"})
		wantAllRunning(t, s, 90*time.Second)
		s.Scale("web", 0)
		s.Run(25 * time.Minute)
		if wantSizes(t, o, 1, 0); !hasFinding(s, "operated-elsewhere") || taints.HasToBeDeletedTaint(s.Nodes()[0]) {
			t.Errorf("findings %v, taints %v", s.Findings(), s.Nodes()[0].Spec.Taints)
		}
	})
}

func TestRestrictScaleDown(t *testing.T) {
	for name, c := range map[string]struct {
		restricted bool
		label      string
		want       int
	}{"unrestricted": {label: "false", want: 1}, "by the launch spec": {restricted: true, want: 2}, "by the pods": {label: "true", want: 2}} {
		t.Run(name, func(t *testing.T) {
			spec := oceanemu.Spec{Size: 3, Edit: func(l *spot.LaunchSpec) { l.RestrictScaleDown = &c.restricted }}
			withOcean(t, spec, func(t *testing.T, o sim.Options) {
				// The scheduler spreads the two pods, and leaves the third node to the DaemonSet.
				labels := map[string]string{"spotinst.io/restrict-scale-down": c.label}
				s := started(t, o, sim.Workload{Name: "agent", Kind: sim.DaemonSet, CPU: "50m", Labels: labels}, sim.Workload{
					Name: "web", Replicas: 2, CPU: "200m", Labels: labels,
					Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"},
				})
				s.Run(25 * time.Minute)
				if wantSizes(t, o, c.want, 0); (s.Ledger().Evictions == 0) != (c.want == 2) {
					t.Errorf("%d pods were evicted", s.Ledger().Evictions)
				}
			})
		})
	}
}

func TestFreshNodesOfARollAreNotTakenForUnneeded(t *testing.T) {
	withOcean(t, oceanemu.Spec{Size: 2}, func(t *testing.T, o sim.Options) {
		o.Flags = append(o.Flags, "--scale-down-unneeded-time=30s", "--scale-down-delay-after-add=0s")
		s := started(t, o, sim.Workload{Name: "web", Replicas: 2, CPU: "1500m"})
		s.Run(time.Minute)
		o.Ocean.Roll(o.Ocean.Cluster())
		s.Run(oceanemu.RollTakes - time.Second)
		if wantSizes(t, o, 4, 0); len(s.Events("ScaleDownFailed", "ScaleDown")) > 0 {
			t.Errorf("events: %v", s.Events())
		}
	})
}

func TestLaunchSpecWhoseNodesOceanKeepsReplacingIsGivenUp(t *testing.T) {
	withOcean(t, oceanemu.Spec{NeverJoins: true}, func(t *testing.T, o sim.Options) {
		o.Quirks = map[string]kubelet.Quirks{launchSpec: {NeverJoins: true}}
		s := started(t, o, sim.Workload{Name: "web", Replicas: 1, CPU: "1500m"})
		if wantAllRunning(t, s, 35*time.Minute); !hasFinding(s, "nodes-never-join") {
			t.Errorf("the findings are %v", s.Findings())
		}
	})
}

func TestLateBackendSaysWhyAndLosesAPredecessorsTaints(t *testing.T) {
	withOcean(t, oceanemu.Spec{Size: 1, Min: 1}, func(t *testing.T, o sim.Options) {
		s := sim.New(t, o)
		s.Run(time.Second)
		node, err := s.Client().CoreV1().Nodes().Get(t.Context(), s.Nodes()[0].Name, metav1.GetOptions{})
		if err == nil {
			_, err = taints.MarkToBeDeleted(t.Context(), node, s.Client(), true)
		}
		if err != nil {
			t.Fatal(err)
		}
		o.Ocean.SetToken("another")
		s.Restart(time.Minute)
		s.Run(2 * time.Minute)
		if !taints.HasToBeDeletedTaint(s.Nodes()[0]) || !hasFinding(s, "backend-misconfigured") {
			t.Fatalf("taints %v, findings %v", s.Nodes()[0].Spec.Taints, s.Findings())
		}
		o.Ocean.SetToken(oceanemu.Token)
		s.Run(time.Minute)
		if node := s.Nodes()[0]; taints.HasToBeDeletedTaint(node) || node.Spec.Unschedulable {
			t.Errorf("the node is still marked: %+v", node.Spec)
		}
	})
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestOceanNodeWronglyTakenForDetachedIsFreedAgain(t *testing.T) {
	withOcean(t, oceanemu.Spec{Size: 2, Min: 1}, func(t *testing.T, o sim.Options) {
		// The detach is not applied, while an outsider takes the other node and so lowers the target.
		o.Ocean.Fail(1, oceanemu.BadGateway, oceanemu.Detach)
		o.Wiring.Ocean.Transport = transport(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPut {
				body, _ := io.ReadAll(r.Body)
				o.Ocean.SellOut(0)
				for _, instance := range o.Ocean.Instances() {
					if !strings.Contains(string(body), instance.ID) {
						o.Ocean.Interrupt(instance.ID)
					}
				}
			}
			return o.Ocean.RoundTrip(r)
		})
		s := started(t, o)
		s.Run(20 * time.Minute)
		if nodes := s.Nodes(); len(nodes) != 1 || !taints.HasToBeDeletedTaint(nodes[0]) {
			t.Fatalf("the race was not staged: %v", nodes)
		}
		s.Run(25 * time.Minute)
		if node := s.Nodes()[0]; taints.HasToBeDeletedTaint(node) || node.Spec.Unschedulable {
			t.Errorf("the node is still marked: %+v", node.Spec)
		}
	})
}

func TestAmbiguousOceanClusterStopsTheStart(t *testing.T) {
	withOcean(t, oceanemu.Spec{}, func(t *testing.T, o sim.Options) {
		o.Ocean.AddCluster("test")
		died := make(chan error, 1)
		o.Died = func(err error) { died <- err }
		o.Flags = append(o.Flags, "--nodes=0:5:fallback", "--node-group-auto-discovery=ocean:cluster=test")
		started(t, o)
		if err := <-died; !strings.Contains(err.Error(), "ocean:cluster=test is ambiguous") {
			t.Errorf("it died of %v", err)
		}
	})
}
