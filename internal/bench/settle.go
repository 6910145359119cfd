package bench

import (
	"fmt"
	"maps"
	"slices"
	"time"

	apiv1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Settled is the state in which an autoscaler left one phase of a Case.
type Settled struct {
	Seed  uint64
	Phase Phase
	Pods  int
	// PerHour is the price of the nodes, and Bound the Case's.
	PerHour, Bound float64
	// Moved counts the pods that had to start again.
	Moved int
	// Waited adds up the time that pods were without a node, and Longest is the most for one pod of the case so far.
	Waited, Longest time.Duration
	// Took runs to the last change.
	Took time.Duration
	// Restless is true if the cluster was still changing, or pods were pending, when time ran out.
	Restless bool
	// Nodes has a line for each node.
	Nodes []string
}

// Ratio is the bill over the lower bound.
func (s Settled) Ratio() float64 { return s.PerHour / s.Bound }

// stage is a cluster with an autoscaler and a Case's Deployments.
type stage interface {
	// enter gives the Deployments the replicas of a phase.
	enter(Phase)
	// watch lets a little time pass, and returns what is then to be seen.
	watch() view
}

// view is a cluster at one moment. Its counts run from the start.
type view struct {
	nodes []*apiv1.Node
	// pods are those of the Deployments.
	pods            []*apiv1.Pod
	moved           int
	waited, longest time.Duration
	// rounds counts the times that the autoscaler has looked for something to do.
	rounds int
}

// layout maps each pod to its node, and each node to its number of taints, by which a drain shows early.
func (v view) layout() map[string]string {
	layout := map[string]string{}
	for _, node := range v.nodes {
		layout["node "+node.Name] = fmt.Sprint(len(node.Spec.Taints))
	}
	for _, pod := range v.pods {
		layout["pod "+pod.Name] = pod.Spec.NodeName
	}
	return layout
}

func (v view) runs(pods int) bool {
	return len(v.pods) == pods && !slices.ContainsFunc(v.pods, func(pod *apiv1.Pod) bool {
		return pod.Status.Phase != apiv1.PodRunning || pod.DeletionTimestamp != nil
	})
}

// patience says when a cluster has settled.
type patience struct {
	// Nothing may change for as long as quiet, nor for that many rounds, so that a starved autoscaler does not
	// pass for a finished one.
	quiet  time.Duration
	rounds int
	// limit is when a phase is given up.
	limit time.Duration
}

// settle takes a stage through both phases.
func (c *Case) settle(s stage, p patience) (results []Settled) {
	var before view
	for _, phase := range phases {
		began := time.Now()
		s.enter(phase)
		now, changed, changedAt, calm := before, before, began, false
		for !calm && time.Since(began) < p.limit {
			if now = s.watch(); !now.runs(c.Pods(phase)) || !maps.Equal(now.layout(), changed.layout()) {
				changed, changedAt = now, time.Now()
			}
			calm = time.Since(changedAt) >= p.quiet && now.rounds-changed.rounds >= p.rounds
		}
		result := Settled{
			Seed: c.Seed, Phase: phase, Pods: c.Pods(phase), Bound: c.Bound(phase),
			Moved: now.moved - before.moved, Waited: now.waited - before.waited, Longest: now.longest,
			Took: changedAt.Sub(began), Restless: !calm,
		}
		result.PerHour, result.Nodes = c.bill(now)
		results, before = append(results, result), now
	}
	return results
}

// bill prices the nodes, and says how full each is.
func (c *Case) bill(v view) (perHour float64, lines []string) {
	for _, node := range v.nodes {
		offer := c.Offers[slices.IndexFunc(c.Offers, func(o Offer) bool { return o.Type == node.Labels[apiv1.LabelInstanceTypeStable] })]
		perHour += offer.PerHour
		used, pods := agent, 0
		for _, pod := range v.pods {
			if pod.Spec.NodeName == node.Name {
				requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
				used, pods = Size{used.MilliCPU + requests.Cpu().MilliValue(), used.MiB + requests.Memory().Value()>>20}, pods+1
			}
		}
		room := node.Status.Allocatable
		lines = append(lines, fmt.Sprintf("%-12s $%.3f  CPU %3d%%  memory %3d%%  %d pods", offer.Type, offer.PerHour,
			100*used.MilliCPU/room.Cpu().MilliValue(), 100*used.MiB<<20/room.Memory().Value(), pods))
	}
	slices.Sort(lines)
	return perHour, lines
}
