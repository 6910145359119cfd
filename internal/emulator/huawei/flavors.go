package huaweiemu

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The invented tariff. The billing API has no spot prices.
const (
	// SpotShare is the share of its on-demand price that a spot machine costs.
	SpotShare = 0.4
	// DiskPerGBHour is in dollars.
	DiskPerGBHour = 0.00015
	yuanPerDollar = 7
)

// Flavor is a machine type.
type Flavor struct {
	ID              string
	CPUs, MemoryGiB int
	ARM             bool
	GPUs            int
	// PerHour is in dollars. The billing API does not know a flavor without one.
	PerHour float64
	// Status is sellout or abandon, by zone, where the flavor is not on sale.
	Status map[string]string
}

// Flavors returns the flavors that every Emulator starts with. As in the real catalogue, some IDs end in others.
func Flavors() (flavors []Flavor) {
	for _, family := range []struct {
		name   string
		ratios []int
		perCPU float64
	}{{"ac7", []int{2, 4}, 0.026}, {"c7", []int{2, 4}, 0.032}, {"kc1", []int{2, 4}, 0.022}, {"m7", []int{8}, 0.032}, {"s7", []int{2, 4}, 0.02}} {
		for i, size := range []string{"large", "xlarge", "2xlarge", "4xlarge", "8xlarge"} {
			for _, ratio := range family.ratios {
				cpus := 2 << i
				flavors = append(flavors, Flavor{
					ID: fmt.Sprintf("%s.%s.%d", family.name, size, ratio), CPUs: cpus, MemoryGiB: cpus * ratio, ARM: family.name == "kc1",
					PerHour: float64(cpus) * (family.perCPU + 0.005*float64(ratio)),
				})
			}
		}
	}
	return append(flavors,
		Flavor{ID: "pi2.2xlarge.4", CPUs: 8, MemoryGiB: 32, GPUs: 1, PerHour: 1.1},
		Flavor{ID: "pi2.4xlarge.4", CPUs: 16, MemoryGiB: 64, GPUs: 2, PerHour: 2.2})
}

// EditFlavor changes a flavor, or adds it.
func (e *Emulator) EditFlavor(id string, edit func(*Flavor)) {
	defer e.lock()()
	if _, found := e.flavor(id); !found {
		e.flavors = append(e.flavors, Flavor{ID: id})
	}
	edit(&e.flavors[e.flavorIndex(id)])
}

func (e *Emulator) flavorIndex(id string) int {
	return slices.IndexFunc(e.flavors, func(f Flavor) bool { return f.ID == id })
}

func (e *Emulator) flavor(id string) (Flavor, bool) {
	if i := e.flavorIndex(id); i >= 0 {
		return e.flavors[i], true
	}
	return Flavor{}, false
}

func (e *Emulator) listFlavors(r *request) (object, *refusal) {
	rest := e.flavors[e.flavorIndex(r.URL.Query().Get("marker"))+1:]
	described := []object{}
	for _, f := range rest[:min(len(rest), r.number("limit", 1000))] {
		var zones []string
		for _, zone := range slices.Sorted(maps.Keys(f.Status)) {
			zones = append(zones, zone+"("+f.Status[zone]+")")
		}
		extra := object{"cond:operation:status": "normal", "cond:operation:az": strings.Join(zones, ", ")}
		if f.ARM {
			extra["ecs:instance_architecture"] = "arm64"
		}
		if f.GPUs > 0 {
			extra["pci_passthrough:enable_gpu"], extra["pci_passthrough:alias"] = "true", fmt.Sprintf("nvidia-t4:%d", f.GPUs)
			extra["info:gpus"] = fmt.Sprintf(`[{"name":"NVIDIA T4","count":%d,"memory_mb":16384}]`, f.GPUs)
		}
		described = append(described, object{
			"id": f.ID, "name": f.ID, "vcpus": strconv.Itoa(f.CPUs), "ram": f.MemoryGiB << 10, "disk": "0", "os_extra_specs": extra,
		})
	}
	return object{"flavors": described}, nil
}

// rate fails as a whole for one product that it does not know.
func (e *Emulator) rate(r *request) (object, *refusal) {
	var body struct {
		Project  string `json:"project_id"`
		Products []struct {
			ID, Region string
			Service    string  `json:"cloud_service_type"`
			Type       string  `json:"resource_type"`
			Spec       string  `json:"resource_spec"`
			Size       float64 `json:"resource_size"`
			Factor     string  `json:"usage_factor"`
			Unit       int     `json:"usage_measure_id"`
			// The SDK sends its decimals as strings.
			Hours float64 `json:"usage_value,string"`
		} `json:"product_infos"`
	}
	if err := json.Unmarshal(r.body, &body); err != nil || body.Project != ProjectID || len(body.Products) == 0 || len(body.Products) > 100 {
		return nil, refuse("CBC.0100", "Parameter error: %v", err)
	}
	currency, exchange := "USD", 1.0
	if e.options.China {
		currency, exchange = "", yuanPerDollar
	}
	var results []object
	for _, p := range slices.Backward(body.Products) {
		var perHour float64
		switch id, linux := strings.CutSuffix(p.Spec, ".linux"); p.Service + " " + p.Type {
		case "hws.service.type.ec2 hws.resource.type.vm":
			if flavor, _ := e.flavor(id); linux {
				perHour = flavor.PerHour
			}
		case "hws.service.type.ebs hws.resource.type.volume":
			perHour = p.Size * DiskPerGBHour
		}
		if perHour == 0 || p.Region != Region || p.Factor != "Duration" || p.Unit != 4 {
			return nil, refuse("CBC.99006006", "Can not find product %s", p.Spec)
		}
		amount := math.Round(perHour*p.Hours*exchange*1e6) / 1e6
		results = append(results, object{"id": p.ID, "amount": amount, "official_website_amount": amount, "measure_id": 1})
	}
	return object{"currency": currency, "measure_id": 1, "product_rating_results": results}, nil
}
