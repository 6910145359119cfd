package iamcheck

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// The findings of this package.
const (
	CodeActionMissing finding.Code = "iam-action-missing"
	CodeNotSimulated  finding.Code = "iam-not-simulated"
)

// Status is what is known of an action.
type Status string

// The statuses.
const (
	Allowed   Status = "allowed"
	Denied    Status = "denied"
	Unchecked Status = "not checked"
)

// Result is the verdict on one action.
type Result struct {
	Action string `json:"action"`
	Status Status `json:"status"`
	// Why says what kept it from being checked.
	Why string `json:"why,omitempty"`
	// Groups are those for which a write is denied.
	Groups []string `json:"groups,omitempty"`
}

// Options configures Check.
type Options struct {
	Clients *awsclient.Clients
	// Role is the ARN of the autoscaler's role. Without it, the credentials of Clients are checked, for reads alone.
	Role string
	// Groups names the Auto Scaling groups. Without any, only the actions that Ocean needs are checked.
	Groups []string
}

// Check returns a result for each action, and a finding for each that is denied.
func Check(ctx context.Context, opts Options) (results []Result, findings []finding.Finding) {
	wanted := slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return a.groupsOnly && len(opts.Groups) == 0 })
	who, unasked := opts.Role, "a write cannot be tried: give --role-arn"
	if opts.Role != "" {
		var err error
		if results, err = simulate(ctx, opts, wanted); err != nil {
			unasked = "IAM's simulator gave no answer"
			findings = append(findings, finding.Finding{
				Code: CodeNotSimulated, Severity: finding.Error,
				Cause:  fmt.Sprintf("the policies of %s could not be checked: %s", opts.Role, awsclient.Reason(err)),
				Remedy: "check the ARN, and allow these credentials iam:SimulatePrincipalPolicy and iam:GetContextKeysForPrincipalPolicy on it",
			})
		}
	}
	if results == nil {
		who, results = "these credentials", probe(ctx, opts, wanted, unasked)
	}
	for i, result := range results {
		if result.Status != Denied {
			continue
		}
		f := finding.Finding{
			Code: CodeActionMissing, Severity: finding.Warning, Cause: fmt.Sprintf("%s is denied to %s", result.Action, who),
			Remedy: "allow it as in examples/iam, or do without what it brings",
		}
		if n := len(result.Groups); n > 0 {
			f.Cause += fmt.Sprintf(" on %d of %d groups, such as %s", n, len(opts.Groups), strings.Join(result.Groups[:min(n, 3)], ", "))
		}
		if wanted[i].vital {
			f.Severity, f.Remedy = finding.Error, "allow it as in examples/iam/minimal.json, and give each group the tag that the policy asks for"
		}
		findings = append(findings, f)
	}
	return results, findings
}

func probe(ctx context.Context, opts Options, wanted []action, unasked string) []Result {
	var group string
	if len(opts.Groups) > 0 {
		group = opts.Groups[0]
	}
	results := make([]Result, len(wanted))
	var calls sync.WaitGroup
	for i, a := range wanted {
		r := &results[i]
		*r = Result{Action: a.name, Status: Unchecked, Why: seenInUse}
		if a.scope == onGroups || a.scope == throughAWS {
			r.Why = unasked
		}
		if a.probe == nil {
			continue
		}
		calls.Go(func() {
			switch err := a.probe(ctx, opts.Clients, group); {
			case err == nil || awsclient.Code(err) == "DryRunOperation":
				r.Status, r.Why = Allowed, ""
			case awsclient.IsDenied(err):
				r.Status, r.Why = Denied, ""
			default:
				r.Why = awsclient.Reason(err)
			}
		})
	}
	calls.Wait()
	return results
}

const seenInUse = "called only where needed, with these credentials; a refusal would be a finding"
