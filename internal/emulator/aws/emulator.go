package awsemu

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
)

const account = "123456789012"

// Options configures an Emulator. The zero value is usable.
type Options struct {
	// Region defaults to us-east-1. Its zones end in a to f.
	Region string
	// Cluster is the name of the EKS cluster. It defaults to "test".
	Cluster string
	// Seed is part of every ID, so that emulators with different seeds can share a cluster.
	Seed   uint32
	Timing Timing
	Quirks Quirks

	// Types narrows the instance types that exist. By default all those of the built-in catalogue do.
	Types []string
	// ExtraTypes adds instance types, or replaces those of the same name.
	ExtraTypes []ec2types.InstanceTypeInfo
	// ListAllTypes makes DescribeInstanceTypes list every type when it is asked for none by name. That is slow,
	// so by default it lists only Types, ExtraTypes and those that the account's launch settings name.
	ListAllTypes bool
	// Price ranks pools for the strategies that go by price. By default published prices do, or failing
	// those an estimate from the type's size. It must not call the Emulator.
	Price func(Pool) float64
}

// Timing says how long things take. Zero means the default, and a negative value means no time at all.
type Timing struct {
	// React passes between a change to a group and the launch or termination that follows. Default 1s.
	React time.Duration
	// Pending passes between a launch and InService. Default 10s.
	Pending time.Duration
	// Terminating passes before a terminated instance leaves its group. Default 30s.
	Terminating time.Duration
	// Retry passes before a failed launch is tried again. Default 1m, and at least 1ms.
	Retry time.Duration
	// Rebalance is how long zones stay uneven before AZRebalance acts. Default 1m.
	Rebalance time.Duration
}

func (t Timing) withDefaults() Timing {
	return Timing{
		React:       max(cmp.Or(t.React, time.Second), 0),
		Pending:     max(cmp.Or(t.Pending, 10*time.Second), 0),
		Terminating: max(cmp.Or(t.Terminating, 30*time.Second), 0),
		Retry:       max(cmp.Or(t.Retry, time.Minute), time.Millisecond),
		Rebalance:   max(cmp.Or(t.Rebalance, time.Minute), 0),
	}
}

// Emulator is one AWS account in one region. It is safe for concurrent use.
type Emulator struct {
	options Options

	mu sync.Mutex
	// now is the time of the event or request being handled.
	now time.Time
	// due is no later than the next event. It is zero when there is none.
	due time.Time
	// serial numbers IDs, and orders changes made at the same instant.
	serial int

	groups     []*group // in order of creation, those that are gone included
	byName     map[string]*group
	instances  []*instance // in order of launch, those that ended included
	byID       map[string]*instance
	templates  []*launchTemplate
	configs    []astypes.LaunchConfiguration
	images     []ec2types.Image
	parameters map[string]string
	nodegroups map[nodegroupKey]ekstypes.Nodegroup
	tokens     map[string]launchRecord
	types      map[string]*ec2types.InstanceTypeInfo
	roles      map[string][]statement

	faults  faults
	hooks   []*hook
	calls   []Call
	billing billing
}

// New returns an account that has the stock EKS images and nothing else.
func New(options Options) *Emulator {
	options.Region = cmp.Or(options.Region, "us-east-1")
	options.Cluster = cmp.Or(options.Cluster, "test")
	options.Timing = options.Timing.withDefaults()
	return &Emulator{
		options:    options,
		byName:     map[string]*group{},
		byID:       map[string]*instance{},
		images:     stockImages(),
		parameters: map[string]string{},
		nodegroups: map[nodegroupKey]ekstypes.Nodegroup{},
		tokens:     map[string]launchRecord{},
		types:      offeredTypes(options),
		faults:     noFaults(),
	}
}

// Region is the account's region.
func (e *Emulator) Region() string { return e.options.Region }

// Cluster is the name of the account's EKS cluster.
func (e *Emulator) Cluster() string { return e.options.Cluster }

// Client returns a client that hands every request to the emulator, in memory, whatever its address.
func (e *Emulator) Client() *http.Client { return &http.Client{Transport: e} }

// Config returns an SDK configuration with static credentials and the in-memory [Emulator.Client].
func (e *Emulator) Config() aws.Config {
	return aws.Config{
		Region:     e.options.Region,
		HTTPClient: e.Client(),
		// Nothing can listen here, so a caller that swaps the client still cannot reach AWS.
		BaseEndpoint: aws.String("http://127.0.0.1:0"),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: guard.AccessKeyID, SecretAccessKey: guard.SecretAccessKey}, nil
		}),
	}
}

// lock takes the state and brings it up to the present. Use it as: defer e.lock()().
func (e *Emulator) lock() (unlock func()) {
	e.mu.Lock()
	e.advance(time.Now())
	return e.mu.Unlock
}

// advance replays the events up to now, earliest first, because groups compete for capacity.
func (e *Emulator) advance(now time.Time) {
	for reached(e.due, now) {
		e.now, e.due = e.due, time.Time{}
		for _, g := range e.groups {
			if reached(g.due, e.now) {
				e.step(g)
			}
			e.due = earliest(e.due, g.due)
		}
	}
	e.now = now
}

func (e *Emulator) next() int {
	e.serial++
	return e.serial
}

func (e *Emulator) newID(prefix string) string {
	return fmt.Sprintf("%s-0%08x%08x", prefix, e.options.Seed, e.next())
}

func (e *Emulator) newUUID() string { return fmt.Sprintf("00000000-0000-4000-8000-%012x", e.next()) }

// reached and earliest read the zero time as never.
func reached(due, now time.Time) bool { return !due.IsZero() && !due.After(now) }

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// convert copies between SDK types whose fields have the same names. Nothing is shared with the original.
func convert[To, From any](from From) (to To) {
	data, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(data, &to)
	}
	if err != nil {
		panic(fmt.Errorf("awsemu: copy %T: %w", from, err))
	}
	return to
}

func clone[T any](value T) T { return convert[T](value) }

// deref returns the zero value for nil.
func deref[T any](pointer *T) (value T) {
	if pointer != nil {
		return *pointer
	}
	return value
}

// optional returns nil for the empty string.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
