package sim

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// serviceInterval is how often a service is resized to its curve.
const serviceInterval = 5 * time.Minute

// Scenario is a set of groups in one cloud, and the work that comes to them over time.
type Scenario struct {
	Name string `json:"name"`
	// Cloud is a key of Clouds. The default is aws.
	Cloud    string          `json:"cloud"`
	Duration metav1.Duration `json:"duration"`
	// Flags are those of AddFlags.
	Flags    []string        `json:"flags"`
	Groups   []ScenarioGroup `json:"groups"`
	Services []Service       `json:"services"`
	Batches  []Batch         `json:"batches"`
	// OceanSoldOut lists the times in which Ocean has no capacity.
	OceanSoldOut []Span `json:"oceanSoldOut"`
}

// Span is a time that begins At so long after the start.
type Span struct {
	At    metav1.Duration `json:"at"`
	Takes metav1.Duration `json:"takes"`
}

// ScenarioGroup is an EKS managed node group or with Ocean a launch spec, a Huawei AS group, or a GKE node pool.
type ScenarioGroup struct {
	Name  string   `json:"name"`
	Types []string `json:"types"`
	Zones []string `json:"zones"`
	Min   int      `json:"min"`
	Max   int      `json:"max"`
	// Size is the number of machines at the start. It is at least Min.
	Size   int               `json:"size"`
	Spot   bool              `json:"spot"`
	Ocean  bool              `json:"ocean"`
	Labels map[string]string `json:"labels"`
	// Taints have the form key=value:Effect.
	Taints []string `json:"taints"`
}

// Service is a workload that runs throughout.
type Service struct {
	Workload
	// Curve, in place of Replicas, has the replicas at equal steps through each day, from midnight.
	Curve []int `json:"curve"`
}

// Batch is a Job that first runs At a time after the start, and then Every so often, if that is set.
type Batch struct {
	Workload
	At    metav1.Duration `json:"at"`
	Every metav1.Duration `json:"every"`
	Takes metav1.Duration `json:"takes"`
}

func (sc *Scenario) cloud() string { return cmp.Or(sc.Cloud, wiring.DefaultProvider) }

func (s *Service) replicasAt(elapsed time.Duration) int {
	if len(s.Curve) == 0 {
		return s.Replicas
	}
	step, part := math.Modf(elapsed.Hours() / 24 * float64(len(s.Curve)))
	from, to := s.Curve[int(step)%len(s.Curve)], s.Curve[int(step+1)%len(s.Curve)]
	return from + int(math.Round(part*float64(to-from)))
}

// change is something that a scenario does at a time after its start.
type change struct {
	at    time.Duration
	apply func(*Sim)
}

func (sc *Scenario) changes() []change {
	var changes []change
	for _, service := range sc.Services {
		service.Replicas = service.replicasAt(0)
		changes = append(changes, change{0, func(s *Sim) { s.Deploy(service.Workload) }})
		for at := serviceInterval; at < sc.Duration.Duration; at += serviceInterval {
			if replicas := service.replicasAt(at); replicas != service.replicasAt(at-serviceInterval) {
				changes = append(changes, change{at, func(s *Sim) { s.Scale(service.Name, replicas) }})
			}
		}
	}
	for _, batch := range sc.Batches {
		every := cmp.Or(batch.Every, sc.Duration).Duration
		for run, at := 1, batch.At.Duration; at < sc.Duration.Duration; run, at = run+1, at+every {
			job := batch.Workload
			// No other workload's name has a dot.
			job.Name, job.Kind, job.RunTime = fmt.Sprintf("%s.%d", job.Name, run), Job, batch.Takes.Duration
			changes = append(changes, change{at, func(s *Sim) { s.Deploy(job) }})
		}
	}
	for _, span := range sc.OceanSoldOut {
		changes = append(changes,
			change{span.At.Duration, func(s *Sim) { s.options.Account.(*awsAccount).ocean.SellOut(0) }},
			change{span.At.Duration + span.Takes.Duration, func(s *Sim) { s.options.Account.(*awsAccount).ocean.Restock() }})
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	return changes
}

// perform brings the scenario's work to a simulation, and runs it for the scenario's duration.
func (sc *Scenario) perform(s *Sim) {
	began := time.Now()
	for _, change := range sc.changes() {
		s.Run(time.Until(began.Add(change.at)))
		change.apply(s)
	}
	s.Run(time.Until(began.Add(sc.Duration.Duration)))
}

// Play runs the scenario in a bubble of its own, with flags after the scenario's.
func (sc *Scenario) Play(t *testing.T, flags ...string) (ledger Ledger) {
	synctest.Test(t, func(t *testing.T) { ledger = sc.Run(t, Options{Flags: flags}) })
	return ledger
}

// Run plays the scenario in the caller's bubble, with the options' flags after its own. Its groups go into the
// options' Cloud, or else into a new account.
func (sc *Scenario) Run(t testing.TB, options Options) Ledger {
	cloud := Clouds[sc.cloud()]
	if options.Cloud != nil {
		options.Account = newAWSAccount(options.Cloud, nil)
	} else {
		options.Account = cloud.New(AccountOptions{})
	}
	for _, g := range sc.Groups {
		if g.Size = max(g.Size, g.Min); len(g.Zones) == 0 {
			g.Zones = cloud.Zones[:1]
		}
		options.Account.AddGroup(g)
	}
	// The status ConfigMap decides nothing, and is slow to write.
	options.Flags = slices.Concat([]string{"--write-status-configmap=false"}, sc.Flags, options.Flags)
	s := New(t, options)
	s.Start()
	sc.perform(s)
	return s.Ledger()
}
