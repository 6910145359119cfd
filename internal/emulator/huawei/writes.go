package huaweiemu

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"time"
)

const maxTags = 10

var (
	errLocked = refuse("AS.0003", "AS group lock conflict.")
	// What the API's caller may write is held to the strictest limits that any source gives.
	tagKey, tagValue = regexp.MustCompile(`^[\w-]{1,36}$`), regexp.MustCompile(`^[\w-]{0,43}$`)
)

func (e *Emulator) updateGroup(r *request) (object, *refusal) {
	var body map[string]int
	err := json.Unmarshal(r.body, &body)
	desired, given := body["desire_instance_number"]
	if err != nil || !given || len(body) > 1 {
		return nil, refuse("EMU.0001", "only desire_instance_number is emulated")
	}
	return object{"scaling_group_id": r.group.ID}, e.resize(r.group, desired, ScaledIn)
}

func (e *Emulator) resize(g *group, desired int, cause Cause) *refusal {
	switch {
	case g.action != nil && e.options.Quirks.LocksResize:
		return errLocked
	case desired < g.Min || desired > g.Max:
		return refuse("AS.2005", "The expected number of instances must be between the minimum and the maximum.")
	case desired == g.Desired:
		return refuse("AS.2028", "The expected number of instances is unchanged.")
	case desired < g.Desired && desired < len(g.those(func(i *Instance) bool { return i.Protected && i.Counted() })):
		return refuse("AS.2010", "The expected number of instances is below the number of protected instances.")
	case desired < g.Desired:
		g.loweredBy = cause
	default:
		g.retryAt = time.Time{}
	}
	g.Desired = desired
	e.act(g, time.Now())
	return nil
}

func (e *Emulator) batchAction(r *request) (object, *refusal) {
	var body struct {
		Action string
		IDs    []string `json:"instances_id"`
		Delete string   `json:"instance_delete"`
	}
	g, limit := r.group, 10
	if e.options.Quirks.LargeBatches {
		limit = 50
	}
	switch {
	case json.Unmarshal(r.body, &body) != nil || len(body.IDs) == 0:
		return nil, refuse("EMU.0001", "instances_id is empty")
	case len(body.IDs) > limit:
		return nil, refuse("AS.4043", "The number of instances in the batch exceeds %d.", limit)
	case g.action != nil:
		return nil, errLocked
	}
	named := g.those(func(i *Instance) bool { return slices.Contains(body.IDs, i.ID) })
	switch {
	case len(named) < len(body.IDs):
		return nil, refuse("AS.4030", "Failed to operate instances in batches: an instance does not exist.")
	case slices.ContainsFunc(named, func(i *Instance) bool { return i.State != InService }):
		return nil, refuse("AS.4015", "The instance is not in the inservice state.")
	case body.Action == "PROTECT", body.Action == "UNPROTECT":
		for _, instance := range named {
			instance.Protected = body.Action == "PROTECT"
		}
	case body.Action != "REMOVE":
		return nil, refuse("EMU.0001", "the action %s is not emulated", body.Action)
	case g.Status != InService:
		return nil, refuse("AS.2033", "The operation is not allowed in the current state of the AS group.")
	case g.counted()-len(named) < g.Min:
		return nil, refuse("AS.2036", "The number of instances would be less than the minimum.")
	default:
		a := e.remove(g, "MANNUAL_DELETE", named, Removed, time.Now())
		if a.keepsServers, a.decrementsAtEnd = body.Delete != "yes", e.options.Quirks.LateDecrement; !a.decrementsAtEnd {
			g.Desired = max(g.Desired-len(named), g.Min)
		}
	}
	e.act(g, time.Now())
	return nil, nil
}

func (e *Emulator) changeTags(r *request) (object, *refusal) {
	var body struct {
		Action string
		Tags   []struct{ Key, Value string }
	}
	if json.Unmarshal(r.body, &body) != nil || body.Action != "create" && body.Action != "delete" {
		return nil, refuse("EMU.0001", "action must be create or delete")
	}
	tags := maps.Clone(r.group.Tags)
	for _, tag := range body.Tags {
		if !tagKey.MatchString(tag.Key) || !tagValue.MatchString(tag.Value) {
			return nil, refuse("EMU.0003", "The tag is too long or has characters that are not allowed.")
		}
		if tags[tag.Key] = tag.Value; body.Action == "delete" {
			delete(tags, tag.Key)
		}
	}
	if len(tags) > max(maxTags, len(r.group.Tags)) {
		return nil, refuse("EMU.0004", "The number of tags exceeds %d.", maxTags)
	}
	r.group.Tags = tags
	e.act(r.group, time.Now())
	return nil, nil
}
