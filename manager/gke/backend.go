package gke

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// The findings of this package.
const (
	CodeGKEAutoscaling   finding.Code = "gke-autoscaling-on"
	CodeAutoProvisioning finding.Code = "gke-auto-provisioning-on"
	CodeNoLimits         finding.Code = "limits-missing"
	CodePoolBusy         finding.Code = "pool-not-running"
	CodePoolUnsupported  finding.Code = "pool-unsupported"
	CodeGroupUnreadable  finding.Code = "group-unreadable"
	CodeRolesUnknown     finding.Code = "dataproc-roles-unknown"
	CodeDataprocUnusable finding.Code = "dataproc-cluster-unusable"
	CodeGroupMissing     finding.Code = "group-missing"
	CodeNoGroups         finding.Code = "no-groups"
	CodeUnreadable       finding.Code = "launch-settings-unreadable"
)

// Options configures a Backend.
type Options struct {
	Client    *Client
	Cluster   Cluster
	Selection Selection
	// ScaleDownRoles lets pools shrink although they run Dataproc's controller or Spark drivers.
	ScaleDownRoles []Role
	// DataprocFee is Dataproc's hourly charge for each vCPU of its pools.
	DataprocFee float64
}

// Backend scales the node pools of one GKE cluster.
type Backend struct {
	Options

	// listing admits one List at a time, and so guards the fields down to mu.
	listing   chan struct{}
	roster    roster
	groups    map[string]*group
	censusAt  time.Time
	templates cache[resource, *launchTemplate]
	types     cache[string, *compute.MachineType]

	// mu guards what listings share with writes. It is never held across a call.
	mu      sync.Mutex
	targets map[string]target
	ledgers map[string]*ledger
}

// group is one zone of a pool, as last listed.
type group struct {
	id, zone string
	pool     *container.NodePool
	limits   *manager.Limits
	work     []Role
	// migs has more than one entry only during a blue-green upgrade, and then the newest is last.
	migs []*mig

	description description
	// failedAt is when one of the failing machines was first seen to fail.
	failing  map[string]bool
	failedAt time.Time
}

// New returns a Backend. It makes no call.
func New(opts Options) *Backend {
	return &Backend{Options: opts, listing: make(chan struct{}, 1), targets: map[string]target{}, ledgers: map[string]*ledger{}}
}

// Name implements manager.Backend.
func (*Backend) Name() string { return "gke" }

// List implements manager.Backend. A narrow listing costs one call for each group.
func (b *Backend) List(ctx context.Context, only []string) (listing manager.Listing, err error) {
	select {
	case b.listing <- struct{}{}:
		defer func() { <-b.listing }()
	case <-ctx.Done():
		return listing, context.Cause(ctx)
	}

	if len(only) == 0 || slices.ContainsFunc(only, func(id string) bool { return b.groups[id] == nil }) {
		listing.Findings, err = b.readAll(ctx)
	} else {
		var migs []*mig
		for _, id := range slices.Compact(slices.Sorted(slices.Values(only))) {
			migs = append(migs, b.groups[id].migs...)
		}
		each(migs, func(m *mig) { b.readMembers(ctx, m) })
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return manager.Listing{}, err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(b.groups)) {
		g := b.groups[id]
		if g.migs = slices.DeleteFunc(g.migs, func(m *mig) bool { return notFound(m.err) }); len(g.migs) == 0 {
			delete(b.groups, id)
		} else if len(only) == 0 || slices.Contains(only, id) {
			listing.Groups = append(listing.Groups, b.report(g))
		}
	}
	maps.DeleteFunc(b.targets, func(id string, _ target) bool { return b.groups[id] == nil })
	maps.DeleteFunc(b.ledgers, func(id string, l *ledger) bool { return b.groups[id] == nil && len(l.entries()) == 0 })
	return listing, nil
}

