package huaweiemu

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"
)

func (e *Emulator) listGroups(r *request) (object, *refusal) {
	var groups []shown
	for _, g := range e.groups {
		if s := g.history.At(r.at); !s.deleted {
			groups = append(groups, s)
		}
	}
	return page(r, "scaling_groups", groups, e.describeGroup)
}

func (e *Emulator) showGroup(r *request) (object, *refusal) {
	return object{"scaling_group": e.describeGroup(r.shown())}, nil
}

func (e *Emulator) describeGroup(s shown) object {
	described := object{
		"scaling_group_id": s.ID, "scaling_group_name": s.Name, "scaling_group_status": s.Status, "scaling_configuration_id": s.config,
		"min_instance_number": s.Min, "max_instance_number": s.Max, "desire_instance_number": s.Desired,
		"current_instance_number": len(s.instances), "is_scaling": s.scaling, "available_zones": s.Zones,
	}
	if !e.options.Quirks.UnlistedTags {
		described["tags"] = describeTags(s.Tags)
	}
	return described
}

func (e *Emulator) listTags(r *request) (object, *refusal) {
	return object{"tags": describeTags(r.shown().Tags), "sys_tags": []object{}}, nil
}

func describeTags(tags map[string]string) []object {
	described := []object{}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		described = append(described, object{"key": key, "value": tags[key]})
	}
	return described
}

func (e *Emulator) listInstances(r *request) (object, *refusal) {
	return page(r, "scaling_group_instances", r.shown().instances, func(i Instance) object {
		described := object{
			"instance_id": i.ID, "scaling_group_id": r.group.ID, "life_cycle_state": i.State, "health_status": "NORMAL",
			"scaling_configuration_id": i.config, "scaling_configuration_name": "as-config", "create_time": stamp(i.LaunchedAt),
			"protect_from_scaling_down": i.Protected,
		}
		if i.State == Pending {
			if described["health_status"] = "INITAILIZING"; e.options.Quirks.HiddenIDs { //nolint:misspell // As the API spells it.
				described["instance_id"] = nil
			}
		}
		if i.Manual {
			described["scaling_configuration_id"], described["scaling_configuration_name"] = nil, "MANNUAL_ADD"
		}
		return described
	})
}

func (e *Emulator) listConfigs(r *request) (object, *refusal) {
	return page(r, "scaling_configurations", e.configs, describeConfig)
}

func (e *Emulator) showConfig(r *request) (object, *refusal) {
	for _, c := range e.configs {
		if c.id == r.PathValue("config") {
			return object{"scaling_configuration": describeConfig(c)}, nil
		}
	}
	return nil, refuse("EMU.0002", "The AS configuration does not exist.")
}

func describeConfig(c *configuration) object {
	described := object{
		"flavorRef": strings.Join(c.Flavors, ","), "imageRef": "00000000-0000-4000-8000-00000000cafe",
		"disk":      []object{{"size": c.DiskGB, "volume_type": "GPSSD", "disk_type": "SYS"}},
		"user_data": base64.StdEncoding.EncodeToString([]byte(c.UserData)), "multi_flavor_priority_policy": "PICK_FIRST",
	}
	if c.CostFirst {
		described["multi_flavor_priority_policy"] = "COST_FIRST"
	}
	if c.Spot {
		described["market_type"] = "spot"
	}
	if c.NoHyperthreading {
		described["cpu_options"] = object{"hw_cpu_threads": 1}
	}
	return object{"scaling_configuration_id": c.id, "scaling_configuration_name": "as-config", "instance_config": described}
}

func (e *Emulator) listActivities(r *request) (object, *refusal) {
	var since time.Time
	if text := r.URL.Query().Get("start_time"); text != "" {
		var err error
		if since, err = time.Parse("2006-01-02T15:04:05Z", text); err != nil {
			return nil, refuse("EMU.0001", "start_time is not of the form yyyy-MM-ddThh:mm:ssZ")
		}
	}
	var newestFirst []*activity
	for _, a := range slices.Backward(r.group.activities) {
		if !a.start.Before(since) && !a.start.After(r.at) {
			newestFirst = append(newestFirst, a)
		}
	}
	return page(r, "scaling_activity_log", newestFirst, func(a *activity) object {
		described := object{
			"id": a.id, "type": a.kind, "status": "DOING", "start_time": stamp(a.start), "instance_value": a.had, "desire_value": a.desired,
		}
		if a.end.After(r.at) {
			return described
		}
		if described["status"] = "SUCCESS"; a.failed > 0 {
			described["status"] = "FAIL"
		}
		described["end_time"], described["instance_added_list"], described["instance_deleted_list"] = stamp(a.end), names(a.added), names(a.removed)
		described["instance_failed_list"] = slices.Repeat([]object{{"failed_reason": "Failed to create the ECS", "failed_details": a.failure}}, a.failed)
		return described
	})
}

func names(instances []*Instance) (described []object) {
	for _, instance := range instances {
		described = append(described, object{"instance_id": instance.ID})
	}
	return described
}

func (e *Emulator) listPolicies(r *request) (object, *refusal) {
	return page(r, "scaling_policies", e.policies, func(p policy) object {
		return object{
			"scaling_policy_id": p.group + p.name, "scaling_policy_name": p.name, "policy_status": InService,
			"scaling_resource_id": p.group, "scaling_resource_type": "SCALING_GROUP",
		}
	})
}

// listServers serves only a query by ID.
func (e *Emulator) listServers(r *request) (object, *refusal) {
	ids := strings.Split(r.URL.Query().Get("server_id"), ",")
	if ids[0] == "" || len(ids) > 100 {
		return nil, refuse("EMU.0001", "server_id must have 1 to 100 IDs")
	}
	var servers []object
	for _, id := range ids[:min(len(ids), r.number("limit", 25))] {
		i := e.servers[id]
		if i == nil || i.LaunchedAt.After(r.at) || !i.EndedAt.IsZero() && !i.EndedAt.After(r.at) {
			servers = append(servers, object{"id": id, "status": nil, "fault": object{"code": 404, "message": "Instance could not be found"}})
			continue
		}
		mode := "0"
		if i.Spot {
			mode = "2"
		}
		servers = append(servers, object{
			"id": id, "status": "ACTIVE", "flavor": object{"id": i.Flavor.ID}, "OS-EXT-AZ:availability_zone": i.Zone,
			"metadata": object{"charging_mode": mode},
		})
	}
	return object{"count": len(ids), "servers": servers}, nil
}
