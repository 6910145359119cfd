package main

import (
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"iter"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
	awsprice "github.com/plimsoll-autoscaler/plimsoll/pricing/aws"
)

// Karpenter's tables are parsed and not imported, which keeps its dependencies out of go.mod.
const (
	karpenterModule  = "github.com/aws/karpenter-provider-aws"
	karpenterVersion = "v1.14.1"
	karpenter        = karpenterModule + " " + karpenterVersion
	priceFiles       = "pkg/providers/pricing/zz_generated.pricing_*.go"
	limitsFile       = "pkg/providers/instancetype/zz_generated.vpclimits.go"
)

func downloadKarpenter(ctx context.Context) (fs.FS, error) {
	download := exec.CommandContext(ctx, "go", "mod", "download", "-json", karpenterModule+"@"+karpenterVersion)
	// Outside our module, so that go.sum stays as it is.
	download.Dir, download.Stderr = os.TempDir(), os.Stderr
	out, err := download.Output()
	if err != nil {
		return nil, fmt.Errorf("downloading %s: %w: %s", karpenter, err, out)
	}
	var module struct{ Dir string }
	if err := json.Unmarshal(out, &module); err != nil {
		return nil, fmt.Errorf("downloading %s: %w", karpenter, err)
	}
	return os.DirFS(module.Dir), nil
}

var generatedAt = regexp.MustCompile(`generated at (\S+)`)

func karpenterPrices(module fs.FS) (map[string]awsprice.PriceList, error) {
	names, err := fs.Glob(module, priceFiles)
	if err != nil {
		return nil, err
	}
	lists := map[string]awsprice.PriceList{}
	for _, name := range names {
		regions, date, err := parseTable(module, name)
		if err != nil {
			return nil, err
		}
		for region, prices := range entries(regions) {
			list := awsprice.PriceList{
				Source: "AWS list prices, as recorded in " + karpenter, Date: date,
				Currency: pricing.USD, Linux: map[string]float64{},
			}
			if strings.HasPrefix(region, "cn-") {
				list.Currency = pricing.CNY
			}
			for instanceType, value := range entries(prices) {
				list.Linux[instanceType] = number(value)
				if err := pricing.CheckPrice(list.Linux[instanceType], list.Currency); err != nil {
					return nil, fmt.Errorf("%s: the price of %s in %s %w", name, instanceType, region, err)
				}
			}
			lists[region] = list
		}
	}
	if len(lists) == 0 {
		return nil, fmt.Errorf("%s has no prices in %s", karpenter, priceFiles)
	}
	return lists, nil
}

// addBranchENIs fills in the one limit that EC2 does not publish.
func (d *data) addBranchENIs(module fs.FS) error {
	table, _, err := parseTable(module, limitsFile)
	if err != nil {
		return err
	}
	for name, limits := range entries(table) {
		fields := maps.Collect(entries(limits))
		if m, ok := d.machines[name]; ok && types.ExprString(fields["IsTrunkingCompatible"]) == "true" {
			m.BranchENIs = int64(number(fields["BranchInterface"]))
			d.machines[name] = m
		}
	}
	d.machineSource += "; branch_enis from " + karpenter
	return nil
}

// parseTable returns the first composite literal in a generated Go file, and the date in the file's head.
func parseTable(module fs.FS, name string) (ast.Expr, time.Time, error) {
	source, err := fs.ReadFile(module, name)
	if err != nil {
		return nil, time.Time{}, err
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, time.Time{}, err
	}
	if stamp := generatedAt.FindSubmatch(source); stamp != nil {
		for node := range ast.Preorder(file) {
			if table, ok := node.(*ast.CompositeLit); ok {
				date, err := time.Parse(time.RFC3339, string(stamp[1]))
				return table, date, err
			}
		}
	}
	return nil, time.Time{}, fmt.Errorf("%s holds no dated table", name)
}

// entries yields the keys and values of a map or struct literal.
func entries(expr ast.Expr) iter.Seq2[string, ast.Expr] {
	return func(yield func(string, ast.Expr) bool) {
		literal, ok := expr.(*ast.CompositeLit)
		if !ok {
			return
		}
		for _, element := range literal.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok && !yield(strings.Trim(types.ExprString(pair.Key), `"`), pair.Value) {
				return
			}
		}
	}
}

// number is zero for anything but a number.
func number(expr ast.Expr) float64 {
	value, _ := strconv.ParseFloat(types.ExprString(expr), 64)
	return value
}
