package main

import (
	"go/ast"
	"regexp"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/source"
)

var (
	metricOptions = regexp.MustCompile(`^\*k8s\.io/component-base/metrics\.(\w+)Opts$`)
	metricName    = regexp.MustCompile(`^[a-z_]+$`)
)

// metricTable reads the declarations, because a registry shows a labelled metric only once it has a value.
func metricTable(code []source.Package) table {
	var rows table
	for _, p := range code {
		for _, call := range source.Nodes[*ast.CallExpr](p) {
			if row := declaredMetric(p, call); row != nil {
				rows = append(rows, row)
			}
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return slices.Insert(rows, 0, []string{"Metric", "Type", "Labels", "Meaning"})
}

// declaredMetric knows New*(&metrics.*Opts{...}, labels), and the f(name, help, labels...) of a collector of gauges.
func declaredMetric(p source.Package, call *ast.CallExpr) []string {
	if len(call.Args) == 0 {
		return nil
	}
	row := func(name, kind, help string, labelled []ast.Expr) []string {
		var labels []string
		for _, argument := range labelled {
			for node := range ast.Preorder(argument) {
				if e, ok := node.(ast.Expr); ok && p.Text(e) != "" {
					labels = append(labels, literal(p.Text(e)))
				}
			}
		}
		return []string{literal(name), kind, strings.Join(labels, ", "), prose(help)}
	}
	if address, ok := call.Args[0].(*ast.UnaryExpr); ok {
		options, isLiteral := address.X.(*ast.CompositeLit)
		if kind := metricOptions.FindStringSubmatch(p.TypesInfo.TypeOf(address).String()); isLiteral && kind != nil {
			fields := p.Fields(options)
			parts := slices.DeleteFunc([]string{fields["Namespace"], fields["Subsystem"], fields["Name"]}, func(s string) bool { return s == "" })
			return row(strings.Join(parts, "_"), strings.ToLower(kind[1]), fields["Help"], call.Args[1:])
		}
	}
	name := p.Text(call.Args[0])
	if metricName.MatchString(name) && p.TypesInfo.TypeOf(call).String() == "*k8s.io/component-base/metrics.Desc" {
		return row(name, "gauge", p.Text(call.Args[1]), call.Args[2:])
	}
	return nil
}
