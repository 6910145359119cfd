package oceanemu

import (
	"encoding/json"
	"time"

	"k8s.io/utils/ptr"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

const noCapacity = "Can't launch instances: InsufficientInstanceCapacity: there is no capacity available that matches the request"

func (e *Emulator) launchNodes(x exchange) ([]object, *refusal) {
	var body struct{ LaunchRequest struct{ Amount int } }
	if err := json.NewDecoder(x.Body).Decode(&body); err != nil || body.LaunchRequest.Amount < 1 {
		return nil, refuse("ValidationError", "launchRequest.amount must be a positive integer")
	}
	s, quirks, amount := e.spec(x.Target), e.options.Quirks, body.LaunchRequest.Amount
	room := ptr.Deref(e.cluster(*s.OceanID).Capacity.Maximum, 1000) - len(e.live(*s.OceanID, ""))
	if most := value(s.ResourceLimits).MaxInstanceCount; most != nil {
		room = min(room, *most-len(e.live("", *s.ID)))
	}
	if amount > room && quirks.Excess == Refused {
		return nil, refuse("EMULATED_ABOVE_LIMIT", "the launch would pass a maximum")
	}
	if quirks.Excess == Clipped {
		amount = min(amount, room)
	}

	launched := e.grow(s, amount)
	if len(launched) < amount {
		e.events = append(e.events, event{time.Now(), *s.OceanID, *s.ID, noCapacity})
		if quirks.Shortage == EmptyReply || quirks.Shortage == Refusal {
			e.undo(launched)
			launched = nil
		}
	}
	instances := []object{}
	for _, n := range launched {
		n.listedAt, x.Instances = n.listedAt.Add(quirks.ListAfter), append(x.Instances, n.ID)
		instance := object{"instanceId": n.ID, "availabilityZone": n.Zone, "instanceType": n.Type, "lifeCycle": "od"}
		if n.Market == awsemu.Spot {
			instance["lifeCycle"] = "spot"
		}
		if quirks.Anonymous {
			delete(instance, "instanceId")
		}
		instances = append(instances, instance)
	}
	switch {
	case len(launched) >= amount, quirks.Shortage == ShortReply:
		return []object{{"launchSpecId": *s.ID, "newInstances": instances}}, nil
	case quirks.Shortage == EmptyReply:
		return []object{}, nil
	}
	return nil, refuse("EMULATED_CANT_LAUNCH", noCapacity)
}

// undo takes back the latest launches.
func (e *Emulator) undo(launched []*node) {
	for _, n := range launched {
		*e.cluster(n.cluster).Capacity.Target--
		if _, scarce := e.faults.stock[n.Market]; scarce {
			e.faults.stock[n.Market]++
		}
	}
	e.nodes = e.nodes[:len(e.nodes)-len(launched)]
}

// detachInstances takes a switch that is left out to be false, which is the worse case.
func (e *Emulator) detachInstances(x exchange) ([]object, *refusal) {
	var body struct {
		InstancesToDetach                                       []string
		ShouldTerminateInstances, ShouldDecrementTargetCapacity bool
	}
	if err := json.NewDecoder(x.Body).Decode(&body); err != nil || len(body.InstancesToDetach) == 0 {
		return nil, refuse("ValidationError", "instancesToDetach is required")
	}
	quirks := e.options.Quirks
	if quirks.PartialBatches {
		body.InstancesToDetach = body.InstancesToDetach[:1]
	}
	for _, id := range body.InstancesToDetach {
		n := find(e.nodes, func(n *node) bool { return n.ID == id && n.cluster == x.Target && n.running() })
		switch {
		case n == nil && quirks.RefuseUnknown:
			return nil, refuse("EMULATED_UNKNOWN_INSTANCE", "instance %s is not in the cluster", id)
		case n == nil:
			continue
		case quirks.RefuseAtMinimum && body.ShouldDecrementTargetCapacity && e.atMinimum(n):
			return nil, refuse("EMULATED_AT_MINIMUM", "the detach would pass a minimum")
		}
		x.Instances = append(x.Instances, id)
		if body.ShouldTerminateInstances {
			e.terminate(n, awsemu.TerminatedByAPI, true)
			n.unlistedAt = n.unlistedAt.Add(quirks.ListDetachedFor)
		} else {
			*e.cluster(n.cluster).Capacity.Target--
			n.cluster = "none"
		}
		if s := e.spec(n.Group); s != nil && !body.ShouldDecrementTargetCapacity {
			e.grow(s, 1)
		}
	}
	return nil, nil
}

func (e *Emulator) atMinimum(n *node) bool {
	s := e.spec(n.Group)
	return len(e.live(n.cluster, "")) <= value(e.cluster(n.cluster).Capacity.Minimum) ||
		s != nil && len(e.live("", n.Group)) <= value(value(s.ResourceLimits).MinInstanceCount)
}
