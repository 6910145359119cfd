package huawei

import (
	"fmt"
	"maps"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/manager"
)

// Limits are the sizes that --nodes gives a group.
type Limits = manager.Limits

// Selection says which groups are managed: those named, and those that carry every one of the tags.
type Selection struct {
	// Named is keyed by name or ID.
	Named map[string]Limits
	// Narrow applies those limits within the group's own. Without it they are ignored, as upstream.
	Narrow bool
	// Tags maps keys to values. An empty value accepts any.
	Tags map[string]string
}

func (s Selection) matches(tags map[string]string) bool {
	return len(s.Tags) > 0 && manager.HasTags(tags, s.Tags)
}

// resolve finds the groups of --nodes, and returns their limits by ID. Names need not be unique, so a name stays with
// the group that it meant first.
func (b *Backend) resolve(rows []row) (named map[string]Limits, findings []finding.Finding, err error) {
	ids := map[string][]string{}
	for _, r := range rows {
		for _, key := range slices.Compact([]string{r.id, r.name}) {
			ids[key] = append(ids[key], r.id)
		}
	}
	defer b.lock()()
	named, resolved := map[string]Limits{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(b.opts.Selection.Named)) {
		problem := finding.Finding{Group: name, Code: CodeGroupMissing, Severity: finding.Error}
		switch found := ids[name]; {
		case slices.Contains(found, b.resolved[name]):
			resolved[name] = b.resolved[name]
		case len(found) == 1:
			resolved[name] = found[0]
		case len(found) == 0:
			problem.Cause = "--nodes names a scaling group that does not exist"
			problem.Remedy = "check the name and its case, project-id, as-endpoint and --huawei-enterprise-project"
		default:
			problem.Cause, problem.Remedy = fmt.Sprintf("the scaling groups %v are all named %q", found, name), "give the ID of one in --nodes"
			if b.resolved == nil {
				return nil, nil, &manager.SetupError{Cause: problem.Cause, Remedy: problem.Remedy, Fatal: true}
			}
		}
		if problem.Cause != "" {
			findings = append(findings, problem)
		} else {
			named[resolved[name]] = b.opts.Selection.Named[name]
		}
	}
	b.resolved = resolved
	return named, findings, nil
}

// limits are those that hold for the group.
func (l *ledger) limits() Limits {
	own := l.reading.Limits
	if !l.narrow || l.named == nil {
		return own
	}
	return l.named.Within(own)
}

func (l *ledger) reviewLimits() []finding.Finding {
	limits := l.limits()
	if l.named == nil || *l.named == limits {
		return nil
	}
	return []finding.Finding{l.finding(CodeLimitsDiffer, finding.Warning,
		fmt.Sprintf("--nodes gives %d to %d, but with the group's own limits %d to %d applies", l.named.Min, l.named.Max, limits.Min, limits.Max),
		"make the two agree; --huawei-narrow-limits lets --nodes narrow the group's limits")}
}
