package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	container "google.golang.org/api/container/v1"
	"k8s.io/kubernetes/pkg/util/taints"

	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

var gkeCloud = Cloud{Zones: gkeemu.Zones, Types: gkeemu.MachineTypes, Zonal: true, New: newGKEAccount}

var gkeCauses = map[gkeemu.Cause]Cause{gkeemu.Deleted: TerminatedByAPI, gkeemu.Outsider: ScaledInByOutsider, gkeemu.Preempted: Interrupted}

// gkeAccount is a GKE cluster with a node pool for each group.
type gkeAccount struct {
	*gkeemu.Emulator

	mu     sync.Mutex
	groups []ScenarioGroup
}

func newGKEAccount(options AccountOptions) Account {
	settings := gkeemu.Options{Seed: options.Seed}
	if options.Fast {
		settings.LaunchTime, settings.RetryTime, settings.StartTime, settings.DeleteTime = time.Second/2, time.Second, time.Second/2, time.Second
	}
	if odd := options.Odd; odd != nil {
		upTo := func(seconds int) time.Duration { return time.Duration(1+odd.IntN(seconds)) * time.Second }
		settings.LaunchTime, settings.RetryTime, settings.StartTime, settings.DeleteTime = upTo(10), upTo(90), upTo(20), upTo(90)
		settings.PageSize, settings.Flickers = []int{2, 7, 500}[odd.IntN(3)], odd.IntN(2) == 0
	}
	return &gkeAccount{Emulator: gkeemu.New(settings)}
}

func (a *gkeAccount) AddGroup(g ScenarioGroup) {
	parsed, _, err := taints.ParseTaints(g.Taints)
	if err != nil {
		panic(err) // A scenario's taints are checked as it is read.
	}
	a.AddPool(gkeemu.Pool{
		Name: g.Name, MachineType: g.Types[0], Fallbacks: g.Types[1:], Zones: g.Zones, Size: g.Size, Spot: g.Spot, Labels: g.Labels, Taints: parsed,
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.groups = append(a.groups, g)
}

func (a *gkeAccount) added() []ScenarioGroup {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.groups)
}

func (a *gkeAccount) Instances() []Instance    { return fromGKE(a.Emulator.Instances()) }
func (a *gkeAccount) AllInstances() []Instance { return fromGKE(a.Emulator.AllInstances()) }

func fromGKE(instances []gkeemu.Instance) []Instance {
	neutral := make([]Instance, len(instances))
	for n, i := range instances {
		neutral[n] = Instance{
			ID: kubelet.GKENodeName(i), ProviderID: i.ProviderID, Group: i.Pool.Name, Type: i.Type, Zone: i.Zone, Market: OnDemand,
			LaunchedAt: i.LaunchedAt, TerminatingAt: i.TerminatingAt, EndedAt: i.EndedAt, Cause: gkeCauses[i.Cause],
		}
		if i.Pool.Spot {
			neutral[n].Market = Spot
		}
	}
	return neutral
}

func (a *gkeAccount) instance(id string) *gkeemu.Instance {
	for _, list := range []func() []gkeemu.Instance{a.Emulator.Instances, a.Emulator.AllInstances} {
		all := list()
		if n := slices.IndexFunc(all, func(i gkeemu.Instance) bool { return kubelet.GKENodeName(i) == id }); n >= 0 {
			return &all[n]
		}
	}
	panic("sim: no machine " + id)
}

func (a *gkeAccount) Machine(instance Instance) kubelet.Machine {
	return kubelet.FromGKE(*a.instance(instance.ID))
}
func (a *gkeAccount) PerHour(instance Instance) float64 { return a.instance(instance.ID).PerHour() }

func (a *gkeAccount) Reach(dir, url string) (flags, env []string, err error) {
	token, rates := filepath.Join(dir, "gke-token"), filepath.Join(dir, "gke-rates.csv")
	flags = []string{
		"--cloud-provider=gke", "--gke-cluster=" + gkeemu.Cluster, "--gke-api-url=" + url, "--gke-token-file=" + token, "--price-rates-file=" + rates,
	}
	for _, g := range a.added() {
		flags = append(flags, fmt.Sprintf("--nodes=%d:%d:%s", g.Min, g.Max, g.Name))
	}
	return flags, nil, errors.Join(os.WriteFile(token, []byte(gkeemu.Token), 0o600), os.WriteFile(rates, gkeemu.Rates(), 0o600))
}

func (a *gkeAccount) Wire(options *wiring.Options, via func(http.RoundTripper) http.RoundTripper) {
	options.GKE.Client = gke.ClientOptions{Transport: via(a.Emulator), Token: gke.StaticToken(gkeemu.Token)}
}

func (a *gkeAccount) Desired(group string) int { return a.Target(group) }
func (a *gkeAccount) Reconcile(group string)   { a.Retry(group) }
func (a *gkeAccount) Interrupt(id string)      { a.Preempt(a.instance(id).Name) }

func (a *gkeAccount) SellOut(group string, on bool) {
	a.FailLaunches(group, map[bool]string{true: gkeemu.StockOut}[on])
}

func (a *gkeAccount) Resize(group string, desired int) bool {
	a.Emulator.Resize(group, desired)
	return true
}

func (a *gkeAccount) Meddle(group string, dice *rand.Rand) string {
	switch dice.IntN(6) {
	case 0:
		a.SetAutoscaling(group, true)
		return "GKE's autoscaling is on"
	case 1:
		a.setStatus(group, "RECONCILING")
		return "the pool is being upgraded"
	case 2:
		a.FailLaunches(group, "QUOTA_EXCEEDED")
		return "the quota is used up"
	case 3:
		a.FailNextOperation("INTERNAL_ERROR")
		return "the next operation fails"
	}
	a.calm(group)
	return "the pool is back to normal"
}

func (a *gkeAccount) setStatus(group, status string) {
	a.EditPool(group, func(pool *container.NodePool) { pool.Status = status })
}

func (a *gkeAccount) calm(group string) {
	a.SetAutoscaling(group, false)
	a.setStatus(group, "RUNNING")
	a.FailLaunches(group, "")
}

func (a *gkeAccount) Calm() {
	for _, g := range a.added() {
		a.calm(g.Name)
	}
}
