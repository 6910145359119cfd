package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

const (
	alertsFile    = chart + "/files/alerts.yaml"
	dashboardFile = chart + "/files/dashboard.json"
)

type alertRules struct {
	Groups []struct {
		Name  string
		Rules []struct {
			Alert, Expr, For    string
			Labels, Annotations map[string]string
		}
	}
}

func readAlerts(t *testing.T) (alerts alertRules) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(readFile(t, alertsFile)), &alerts); err != nil {
		t.Fatal(err)
	}
	return alerts
}

// query is PromQL, with the text in which the labels of its result are shown.
type query struct{ owner, expr, shown string }

func dashboardQueries(t *testing.T) (queries []query) {
	t.Helper()
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal([]byte(readFile(t, dashboardFile)), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, variable := range dashboard.Templating.List {
		if match := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query); match != nil {
			queries = append(queries, query{variable.Name, match[1], "{{" + match[2] + "}}"})
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{panel.Title, target.Expr, target.LegendFormat})
		}
	}
	return queries
}

var (
	// selector also matches a line of the metrics page.
	selector   = regexp.MustCompile(`\b((?:plimsoll|cluster_autoscaler)_\w+)(\{[^}]*\})?`)
	labelValue = regexp.MustCompile(`(\w+)="([^"]*)"`)
	labelNames = regexp.MustCompile(`(?:by|without) \(([\w, ]+)\)|(\w+)=~|\{\{(\w+)\}\}|\$labels\.(\w+)`)
)

// served holds the labels of each series, by metric.
type served map[string][]map[string]string

func labelsOf(text string) map[string]string {
	labels := map[string]string{}
	for _, pair := range labelValue.FindAllStringSubmatch(text, -1) {
		labels[pair[1]] = pair[2]
	}
	return labels
}

func parseServed(page string) served {
	all := served{}
	for line := range strings.Lines(page) {
		if match := selector.FindStringSubmatch(line); match != nil && !strings.HasPrefix(line, "#") {
			all[match[1]] = append(all[match[1]], labelsOf(match[2]))
		}
	}
	return all
}

// answers fails unless every selector of the query matches a series, and those series have every label that it names.
func (s served) answers(q query) error {
	known := []string{"job", "instance", "pod"} // Prometheus adds these.
	selectors := selector.FindAllStringSubmatch(q.expr, -1)
	if selectors == nil {
		return fmt.Errorf("%s: it reads none of the autoscaler's metrics", q.owner)
	}
	for _, match := range selectors {
		i := slices.IndexFunc(s[match[1]], func(labels map[string]string) bool {
			selected := maps.Clone(labels)
			maps.Copy(selected, labelsOf(match[2]))
			return maps.Equal(selected, labels)
		})
		if i < 0 {
			return fmt.Errorf("%s: nothing is served for %s", q.owner, match[0])
		}
		known = slices.AppendSeq(known, maps.Keys(s[match[1]][i]))
	}
	for _, match := range labelNames.FindAllStringSubmatch(q.expr+q.shown, -1) {
		for name := range strings.SplitSeq(strings.Join(match[1:], ""), ", ") {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%s: its metrics have no label %s", q.owner, name)
			}
		}
	}
	return nil
}

func TestAlertsDashboardAndReferenceUseTheMetricsThatAreServed(t *testing.T) {
	t.Parallel()
	queries := dashboardQueries(t)
	for _, rule := range readAlerts(t).Groups[0].Rules {
		queries = append(queries, query{rule.Alert, rule.Expr, fmt.Sprint(rule.Annotations)})
		if !strings.Contains(readFile(t, repository+"/docs/monitoring.md"), "| `"+rule.Alert+"` |") {
			t.Errorf("docs/monitoring.md has no row for %s", rule.Alert)
		}
	}

	w := newWorld(t, rig.ClusterOptions{})
	w.cloud.Allow()
	w.addGroup("web", "m6a.xlarge", 0)
	mistagged := maps.Clone(discoveryTags)
	mistagged["plimsoll/ipv6"] = "perhaps"
	w.cloud.AddGroup(awsemu.GroupSpec{Name: "mistagged", Types: []string{"m6a.large"}, Max: 1, Tags: mistagged, UserData: userData(w.Cluster)})
	autoscaler := w.start("--consolidation-dry-run")
	w.Deploy(rig.Workload{Name: "web", Replicas: 1, CPU: "3"})

	var all served
	w.Await("every query has its series", func(ctx context.Context) error {
		page, err := autoscaler.Get(ctx, "/metrics")
		all = parseServed(page)
		for _, q := range queries {
			err = errors.Join(err, all.answers(q))
		}
		return err
	})

	reference := readFile(t, repository+"/docs/reference/metrics.md")
	for name, series := range all {
		if !strings.HasPrefix(name, "plimsoll_") {
			continue
		}
		row := regexp.MustCompile("\\| `" + name + "` \\|.*").FindString(reference)
		for label := range series[0] {
			if !strings.Contains(row, "`"+label+"`") {
				row = ""
			}
		}
		if row == "" {
			t.Errorf("docs/reference/metrics.md lacks %s with the labels of %v", name, series[0])
		}
	}

	for _, wrong := range []query{
		{expr: "plimsoll_cost"},
		{expr: `plimsoll_findings{severity="fatal"}`},
		{expr: "sum by (code, zone) (plimsoll_findings)"},
		{expr: "plimsoll_findings", shown: "{{ $labels.group }}"},
	} {
		if all.answers(wrong) == nil {
			t.Errorf("the check lets %v through", wrong)
		}
	}
}
