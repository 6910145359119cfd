package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	huaweiemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/huawei"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// huaweiDiscoveryTag selects the groups. Like any tag, it becomes a label of their templates.
const huaweiDiscoveryTag = "cluster-autoscaler"

var huaweiCloud = Cloud{
	Zones: huaweiemu.Zones,
	Types: func() (names []string) {
		for _, flavor := range huaweiemu.Flavors() {
			names = append(names, flavor.ID)
		}
		return names
	},
	New: func(options AccountOptions) Account {
		o := huaweiemu.Options{Seed: options.Seed}
		if options.Fast {
			o.LaunchTime, o.RemoveTime, o.FailTime, o.RetryTime = time.Second, time.Second, time.Second, 3*time.Second
		}
		if dice := options.Odd; dice != nil {
			seconds := func(least, most int) time.Duration { return time.Duration(least+dice.IntN(most-least+1)) * time.Second }
			o.LaunchTime, o.RemoveTime, o.FailTime, o.RetryTime = seconds(5, 45), seconds(5, 45), seconds(1, 10), seconds(20, 90)
			o.Quirks = huaweiemu.Quirks{
				LocksResize: dice.IntN(2) == 0, LateDecrement: dice.IntN(2) == 0, LargeBatches: dice.IntN(2) == 0,
				UnlistedTags: dice.IntN(2) == 0, HiddenIDs: dice.IntN(2) == 0,
			}
		}
		return &HuaweiAccount{Emulator: huaweiemu.New(o)}
	},
}

// HuaweiAccount is a project in Huawei Cloud.
type HuaweiAccount struct {
	*huaweiemu.Emulator
	// meddled holds the names of the groups that Calm has to put right.
	meddled sync.Map
}

// AddGroup gives labels and taints both to the kubelet, in the user data, and to the autoscaler, in upstream's tags.
func (a *HuaweiAccount) AddGroup(g ScenarioGroup) {
	tags, labels := map[string]string{huaweiDiscoveryTag: "true"}, []string{huaweiDiscoveryTag + "=true"}
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		if labels = append(labels, key+"="+g.Labels[key]); !strings.Contains(key, "/") {
			tags[key] = g.Labels[key]
		}
	}
	flags := "--kube-reserved=cpu=70m,memory=400Mi --node-labels=" + strings.Join(labels, ",")
	for _, taint := range g.Taints {
		if key, value, _ := strings.Cut(taint, "="); value != "" {
			tags["k8s.io_cluster-autoscaler_node-template_taint_"+key] = value
		}
	}
	if len(g.Taints) > 0 {
		flags += " --register-with-taints=" + strings.Join(g.Taints, ",")
	}
	a.Emulator.AddGroup(huaweiemu.Group{
		Name: g.Name, Flavors: g.Types, Zones: g.Zones, Min: g.Min, Max: g.Max, Desired: g.Size, Spot: g.Spot, Tags: tags,
		UserData: fmt.Sprintf("#!/bin/sh\necho 'KUBELET_EXTRA_ARGS=%s' >/etc/default/kubelet\nkubeadm join\n", flags),
	})
}

// Instances implements Account.
func (a *HuaweiAccount) Instances() []Instance { return fromHuawei(a.Emulator.Instances()) }

// AllInstances implements Account.
func (a *HuaweiAccount) AllInstances() []Instance { return fromHuawei(a.Emulator.AllInstances()) }

var huaweiCauses = map[huaweiemu.Cause]Cause{
	huaweiemu.Removed: TerminatedByAPI, huaweiemu.ScaledIn: ScaledInByAPI, huaweiemu.Outsider: ScaledInByOutsider, huaweiemu.Interrupted: Interrupted,
}

func fromHuawei(instances []huaweiemu.Instance) []Instance {
	neutral := make([]Instance, len(instances))
	for n := range instances {
		i := &instances[n]
		neutral[n] = Instance{
			ID: i.ID, ProviderID: kubelet.HuaweiProviderID(i.ID), Group: i.Group, Type: i.Flavor.ID, Zone: i.Zone, Market: OnDemand,
			LaunchedAt: i.LaunchedAt, TerminatingAt: i.TerminatingAt, EndedAt: i.EndedAt, Cause: huaweiCauses[i.Cause],
		}
		if i.Spot {
			neutral[n].Market = Spot
		}
	}
	return neutral
}

// Machine implements Account.
func (a *HuaweiAccount) Machine(instance Instance) kubelet.Machine {
	return kubelet.FromHuawei(a.Instance(instance.ID))
}

// PerHour leaves out the disk, as on the other clouds.
func (a *HuaweiAccount) PerHour(instance Instance) float64 {
	if instance.Market == Spot {
		return a.Instance(instance.ID).Flavor.PerHour * huaweiemu.SpotShare
	}
	return a.Instance(instance.ID).Flavor.PerHour
}

// Reach implements Account.
func (*HuaweiAccount) Reach(dir, url string) (flags, env []string, err error) {
	path := filepath.Join(dir, "cloud-config")
	return []string{
		"--cloud-provider=huaweicloud", "--cloud-config=" + path, "--node-group-auto-discovery=asg:tag=" + huaweiDiscoveryTag + "=true",
		"--huawei-region=" + huaweiemu.Region, "--huawei-bss-endpoint=" + url,
	}, nil, os.WriteFile(path, []byte(huaweiemu.CloudConfig(url)), 0o600)
}

// Wire implements Account.
func (a *HuaweiAccount) Wire(options *wiring.Options, via func(http.RoundTripper) http.RoundTripper) {
	options.Huawei.Transport = via(a.Emulator)
}

// Desired implements Levers.
func (a *HuaweiAccount) Desired(group string) int { return a.Group(group).Desired }

// SellOut implements Levers.
func (a *HuaweiAccount) SellOut(group string, on bool) {
	a.FailLaunches(group, map[bool]string{true: huaweiemu.SoldOut}[on], 0)
}

// Meddle implements Levers.
func (a *HuaweiAccount) Meddle(group string, dice *rand.Rand) string {
	a.meddled.Store(group, nil)
	switch dice.IntN(4) {
	case 0:
		status := []string{"PAUSED", huaweiemu.InService}[dice.IntN(2)]
		a.Edit(group, func(g *huaweiemu.Group) { g.Status = status })
		return "its status is " + status
	case 1:
		reason := []string{huaweiemu.NoQuota, huaweiemu.NoIPs, huaweiemu.BadImage}[dice.IntN(3)]
		a.FailLaunches(group, reason, dice.IntN(2))
		return reason
	}
	length := time.Duration(5+dice.IntN(120)) * time.Second
	a.Lock(group, length)
	return "it is locked for " + length.String()
}

// Calm implements Levers.
func (a *HuaweiAccount) Calm() {
	for group := range a.meddled.Range {
		a.SellOut(group.(string), false)
		a.Edit(group.(string), func(g *huaweiemu.Group) { g.Status = huaweiemu.InService })
	}
}
