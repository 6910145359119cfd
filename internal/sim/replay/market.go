package replay

import (
	"errors"
	"io"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/spreadsheet"
)

// Market has the instance types that are sold as spot.
type Market map[string]SpotPool

// SpotPool is the terms on which a type is sold as spot. Both are shares, from 0 to 1.
type SpotPool struct {
	// Discount comes off the on-demand price.
	Discount float64
	// Interrupted is how many of its machines are taken back in a month.
	Interrupted float64
}

const (
	typeColumn        spreadsheet.Column = "instance_type"
	savingsColumn     spreadsheet.Column = "savings_percent"
	interruptedColumn spreadsheet.Column = "interruptions_per_month"

	// openBand is what the band "more than N%" adds to N.
	openBand = 5
)

// ReadMarket reads a CSV file of up to 4 MiB with the figures of AWS's Spot Instance Advisor. A type that saves
// nothing is not sold as spot.
func ReadMarket(r io.Reader) (Market, error) {
	t, err := readTable(r, spreadsheet.Options{
		Headings: map[spreadsheet.Column][]string{
			typeColumn:        {"instancetype"},
			savingsColumn:     {"savingspercent", "savings", "savingsoverondemand"},
			interruptedColumn: {"interruptionspermonth", "frequencyofinterruption"},
		},
		Required: []spreadsheet.Column{typeColumn, savingsColumn, interruptedColumn},
		MaxBytes: 4 << 20, IfTooLarge: "keep one region and one operating system",
	}, savingsColumn)
	if err != nil {
		return nil, err
	}
	market, highest := Market{}, 0.0
	for _, row := range t.Rows {
		name := strings.ToLower(t.Cell(row, typeColumn))
		if !strings.Contains(name, ".") {
			return nil, t.refuse(row, typeColumn, errors.New("is not a type such as m6i.large"))
		}
		savings, err := t.numberIn(strings.TrimSuffix(t.Cell(row, savingsColumn), "%"), row, savingsColumn, 99)
		if err != nil {
			return nil, err
		}
		interrupted, err := t.band(row, interruptedColumn)
		if err != nil {
			return nil, err
		}
		pool := SpotPool{Discount: savings / 100, Interrupted: interrupted / 100}
		if earlier, listed := market[name]; listed && earlier != pool {
			return nil, t.refuse(row, typeColumn, errors.New("is listed twice with different figures: keep one region and one operating system"))
		}
		market[name], highest = pool, max(highest, savings)
	}
	if highest <= 1 {
		return nil, errors.New("no type saves more than 1%: write savings in percent, such as 64")
	}
	return market, nil
}

var bandSigns = strings.NewReplacer("%", "", "–", "-", "<", "0-")

// band reads a percentage such as 7%, or returns the middle of a band such as <5%, 5-10% or >20%.
func (t table) band(row spreadsheet.Row, column spreadsheet.Column) (float64, error) {
	text, open := strings.CutPrefix(bandSigns.Replace(t.Cell(row, column)), ">")
	from, to, closed := strings.Cut(text, "-")
	if !closed {
		to = from
	}
	low, lowErr := t.numberIn(from, row, column, 100)
	high, highErr := t.numberIn(to, row, column, 100)
	if lowErr != nil || highErr != nil || high < low {
		return 0, t.refuse(row, column, errors.New("is not a band such as <5%, 5-10% or >20%"))
	}
	if open {
		return low + openBand, nil
	}
	return (low + high) / 2, nil
}
