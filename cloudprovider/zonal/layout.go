package zonal

import (
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// zone is one of a group's zones.
type zone struct {
	size    int
	soldOut bool
	// passedOver is true when the cloud has lately left the zone out although it was the emptiest.
	passedOver bool
}

func (z zone) open() bool { return !z.soldOut && !z.passedOver }

// layout models how a cloud spreads a group: each new machine goes to one of the emptiest open zones.
type layout struct {
	// zones are in the order of the group's Template.Zones, and the methods below index them.
	zones []zone
	// awaited counts the machines that are requested and have no zone yet.
	awaited int
}

func layoutOf(view *manager.View) layout {
	l := layout{zones: make([]zone, len(view.Template.Zones))}
	sizes := view.ZoneSizes()
	for i, z := range view.Template.Zones {
		l.zones[i] = zone{size: sizes[z.Name], soldOut: view.SoldOutIn(z.Name)}
	}
	for _, instance := range view.Instances {
		if instance.Placeholder && instance.Failure == nil {
			l.awaited++
		}
	}
	return l
}

// emptiest returns the zones in which the next machine may land. With none open, any may be the first to recover.
func (l layout) emptiest() []int {
	anyOpen := slices.ContainsFunc(l.zones, zone.open)
	var found []int
	least := math.MaxInt
	for i, z := range l.zones {
		if anyOpen && !z.open() || z.size > least {
			continue
		}
		if z.size < least {
			found, least = found[:0], z.size
		}
		found = append(found, i)
	}
	return found
}

// settle returns the layout once the awaited machines have landed, and where each did. A tie goes to the favoured
// zone if that is part of it, and else to the first.
func (l layout) settle(favoured int) (layout, []int) {
	after := layout{zones: slices.Clone(l.zones)}
	landed := make([]int, l.awaited)
	for n := range landed {
		choices := after.emptiest()
		landed[n] = choices[max(slices.Index(choices, favoured), 0)]
		after.zones[landed[n]].size++
	}
	return after, landed
}

// evenRoom is how many machines a zone can take and be at most one ahead of every other, wherever the awaited land.
func (l layout) evenRoom(target int) int {
	after, _ := l.settle(target)
	least := math.MaxInt
	for i, z := range after.zones {
		if i != target {
			least = min(least, z.size)
		}
	}
	return max(least+1-after.zones[target].size, 0)
}

// sureRoom is how many more machines are sure to land in the wanted zones, if the cloud is left to choose.
func (l layout) sureRoom(wanted []bool) int {
	ceiling := math.MaxInt32
	for i, z := range l.zones {
		if z.open() && !wanted[i] {
			ceiling = min(ceiling, z.size)
		}
	}
	room := 0
	for i, z := range l.zones {
		if z.open() && wanted[i] {
			room += max(ceiling-z.size, 0)
		}
	}
	return room
}

// detour is the least number of machines that the other zones take before the cloud may choose the target.
func (l layout) detour(target int) int {
	machines := 0
	for _, z := range l.zones {
		if z.open() {
			machines += max(l.zones[target].size-z.size, 0)
		}
	}
	return machines
}
