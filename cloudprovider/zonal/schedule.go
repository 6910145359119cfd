package zonal

import (
	"maps"
	"slices"

	apiv1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// requestAnnotation marks the pods of a ProvisioningRequest.
const requestAnnotation = "autoscaling.x-k8s.io/consume-provisioning-request"

// Indivisible reports whether a pod belongs to a request that must be met whole or not at all.
func Indivisible(pod *apiv1.Pod) bool {
	_, found := pod.Annotations[requestAnnotation]
	return found
}

// schedule divides the pods into passes, in the order in which to try them, and explains those without a route.
//
// All groups compete in every pass. A pod with a direct route is kept out of the rest, where a dearer group in its
// zone would have it to itself. Roundabout routes come last.
func schedule(groups map[string]*tiedGroup, pods []*apiv1.Pod, allOrNothing, restFirst bool) ([]pass, []finding.Finding) {
	whole := podSet{}
	for _, pod := range pods {
		if allOrNothing || Indivisible(pod) {
			whole[pod] = true
		}
	}
	var (
		tied            = map[string]podSet{}
		direct, detours = map[string]pass{}, map[string]pass{}
		routed          = podSet{}
		findings        []finding.Finding
	)
	for id, g := range groups {
		tied[id] = podSet{}
		for _, t := range g.ties {
			insert(tied[id], t.pods)
			// The core says for itself that a group is full.
			if g.view.Target >= g.view.MaxSize() {
				continue
			}
			a, passes := g.aim(t), direct
			if a.route == noRoute || a.route == roundabout && whole[t.pods[0]] {
				findings = append(findings, g.explain(t))
				continue
			}
			if a.route == roundabout {
				passes = detours
			}
			zone := g.view.Template.Zones[a.zone].Name
			if _, found := passes[zone]; !found {
				passes[zone] = pass{zone: zone, pods: podSet{}, aims: map[string]aim{}, tied: tied}
			}
			passes[zone].aims[id] = a
			insert(passes[zone].pods, t.pods)
			if whole[t.pods[0]] {
				maps.Copy(passes[zone].pods, whole)
			}
		}
	}

	passes := inZoneOrder(direct)
	for _, p := range passes {
		maps.Copy(routed, p.pods)
	}
	rest := pass{pods: podSet{}, tied: tied}
	insert(rest.pods, slices.DeleteFunc(slices.Clone(pods), func(pod *apiv1.Pod) bool { return routed[pod] }))
	switch {
	case len(rest.pods) == 0:
	case restFirst:
		passes = slices.Insert(passes, 0, rest)
	default:
		passes = append(passes, rest)
	}
	return append(passes, inZoneOrder(detours)...), finding.Sorted(findings)
}

func insert(set podSet, pods []*apiv1.Pod) {
	for _, pod := range pods {
		set[pod] = true
	}
}

func inZoneOrder(byZone map[string]pass) []pass {
	var passes []pass
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		passes = append(passes, byZone[zone])
	}
	return passes
}
