package gke

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	dataproc "google.golang.org/api/dataproc/v1"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

const (
	// rolesEvery is the time between readings of the Dataproc clusters.
	rolesEvery = time.Minute
	// rolesTimeout keeps a network that does not reach Dataproc from holding listings up.
	rolesTimeout = 15 * time.Second
)

// virtualCluster is one of the region's Dataproc clusters.
type virtualCluster struct {
	// roles holds, by pool, the roles that the cluster assigns in our GKE cluster.
	roles map[string][]Role
	// unusable says why it has no pool there, and remedy what to do.
	unusable, remedy string
	// deleted marks one whose pools are still managed, as they outlive it.
	deleted bool
}

// virtualClusters is keyed by name.
type virtualClusters map[string]virtualCluster

// work lists the roles whose pods run in a pool, for whichever cluster.
func (v virtualClusters) work(pool string) (work []Role) {
	for _, cluster := range v {
		roles := cluster.roles[pool]
		work = append(work, roles...)
		if slices.Contains(roles, Default) {
			assigned := slices.Concat(slices.Collect(maps.Values(cluster.roles))...)
			work = append(work, slices.DeleteFunc([]Role{Controller, SparkDriver}, func(r Role) bool { return slices.Contains(assigned, r) })...)
		}
	}
	return work
}

// roster is what is known of Dataproc. It is read even when pools are chosen by name, as they may serve it too.
type roster struct {
	// clusters is nil until a reading has succeeded.
	clusters virtualClusters
	readAt   time.Time
	err      error
}

func (b *Backend) readRoster(ctx context.Context) {
	r := &b.roster
	if time.Since(r.readAt) < rolesEvery {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rolesTimeout)
	defer cancel()
	clusters := virtualClusters{}
	list := b.Client.dataproc.Projects.Regions.Clusters.List(b.Cluster.Project, b.Cluster.Region()).PageSize(1000)
	r.err = pages(ctx, list, func(page *dataproc.ListClustersResponse) string {
		for _, cluster := range page.Clusters {
			clusters[cluster.ClusterName] = b.virtualCluster(cluster)
		}
		return page.NextPageToken
	})
	// A project that has not enabled the API has no Dataproc.
	if len(b.wanted()) == 0 && hasReason(r.err, "SERVICE_DISABLED", "accessNotConfigured") {
		r.err = nil
	}
	if r.err == nil || r.clusters != nil || len(b.wanted()) == 0 {
		r.readAt = time.Now()
	}
	if r.err != nil {
		return
	}
	for _, name := range b.wanted() {
		if last := r.clusters[name]; len(clusters[name].roles) == 0 && len(last.roles) > 0 {
			clusters[name] = virtualCluster{roles: last.roles, deleted: true}
		}
	}
	r.clusters = clusters
}

// wanted names the Dataproc clusters by which pools are selected.
func (b *Backend) wanted() (names []string) {
	for _, d := range b.Selection.Discoveries {
		if d.Dataproc != "" {
			names = append(names, d.Dataproc)
		}
	}
	return names
}

func (b *Backend) virtualCluster(cluster *dataproc.Cluster) virtualCluster {
	config := cluster.VirtualClusterConfig
	if config == nil || config.KubernetesClusterConfig == nil || config.KubernetesClusterConfig.GkeClusterConfig == nil {
		return virtualCluster{
			unusable: "runs on Compute Engine, so it has no Kubernetes nodes to scale",
			remedy:   "give it a Dataproc autoscaling policy instead, or select a virtual cluster on GKE",
		}
	}
	target := config.KubernetesClusterConfig.GkeClusterConfig
	// Both are in one project by Dataproc's rules, and either may give it by number.
	if host, err := ParseCluster(target.GkeClusterTarget); err != nil || host.Name != b.Cluster.Name || host.Location != b.Cluster.Location {
		return virtualCluster{
			unusable: fmt.Sprintf("runs on the GKE cluster %q, and not on %s", target.GkeClusterTarget, b.Cluster),
			remedy:   "run the autoscaler in that cluster, and name it in --gke-cluster",
		}
	}
	v := virtualCluster{roles: map[string][]Role{}}
	for _, pool := range target.NodePoolTarget {
		name := path.Base(pool.NodePool)
		for _, text := range pool.Roles {
			role, _ := ParseRole(text) // A role that is unknown still ties the pool to the cluster.
			v.roles[name] = append(v.roles[name], role)
		}
	}
	return v
}

// checkRoster refuses to start on a Dataproc cluster that cannot be scaled. Later on that is a finding, so that the
// other pools go on scaling.
func (b *Backend) checkRoster(starting bool) (findings []finding.Finding, err error) {
	if b.roster.clusters == nil && len(b.wanted()) > 0 {
		return nil, failedRead("the Dataproc clusters of "+b.Cluster.Region(), "dataproc.clusters.list", b.roster.err)
	}
	unknown := b.roster.clusters == nil || b.roster.err != nil && !transient(b.roster.err)
	if unknown && len(b.wanted())+len(b.protectedRoles()) > 0 {
		findings = append(findings, finding.Finding{
			Code: CodeRolesUnknown, Severity: finding.Error,
			Cause:  "the Dataproc clusters cannot be listed, so any pool may hold a controller or a Spark driver: " + reason(b.roster.err),
			Remedy: "grant dataproc.clusters.list; without Dataproc, --gke-scale-down-roles=controller,spark-driver lets pools shrink too",
		})
	}
	for _, name := range b.wanted() {
		f := finding.Finding{Code: CodeDataprocUnusable, Severity: finding.Error, Cause: "the Dataproc cluster " + name}
		switch cluster, found := b.roster.clusters[name]; {
		case !found:
			f.Cause += " is not in " + b.Cluster.Region()
			f.Remedy = "check its name, and that it is in the project and region of --gke-cluster"
		case cluster.deleted:
			f.Cause += " is gone, and its pools are managed only until the next restart"
			f.Severity, f.Remedy = finding.Warning, "delete the pools, or select them with --nodes"
		case cluster.unusable != "":
			if f.Cause, f.Remedy = f.Cause+" "+cluster.unusable, cluster.remedy; starting {
				return nil, &manager.SetupError{Cause: f.Cause, Remedy: f.Remedy, Fatal: true}
			}
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings, nil
}

func (b *Backend) protectedRoles() []Role {
	return slices.DeleteFunc([]Role{Controller, SparkDriver}, func(r Role) bool { return slices.Contains(b.ScaleDownRoles, r) })
}

// whyKept says why a pool with the given work must keep its nodes, if it must.
func (b *Backend) whyKept(work []Role) string {
	for _, role := range b.protectedRoles() {
		if b.roster.clusters == nil {
			return "its Dataproc roles are unknown"
		}
		if slices.Contains(work, role) {
			return fmt.Sprintf("it runs Dataproc's %s pods, and --gke-scale-down-roles does not list that role", role)
		}
	}
	return ""
}
