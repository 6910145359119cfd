package describe

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"golang.org/x/time/rate"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

const (
	// refreshesPerMinute is the budget for reading again what is already known. The burst is what a listing
	// every 30 s needs to use all of it.
	refreshesPerMinute = 12
	refreshBurst       = 6
	// forgetAfter is how long a group or an answer is kept once nothing asks for it.
	forgetAfter = time.Hour
)

// Options configures a Describer.
type Options struct {
	Clients *awsclient.Clients
	// StaticCatalogue keeps to the built-in instance types, and never asks EC2 about them.
	StaticCatalogue bool
}

// Description is what a group launches. Spec and Purchase keep their identity for as long as they are unchanged.
type Description struct {
	// Spec is nil while a template made from it could be wrong. Findings then says why.
	Spec *templates.Spec
	// Purchase is nil when no instance type is known. Its OnDemandBase is in the group's own capacity units.
	Purchase *pricing.Purchase
	Findings []finding.Finding

	current lineage
}

// Outdated reports whether the instance is known to come from launch settings that the group no longer uses.
func (d Description) Outdated(instance astypes.Instance) bool {
	return d.current.excludes(instance)
}

// Describer describes groups, and caches what it reads to do so.
type Describer struct {
	opts   Options
	caches caches
	boots  boots
	budget *rate.Limiter
	// turn is the index of the cache that is next in line for the budget.
	turn    int
	groups  map[string]*memory
	zoneIDs map[string]string
	tidied  time.Time

	findings atomic.Pointer[[]finding.Finding]
}

// New returns a Describer. It starts no goroutine and makes no call.
func New(opts Options) *Describer {
	boots := newBoots()
	return &Describer{
		opts:    opts,
		caches:  newCaches(reader{opts.Clients, boots}),
		boots:   boots,
		budget:  rate.NewLimiter(rate.Every(time.Minute/refreshesPerMinute), refreshBurst),
		groups:  map[string]*memory{},
		zoneIDs: map[string]string{},
	}
}

// Describe returns a description of each group, by name. The groups may be any subset of those in use. Calls must
// not overlap. It never fails: a fault is a finding of the groups that it concerns.
func (d *Describer) Describe(ctx context.Context, groups []astypes.AutoScalingGroup) map[string]Description {
	subjects := make([]subject, len(groups))
	for i := range groups {
		subjects[i] = d.observe(&groups[i])
	}
	described := make(map[string]Description, len(groups))
	d.rounds(ctx, func() {
		for _, s := range subjects {
			described[s.name] = d.describe(s)
		}
	})
	for _, s := range subjects {
		described[s.name] = s.memory.keep(described[s.name])
	}
	return described
}

// rounds calls describe, and loads what it lacked, until it lacks nothing.
func (d *Describer) rounds(ctx context.Context, describe func()) {
	all := d.caches.all()
	for _, c := range all {
		c.begin()
	}
	for first := true; ; first = false {
		describe()
		if first {
			d.caches.watchVersions()
			d.spendBudget(all)
		}
		if !slices.ContainsFunc(all, loader.pending) {
			break
		}
		var loading sync.WaitGroup
		for _, c := range all {
			if c.pending() {
				loading.Go(func() { c.load(ctx) })
			}
		}
		loading.Wait()
		d.caches.applyVersions()
	}

	d.tidy(all)
	findings := deniedFindings(all)
	d.findings.Store(&findings)
}

// Findings concern the whole account, and may be read at any time. Those about optional actions are not among them:
// see [awsclient.Optional].
func (d *Describer) Findings() []finding.Finding {
	return slices.Clone(orZero(d.findings.Load()))
}

// spendBudget lets the caches take turns at refreshing their oldest answers, so that a long queue in one does not
// starve the others.
func (d *Describer) spendBudget(all []loader) {
	for idle := 0; idle < len(all) && d.budget.Tokens() >= 1; d.turn = (d.turn + 1) % len(all) {
		idle++
		for range all[d.turn].refreshOldest() {
			d.budget.Reserve() // may overdraw, which delays the next refresh
			idle = 0
		}
	}
}

func (d *Describer) tidy(all []loader) {
	if time.Since(d.tidied) < time.Minute {
		return
	}
	d.tidied = time.Now()
	maps.DeleteFunc(d.groups, func(_ string, m *memory) bool { return time.Since(m.seen) > forgetAfter })
	for _, c := range all {
		c.forget()
	}
}

// subject is a group as one call of Describe sees it.
type subject struct {
	*astypes.AutoScalingGroup
	name   string
	tags   map[string]string
	news   news
	memory *memory
}

// memory is what is kept about a group between calls.
type memory struct {
	seen     time.Time
	settings settings
	desired  int32
	// origins holds the launch template versions of the group's instances.
	origins map[templateVersion]bool
	// types are those last seen running. They stand in for launch settings that cannot be read.
	types []string
	last  Description
}

// settings are the fields whose change suggests that somebody has just edited the group or its node group.
type settings struct {
	template      *astypes.LaunchTemplateSpecification
	policy        *astypes.MixedInstancesPolicy
	configuration string
	min, max      int32
	tags          map[string]string
}

func (d *Describer) observe(group *astypes.AutoScalingGroup) subject {
	s := subject{AutoScalingGroup: group, name: aws.ToString(group.AutoScalingGroupName), tags: map[string]string{}}
	for _, tag := range group.Tags {
		s.tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	m, known := d.groups[s.name]
	if !known {
		m = &memory{}
		d.groups[s.name] = m
	}
	s.memory = m

	now := settings{
		template: group.LaunchTemplate, policy: group.MixedInstancesPolicy, configuration: aws.ToString(group.LaunchConfigurationName),
		min: aws.ToInt32(group.MinSize), max: aws.ToInt32(group.MaxSize), tags: s.tags,
	}
	origins := map[templateVersion]bool{}
	changed := !reflect.DeepEqual(now, m.settings)
	for _, instance := range group.Instances {
		origin := versionOf(instance.LaunchTemplate)
		origins[origin] = true
		changed = changed || !m.origins[origin]
		if instance.AvailabilityZoneId != nil {
			d.zoneIDs[aws.ToString(instance.AvailabilityZone)] = *instance.AvailabilityZoneId
		}
	}
	if len(group.AvailabilityZones) == 1 && len(group.AvailabilityZoneIds) == 1 {
		d.zoneIDs[group.AvailabilityZones[0]] = group.AvailabilityZoneIds[0]
	}
	switch desired := aws.ToInt32(group.DesiredCapacity); {
	case known && changed:
		s.news = edited
	case known && desired > m.desired:
		s.news = growing
	}
	if now.configuration != m.settings.configuration || !reflect.DeepEqual(now.template, m.settings.template) {
		m.types = nil
	}
	m.seen, m.settings, m.desired, m.origins = time.Now(), now, aws.ToInt32(group.DesiredCapacity), origins
	return s
}

// keep records a description, after giving its unchanged parts the pointers that they had before.
func (m *memory) keep(next Description) Description {
	if reflect.DeepEqual(next.Spec, m.last.Spec) {
		next.Spec = m.last.Spec
	}
	if reflect.DeepEqual(next.Purchase, m.last.Purchase) {
		next.Purchase = m.last.Purchase
	}
	m.last = next
	return next
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
