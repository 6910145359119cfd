package pricing

import (
	"io"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/spreadsheet"
)

// MaxRatesBytes is the size of the largest rates file that is read.
const MaxRatesBytes = 4 << 20

const (
	typeColumn     spreadsheet.Column = "instance type"
	priceColumn    spreadsheet.Column = "price per hour"
	marketColumn   spreadsheet.Column = "market"
	zoneColumn     spreadsheet.Column = "zone"
	regionColumn   spreadsheet.Column = "region"
	systemColumn   spreadsheet.Column = "operating system"
	currencyColumn spreadsheet.Column = "currency"
)

// headings lists the names of each column, as spreadsheet.Letters gives them. Other columns are ignored.
var headings = map[spreadsheet.Column][]string{
	typeColumn: {"instancetype", "machinetype", "instance", "type"},
	priceColumn: {
		"priceperhour", "pricehour", "pricehr", "hourlyprice", "price", "rateperhour", "ratehour", "hourlyrate", "rate",
		"negotiatedrate", "costperhour", "hourlycost", "perhour", "hourly",
	},
	marketColumn:   {"market", "capacitytype", "purchaseoption", "lifecycle"},
	zoneColumn:     {"zone", "availabilityzone", "az"},
	regionColumn:   {"region", "regioncode"},
	systemColumn:   {"os", "operatingsystem", "platform"},
	currencyColumn: {"currency"},
}

func readRatesSheet(r io.Reader) (*spreadsheet.Sheet, error) {
	return spreadsheet.Read(r, spreadsheet.Options{
		Headings: headings, Required: []spreadsheet.Column{typeColumn, priceColumn},
		MaxBytes: MaxRatesBytes, IfTooLarge: "keep only the rows for this region",
		CleanHeading: func(heading string) string {
			heading = strings.ToUpper(heading)
			for _, c := range currencySigns {
				heading = strings.ReplaceAll(heading, c.sign, "")
			}
			return heading
		},
	})
}
