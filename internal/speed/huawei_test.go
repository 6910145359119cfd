package speed

import (
	"fmt"
	"net/http"

	huaweiemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func init() { clouds["huawei"] = newHuawei }

// newHuawei makes a cloud that takes only ten instances in a batch, which is the lower of the two published limits.
func newHuawei(groups []group, via func(http.RoundTripper) http.RoundTripper) account {
	cloud := huaweiemu.New(huaweiemu.Options{})
	for _, g := range groups {
		flavor, cpus := fmt.Sprintf("f%d.size%d", g.family, g.step), [steps]int{2, 4, 8, 16, 48, 96}[g.step]
		cloud.EditFlavor(flavor, func(f *huaweiemu.Flavor) {
			f.CPUs, f.MemoryGiB = cpus, cpus*[]int{4, 2, 8}[g.family%3]
			f.PerHour = float64(f.CPUs)*(0.025+0.001*float64(g.family)) + float64(f.MemoryGiB)*0.005
		})
		inZones := huaweiemu.Zones
		if g.zone != everyZone {
			inZones = inZones[g.zone : g.zone+1]
		}
		cloud.AddGroup(huaweiemu.Group{
			ID: g.name, Flavors: []string{flavor}, Zones: inZones, Desired: g.size, Max: mostMachines, Tags: map[string]string{"scaled": "true"},
		})
	}
	return account{
		flags: []string{"--cloud-provider=huaweicloud", "--node-group-auto-discovery=asg:tag=scaled"},
		wiring: wiring.Options{Huawei: wiring.HuaweiOptions{
			Config: new(huaweiemu.Config("")), Transport: via(cloud), Region: huaweiemu.Region, BSSEndpoint: huaweiemu.NoURL,
		}},
		machines: func() (machines []kubelet.Machine) {
			for _, instance := range cloud.Instances() {
				machines = append(machines, kubelet.FromHuawei(instance))
			}
			return machines
		},
		writes: cloud.Writes,
	}
}
