package oceanemu

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

// withNulls shows the named fields as null where they are unset, which the SDK's types do not.
func withNulls[T any](settings *T, fields ...string) object {
	var raw map[string]json.RawMessage
	_ = json.Unmarshal(encode(settings), &raw) // It has just been encoded from a struct.
	shown := object{}
	for _, field := range fields {
		shown[field] = nil
	}
	for field, value := range raw {
		shown[field] = value
	}
	return shown
}

func showCluster(c *spot.Cluster) object { return withNulls(c, "scheduling", "autoScaler", "logging") }

func showSpec(s *launchSpec) object {
	return withNulls(s.LaunchSpec, "imageId", "images", "userData", "rootVolumeSize", "blockDeviceMappings", "subnetIds", "instanceTypes",
		"instanceTypesFilters", "labels", "taints", "startupTaints", "tags", "strategy", "resourceLimits", "restrictScaleDown", "scheduling", "autoScale")
}

func (e *Emulator) listClusters(exchange) ([]object, *refusal) {
	items := []object{}
	for _, c := range e.clusters {
		items = append(items, showCluster(c))
	}
	return items, nil
}

func (e *Emulator) readCluster(x exchange) ([]object, *refusal) {
	return []object{showCluster(e.cluster(x.Target))}, nil
}

func (e *Emulator) listSpecs(x exchange) ([]object, *refusal) {
	items := []object{}
	for _, s := range e.specs {
		if cmp.Or(x.URL.Query().Get("oceanId"), *s.OceanID) == *s.OceanID {
			items = append(items, showSpec(s))
		}
	}
	return items, nil
}

func (e *Emulator) readSpec(x exchange) ([]object, *refusal) {
	return []object{showSpec(e.spec(x.Target))}, nil
}

func (e *Emulator) readClusterTypes(x exchange) ([]object, *refusal) {
	return []object{{"instanceTypes": clusterTypes(e.cluster(x.Target))}}, nil
}

func (e *Emulator) readSpecTypes(x exchange) ([]object, *refusal) {
	s := e.spec(x.Target)
	if s.InstanceTypesFilters == nil {
		return nil, refuse("EMULATED_NO_FILTERS", "the launch spec has no filters")
	}
	return []object{{"instanceTypes": e.specTypes(s)}}, nil
}

func (*Emulator) readHeartbeat(exchange) ([]object, *refusal) {
	return []object{{"status": "ACTIVE", "lastHeartbeat": stamp(time.Now())}}, nil
}

func (e *Emulator) listRolls(x exchange) ([]object, *refusal) {
	items := []object{}
	for _, r := range e.rolls {
		item := object{"id": r.id, "oceanId": r.cluster, "status": "IN_PROGRESS", "scope": "Cluster", "launchSpecIds": r.specs}
		if r.done {
			item["status"] = "COMPLETED"
		}
		if len(r.specs) > 0 {
			item["scope"] = "Vngs"
		}
		if r.cluster == x.Target {
			items = append(items, item)
		}
	}
	return items, nil
}

type event struct {
	at                     time.Time
	cluster, spec, message string
}

func (e *Emulator) readLog(x exchange) ([]object, *refusal) {
	query := x.URL.Query()
	from, err := time.Parse(time.DateOnly, query.Get("fromDate"))
	if millis, notNumber := strconv.ParseInt(query.Get("fromDate"), 10, 64); notNumber == nil {
		from, err = time.UnixMilli(millis), nil
	}
	if err != nil {
		return nil, refuse("ValidationError", "fromDate is required")
	}
	items := []object{}
	for _, event := range e.events {
		if event.cluster == x.Target && !event.at.Before(from) && cmp.Or(query.Get("resourceId"), event.spec) == event.spec {
			items = append(items, object{"message": event.message, "severity": "ERROR", "createdAt": stamp(event.at)})
		}
	}
	return items, nil
}

func (e *Emulator) listNodes(x exchange) ([]object, *refusal) {
	query, items := x.URL.Query(), []object{}
	for _, n := range e.listed(x.Target) {
		if cmp.Or(query.Get("launchSpecId"), n.Group) == n.Group && cmp.Or(query.Get("instanceId"), n.ID) == n.ID {
			items = append(items, e.showNode(n))
		}
	}
	return items, nil
}

func (e *Emulator) showNode(n *node) object {
	quirks := e.options.Quirks
	item := object{
		"instanceId": n.ID, "instanceType": n.Type, "availabilityZone": n.Zone, "createdAt": stamp(n.LaunchedAt),
		"lifeCycle": "OD", "registrationStatus": cmp.Or(quirks.Registration, "Registering"),
	}
	if n.Group != "" {
		item["launchSpecId"], item["launchSpecName"] = n.Group, n.Group
	}
	if n.Market == awsemu.Spot {
		item["lifeCycle"] = "Spot"
	}
	if !n.neverJoins && (n.old || time.Since(n.LaunchedAt) >= registerAfter) {
		item["registrationStatus"], item["nodeName"] = cmp.Or(quirks.Registration, "Registered"), n.ID
	}
	for _, prefix := range []string{"allocatable", "workloadRequested", "headroomRequested"} {
		for suffix, amount := range map[string]int64{"MilliCpu": n.CPUs * 900, "MemoryInMiB": 1024, "Gpu": 0} {
			number := strconv.FormatInt(amount, 10)
			if quirks.Decimals {
				number += ".4"
			}
			if item[prefix+suffix] = json.Number(number); quirks.Nulls {
				item[prefix+suffix] = nil
			}
		}
	}
	if quirks.Nulls {
		item["lifeCycle"], item["nodeName"], item["createdAt"], item["publicIp"], item["registrationStatus"] = nil, nil, nil, nil, nil
	}
	if quirks.OddDates {
		item["createdAt"] = "2019-11-1T10:38:39.000Z"
	}
	if quirks.UnknownValues {
		item["lifeCycle"], item["registrationStatus"] = "Borrowed", "Pondering"
	}
	return item
}
