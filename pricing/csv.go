package pricing

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/width"
)

// MaxRatesBytes is the size of the largest rates file that is read.
const MaxRatesBytes = 4 << 20

// maxTitleRows is how many rows may stand above the header.
const maxTitleRows = 20

type column string

const (
	typeColumn     column = "instance type"
	priceColumn    column = "price per hour"
	marketColumn   column = "market"
	zoneColumn     column = "zone"
	regionColumn   column = "region"
	systemColumn   column = "operating system"
	currencyColumn column = "currency"
)

// headings lists the names of each column, as letters gives them. Other columns are ignored.
var headings = map[column][]string{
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

// letters reduces a heading or keyword to its letters, in lower case.
func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// spreadsheet is the rows below a CSV file's header.
type spreadsheet struct {
	separator rune
	header    []string
	columns   map[column]int
	rows      []row
}

type row struct {
	line  int
	cells []string
}

func (s *spreadsheet) cell(r row, c column) string {
	if i, ok := s.columns[c]; ok && i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func readSpreadsheet(r io.Reader) (*spreadsheet, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxRatesBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxRatesBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB: keep only the rows for this region", MaxRatesBytes>>20)
	}
	decoder := transform.Chain(xunicode.BOMOverride(xunicode.UTF8.NewDecoder()), width.Fold)
	if data, _, err = transform.Bytes(decoder, data); err != nil {
		return nil, err
	}
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(bytes.NewReader(data))
		reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
		sheet := &spreadsheet{separator: separator}
		found, err := sheet.findHeader(reader)
		if err != nil {
			return nil, err
		}
		if found {
			return sheet, sheet.readRows(reader)
		}
	}
	return nil, fmt.Errorf("no header names the columns %q and %q: add one, and save the file as CSV UTF-8",
		typeColumn, priceColumn)
}

func (s *spreadsheet) findHeader(reader *csv.Reader) (bool, error) {
	for range maxTitleRows + 1 {
		// A row that does not parse is a title, or is written with another separator. It matches no heading.
		cells, _ := reader.Read()
		s.header, s.columns = cells, map[column]int{}
		var repeated column
		for i, cell := range cells {
			name := strings.ToUpper(cell)
			for _, c := range currencySigns {
				name = strings.TrimSpace(strings.ReplaceAll(name, c.sign, ""))
			}
			for c, names := range headings {
				if !slices.Contains(names, letters(name)) {
					continue
				}
				if _, ok := s.columns[c]; ok {
					repeated = c
				}
				s.columns[c] = i
			}
		}
		_, hasType := s.columns[typeColumn]
		_, hasPrice := s.columns[priceColumn]
		if !hasType || !hasPrice {
			continue
		}
		if repeated != "" {
			line, _ := reader.FieldPos(0)
			return false, fmt.Errorf("line %d: two columns could be the %s: rename one", line, repeated)
		}
		return true, nil
	}
	return false, nil
}

func (s *spreadsheet) readRows(reader *csv.Reader) error {
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if slices.Equal(cells, s.header) {
			continue
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) > 0 && !strings.HasPrefix(cells[0], "#") {
			line, _ := reader.FieldPos(0)
			s.rows = append(s.rows, row{line: line, cells: cells})
		}
	}
}

// notation tells the decimal mark from the prices that have only one reading, or else from the separator.
func (s *spreadsheet) notation(currency Currency) notation {
	seen := map[notation]bool{}
	for _, r := range s.rows {
		if _, err := parsePrice(s.cell(r, priceColumn), currency, unknownDecimals); err == nil {
			seen[decimalMark(s.cell(r, priceColumn))] = true
		}
	}
	switch {
	case seen[pointDecimals] && seen[commaDecimals]:
		return unknownDecimals
	case seen[commaDecimals]:
		return commaDecimals
	case seen[pointDecimals], s.separator == ',':
		return pointDecimals
	default:
		return unknownDecimals
	}
}
