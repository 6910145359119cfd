package asg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/manager/asg/describe"
)

// pageSize is the most groups, names, activities or instances that one call takes.
const pageSize = 100

// Options configures a Backend.
type Options struct {
	Clients   *awsclient.Clients
	Selection Selection
	// StaticCatalogue uses the built-in instance types alone.
	StaticCatalogue bool
}

// Backend implements manager.Backend and manager.Tidier.
type Backend struct {
	api       *autoscaling.Client
	optional  *awsclient.Optional
	region    string
	selection Selection
	describer *describe.Describer

	// mu guards what follows, and the ledgers' contents.
	mu      sync.Mutex
	ledgers map[string]*ledger
	// singlyUntil is set when the endpoint turns out not to terminate instances in batches.
	singlyUntil time.Time
}

// New returns a Backend. It makes no call to AWS.
func New(opts Options) *Backend {
	return &Backend{
		api:       opts.Clients.AutoScaling,
		optional:  opts.Clients.Optional,
		region:    opts.Clients.Region,
		selection: opts.Selection,
		describer: describe.New(describe.Options{Clients: opts.Clients, StaticCatalogue: opts.StaticCatalogue}),
		ledgers:   map[string]*ledger{},
	}
}

// Name returns "aws".
func (*Backend) Name() string { return "aws" }

func (b *Backend) fetch(ctx context.Context, input autoscaling.DescribeAutoScalingGroupsInput) ([]astypes.AutoScalingGroup, error) {
	input.MaxRecords = aws.Int32(pageSize)
	var groups []astypes.AutoScalingGroup
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(b.api, &input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("describing Auto Scaling groups: %w", err)
		}
		groups = append(groups, page.AutoScalingGroups...)
	}
	return groups, nil
}

// fetchNamed makes no call for no names, which to AWS would mean every group.
func (b *Backend) fetchNamed(ctx context.Context, names []string) ([]astypes.AutoScalingGroup, error) {
	var groups []astypes.AutoScalingGroup
	for chunk := range slices.Chunk(names, pageSize) {
		some, err := b.fetch(ctx, autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: chunk})
		if err != nil {
			return nil, err
		}
		groups = append(groups, some...)
	}
	return groups, nil
}

var errNoGroup = errors.New("the Auto Scaling group does not exist")

// read returns the state that a write starts from.
func (b *Backend) read(ctx context.Context, name string) (*state, error) {
	groups, err := b.fetchNamed(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	if len(groups) == 0 {
		return nil, errNoGroup
	}
	s := b.stateOf(&groups[0])
	if s.unconvertible != "" {
		return nil, fmt.Errorf("the group is left alone: %s", s.unconvertible)
	}
	return s, nil
}

// once turns the SDK's retries off. They would send a write again, up to 20 s after the read that it rests on.
func once(o *autoscaling.Options) { o.Retryer = aws.NopRetryer{} }

// transient reports whether a failed write is worth another read and another try.
func transient(err error) bool {
	return !awsclient.Refused(err) || awsclient.IsThrottled(err) || awsclient.Code(err) == "ScalingActivityInProgress"
}

// persist repeats attempt, with jittered pauses, while it asks for that. It returns the last attempt's error.
func persist(ctx context.Context, attempt func() (again bool, err error)) error {
	var last error
	backoff := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 6}
	err := wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (bool, error) {
		var again bool
		again, last = attempt()
		return !again, nil
	})
	if last != nil {
		return last
	}
	return err
}

// setDesired writes a size in machines, and notes it in the ledger unless AWS refused it.
func (b *Backend) setDesired(ctx context.Context, s *state, machines int) error {
	units := min(machines*s.weight, int(aws.ToInt32(s.MaxSize)))
	_, err := b.api.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{
		AutoScalingGroupName: s.AutoScalingGroupName,
		DesiredCapacity:      aws.Int32(int32(units)),
		HonorCooldown:        aws.Bool(false),
	}, once)
	if err == nil || !awsclient.Refused(err) && machines > s.wanted {
		b.note(s.name, func(l *ledger) {
			l.resized(s.desired, units)
			l.setAt = time.Now()
		})
	}
	if err != nil {
		return fmt.Errorf("setting desired capacity to %d: %w", units, err)
	}
	return nil
}
