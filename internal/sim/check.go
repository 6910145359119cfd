package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

// The limits of a scenario.
const (
	maxScenarioBytes = 1 << 20
	maxDuration      = 7 * 24 * time.Hour
	maxReplicas      = 5000
	maxGroups        = 500
	maxGroupSize     = 1000
	maxRuns          = 1000
	// maxPods bounds the services at their peaks and all runs of the batches, together.
	maxPods = 200_000
	// maxFirstMachines bounds the machines that run from the start.
	maxFirstMachines = 5000
)

// problems collects all that is wrong with a scenario, so that one reading reports it.
type problems struct {
	errs  []error
	names sets.Set[string]

	cloudName string
	cloud     Cloud
	// types is sorted.
	types []string
}

func (p *problems) require(ok bool, format string, args ...any) {
	if !ok {
		p.errs = append(p.errs, fmt.Errorf(format, args...))
	}
}

func (p *problems) name(kind, name string) {
	p.require(len(validation.IsDNS1123Label(name)) == 0, "%s %q: a name has lower-case letters, digits and hyphens", kind, name)
	p.require(!p.names.Has(kind+name), "%s %s appears twice: rename one", kind, name)
	p.names.Insert(kind + name)
}

func (p *problems) labels(owner string, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...)
		p.require(len(faults) == 0, "%s: %q: %q is no label: use up to 63 letters, digits and -_. on each side", owner, key, labels[key])
	}
}

func (p *problems) zones(owner string, zones ...string) {
	for n, zone := range zones {
		p.require(slices.Contains(p.cloud.Zones, zone), "%s: zone %q is not one of %s", owner, zone, strings.Join(p.cloud.Zones, ", "))
		p.require(slices.Index(zones, zone) == n, "%s: zone %q appears twice", owner, zone)
	}
}

// workload returns the most pods that the workload has at once.
func (p *problems) workload(w Workload, sizes ...int) int {
	p.name("workload", w.Name)
	_, err := newController(w)
	p.errs = append(p.errs, err)
	sizes = append(sizes, w.Replicas)
	p.require(slices.Min(sizes) >= 0 && slices.Max(sizes) <= maxReplicas, "workload %s: replicas must be from 0 to %d", w.Name, maxReplicas)
	p.require(w.MaxUnavailable == nil || *w.MaxUnavailable >= 0, "workload %s: maxUnavailable must not be negative", w.Name)
	p.labels("workload "+w.Name, w.Labels)
	p.labels("workload "+w.Name, w.NodeSelector)
	if w.VolumeZone != "" {
		p.require(w.Kind == StatefulSet, "workload %s: volumeZone needs kind: StatefulSet", w.Name)
		p.zones("workload "+w.Name, w.VolumeZone)
	}
	return min(slices.Max(sizes), maxReplicas)
}

func (p *problems) group(g ScenarioGroup) {
	p.name("group", g.Name)
	p.require(g.Min >= 0 && g.Max >= max(g.Min, 1) && g.Max <= maxGroupSize, "group %s: max must be from 1 to %d, and min from 0 to max", g.Name, maxGroupSize)
	p.require(g.Size >= 0 && g.Size <= g.Max, "group %s: size must be from 0 to max", g.Name)
	p.require(!g.Ocean || p.cloudName == wiring.DefaultProvider, "group %s: Ocean runs on aws alone: remove ocean: true", g.Name)
	p.require(len(g.Types) > 0, "group %s: give its types, such as [%s]", g.Name, p.types[len(p.types)/2])
	for n, name := range g.Types {
		at, known := slices.BinarySearch(p.types, strings.ToLower(name))
		p.require(known && p.types[at] == name, "group %s: %q is not an instance type of the emulated %s, which has such as %s",
			g.Name, name, p.cloudName, strings.Join(p.types[max(at-2, 0):min(at+2, len(p.types))], ", "))
		p.require(slices.Index(g.Types, name) == n, "group %s: type %q appears twice", g.Name, name)
	}
	p.zones("group "+g.Name, g.Zones...)
	p.labels("group "+g.Name, g.Labels)
	_, removals, err := taints.ParseTaints(g.Taints)
	p.require(err == nil && len(removals) == 0, "group %s: write each taint as key=value:Effect", g.Name)
}

// Check reports all that is wrong with a scenario.
func (sc *Scenario) Check() error {
	cloud, known := Clouds[sc.cloud()]
	if !known {
		return fmt.Errorf("cloud is %q: use one of %s", sc.Cloud, strings.Join(slices.Sorted(maps.Keys(Clouds)), ", "))
	}
	p := problems{names: sets.New[string](), cloudName: sc.cloud(), cloud: cloud, types: slices.Sorted(slices.Values(cloud.Types()))}
	duration := sc.Duration.Duration
	p.require(duration > 0 && duration <= maxDuration, "duration must be given, such as 24h, and be at most %s", maxDuration)
	p.require(len(sc.Groups) > 0 && len(sc.Groups) <= maxGroups, "groups must list at least one group, and at most %d", maxGroups)
	p.errs = append(p.errs, CheckFlags(sc.Flags))
	var machines, pods int
	for _, group := range sc.Groups {
		p.group(group)
		first := min(max(group.Min, group.Size), maxGroupSize)
		if cloud.Zonal {
			first *= max(len(group.Zones), 1)
		}
		machines += first
	}
	p.require(machines <= maxFirstMachines, "the groups start with %d machines, and the limit is %d", machines, maxFirstMachines)
	for _, span := range sc.OceanSoldOut {
		p.require(slices.ContainsFunc(sc.Groups, func(g ScenarioGroup) bool { return g.Ocean }), "oceanSoldOut needs a group with ocean: true")
		p.require(span.At.Duration >= 0 && span.Takes.Duration > 0 && span.At.Duration+span.Takes.Duration <= duration,
			"oceanSoldOut: give at and takes, which together fall within the duration")
	}
	for _, service := range sc.Services {
		pods += p.workload(service.Workload, service.Curve...)
		p.require(service.Kind != Job, "service %s is a Job: list it under batches", service.Name)
		p.require(service.Replicas == 0 || len(service.Curve) == 0, "service %s has both replicas and a curve: keep one", service.Name)
	}
	for _, batch := range sc.Batches {
		runs := 1
		if batch.Every.Duration > 0 {
			runs += int(min(max(duration-batch.At.Duration-1, 0)/batch.Every.Duration, maxRuns))
		}
		pods += runs * max(p.workload(batch.Workload), 1)
		p.require(cmp.Or(batch.Kind, Job) == Job, "batch %s is a %s: list it under services", batch.Name, batch.Kind)
		p.require(batch.Takes.Duration > 0, "batch %s: say how long it takes, such as takes: 20m", batch.Name)
		p.require(batch.At.Duration >= 0 && batch.At.Duration < duration, "batch %s: at must fall within the duration", batch.Name)
		p.require(batch.Every.Duration == 0 || batch.Every.Duration >= duration/maxRuns,
			"batch %s: every must be at least %s, for at most %d runs", batch.Name, duration/maxRuns, maxRuns)
	}
	p.require(pods <= maxPods, "the services and all runs of the batches have %d pods, and the limit is %d", pods, maxPods)
	return errors.Join(p.errs...)
}
