package zonal

import (
	"math"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// CodeZoneOutOfReach is the finding for a pod that a group could run, if it could put a node in the pod's zone.
const CodeZoneOutOfReach finding.Code = "zone-out-of-reach"

// route is a way to get a node into a zone.
type route int

const (
	noRoute route = iota
	// pinned names the zone in the launch.
	pinned
	// sure leaves the choice to the cloud, where each zone that it may choose has a pod waiting.
	sure
	// roundabout grows the emptier zones first, a node at a time, until the wanted one has its turn. It is only for
	// pods that spread, which every zone serves in the long run and which upstream serves this way too.
	roundabout
)

// aim is a group's way to serve tied pods.
type aim struct {
	route route
	zone  int
	// room is the most nodes that may be bought at once.
	room int
}

// tiedGroup is a group for which some pending pods are tied.
type tiedGroup struct {
	view   *manager.View
	layout layout
	ties   []tie
}

// aim picks the best route for some pods, to the emptiest zone that it can reach.
func (g *tiedGroup) aim(t tie) aim {
	settled, _ := g.layout.settle(0)
	var zones []int
	for i, z := range settled.zones {
		if t.fits[i] && !z.soldOut {
			zones = append(zones, i)
		}
	}
	slices.SortStableFunc(zones, func(a, b int) int { return settled.zones[a].size - settled.zones[b].size })

	for _, i := range zones {
		if room := g.pinnedRoom(i); room > 0 {
			return aim{pinned, i, room}
		}
	}
	zones = slices.DeleteFunc(zones, func(i int) bool { return !settled.zones[i].open() })
	if len(zones) == 0 {
		return aim{}
	}
	zone, next := zones[0], settled.emptiest()
	// A group that can choose has come this far only because it would be left uneven.
	if !g.view.ChoosesZone && slices.Contains(next, zone) && !slices.ContainsFunc(next, g.unwanted) {
		return aim{sure, zone, max(settled.sureRoom(g.alsoFit(zone)), 1)}
	}
	if t.spread && g.view.Target+settled.detour(zone) < g.view.MaxSize() {
		return aim{roundabout, zone, 1}
	}
	return aim{}
}

func (g *tiedGroup) pinnedRoom(zone int) int {
	switch {
	case !g.view.ChoosesZone:
		return 0
	case g.view.Rebalances:
		return g.layout.evenRoom(zone)
	default:
		return math.MaxInt32
	}
}

func (g *tiedGroup) unwanted(zone int) bool {
	return !slices.ContainsFunc(g.ties, func(t tie) bool { return t.fits[zone] })
}

// alsoFit marks the zones that suit every pod which the given one does.
func (g *tiedGroup) alsoFit(zone int) []bool {
	all := slices.Repeat([]bool{true}, len(g.layout.zones))
	for _, t := range g.ties {
		for i := range all {
			all[i] = all[i] && (t.fits[i] || !t.fits[zone])
		}
	}
	return all
}

// explain says why pods have no route.
func (g *tiedGroup) explain(t tie) finding.Finding {
	var names []string
	inStock, open := false, false
	for i, z := range g.layout.zones {
		if t.fits[i] {
			names = append(names, g.view.Template.Zones[i].Name)
			inStock, open = inStock || !z.soldOut, open || z.open()
		}
	}
	const perZone = ", or use one group per zone"
	var why, remedy string
	switch {
	case !inStock:
		why, remedy = "the group's types are sold out there", "add more instance types to the group"
	case g.view.ChoosesZone:
		why = "a node there would leave the zones uneven, and the cloud would then terminate one without draining it"
		remedy = "turn rebalancing off for the group (on AWS, suspend AZRebalance)" + perZone
	case !open:
		why = "the cloud passed over that zone when it was the emptiest"
		remedy = "check that the zone offers the group's types and that its subnet has free addresses"
	default:
		why = "the group cannot choose the zone of its next node"
		remedy = "let it choose (on AWS, use a launch template and allow autoscaling:LaunchInstances and ec2:CreateFleet)" + perZone
	}
	return finding.Finding{
		Group: g.view.ID, Code: CodeZoneOutOfReach, Severity: finding.Warning,
		Cause:  "a pending pod needs a node in " + strings.Join(names, " or ") + ", and none is bought because " + why,
		Remedy: remedy,
	}
}
