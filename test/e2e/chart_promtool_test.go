//go:build promtool

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("PROMTOOL"), "promtool"), args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s (from PATH, or PROMTOOL): %v\n%s", strings.Join(args, " "), err, out)
	}
}

func TestChartAlertsFireWhenTheyShould(t *testing.T) {
	const cases = repository + "/charts/alerts_test.yaml"
	promtool(t, "check", "rules", alertsFile)
	promtool(t, "test", "rules", cases)
	for _, rule := range readAlerts(t).Groups[0].Rules {
		if !strings.Contains(readFile(t, cases), `alertname="`+rule.Alert+`"`) {
			t.Errorf("%s fires in no case of %s", rule.Alert, cases)
		}
	}
}

func TestChartDashboardIsValidPromQL(t *testing.T) {
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, q := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: query_%d, expr: %q}\n", i, q.expr)
	}
	promtool(t, "check", "rules", writeTemp(t, "rules.yaml", rules))
}
