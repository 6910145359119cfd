package manager

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	"github.com/plimsoll-autoscaler/plimsoll/templates"
)

// Backend is one cloud's way of growing and shrinking groups. Sizes are always in machines.
//
// Every call comes with a deadline. Writes to one group never overlap, but List runs beside them.
// Package backendtest checks this contract.
type Backend interface {
	// Name labels the backend in metrics and findings.
	Name() string

	// List returns the named groups, or all of them when only is empty. A group that no longer exists is left
	// out. A fault in one group is reported in that group, and is no error. The listing reflects every write that
	// returned before the call, even while the cloud's own reads lag. List never writes.
	List(ctx context.Context, only []string) (Listing, error)

	// Launch adds machines, on top of whatever the group has by now. It never lowers a group.
	// Lack of capacity is no error: see Launched.
	Launch(ctx context.Context, group string, request Request) (Launched, error)

	// Remove terminates instances, and the cloud does not replace them. Those already gone are no error. It returns
	// the provider IDs that are gone or going, also beside an error.
	//
	// It refuses those that the group needs for its minimum, or to keep its zones level. With force it terminates
	// them too where the cloud allows, and they are replaced.
	Remove(ctx context.Context, group string, providerIDs []string, force bool) ([]string, error)

	// Cancel withdraws up to n unfilled machines and returns how many it withdrew. It never costs a running
	// machine: where the cloud cannot promise that, it returns an *UnsafeError, and is asked again later.
	Cancel(ctx context.Context, group string, n int) (int, error)
}

var (
	// ErrMisconfigured marks an error of List that waiting will not cure, such as a denied permission.
	ErrMisconfigured = errors.New("the cloud refuses this set-up")
	// ErrCannotChooseZone is Launch's answer when it finds that it cannot honour Request.Zone after all.
	// Nothing was launched.
	ErrCannotChooseZone = errors.New("the group cannot launch in a chosen zone")
)

// SetupError is an ErrMisconfigured that can be shown as a finding, so its text follows the rules of one.
type SetupError struct {
	Cause, Remedy string
	// Fatal keeps the manager from starting even beside a healthy backend, as when a flag is ambiguous.
	Fatal bool
	// Err holds the cloud's full answer, for the log. It may be nil.
	Err error
}

func (e *SetupError) Error() string {
	text := e.Cause + ": " + e.Remedy
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

// Is matches ErrMisconfigured.
func (*SetupError) Is(target error) bool { return target == ErrMisconfigured }

func (e *SetupError) Unwrap() error { return e.Err }

// UnsafeError says why unfilled capacity cannot be withdrawn without risk to a running machine.
type UnsafeError struct {
	Reason string
	Remedy string
}

func (e *UnsafeError) Error() string { return e.Reason }

// Tidier is a Backend that changes things for safety's sake and has to change them back.
type Tidier interface {
	// Tidy undoes such changes, once that is safe. It is a write, made after each listing in which the group is
	// Untidy or Queued, so it also finishes what an earlier process left half done.
	Tidy(ctx context.Context, group string) error
}

// Listing is a backend's view of its groups.
type Listing struct {
	Groups []Group
	// Findings concern the backend as a whole, or groups that were asked for and not found.
	Findings []finding.Finding
}

// Group is a set of machines that scale together.
type Group struct {
	ID string
	// Name is what people call the group, where its ID is opaque. It may be empty.
	Name     string
	Min, Max int
	// Instances leaves out machines that the autoscaler must not touch, such as those on standby.
	Instances []Instance
	// Parked holds the provider IDs of machines that the cloud keeps in reserve. They are not nodes.
	Parked []string
	// Unfilled counts machines that are requested from the cloud and do not exist yet.
	Unfilled int
	// Failure says why Unfilled is not being met.
	Failure *Failure

	// Spec and Purchase are nil when the backend cannot tell what the group launches.
	Spec     *templates.Spec
	Purchase *pricing.Purchase
	// StartupTaints are the keys of taints that a node has only until it is fit for pods. Spec leaves them out.
	StartupTaints []string

	// NoLaunch is the reason why the group cannot grow now, if there is one.
	NoLaunch string
	// NoRemoval is the reason why the group cannot shrink now, if there is one.
	NoRemoval string
	// KeepsOccupied is true when only the group's empty nodes may be removed.
	KeepsOccupied bool
	// ReadOnly is the reason why the group can neither grow nor shrink, if there is one.
	ReadOnly string
	// ChoosesZone is true when Launch honours Request.Zone.
	ChoosesZone bool
	// Rebalances is true when the cloud replaces machines, undrained, to keep the group's zones level.
	Rebalances bool
	// Untidy asks for a call of Tidier.Tidy.
	Untidy bool
	// Queued is true while writes wait behind the cloud's lock. The group is then listed, and tidied, every few seconds.
	Queued bool

	Findings []finding.Finding
}

// State is the stage of an instance's life.
type State int

// The states of an instance. Deleting ones do not count toward a group's size.
const (
	Creating State = iota + 1
	Running
	Deleting
)

// Instance is a machine, or a placeholder for one that is requested.
type Instance struct {
	// ProviderID ends in a path segment that identifies the machine by itself.
	ProviderID string
	State      State
	// Pool has an empty Market when the cloud does not say.
	Pool pricing.Pool
	// Outdated is true for a machine from an earlier launch configuration.
	Outdated bool

	// Placeholder and Failure are set by the manager alone.
	Placeholder bool
	Failure     *Failure
}

// Request asks for more machines.
type Request struct {
	Count int
	// Zone is the zone that they must be in. Empty leaves the choice to the backend.
	Zone string
}

// Launched is the outcome of a Request. Whatever is neither among Instances nor Unfilled was refused, for the
// reason in Failure, and the cloud will not try it again.
type Launched struct {
	Instances []Instance
	// Unfilled counts the machines that the cloud has promised and will launch later.
	Unfilled int
	Failure  *Failure
}

// FailureClass is the kind of reason for which a launch failed.
type FailureClass string

// The failure classes, each of which has another remedy.
const (
	Capacity      FailureClass = "capacity"
	Quota         FailureClass = "quota"
	Subnet        FailureClass = "subnet"
	Configuration FailureClass = "configuration"
)

// Failure is the cloud's reason for not launching a machine.
type Failure struct {
	Class FailureClass
	// Message is in the cloud's own words.
	Message string
	At      time.Time
	// SoldOut lists the pools that the failure shows to be empty.
	SoldOut []pricing.Pool
}
