package sim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	yamlv3 "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kubernetes/pkg/util/taints"
	"sigs.k8s.io/yaml"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// The limits of a scenario.
const (
	maxScenarioBytes = 1 << 20
	maxDuration      = 7 * 24 * time.Hour
	maxReplicas      = 5000
	maxGroupSize     = 1000
	maxRuns          = 1000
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

// ReadScenario reads a scenario's YAML. It refuses unknown keys.
func ReadScenario(r io.Reader) (*Scenario, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxScenarioBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the scenario: %w", err)
	}
	if len(data) > maxScenarioBytes {
		return nil, errors.New("the scenario is larger than the limit of 1 MiB")
	}
	scenario := &Scenario{}
	if err := yaml.UnmarshalStrict(data, scenario); err != nil {
		return nil, fmt.Errorf("parsing the scenario: %w", err)
	}
	if countDocuments(data) > 1 {
		return nil, errors.New("a scenario is one YAML document: remove the --- line")
	}
	if err := scenario.Check(); err != nil {
		return nil, err
	}
	return scenario, nil
}

// countDocuments counts YAML documents, as UnmarshalStrict ignores all but the first.
func countDocuments(data []byte) (count int) {
	for decoder := yamlv3.NewDecoder(bytes.NewReader(data)); decoder.Decode(new(yamlv3.Node)) == nil; {
		count++
	}
	return count
}

// problems collects all that is wrong with a scenario, so that one reading reports it.
type problems struct {
	errs  []error
	names sets.Set[string]
}

func (p *problems) require(ok bool, format string, args ...any) {
	if !ok {
		p.errs = append(p.errs, fmt.Errorf(format, args...))
	}
}

func (p *problems) name(kind, name string) {
	p.require(len(validation.IsDNS1123Label(name)) == 0, "%s %q: a name has lower-case letters, digits and hyphens", kind, name)
	p.require(!p.names.Has(kind+name), "%s %s appears twice: rename one", kind, name)
	p.names.Insert(kind + name)
}

func (p *problems) workload(w Workload, sizes ...int) {
	p.name("workload", w.Name)
	_, err := newController(w)
	p.errs = append(p.errs, err)
	sizes = append(sizes, w.Replicas)
	p.require(slices.Min(sizes) >= 0 && slices.Max(sizes) <= maxReplicas, "workload %s: replicas must be from 0 to %d", w.Name, maxReplicas)
}

func (p *problems) group(g ScenarioGroup, cloudName string, cloud Cloud) {
	p.name("group", g.Name)
	p.require(g.Min >= 0 && g.Max >= max(g.Min, 1) && g.Max <= maxGroupSize, "group %s: max must be from 1 to %d, and min from 0 to max", g.Name, maxGroupSize)
	p.require(g.Size >= 0 && g.Size <= g.Max, "group %s: size must be from 0 to max", g.Name)
	p.require(!g.Ocean || cloudName == wiring.DefaultProvider, "group %s: Ocean runs on aws alone: remove ocean: true", g.Name)
	types := cloud.Types()
	p.require(len(g.Types) > 0, "group %s: give its types, such as [%s]", g.Name, types[0])
	for _, name := range g.Types {
		p.require(slices.Contains(types, name), "group %s: %q is not an instance type of the emulated %s", g.Name, name, cloudName)
	}
	for _, zone := range g.Zones {
		p.require(slices.Contains(cloud.Zones, zone), "group %s: zone %q is not one of %s", g.Name, zone, strings.Join(cloud.Zones, ", "))
	}
	_, removals, err := taints.ParseTaints(g.Taints)
	p.require(err == nil && len(removals) == 0, "group %s: write each taint as key=value:Effect", g.Name)
}

func (sc *Scenario) cloud() string { return cmp.Or(sc.Cloud, wiring.DefaultProvider) }

// Check reports all that is wrong with a scenario.
func (sc *Scenario) Check() error {
	cloud, known := Clouds[sc.cloud()]
	if !known {
		return fmt.Errorf("cloud is %q: use one of %s", sc.Cloud, strings.Join(slices.Sorted(maps.Keys(Clouds)), ", "))
	}
	p := problems{names: sets.New[string]()}
	duration := sc.Duration.Duration
	p.require(duration > 0 && duration <= maxDuration, "duration must be given, such as 24h, and be at most %s", maxDuration)
	p.require(len(sc.Groups) > 0, "groups must list at least one group")
	p.errs = append(p.errs, CheckFlags(sc.Flags))
	for _, group := range sc.Groups {
		p.group(group, sc.cloud(), cloud)
	}
	for _, span := range sc.OceanSoldOut {
		p.require(slices.ContainsFunc(sc.Groups, func(g ScenarioGroup) bool { return g.Ocean }), "oceanSoldOut needs a group with ocean: true")
		p.require(span.At.Duration >= 0 && span.Takes.Duration > 0 && span.At.Duration+span.Takes.Duration <= duration,
			"oceanSoldOut: give at and takes, which together fall within the duration")
	}
	for _, service := range sc.Services {
		p.workload(service.Workload, service.Curve...)
		p.require(service.Kind != Job, "service %s is a Job: list it under batches", service.Name)
		p.require(service.Replicas == 0 || len(service.Curve) == 0, "service %s has both replicas and a curve: keep one", service.Name)
	}
	for _, batch := range sc.Batches {
		p.workload(batch.Workload)
		p.require(cmp.Or(batch.Kind, Job) == Job, "batch %s is a %s: list it under services", batch.Name, batch.Kind)
		p.require(batch.Takes.Duration > 0, "batch %s: say how long it takes, such as takes: 20m", batch.Name)
		p.require(batch.At.Duration >= 0 && batch.At.Duration < duration, "batch %s: at must fall within the duration", batch.Name)
		p.require(batch.Every.Duration == 0 || batch.Every.Duration >= duration/maxRuns,
			"batch %s: every must be at least %s, for at most %d runs", batch.Name, duration/maxRuns, maxRuns)
	}
	return errors.Join(p.errs...)
}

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

// AddGroups adds the scenario's managed node groups to an AWS account in us-east-1.
func (sc *Scenario) AddGroups(cloud *awsemu.Emulator) {
	for _, g := range sc.Groups {
		if !g.Ocean {
			newAWSAccount(cloud, nil).AddGroup(g)
		}
	}
}

// Perform brings the scenario's work to a simulation, and runs it for the scenario's duration.
func (sc *Scenario) Perform(s *Sim) {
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
	sc.Perform(s)
	return s.Ledger()
}
