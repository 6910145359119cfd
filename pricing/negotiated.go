package pricing

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
	"github.com/plimsoll-autoscaler/plimsoll/internal/spreadsheet"
)

// LoadRates replaces the negotiated rates with those in a CSV file, and returns how many it added, changed or
// dropped. A row that it refuses is named in a finding, and keeps its earlier rate. After an error all rates stay.
func (b *Book) LoadRates(r io.Reader) (changed int, err error) {
	sheet, err := readRatesSheet(r)
	if err != nil {
		return 0, err
	}
	currency, heading := b.Currency(), sheet.Heading(priceColumn)
	if _, err := cutCurrency(heading, currency); err != nil {
		return 0, fmt.Errorf("the column %.40q %w", heading, err)
	}
	b.write(func(s *snapshot) {
		now := time.Now()
		next, problems := s.readRates(sheet, now)
		for key, price := range next {
			if s.negotiated[key] != price {
				changed++
			}
		}
		for key := range s.negotiated {
			if _, ok := next[key]; !ok {
				changed++
			}
		}
		s.negotiated = next
		s.describe(NegotiatedTable, Overridden, now)
		if len(next) == 0 && len(problems) == 0 {
			problems = []string{"no row applies to " + cmp.Or(s.options.Region, "this region")}
		}
		var findings []finding.Finding
		if len(problems) > 0 {
			findings = append(findings, finding.Finding{
				Code: CodeOverrideRefused, Severity: finding.Warning,
				Cause:  "in the rates file, " + firstFew(problems),
				Remedy: "correct the file; until then a refused row keeps its previous price",
			})
		}
		s.report("rates", findings)
	})
	return changed, nil
}

func (s *snapshot) readRates(sheet *spreadsheet.Sheet, now time.Time) (rates Table, problems []string) {
	rates = Table{}
	known := sheet.Notation(func(cell string) bool {
		_, err := parsePrice(cell, s.options.Currency, spreadsheet.UnknownDecimals)
		return err == nil
	}, priceColumn)
	firstLine := map[Key]int{}
	var refused []Key
	for _, r := range sheet.Rows {
		key, applies, err := s.rateKey(sheet, r)
		if err != nil {
			problems = append(problems, fmt.Sprintf("line %d: %v", r.Line, err))
			// Which rate the row meant is unknown, so all of its type's stay.
			refused = append(refused, Key{Pool: Pool{Type: key.Type}})
			continue
		}
		if !applies {
			continue
		}
		perHour, err := s.ratePrice(sheet, r, key, known)
		if first, ok := rates[key]; err == nil && ok && first.PerHour != perHour {
			err = fmt.Errorf("contradicts line %d", firstLine[key])
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("line %d: the price %.40q of %s %v", r.Line, sheet.Cell(r, priceColumn), key, err))
			refused = append(refused, key)
			continue
		}
		if !s.knows(key.Type) {
			problems = append(problems, fmt.Sprintf("line %d: %.40q is not a known instance type", r.Line, key.Type))
		}
		rates[key], firstLine[key] = Price{PerHour: perHour, Currency: s.options.Currency, Source: Overridden, At: now}, r.Line
	}
	keep := make(map[Key]bool, len(refused))
	for _, key := range refused {
		keep[key] = true
		delete(rates, key)
	}
	for key, old := range s.negotiated {
		price, listed := rates[key]
		if price.PerHour == old.PerHour || keep[key] || !listed && keep[Key{Pool: Pool{Type: key.Type}}] {
			rates[key] = old
		}
	}
	return rates, problems
}

func (s *snapshot) knows(machineType string) bool {
	if s.options.Tariff != nil {
		return s.options.Tariff.Knows(machineType)
	}
	_, ok := s.onDemand[listKey(machineType)]
	return ok || s.options.SomeShapes || slices.ContainsFunc(s.options.Shapes, func(shape Shape) bool { return shape.Type == machineType })
}

var (
	typeName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)
	// placeName splits the name of a region or zone after the region's number.
	placeName = regexp.MustCompile(`^([a-z]+(?:-[a-z]+)+-?\d+)([a-z0-9-]{0,40})$`)
)

// rateKey reads what a row is the price of. A row for another region does not apply.
func (s *snapshot) rateKey(sheet *spreadsheet.Sheet, r spreadsheet.Row) (key Key, applies bool, err error) {
	key.Type = strings.ToLower(sheet.Cell(r, typeColumn))
	if !typeName.MatchString(key.Type) {
		return key, false, fmt.Errorf("%.40q is not an instance type", key.Type)
	}
	for _, c := range []spreadsheet.Column{regionColumn, zoneColumn} {
		place := strings.ToLower(sheet.Cell(r, c))
		if place == "" {
			continue
		}
		parts := placeName.FindStringSubmatch(place)
		if parts == nil {
			return key, false, fmt.Errorf("the %s %.40q is not a name such as us-east-1 or us-east-1a", c, place)
		}
		if s.options.Region != "" && parts[1] != s.options.Region {
			return key, false, nil
		}
		if parts[2] != "" {
			key.Zone = place
		}
	}
	switch market := sheet.Cell(r, marketColumn); spreadsheet.Letters(market) {
	case "", "ondemand", "standard":
		key.Market = OnDemand
	case "spot", "preemptible":
		key.Market = Spot
	default:
		return key, false, fmt.Errorf("the market %.40q is neither on-demand nor spot", market)
	}
	switch system := sheet.Cell(r, systemColumn); spreadsheet.Letters(system) {
	case "", "linux", "linuxunix":
	case "windows":
		key.Windows = true
	default:
		return key, false, fmt.Errorf("the operating system %.40q is neither Linux nor Windows", system)
	}
	return key, true, nil
}

func (s *snapshot) ratePrice(sheet *spreadsheet.Sheet, r spreadsheet.Row, key Key, known spreadsheet.Notation) (float64, error) {
	if sheet.Overflows(r) {
		return 0, errors.New("stands in a row with more cells than the header: put quotes around a decimal comma")
	}
	currency := s.options.Currency
	if other, err := cutCurrency(sheet.Cell(r, currencyColumn), currency); err != nil {
		return 0, err
	} else if other != "" {
		return 0, fmt.Errorf("is in %.20q, while this region is priced in %s", other, currency)
	}
	perHour, err := parsePrice(sheet.Cell(r, priceColumn), currency, known)
	if err != nil {
		return 0, err
	}
	return perHour, s.check(key, perHour, currency, Overridden)
}
