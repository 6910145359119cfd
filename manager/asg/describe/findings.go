package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/awsclient"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// The findings of this package.
const (
	// CodeReadsDenied is for the account: the role cannot read all that groups launch.
	CodeReadsDenied finding.Code = "launch-settings-denied"
	// CodeUnreadable is for a group whose launch template, image or node group is missing or cannot be read.
	CodeUnreadable finding.Code = "launch-settings-unreadable"
	// CodeUnknownType is for a group with an instance type that is in no catalogue, or with no known type at all.
	CodeUnknownType finding.Code = "instance-type-unknown"
	// CodeUnknownZones is for a group that names only subnets, which cannot be read.
	CodeUnknownZones finding.Code = "zones-unknown"
)

// failuresToReport keeps a refresh that fails once or twice from raising a finding.
const failuresToReport = 3

func deniedFindings(all []loader) []finding.Finding {
	var actions []string
	for _, c := range all {
		if action := c.deniedAction(); action != "" {
			actions = append(actions, action)
		}
	}
	if len(actions) == 0 {
		return nil
	}
	slices.Sort(actions)
	list := strings.Join(actions, ", ")
	return []finding.Finding{{
		Code:     CodeReadsDenied,
		Severity: finding.Warning,
		Cause: "calls of " + list + " are denied or unknown, so templates rest on the groups' tags, " +
			"their listed or running instance types, and the built-in catalogue",
		Remedy: "allow " + list + " in the autoscaler's IAM policy",
	}}
}

func (b *draft) report(code finding.Code, severity finding.Severity, cause, remedy string) {
	b.findings = append(b.findings, finding.Finding{Group: b.name, Code: code, Severity: severity, Cause: cause, Remedy: remedy})
}

// need returns the entry's value, or the zero value, and records on the draft what its absence means.
func need[V any](b *draft, e *entry[V], what func() string, ifInvalid finding.Severity) V {
	b.incomplete = b.incomplete || e.awaited()
	if e.err == nil || e.denied() {
		return e.value
	}
	cause := fmt.Sprintf("%s cannot be read (%s)", what(), awsclient.Reason(e.err))
	const check = "check the autoscaler's credentials, its route to the AWS endpoint, and the account's API rate"
	switch {
	case e.verdict == invalid:
		b.report(CodeUnreadable, ifInvalid, cause, "restore it, or correct the group's reference to it")
	case !e.known:
		b.report(CodeUnreadable, finding.Error, cause+", so the group has no template yet", check)
	case e.failures >= failuresToReport:
		b.report(CodeUnreadable, finding.Warning, cause+", so the last answer is in use", check)
	}
	return e.value
}
