// Package finding defines the one way in which Plimsoll tells an operator that something needs fixing.
// Findings feed Kubernetes events, a metric and the log.
package finding

import (
	"cmp"
	"slices"
	"strings"
)

// Code names a kind of finding, in kebab case. It is a metric label, so every Code is a constant.
type Code string

// Severity says how much a finding matters.
type Severity string

const (
	// Warning means that Plimsoll works, but less well than it could.
	Warning Severity = "warning"
	// Error means that a group does not scale as its owner intended.
	Error Severity = "error"
)

// Finding is something that the operator should fix.
//
// It is reported when it first appears, so its text stays the same while its cause lasts: no times and no
// request IDs. It never quotes credentials or user data.
type Finding struct {
	// Group is empty when the finding concerns a whole account or backend.
	Group    string
	Code     Code
	Severity Severity
	Cause    string
	Remedy   string
}

// String gives the finding as one line.
func (f Finding) String() string {
	text := strings.TrimSuffix(f.Cause, ".") + ". To fix: " + f.Remedy
	if f.Group == "" {
		return text
	}
	return "group " + f.Group + ": " + text
}

// Sorted orders findings by group and code, and drops repeats. It reuses the slice.
func Sorted(findings []Finding) []Finding {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Cause, b.Cause))
	})
	return slices.Compact(findings)
}
