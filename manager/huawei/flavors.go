package huawei

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	ecsmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/model"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

var listFlavors = action{"ecs:cloudServerFlavors:get", "templates, prices and scaling from zero"}

// flavor is a machine type.
type flavor struct {
	machine templates.Machine
	// status holds the state of its sale by market and zone. The empty zone stands for all others.
	status map[pricing.Market]map[string]string
}

// The states in which a flavor does not launch.
const (
	soldOut   = "sellout"
	abandoned = "abandon"
)

func (b *Backend) readFlavors(ctx context.Context) error {
	flavors := map[string]flavor{}
	// Only a page with nothing new shows the end, as the cloud may cut pages short.
	for request, known := (ecsmodel.ListFlavorsRequest{}), -1; len(flavors) > known && len(flavors) < maxItems; {
		known = len(flavors)
		err := b.try(listFlavors, func() error {
			page, err := b.client.ECS(ctx).ListFlavors(&request)
			for _, f := range value(value(page).Flavors) {
				flavors[f.Id], request.Marker = toFlavor(f), &f.Id
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if len(flavors) == 0 {
		return errEmptyReply
	}
	b.catalogue.flavors, b.catalogue.flavorsAt = flavors, time.Now()
	return nil
}

func toFlavor(f ecsmodel.Flavor) flavor {
	extra := value(f.OsExtraSpecs)
	// A count that does not parse stays zero, for which the template has a finding.
	cpus, _ := strconv.ParseUint(f.Vcpus, 10, 31)
	machine := templates.Machine{Name: f.Id, Arch: "amd64", CPUs: int64(cpus), MemoryMiB: int64(f.Ram), Accelerators: gpus(&extra)}
	if value(extra.EcsinstanceArchitecture) == "arm64" {
		machine.Arch = "arm64"
	}
	return flavor{machine, map[pricing.Market]map[string]string{
		pricing.OnDemand: saleStatus(value(extra.Condoperationstatus), value(extra.Condoperationaz)),
		pricing.Spot:     saleStatus(value(extra.Condspotoperationstatus), value(extra.Condspotoperationaz)),
	}}
}

var zoneStatus = regexp.MustCompile(`([\w-]+)\s*\((\w+)\)`)

// saleStatus reads exceptions such as "az0(normal), az1(sellout)".
func saleStatus(general, exceptions string) map[string]string {
	status := map[string]string{"": general}
	for _, match := range zoneStatus.FindAllStringSubmatch(exceptions, -1) {
		status[match[1]] = match[2]
	}
	return status
}

// sale is the best state that the flavor has in any of the zones: empty for on sale, soldOut or abandoned.
func (f flavor) sale(market pricing.Market, zones []string) string {
	if len(zones) == 0 {
		return ""
	}
	best := abandoned
	for _, zone := range zones {
		in := func(market pricing.Market) string { return cmp.Or(f.status[market][zone], f.status[market][""]) }
		switch cmp.Or(in(market), in(pricing.OnDemand)) {
		case abandoned:
		case soldOut:
			best = soldOut
		default:
			return ""
		}
	}
	return best
}

// gpus reads a flavor's NVIDIA cards, from the newer of two descriptions if it has that.
func gpus(extra *ecsmodel.FlavorExtraSpec) []templates.Accelerator {
	var cards []struct {
		Name   string
		Count  json.Number
		Memory json.Number `json:"memory_mb"`
	}
	if json.Unmarshal([]byte(value(extra.Infogpus)), &cards) == nil && len(cards) > 0 && !strings.Contains(strings.ToLower(cards[0].Name), "ascend") {
		count, _ := cards[0].Count.Int64()
		if memory, _ := cards[0].Memory.Int64(); count > 0 {
			return []templates.Accelerator{{Vendor: templates.NVIDIA, Model: cards[0].Name, Count: count, MemoryMiB: memory}}
		}
	}
	// Other accelerators have an alias too.
	alias := value(extra.PciPassthroughalias)
	if !strings.HasPrefix(alias, "nvidia") && value(extra.PciPassthroughenableGpu) != "true" {
		return nil
	}
	parts := strings.Split(cmp.Or(alias, value(extra.PciPassthroughgpuSpecs)), ":")
	if count, err := strconv.ParseInt(parts[len(parts)-1], 10, 32); err == nil && count > 0 {
		return []templates.Accelerator{{Vendor: templates.NVIDIA, Model: parts[0], Count: count}}
	}
	return nil
}
