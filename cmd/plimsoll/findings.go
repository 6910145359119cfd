package main

import "github.com/plimsoll-autoscaler/plimsoll/finding"

type findingReport struct {
	Group    string           `json:"group,omitempty"`
	Code     finding.Code     `json:"code"`
	Severity finding.Severity `json:"severity"`
	Cause    string           `json:"cause"`
	Remedy   string           `json:"remedy"`
}

type findingReports []findingReport

// findingReportsOf puts the errors first.
func findingReportsOf(findings []finding.Finding) findingReports {
	reports := findingReports{}
	for _, severity := range []finding.Severity{finding.Error, finding.Warning} {
		for _, f := range findings {
			if f.Severity == severity {
				reports = append(reports, findingReport(f))
			}
		}
	}
	return reports
}

func (reports findingReports) describe(p *page) {
	for _, f := range reports {
		p.gap()
		if f.Group == "" {
			p.linef("%s %s", f.Severity, f.Code)
		} else {
			p.linef("%s %s in group %s", f.Severity, f.Code, f.Group)
		}
		p.linef("  %s", f.Cause)
		p.linef("  To fix: %s", f.Remedy)
	}
}
