package main

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/source"
)

// findingCodes returns every constant of the type finding.Code, named or not, with a place where it stands.
func findingCodes(code []source.Package) map[string]string {
	places := map[string]string{}
	for _, p := range code {
		for e, typed := range p.TypesInfo.Types {
			if text := p.Text(e); text != "" && typed.Type.String() == source.Module+"/finding.Code" {
				places[text] = p.Fset.Position(e.Pos()).String()
			}
		}
	}
	return places
}

var findingRow = regexp.MustCompile("(?m)^\\| `([a-z0-9-]+)` \\|")

// checkFindings compares the codes with the rows that start with one.
func checkFindings(places map[string]string, page string) error {
	var faults []error
	missing := maps.Clone(places)
	for _, row := range findingRow.FindAllStringSubmatch(page, -1) {
		delete(missing, row[1])
		if places[row[1]] == "" {
			faults = append(faults, fmt.Errorf("docs/troubleshooting.md: remove the row of %s, which no code reports", row[1]))
		}
	}
	for _, code := range slices.Sorted(maps.Keys(missing)) {
		faults = append(faults, fmt.Errorf("docs/troubleshooting.md: add a row for %s (%s)", code, missing[code]))
	}
	return errors.Join(faults...)
}