// readAll finds the selected groups, and reads whatever may have changed about them.
func (b *Backend) readAll(ctx context.Context) ([]finding.Finding, error) {
	var (
		cluster    *container.Cluster
		clusterErr error
	)
	together(func() { b.readRoster(ctx) }, func() {
		cluster, clusterErr = call(ctx, b.Client.container.Projects.Locations.Clusters.Get(b.Cluster.String()),
			func(c *container.Cluster) bool { return c.Name != "" })
	})
	// The owner of a Dataproc cluster on Compute Engine may have no GKE cluster at all, and needs to hear the former.
	findings, err := b.checkRoster(b.groups == nil)
	switch {
	case clusterErr != nil && (err == nil || b.roster.err != nil):
		return nil, failedRead("the GKE cluster "+b.Cluster.String(), "container.clusters.get", clusterErr)
	case err != nil:
		return nil, err
	case cluster.Autopilot != nil && cluster.Autopilot.Enabled:
		return nil, &manager.SetupError{
			Cause: b.Cluster.Name + " is an Autopilot cluster, whose nodes only Google can scale", Remedy: "use a Standard cluster",
		}
	}

	groups := b.selectGroups(cluster)
	var migs []*mig
	for _, g := range groups {
		migs = append(migs, g.migs...)
	}
	if err := b.readSummaries(ctx, migs); err != nil {
		return nil, err
	}
	b.groups = groups
	together(func() { b.refreshMembers(ctx, migs) }, func() { b.readLaunchSettings(ctx, groups) })
	for _, g := range groups {
		b.describe(g)
	}
	return append(findings, b.review(cluster)...), nil
}

// selectGroups carries over what is known of the groups that were there before.
func (b *Backend) selectGroups(cluster *container.Cluster) map[string]*group {
	groups := map[string]*group{}
	for _, pool := range cluster.NodePools {
		if pool.MaxPodsConstraint == nil {
			pool.MaxPodsConstraint = cluster.DefaultMaxPodsConstraint
		}
		work := b.roster.clusters.work(pool.Name)
		for _, url := range pool.InstanceGroupUrls {
			address := parseResource(url)
			limits, selected := b.Selection.limits(pool.Name, address.zone, b.roster.clusters)
			if !selected {
				continue
			}
			id := groupID(pool.Name, address.zone)
			g, m := &group{id: id, zone: address.zone}, &mig{resource: address}
			if last := b.groups[id]; last != nil {
				*g = *last
				if i := slices.IndexFunc(last.migs, func(m *mig) bool { return m.resource == address }); i >= 0 {
					m = last.migs[i]
				}
			}
			if groups[id] == nil {
				g.pool, g.limits, g.work, g.migs = pool, limits, work, nil
				groups[id] = g
			}
			groups[id].migs = append(groups[id].migs, m)
		}
	}
	return groups
}

// review reports on the selection and on the cluster as a whole.
func (b *Backend) review(cluster *container.Cluster) (findings []finding.Finding) {
	if len(b.Selection.Named)+len(b.Selection.Discoveries) == 0 {
		findings = append(findings, finding.Finding{
			Code: CodeNoGroups, Severity: finding.Error, Cause: "no node pool is selected",
			Remedy: "use --nodes=MIN:MAX:POOL, or --node-group-auto-discovery with gke:pool=PATTERN or dataproc:cluster=NAME",
		})
	}
	found := map[string]bool{}
	for id, g := range b.groups {
		found[id], found[g.pool.Name] = true, true
	}
	for name := range b.Selection.Named {
		if !found[name] {
			findings = append(findings, finding.Finding{
				Group: name, Code: CodeGroupMissing, Severity: finding.Error,
				Cause:  "--nodes names a node pool or zone that the cluster " + cluster.Name + " does not have",
				Remedy: "correct the flag, or create the pool",
			})
		}
	}
	for _, d := range b.Selection.Discoveries {
		if slices.ContainsFunc(cluster.NodePools, func(pool *container.NodePool) bool { return d.finds(pool.Name, b.roster.clusters) }) {
			continue
		}
		f := finding.Finding{Code: CodeNoGroups, Severity: finding.Warning}
		switch {
		case d.Dataproc == "":
			f.Cause, f.Remedy = "no node pool matches "+d.Pools, "correct the pattern in --node-group-auto-discovery"
		case len(b.roster.clusters[d.Dataproc].roles) > 0:
			f.Cause = fmt.Sprintf("the Dataproc cluster %s has no node pool for the roles %v", d.Dataproc, d.Roles)
			f.Remedy = "select role=default, whose pool takes the work of any role that has none"
		default:
			continue // checkRoster has said why.
		}
		findings = append(findings, f)
	}
	if cluster.Autoscaling != nil && cluster.Autoscaling.EnableNodeAutoprovisioning {
		findings = append(findings, finding.Finding{
			Code: CodeAutoProvisioning, Severity: finding.Warning,
			Cause:  "node auto-provisioning is on, so GKE may buy nodes for the same pods",
			Remedy: "turn it off, or tie those pods to the selected pools with the label " + labelPool,
		})
	}
	return finding.Sorted(findings)
}
