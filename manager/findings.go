package manager

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// failureShownFor keeps a launch failure on show for as long as the core first backs off.
const failureShownFor = 5 * time.Minute

var failureFindings = map[FailureClass]finding.Finding{
	Capacity: {Code: "no-capacity", Severity: finding.Warning,
		Remedy: "give the group more machine types or zones, or add a group to fall back on"},
	Quota: {Code: "quota-reached", Severity: finding.Error,
		Remedy: "ask the cloud for a higher quota"},
	Subnet: {Code: "subnet-full", Severity: finding.Error,
		Remedy: "free addresses in the subnet, or give the group another one"},
	Configuration: {Code: "launch-misconfigured", Severity: finding.Error,
		Remedy: "correct the group or its launch configuration"},
}

// report returns what the manager itself has found about a group.
func (g *group) report(v *View) []finding.Finding {
	var found []finding.Finding
	if g.failure != nil && time.Since(g.failureAt) < failureShownFor {
		f := failureFindings[g.failure.Class]
		f.Group, f.Cause = g.ID, "a launch failed: "+g.failure.Message
		found = append(found, f)
	} else if v.NoLaunch != g.NoLaunch {
		f := failureFindings[Capacity]
		f.Group, f.Cause = g.ID, "the group is passed over, as "+v.NoLaunch
		found = append(found, f)
	}
	if g.standing > 0 && g.unsafe != nil {
		found = append(found, finding.Finding{
			Group: g.ID, Code: "request-left-standing", Severity: finding.Warning,
			Cause:  "capacity that is no longer needed stays requested, and may still launch: " + g.unsafe.Reason,
			Remedy: g.unsafe.Remedy,
		})
	}
	return found
}

func (s *source) report() []finding.Finding {
	if setup, ok := errors.AsType[*SetupError](s.err); ok {
		return append(slices.Clip(s.findings), finding.Finding{
			Code: "backend-misconfigured", Severity: finding.Error,
			Cause: fmt.Sprintf("%s cannot be listed: %s", s.Name(), setup.Cause), Remedy: setup.Remedy,
		})
	}
	if !s.stale() || s.err == nil {
		return s.findings
	}
	return append(slices.Clip(s.findings), finding.Finding{
		Code: "backend-stale", Severity: finding.Error,
		Cause:  fmt.Sprintf("%s cannot be listed, so its groups keep their size", s.Name()),
		Remedy: `look in the log for "Cannot list node groups", and restore access`,
	})
}

func contestedFinding(id, keeper string) finding.Finding {
	return finding.Finding{
		Group: id, Code: "machine-in-two-groups", Severity: finding.Error,
		Cause:  "the group lists machines that are also in group " + keeper + ", and they count only there",
		Remedy: "detach them from one of the two",
	}
}

func duplicateFinding(id string, first, second *source) finding.Finding {
	return finding.Finding{
		Group: id, Code: "duplicate-group", Severity: finding.Error,
		Cause:  fmt.Sprintf("%s and %s both have a group of this name, and only the first is used", first.Name(), second.Name()),
		Remedy: "rename one of them",
	}
}
