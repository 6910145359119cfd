package gke

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	compute "google.golang.org/api/compute/v1"
	container "google.golang.org/api/container/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	// batchSize is the most machines that one call may name.
	batchSize = 1000
	// operationPatience is how long a write waits to hear that its operation failed.
	operationPatience = 15 * time.Second
)

// target is what a write needs of a group's last listing.
type target struct {
	id, pool, base      string
	mig                 resource
	limits              manager.Limits
	purchase            *pricing.Purchase
	readOnly, noRemoval string
}

// draft is a write that is under way, with the group as it is now.
type draft struct {
	*Backend
	target
	members []member
	written entries
}

// begin reads the pool and its members afresh, as GKE's autoscaling may have been turned on since the last listing.
func (b *Backend) begin(ctx context.Context, id string) (*draft, error) {
	b.mu.Lock()
	t, known := b.targets[id]
	// Taken before the read, since a listing may meanwhile find a launch that this read misses.
	d := &draft{Backend: b, target: t, written: b.ledger(id).entries()}
	b.mu.Unlock()
	switch {
	case !known:
		return nil, errors.New("the group is not selected")
	case t.readOnly != "":
		return nil, errors.New(t.readOnly)
	}

	var (
		pool                *container.NodePool
		poolErr, membersErr error
	)
	together(func() { d.members, membersErr = b.Client.members(ctx, t.mig) }, func() {
		pool, poolErr = call(ctx, b.Client.container.Projects.Locations.Clusters.NodePools.Get(b.Cluster.String()+"/nodePools/"+t.pool),
			func(p *container.NodePool) bool { return p.Name != "" })
	})
	if err := errors.Join(poolErr, membersErr); err != nil {
		return nil, fmt.Errorf("reading the pool: %w", err)
	}
	if holds := poolHolds(pool, t.mig.zone); len(holds) > 0 {
		return nil, errors.New(holds[0].Cause)
	}
	if !slices.ContainsFunc(pool.InstanceGroupUrls, func(url string) bool { return parseResource(url) == t.mig }) {
		return nil, errors.New("the pool has a new instance group, which the next listing will show")
	}
	d.members = d.written.over(d.members)
	return d, nil
}

// Launch implements manager.Backend.
func (b *Backend) Launch(ctx context.Context, id string, request manager.Request) (manager.Launched, error) {
	d, err := b.begin(ctx, id)
	if err != nil {
		return manager.Launched{}, err
	}
	taken := map[string]bool{}
	for name, e := range d.written {
		taken[name] = e.doubtful && !e.removed
	}
	for _, m := range d.members {
		taken[m.name] = m.state != manager.Deleting
	}
	room := d.limits.Max
	for _, counts := range taken {
		if counts {
			room--
		}
	}

	var launched manager.Launched
	launched.Unfilled, err = d.create(ctx, min(request.Count, room))
	refusal, refused := errors.AsType[*problem](err)
	switch {
	case refused:
		launched.Failure = refusal.failure(d.purchase, time.Now())
	case err != nil && launched.Unfilled == 0:
		return launched, err
	case err != nil:
		launched.Failure = &manager.Failure{Class: manager.Configuration, Message: reason(err), At: time.Now()}
	case launched.Unfilled < request.Count:
		launched.Failure = &manager.Failure{
			Class: manager.Configuration, At: time.Now(), Message: fmt.Sprintf("the group has reached its maximum of %d", d.limits.Max),
		}
	}
	return launched, nil
}

// create asks for n machines under new names, and returns how many are promised.
func (d *draft) create(ctx context.Context, n int) (int, error) {
	used := map[string]bool{}
	for _, m := range d.members {
		used[m.name] = true
	}
	var names []string
	for len(names) < n {
		name := d.base + "-" + rand.String(4)
		if _, lately := d.written[name]; !lately && !used[name] {
			used[name], names = true, append(names, name)
		}
	}
	created, err := d.send(ctx, names, false, func(batch []string) (*compute.Operation, error) {
		var request compute.InstanceGroupManagersCreateInstancesRequest
		for _, name := range batch {
			request.Instances = append(request.Instances, &compute.PerInstanceConfig{Name: name})
		}
		return call(ctx, d.Client.compute.InstanceGroupManagers.CreateInstances(d.mig.project, d.mig.zone, d.mig.name, &request).
			RequestId(uuid.NewString()), isOperation)
	})
	return len(created), err
}

// delete takes members out of the group, which lowers it by as many, and returns those that are going.
func (d *draft) delete(ctx context.Context, names []string) ([]string, error) {
	return d.send(ctx, names, true, func(batch []string) (*compute.Operation, error) {
		request := compute.InstanceGroupManagersDeleteInstancesRequest{SkipInstancesOnValidationError: true}
		for _, name := range batch {
			request.Instances = append(request.Instances, "zones/"+d.mig.zone+"/instances/"+name)
		}
		return call(ctx, d.Client.compute.InstanceGroupManagers.DeleteInstances(d.mig.project, d.mig.zone, d.mig.name, &request).
			RequestId(uuid.NewString()), isOperation)
	})
}

func isOperation(operation *compute.Operation) bool { return operation.Name != "" }

// send makes a write in batches, and enters each in the ledger. It returns the names that were written.
func (d *draft) send(ctx context.Context, names []string, removes bool, write func([]string) (*compute.Operation, error)) ([]string, error) {
	done := 0
	for batch := range slices.Chunk(names, batchSize) {
		e := entry{removed: removes}
		operation, err := write(batch)
		if err == nil {
			if refusal := d.await(ctx, operation); refusal != nil {
				return names[:done], refusal
			}
		} else if e.doubtful = transient(err); !e.doubtful {
			return names[:done], err
		}
		d.mu.Lock()
		for _, name := range batch {
			d.ledger(d.id).Put(name, e)
		}
		d.mu.Unlock()
		if err != nil {
			return names[:done], err
		}
		done += len(batch)
	}
	return names, nil
}

// await returns an operation's error. One that is slow or cannot be read was accepted, and counts as done: the core
// would otherwise put pods back on a machine that is going.
func (d *draft) await(ctx context.Context, operation *compute.Operation) *problem {
	ctx, cancel := context.WithTimeout(ctx, operationPatience)
	defer cancel()
	// A busy server may end the wait at once.
	for try := 0; operation.Status != "DONE" && try < attempts; try++ {
		later, err := call(ctx, d.Client.compute.ZoneOperations.Wait(d.mig.project, d.mig.zone, operation.Name), isOperation)
		if err != nil {
			break
		}
		operation = later
	}
	if operation.Error == nil || len(operation.Error.Errors) == 0 {
		return nil
	}
	return &problem{operation.Error.Errors[0].Code, operation.Error.Errors[0].Message}
}
