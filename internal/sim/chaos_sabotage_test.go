package sim_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// TestChaosFindsUpstreamsFaults puts back, one at a time, three faults by which upstream's provider loses nodes.
func TestChaosFindsUpstreamsFaults(t *testing.T) {
	// Each search starts at a seed that nearly always finds its fault, and would go on for long if it did not.
	const seeds = 2000
	for _, test := range []struct {
		name  string
		first uint64
		fault func(*faulty) manager.Backend
	}{
		{"a scale-up writes a cached size", 75, func(f *faulty) manager.Backend { return &cachedSize{faulty: f} }},
		{"a withdrawal just lowers desired", 1, func(f *faulty) manager.Backend { return bareWithdrawal{f} }},
		{"units of weight are taken to be machines", 1, func(f *faulty) manager.Backend { return unitsAsMachines{f} }},
	} {
		t.Run(test.name, func(t *testing.T) {
			for seed := test.first; seed < test.first+seeds; seed++ {
				var faultyWrites sync.Map
				outcome := playASGSeed(t, seed, func(w *world, options *sim.Options) {
					api := autoscaling.NewFromConfig(*options.Wiring.AWSConfig, func(o *autoscaling.Options) { o.RetryMaxAttempts = 1 })
					options.Wiring.WrapBackend = func(sound manager.Backend) manager.Backend {
						return test.fault(&faulty{Backend: sound, Tidier: sound.(manager.Tidier), api: api, world: w, writes: &faultyWrites})
					}
				})
				if slices.ContainsFunc(outcome.violations, func(v violation) bool {
					_, byTheFault := faultyWrites.Load(v.culpritAt.UnixNano())
					return v.invariant == noNodeLost && byTheFault
				}) {
					t.Logf("found by seed %d", seed)
					return
				}
			}
			t.Errorf("%d seeds did not find the fault", seeds)
		})
	}
}

// faulty is a sound backend, with the means to go around it.
type faulty struct {
	manager.Backend
	manager.Tidier
	api   *autoscaling.Client
	world *world
	// writes holds the times at which the cloud gets the writes that go around it.
	writes *sync.Map
}

func (f *faulty) setDesired(ctx context.Context, group string, units int) error {
	f.writes.Store(time.Now().Add(f.world.latency/2).UnixNano(), true)
	_, err := f.api.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &group, DesiredCapacity: new(int32(units))})
	return err
}

// read returns a group's desired capacity and its number of instances.
func (f *faulty) read(ctx context.Context, group string) (desired, instances int, err error) {
	out, err := f.api.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{group}})
	if err != nil || len(out.AutoScalingGroups) == 0 {
		return 0, 0, errors.Join(err, errors.New("the group could not be read"))
	}
	return int(*out.AutoScalingGroups[0].DesiredCapacity), len(out.AutoScalingGroups[0].Instances), nil
}

// lower withdraws up to n machines of the given weight, on the strength of a fresh read.
func (f *faulty) lower(ctx context.Context, group string, n, weight int) (int, error) {
	desired, instances, err := f.read(ctx, group)
	if n = min(n, desired/weight-instances); err != nil || n <= 0 {
		return 0, err
	}
	if err := f.setDesired(ctx, group, desired-n*weight); err != nil {
		return 0, err
	}
	return n, nil
}

type cachedSize struct {
	*faulty
	// sizes has each group's machines, as of the last listing and the launches since.
	sizes sync.Map
}

func (b *cachedSize) List(ctx context.Context, only []string) (manager.Listing, error) {
	listing, err := b.Backend.List(ctx, only)
	for _, g := range listing.Groups {
		live := slices.DeleteFunc(slices.Clone(g.Instances), func(i manager.Instance) bool { return i.State == manager.Deleting })
		b.sizes.Store(g.ID, len(live)+g.Unfilled)
	}
	return listing, err
}

func (b *cachedSize) Launch(ctx context.Context, group string, request manager.Request) (manager.Launched, error) {
	cached, _ := b.sizes.Load(group)
	size := cached.(int) + request.Count
	if err := b.setDesired(ctx, group, size*b.world.group(group).weight); err != nil {
		return manager.Launched{}, err
	}
	b.sizes.Store(group, size)
	return manager.Launched{Unfilled: request.Count}, nil
}

type bareWithdrawal struct{ *faulty }

func (b bareWithdrawal) Cancel(ctx context.Context, group string, n int) (int, error) {
	return b.lower(ctx, group, n, b.world.group(group).weight)
}

// unitsAsMachines sees a shortfall in each weighted group that has none, and withdraws it when the core gives up.
type unitsAsMachines struct{ *faulty }

func (b unitsAsMachines) List(ctx context.Context, only []string) (manager.Listing, error) {
	listing, err := b.Backend.List(ctx, only)
	for i, g := range listing.Groups {
		if g.Unfilled == 0 && g.ReadOnly == "" {
			listing.Groups[i].Unfilled = len(g.Instances) * (b.world.group(g.ID).weight - 1)
		}
	}
	return listing, err
}

func (b unitsAsMachines) Cancel(ctx context.Context, group string, n int) (int, error) {
	if b.world.group(group).weight == 1 {
		return b.Backend.Cancel(ctx, group, n)
	}
	return b.lower(ctx, group, n, 1)
}
