package spreadsheet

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

// maxTitleRows is how many rows may stand above the header.
const maxTitleRows = 20

// Column is the name by which errors refer to a column.
type Column string

// Options describe a kind of file.
type Options struct {
	// Headings lists the names of each column, as Letters gives them. Other columns are ignored.
	Headings map[Column][]string
	// CleanHeading, if set, takes out of a heading what is no part of its name.
	CleanHeading func(string) string
	// Required are the columns by which the header is recognised.
	Required []Column
	// MaxBytes is a whole number of MiB, and IfTooLarge tells the owner of a larger file what to do.
	MaxBytes   int
	IfTooLarge string
}

// Letters reduces a heading or keyword to its letters, in lower case.
func Letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// Sheet is a CSV file.
type Sheet struct {
	// Rows are those below the header, without empty ones, comments and repeats of the header.
	Rows []Row

	separator rune
	header    []string
	columns   map[Column]int
}

// Row is a row of a Sheet.
type Row struct {
	Line  int
	cells []string
}

// Has reports whether the header names a column.
func (s *Sheet) Has(c Column) bool {
	_, ok := s.columns[c]
	return ok
}

// Heading returns a column's heading as it is written.
func (s *Sheet) Heading(c Column) string { return s.Cell(Row{cells: s.header}, c) }

// Cell returns the text of a cell, which is empty if the sheet or the row has no such column.
func (s *Sheet) Cell(r Row, c Column) string {
	if i, ok := s.columns[c]; ok && i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// Overflows reports whether a row has more cells than the header, as it does after an unquoted comma.
func (s *Sheet) Overflows(r Row) bool { return len(r.cells) > len(s.header) }

// Read reads a whole file.
func Read(r io.Reader, options Options) (*Sheet, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(options.MaxBytes)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > options.MaxBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB: %s", options.MaxBytes>>20, options.IfTooLarge)
	}
	decoder := transform.Chain(xunicode.BOMOverride(xunicode.UTF8.NewDecoder()), width.Fold)
	if data, _, err = transform.Bytes(decoder, data); err != nil {
		return nil, err
	}
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(bytes.NewReader(data))
		reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
		sheet := &Sheet{separator: separator}
		found, err := sheet.findHeader(reader, options)
		if err != nil {
			return nil, err
		}
		if found {
			return sheet, sheet.readRows(reader)
		}
	}
	var names []string
	for _, c := range options.Required {
		names = append(names, fmt.Sprintf("%q", c))
	}
	return nil, fmt.Errorf("no header names the columns %s: add one, and save the file as CSV UTF-8", strings.Join(names, " and "))
}

func (s *Sheet) findHeader(reader *csv.Reader, options Options) (bool, error) {
	for range maxTitleRows + 1 {
		// A row that does not parse is a title, or is written with another separator. It matches no heading.
		cells, _ := reader.Read()
		s.header, s.columns = cells, map[Column]int{}
		var repeated Column
		for i, cell := range cells {
			if options.CleanHeading != nil {
				cell = options.CleanHeading(cell)
			}
			for c, names := range options.Headings {
				if !slices.Contains(names, Letters(cell)) {
					continue
				}
				if s.Has(c) {
					repeated = c
				}
				s.columns[c] = i
			}
		}
		if slices.ContainsFunc(options.Required, func(c Column) bool { return !s.Has(c) }) {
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

func (s *Sheet) readRows(reader *csv.Reader) error {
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
			s.Rows = append(s.Rows, Row{Line: line, cells: cells})
		}
	}
}

// Notation tells the decimal mark from those cells of the columns that have only one reading, or else from the
// separator.
func (s *Sheet) Notation(hasOneReading func(cell string) bool, columns ...Column) Notation {
	seen := map[Notation]bool{}
	for _, r := range s.Rows {
		for _, c := range columns {
			if cell := s.Cell(r, c); hasOneReading(cell) {
				seen[decimalMark(cell)] = true
			}
		}
	}
	switch {
	case seen[PointDecimals] && seen[CommaDecimals]:
		return UnknownDecimals
	case seen[CommaDecimals]:
		return CommaDecimals
	case seen[PointDecimals], s.separator == ',':
		return PointDecimals
	default:
		return UnknownDecimals
	}
}
