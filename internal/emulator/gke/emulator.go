package gkeemu

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"
	dataproc "google.golang.org/api/dataproc/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/wire"
)

// The emulated cluster, and the token that opens it.
const (
	Project     = "plimsoll-test"
	Region      = "us-central1"
	ClusterName = "main"
	Cluster     = "projects/" + Project + "/locations/" + Region + "/clusters/" + ClusterName
	Token       = "plimsoll-test-token"

	projectURL = "https://www.googleapis.com/compute/v1/projects/" + Project
)

// Zones are those of the region.
var Zones = []string{Region + "-a", Region + "-b", Region + "-c"}

// Options configure an Emulator. The zero value runs at about the real pace.
type Options struct {
	// Seed is part of every name that the cloud chooses.
	Seed uint32
	// LaunchTime passes before the first attempt at a machine, and RetryTime between attempts. A machine is
	// staged for StartTime, and takes DeleteTime to go.
	LaunchTime, RetryTime, StartTime, DeleteTime time.Duration
	// PageSize is the most items on a page.
	PageSize int
	// Flickers makes a machine that cannot be had show as staged during each attempt.
	Flickers bool
}

// Emulator is safe for concurrent use.
type Emulator struct {
	wire.Faults
	options Options
	mux     *http.ServeMux

	mu        sync.Mutex
	dice      *rand.Rand
	cluster   container.Cluster
	pools     []*pool
	migs      map[string]*mig
	templates map[string]*compute.InstanceTemplate
	dataproc  []*dataproc.Cluster
	// dataprocOff is true while the project has not enabled that API.
	dataprocOff bool
	soldOut     map[string]bool
	// live holds the members that have not ended, and launched all that ever had a machine.
	live, launched []*member
	// due is the earliest time at which a member changes by itself.
	due time.Time
	// operations are keyed by name, and requests by their ID.
	operations, requests map[string]*compute.Operation
	refusal              *compute.OperationError
	beforeDelete         func()
}

// New returns a regional Standard cluster with no pools.
func New(options Options) *Emulator {
	options.LaunchTime, options.RetryTime = cmp.Or(options.LaunchTime, 3*time.Second), cmp.Or(options.RetryTime, 30*time.Second)
	options.StartTime, options.DeleteTime = cmp.Or(options.StartTime, 10*time.Second), cmp.Or(options.DeleteTime, 30*time.Second)
	options.PageSize = cmp.Or(options.PageSize, 500)
	e := &Emulator{
		options: options, dice: rand.New(rand.NewPCG(uint64(options.Seed), 0)),
		cluster: container.Cluster{Name: ClusterName, Location: Region, Status: "RUNNING"},
		migs:    map[string]*mig{}, templates: map[string]*compute.InstanceTemplate{}, soldOut: map[string]bool{},
		operations: map[string]*compute.Operation{}, requests: map[string]*compute.Operation{},
	}
	e.mux = e.routes()
	return e
}

// lock also brings the cloud up to the present.
func (e *Emulator) lock() (unlock func()) {
	e.mu.Lock()
	e.advance()
	return e.mu.Unlock
}

// pool panics for a name that was never added, which is a fault in the test.
func (e *Emulator) pool(name string) *pool {
	i := slices.IndexFunc(e.pools, func(p *pool) bool { return p.Name == name })
	if i < 0 {
		panic(fmt.Errorf("gkeemu: no pool %q", name))
	}
	return e.pools[i]
}

// EditCluster changes what GKE says of the cluster.
func (e *Emulator) EditCluster(edit func(*container.Cluster)) {
	defer e.lock()()
	edit(&e.cluster)
}

// AddDataproc creates a virtual cluster. roles is keyed by pool, and is spelt as in the API. With no roles, it
// creates a cluster on Compute Engine.
func (e *Emulator) AddDataproc(name string, roles map[string][]string) {
	defer e.lock()()
	cluster := &dataproc.Cluster{ProjectId: Project, ClusterName: name}
	e.dataproc = append(e.dataproc, cluster)
	if len(roles) == 0 {
		cluster.Config = &dataproc.ClusterConfig{WorkerConfig: &dataproc.InstanceGroupConfig{NumInstances: 2}}
		return
	}
	config := &dataproc.GkeClusterConfig{GkeClusterTarget: Cluster}
	for pool, assigned := range roles {
		config.NodePoolTarget = append(config.NodePoolTarget, &dataproc.GkeNodePoolTarget{NodePool: Cluster + "/nodePools/" + pool, Roles: assigned})
	}
	cluster.VirtualClusterConfig = &dataproc.VirtualClusterConfig{KubernetesClusterConfig: &dataproc.KubernetesClusterConfig{GkeClusterConfig: config}}
}

// DeleteDataproc deletes a Dataproc cluster, and leaves its pools.
func (e *Emulator) DeleteDataproc(name string) {
	defer e.lock()()
	e.dataproc = slices.DeleteFunc(slices.Clone(e.dataproc), func(c *dataproc.Cluster) bool { return c.ClusterName == name })
}

// DisableDataproc turns that API off for the project.
func (e *Emulator) DisableDataproc() {
	defer e.lock()()
	e.dataprocOff = true
}
