package awsclient

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// CodeActionUnavailable is the finding for an optional action that is denied or unknown.
const CodeActionUnavailable finding.Code = "action-unavailable"

// recheckAfter is how long a refusal is believed. A policy fixed meanwhile takes effect without a restart.
const recheckAfter = 30 * time.Minute

// ErrUnavailable is matched by the error of an optional action that is denied or unknown.
var ErrUnavailable = errors.New("action unavailable")

// Action is an IAM action that Plimsoll can do without.
type Action struct {
	// Name is as in a policy: ec2:DescribeAvailabilityZones.
	Name string
	// Buys is a noun phrase for what the action makes possible: "zone ID labels on template nodes".
	Buys string
}

// Optional remembers which actions are unavailable. The zero value is ready, and it is safe for concurrent use.
type Optional struct {
	mu       sync.Mutex
	refusals map[string]refusal
}

type refusal struct {
	err     error
	until   time.Time
	finding finding.Finding
}

// Try runs call, unless the action was found unavailable in the last 30 minutes. When the action is denied or
// unknown the error matches ErrUnavailable. Any other error is returned as it is.
func (o *Optional) Try(action Action, call func() error) error {
	if err := o.remembered(action); err != nil {
		return err
	}
	err := call()

	o.mu.Lock()
	defer o.mu.Unlock()
	var problem, remedy string
	switch {
	case err == nil:
		delete(o.refusals, action.Name)
		return nil
	case IsDenied(err):
		problem, remedy = "is denied", "allow "+action.Name+" in the autoscaler's IAM policy"
	case IsUnknownAction(err):
		problem, remedy = "is unknown to the endpoint", "use an endpoint that implements "+action.Name
	default:
		return err
	}
	if o.refusals == nil {
		o.refusals = map[string]refusal{}
	}
	err = fmt.Errorf("%s: %w: %w", action.Name, ErrUnavailable, err)
	o.refusals[action.Name] = refusal{err: err, until: time.Now().Add(recheckAfter), finding: finding.Finding{
		Code:     CodeActionUnavailable,
		Severity: finding.Warning,
		Cause:    fmt.Sprintf("%s %s, so Plimsoll does without %s", action.Name, problem, action.Buys),
		Remedy:   remedy,
	}}
	return err
}

// Available reports whether Try would make the call. An action that was never tried is available.
func (o *Optional) Available(action Action) bool {
	return o.remembered(action) == nil
}

// Findings has one finding for each action that was refused and has not succeeded since.
func (o *Optional) Findings() []finding.Finding {
	o.mu.Lock()
	defer o.mu.Unlock()
	var findings []finding.Finding
	for _, r := range o.refusals {
		findings = append(findings, r.finding)
	}
	return finding.Sorted(findings)
}

func (o *Optional) remembered(action Action) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if r := o.refusals[action.Name]; time.Now().Before(r.until) {
		return r.err
	}
	return nil
}
