package main

import (
	"net/http"
	"strings"
	"testing"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/internal/objects"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/manager/ocean"
)

// tryEveryCommand expects four nodes with 4 CPUs in the group large, and a group with 2 CPUs and no node.
func tryEveryCommand(t *testing.T, s *site, large, largeType string) {
	for _, node := range s.api.set.Nodes() {
		s.pod("app-"+node.Name, "700m", "500Mi", node)
	}
	s.stdin = deployment(2, "3400m", "1Gi", "")

	groups := ask[groupsAnswer](s, "groups", large).Groups
	if g := groups[0]; g.Size != 4 || g.Types[0] != largeType || g.Price.PerHour <= 0 || g.Allocatable.Cpu().Value() != 4 {
		t.Errorf("groups gives %+v", groups)
	}
	if a := ask[checkAnswer](s, "check"); a.Errors+a.Warnings > 0 || a.Compared != 1 || !strings.Contains(strings.Join(a.NotChecked, ""), "without") {
		t.Errorf("check gives %+v", a)
	}
	wantIn(t, must(s.run("explain", "-f", "-", "--expander=price")), "NodeResourcesFit: Insufficient cpu", "would buy: GROUP ZONE NODES PRICE/HOUR "+large+" any 2")
	a := ask[savingsAnswer](s, "savings")
	if !near(a.Now.PerHour, 4*groups[0].Price.PerHour) || a.After.PerHour > a.Now.PerHour/3 || a.LowerBound > a.After.PerHour+1e-6 || a.LowerBound <= 0 {
		t.Errorf("savings gives %+v", a.Result)
	}
	if saved := ask[savingsAnswer](s, "savings", "--offline", writeFile(t, "saved", s.saved(objects.Nodes, objects.Pods))); saved.After.Nodes != 1 {
		t.Errorf("savings gives %+v for a saved cluster", saved.Result)
	}
	if prices := ask[pricesAnswer](s, "prices", largeType, "--market=on-demand").Prices; len(prices) == 0 || prices[0].CPUs != 4 ||
		prices[0].PerHour > groups[0].Price.PerHour || prices[0].PerHour < 0.8*groups[0].Price.PerHour {
		t.Errorf("prices gives %+v, for a group at %v", prices, groups[0].Price)
	}
}

func TestOtherClouds(t *testing.T) {
	for name, c := range map[string]struct{ small, large, group string }{
		"gke":         {"e2-standard-2", "e2-standard-4", "large/us-central1-a"},
		"huaweicloud": {"c7.large.2", "c7.xlarge.2", "large"},
	} {
		t.Run(name, func(t *testing.T) {
			s, cloud := newSite(t), sim.Clouds[name]
			account := cloud.New(sim.AccountOptions{})
			account.AddGroup(sim.ScenarioGroup{Name: "small", Types: []string{c.small}, Zones: cloud.Zones[:1], Max: 9})
			account.AddGroup(sim.ScenarioGroup{Name: "large", Types: []string{c.large}, Zones: cloud.Zones[:1], Max: 9, Size: 4})
			for _, instance := range account.Instances() {
				s.join(account.Machine(instance))
			}
			flags, _, err := account.Reach(t.TempDir(), "http://127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			s.flags = append(s.flags[:1], flags...)
			account.Wire(&s.base, func(emulator http.RoundTripper) http.RoundTripper { return emulator })
			emulator := account.(interface {
				RefuseWrites(bool)
				Writes() int
			})
			emulator.RefuseWrites(true)

			if tryEveryCommand(t, s, c.group, c.large); emulator.Writes() > 0 {
				t.Errorf("tried %d writes", emulator.Writes())
			}
		})
	}
}

// getsOnly fails the test on any other method.
type getsOnly struct {
	t    *testing.T
	next http.RoundTripper
}

func (g getsOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		g.t.Errorf("sent %s %s", r.Method, r.URL.Path)
	}
	return g.next.RoundTrip(r)
}

func TestOcean(t *testing.T) {
	t.Setenv("SPOTINST_TOKEN", oceanemu.Token)
	t.Setenv("SPOTINST_ACCOUNT", oceanemu.Account)
	s := newSite(t)
	emulator := oceanemu.New(oceanemu.Options{AWS: s.aws})
	emulator.AddSpec(oceanemu.Spec{Types: []string{"m5.large"}, OnDemand: true})
	large := emulator.AddSpec(oceanemu.Spec{Types: []string{"m5.xlarge"}, OnDemand: true, Size: 4})
	emulator.RefuseWrites(true)
	for _, machine := range kubelet.OceanMachines(s.aws, emulator) {
		s.join(machine)
	}
	s.base.Ocean = ocean.ClientOptions{Transport: getsOnly{t, emulator}}
	s.flags = append(s.flags[:1], "--ocean-api-url="+oceanemu.URL, "--node-group-auto-discovery=ocean:cluster="+emulator.Cluster())
	tryEveryCommand(t, s, ask[groupsAnswer](s, "groups", large).Groups[0].Name, "m5.xlarge")

	emulator.EditCluster(emulator.Cluster(), func(c *spot.Cluster) { c.AutoScaler.IsEnabled = new(true) })
	out, err := s.run("check")
	if wantIn(t, out, "error operated-elsewhere", "set autoScaler.isEnabled to false"); err == nil {
		t.Error("check passes while Ocean's own autoscaler is on")
	}
}
