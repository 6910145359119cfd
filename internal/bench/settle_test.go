package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apiv1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
)

func TestMain(m *testing.M) {
	guard.Install()
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func near(a, b float64) bool { return math.Abs(a-b) <= 0.003*b }

// smallCase has pods of which two fill an m5.large.
func smallCase() *Case {
	return &Case{
		Offers:      []Offer{must(newOffer("m5.large")), must(newOffer("r5.large"))},
		Deployments: []Deployment{{Name: "web", Size: Size{MilliCPU: 800, MiB: 1024}, Replicas: [2]int{4, 1}}},
	}
}

func TestCasesStayWithinTheirDescription(t *testing.T) {
	for seed := range uint64(8) {
		c := must(NewCase(seed))
		if types, pods := len(c.Offers), c.Pods(Peak); types < 20 || types > 24 || pods < 100 || pods > 360 || c.Pods(Trough) >= pods {
			t.Errorf("seed %d: %d types, %d pods at the peak and %d at the trough", seed, types, pods, c.Pods(Trough))
		}
		for i, left := range c.problem(Peak).LowerBound(0).Left {
			if left > 0 {
				t.Errorf("seed %d: %+v fits no type", seed, c.Deployments[i])
			}
		}
		if diff := cmp.Diff(c, must(NewCase(seed))); diff != "" {
			t.Errorf("seed %d gives two cases:\n%s", seed, diff)
		}
	}
}

func TestEveryTypeThatCanBeDrawnExists(t *testing.T) {
	for seed := range uint64(500) {
		for _, name := range slices.Concat(drawTypes(rand.New(rand.NewPCG(seed, 0))), mixTypes, traceTypes) {
			if _, known := catalogue.Builtin().Lookup(name); !known {
				t.Fatalf("%s is not in the catalogue", name)
			}
		}
	}
}

func TestASimulatedCaseIsBilledAgainstItsBound(t *testing.T) {
	const m5Large = 0.096
	results := smallCase().Simulate(t, Contender{Flags: []string{"--expander=price"}}, 3*time.Minute)
	peak, trough := results[Peak], results[Trough]
	if !near(peak.PerHour, 2*m5Large) || !near(peak.Ratio(), 1) || peak.Moved != 0 || peak.Restless || peak.Waited < 4*45*time.Second {
		t.Errorf("want two full nodes, waited for once: %s", peak)
	}
	if !near(trough.PerHour, m5Large) || !near(trough.Bound, m5Large) || trough.Waited != 0 || trough.Restless {
		t.Errorf("want one node, half used: %s", trough)
	}
}

// script is a stage that shows what a function of the time in the phase says.
type script struct {
	c     *Case
	show  func(*view, time.Duration)
	phase Phase
	began time.Time
}

func (s *script) enter(phase Phase) { s.phase, s.began = phase, time.Now() }

func (s *script) watch() (v view) {
	time.Sleep(time.Second)
	for i := range s.c.Pods(s.phase) {
		v.pods = append(v.pods, &apiv1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Status: apiv1.PodStatus{Phase: apiv1.PodRunning}})
	}
	s.show(&v, time.Since(s.began))
	return v
}

func TestOnlyAnAutoscalerThatLooksAndDoesNothingHasSettled(t *testing.T) {
	for name, tc := range map[string]struct {
		show     func(*view, time.Duration)
		took     time.Duration
		restless bool
	}{
		"idle":    {func(v *view, at time.Duration) { v.rounds = int(at.Seconds()) }, time.Second, false},
		"starved": {func(*view, time.Duration) {}, time.Second, true},
		"moves a pod just in time": {func(v *view, at time.Duration) {
			if v.rounds = int(at.Seconds()); at >= 10*time.Second {
				v.pods[0].Spec.NodeName = "other"
			}
		}, 10 * time.Second, false},
		"leaves a pod pending": {func(v *view, at time.Duration) {
			v.rounds, v.pods[0].Status.Phase = int(at.Seconds()), apiv1.PodPending
		}, time.Minute, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := smallCase()
			got := c.settle(&script{c: c, show: tc.show}, patience{quiet: 10 * time.Second, rounds: 3, limit: time.Minute})[Peak]
			if got.Took != tc.took || got.Restless != tc.restless {
				t.Errorf("%s: took %s, restless %t; want %s, %t", name, got.Took, got.Restless, tc.took, tc.restless)
			}
		})
	}
}

func TestTheCensusCountsReplacementsButNotPreemptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &census{nodes: cache.NewStore(cache.MetaNamespaceKeyFunc), lives: map[types.UID]*life{}}
		pod := func(uid types.UID, node, reason string) *apiv1.Pod {
			return &apiv1.Pod{
				ObjectMeta: metav1.ObjectMeta{UID: uid}, Spec: apiv1.PodSpec{NodeName: node},
				Status: apiv1.PodStatus{Conditions: []apiv1.PodCondition{{Reason: reason}}},
			}
		}
		daemon := pod("daemon", "", "")
		daemon.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
		c.note(daemon, false)
		c.note(pod("first", "", ""), false)
		time.Sleep(5 * time.Second)
		c.note(pod("first", "a", ""), false)
		c.note(pod("first", "a", apiv1.PodReasonPreemptionByScheduler), true)
		c.note(pod("second", "b", ""), true)
		c.note(pod("third", "", ""), false)
		time.Sleep(2 * time.Second)
		if v := c.view(1); v.moved != 1 || v.waited != 7*time.Second || v.longest != 5*time.Second || len(v.pods) != 1 {
			t.Errorf("moved %d, waited %s and at most %s, %d pods; want 1, 7s, 5s, 1", v.moved, v.waited, v.longest, len(v.pods))
		}
	})
}

func TestKarpenterIsOfferedTheSameRoom(t *testing.T) {
	offer := must(newOffer("m5.large"))
	got := kwokTypes([]Offer{offer})[0].Resources
	if got.Cpu().MilliValue() != 1930+100 || got.Memory().Value() != offer.Allocatable.Memory().Value()+10<<20 || got.Pods().Value() != 29 {
		t.Errorf("got %v for the allocatable %v", got, offer.Allocatable)
	}
}

func TestSettledRow(t *testing.T) {
	got := SettledRow("x", []Settled{
		{Phase: Peak, Pods: 10, PerHour: 11, Bound: 10, Moved: 1, Waited: time.Minute},
		{Phase: Trough, Pods: 5, PerHour: 3, Bound: 2, Moved: 2, Waited: time.Minute, Longest: 9 * time.Second, Restless: true},
	})
	if want := "| x | 1.300 | 1.300 | 1.100 to 1.500 | 1.100 | 1.500 | 3 | 12.0 s | 9 s | 1 |"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestParseContender(t *testing.T) {
	got := must(ParseContender("old=./ca --expander=random --v=2"))
	if diff := cmp.Diff(Contender{Name: "old", Binary: "./ca", Flags: []string{"--expander=random", "--v=2"}}, got); diff != "" {
		t.Error(diff)
	}
	for text, want := range map[string]string{"./ca": "write a name", "--expander=price": "write a name", "x=--expander price": `"price" is not a flag`} {
		if _, err := ParseContender(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
