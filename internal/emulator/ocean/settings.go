package oceanemu

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	spot "github.com/spotinst/spotinst-sdk-go/service/ocean/providers/aws"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/catalogue"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// Spec describes the usual kind of launch spec. What it leaves out is inherited.
type Spec struct {
	// ID is made up if empty. Cluster defaults to the first.
	ID, Cluster  string
	Types, Zones []string
	// Size nodes are registered from the start. It is at least Min. A Max of zero sets no maximum.
	Min, Max, Size int
	// OnDemand sets the spot percentage to zero.
	OnDemand bool
	Tags     map[string]string
	// Labels and Taints (key=value:Effect) are declared, and set in the user data.
	Labels map[string]string
	Taints []string
	// NeverJoins keeps nodes from registering, so that Ocean replaces them again and again.
	NeverJoins bool
	// Edit has the last word.
	Edit func(*spot.LaunchSpec)
}

type launchSpec struct {
	*spot.LaunchSpec
	neverJoins bool
	// asleep is true within shutdown hours.
	asleep bool
}

// AddCluster adds a cluster whose autoscaler is off. It launches any type, with AL2023, in zone a.
func (e *Emulator) AddCluster(name string) (id string) {
	defer e.lock()()
	aws := e.options.AWS
	id = e.newID("o-")
	e.clusters = append(e.clusters, &spot.Cluster{
		ID: &id, Name: &name, ControllerClusterID: new(name + "-controller"), Region: new(aws.Region()),
		Strategy:   &spot.Strategy{},
		Capacity:   &spot.Capacity{Minimum: new(0), Maximum: new(1000), Target: new(0)},
		AutoScaler: &spot.AutoScaler{IsEnabled: new(false), IsAutoConfig: new(false)},
		Compute: &spot.Compute{
			SubnetIDs:     []string{awsemu.SubnetID(aws.Region() + "a")},
			InstanceTypes: &spot.InstanceTypes{},
			LaunchSpecification: &spot.LaunchSpecification{
				ImageID: new(awsemu.ImageAL2023), UserData: e.userData(nil, nil), UseAsTemplateOnly: new(true),
			},
		},
	})
	return id
}

func (e *Emulator) userData(labels map[string]string, taints []string) *string {
	return new(base64.StdEncoding.EncodeToString([]byte(e.options.AWS.UserData(labels, taints))))
}

// AddSpec adds a launch spec, and returns its ID.
func (e *Emulator) AddSpec(s Spec) string {
	defer e.lock()()
	config := &spot.LaunchSpec{
		ID: new(cmp.Or(s.ID, e.newID("ols-"))), OceanID: new(cmp.Or(s.Cluster, *e.clusters[0].ID)), InstanceTypes: s.Types,
		ResourceLimits: &spot.ResourceLimits{}, Strategy: &spot.LaunchSpecStrategy{},
	}
	config.Name = config.ID
	if s.Min > 0 {
		config.ResourceLimits.MinInstanceCount = &s.Min
	}
	if s.Max > 0 {
		config.ResourceLimits.MaxInstanceCount = &s.Max
	}
	if len(s.Types) > 0 {
		// The cluster's image is for x86.
		if first, _ := catalogue.Builtin().Lookup(s.Types[0]); first.Arch == "arm64" {
			config.ImageID = new(awsemu.ImageAL2023ARM)
		}
	}
	if s.OnDemand {
		config.Strategy.SpotPercentage = new(0)
	}
	for _, zone := range s.Zones {
		config.SubnetIDs = append(config.SubnetIDs, awsemu.SubnetID(zone))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		config.Tags = append(config.Tags, &spot.Tag{Key: &key, Value: new(s.Tags[key])})
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		config.Labels = append(config.Labels, &spot.Label{Key: &key, Value: new(s.Labels[key])})
	}
	for _, taint := range s.Taints {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		config.Taints = append(config.Taints, &spot.Taint{Key: &key, Value: &value, Effect: &effect})
	}
	if len(s.Labels)+len(s.Taints) > 0 {
		config.UserData = e.userData(s.Labels, s.Taints)
	}
	if s.Edit != nil {
		s.Edit(config)
	}
	spec := &launchSpec{LaunchSpec: config, neverJoins: s.NeverJoins}
	e.specs = append(e.specs, spec)
	for _, n := range e.grow(spec, max(s.Size, s.Min)) {
		n.old = true
	}
	return *config.ID
}

// EditCluster changes a cluster's settings. It launches and terminates nothing.
func (e *Emulator) EditCluster(id string, edit func(*spot.Cluster)) {
	defer e.lock()()
	edit(must(e.cluster(id), id))
}

// EditSpec does the same for a launch spec.
func (e *Emulator) EditSpec(id string, edit func(*spot.LaunchSpec)) {
	defer e.lock()()
	edit(must(e.spec(id), id).LaunchSpec)
}

// DeleteSpec deletes a launch spec, and leaves its nodes running.
func (e *Emulator) DeleteSpec(id string) {
	defer e.lock()()
	e.specs = slices.DeleteFunc(e.specs, func(s *launchSpec) bool { return *s.ID == id })
}

// DeleteCluster deletes a cluster with its launch specs and nodes.
func (e *Emulator) DeleteCluster(id string) {
	defer e.lock()()
	for _, n := range e.live(id, "") {
		e.terminate(n, awsemu.GroupDeleted, true)
	}
	e.specs = slices.DeleteFunc(e.specs, func(s *launchSpec) bool { return *s.OceanID == id })
	e.clusters = slices.DeleteFunc(e.clusters, func(c *spot.Cluster) bool { return *c.ID == id })
}

func must[T any](found *T, id string) *T {
	if found == nil {
		panic(fmt.Sprintf("oceanemu: there is no %q", id))
	}
	return found
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

func (e *Emulator) cluster(id string) *spot.Cluster {
	return find(e.clusters, func(c *spot.Cluster) bool { return *c.ID == id })
}

func (e *Emulator) spec(id string) *launchSpec {
	return find(e.specs, func(s *launchSpec) bool { return *s.ID == id })
}

func value[T any](pointer *T) (zero T) { return ptr.Deref(pointer, zero) }

// clusterTypes and specTypes know the filters on vCPUs and families.
func clusterTypes(c *spot.Cluster) []string {
	allowed := value(c.Compute.InstanceTypes)
	if len(allowed.Whitelist) > 0 {
		return allowed.Whitelist
	}
	f := value(allowed.Filters)
	return slices.DeleteFunc(typesPassing(f.MinVcpu, f.MaxVcpu, f.IncludeFamilies), func(name string) bool {
		return slices.Contains(allowed.Blacklist, name)
	})
}

func (e *Emulator) specTypes(s *launchSpec) []string {
	if f := s.InstanceTypesFilters; f != nil {
		return typesPassing(f.MinVcpu, f.MaxVcpu, f.IncludeFamilies)
	}
	if len(s.InstanceTypes) > 0 {
		return s.InstanceTypes
	}
	return clusterTypes(e.cluster(*s.OceanID))
}

func typesPassing(minCPUs, maxCPUs *int, families []string) []string {
	names := []string{}
	for _, m := range catalogue.Builtin().All() {
		if cpus := int(m.CPUs); cpus >= value(minCPUs) && cpus <= ptr.Deref(maxCPUs, cpus) && inFamilies(m, families) {
			names = append(names, m.Name)
		}
	}
	return names
}

func inFamilies(m templates.Machine, patterns []string) bool {
	family, _, _ := strings.Cut(m.Name, ".")
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, family)
		return matched
	})
}
