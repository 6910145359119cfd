package speed

import (
	"fmt"
	"net/http"

	gkeemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/gke"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/manager/gke"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func init() { clouds["gke"] = newGKE }

// newGKE makes pools of one zone, as each zone of a pool is a group of its own.
func newGKE(groups []group, via func(http.RoundTripper) http.RoundTripper) account {
	cloud := gkeemu.New(gkeemu.Options{})
	for i, g := range groups {
		if g.zone == everyZone {
			g.zone = i % zones
		}
		machineType := fmt.Sprintf("%s-%s-%d", []string{"n2", "e2", "n2d", "c3"}[g.family/3],
			[]string{"standard", "highcpu", "highmem"}[g.family%3], [steps]int{2, 4, 8, 16, 48, 96}[g.step])
		cloud.AddPool(gkeemu.Pool{Name: g.name, MachineType: machineType, Zones: gkeemu.Zones[g.zone : g.zone+1], Size: g.size})
	}
	return account{
		flags: []string{"--cloud-provider=gke", fmt.Sprintf("--node-group-auto-discovery=gke:pool=*,max=%d", mostMachines)},
		wiring: wiring.Options{GKE: wiring.GKEOptions{
			Cluster: gkeemu.Cluster, Client: gke.ClientOptions{Transport: via(cloud), Token: gke.StaticToken(gkeemu.Token)},
		}},
		machines: func() []kubelet.Machine { return kubelet.GKEMachines(cloud) },
		writes:   cloud.Writes,
	}
}
