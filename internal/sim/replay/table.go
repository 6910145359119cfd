package replay

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/spreadsheet"
)

// table is a CSV file of figures. Unlike a file of rates it is refused whole for one bad row, since a bill for
// part of it would mislead.
type table struct {
	*spreadsheet.Sheet
	notation spreadsheet.Notation
}

func readTable(r io.Reader, options spreadsheet.Options, numbers ...spreadsheet.Column) (table, error) {
	sheet, err := spreadsheet.Read(r, options)
	if err != nil {
		return table{}, err
	}
	if len(sheet.Rows) == 0 {
		return table{}, errors.New("there are no rows below the header")
	}
	for _, row := range sheet.Rows {
		if sheet.Overflows(row) {
			return table{}, fmt.Errorf("line %d has more cells than the header: put quotes around a cell that holds the separator", row.Line)
		}
	}
	return table{sheet, sheet.Notation(func(cell string) bool {
		_, err := spreadsheet.ParseNumber(cell, spreadsheet.UnknownDecimals)
		return err == nil
	}, numbers...)}, nil
}

// numberIn reads a number from zero to most in text, which is all or part of a cell.
func (t table) numberIn(text string, row spreadsheet.Row, column spreadsheet.Column, most float64) (float64, error) {
	value, err := spreadsheet.ParseNumber(text, t.notation)
	if err == nil && (value < 0 || value > most) {
		err = fmt.Errorf("is not from 0 to %.0f", most)
	}
	if err != nil {
		return 0, t.refuse(row, column, err)
	}
	return value, nil
}

func (t table) refuse(row spreadsheet.Row, column spreadsheet.Column, why error) error {
	return fmt.Errorf("line %d: %s %.40q %w", row.Line, strings.TrimSpace(t.Heading(column)), t.Cell(row, column), why)
}

// ReadFile opens a file for a reader such as ReadTrace, and names it in errors. An empty path gives the zero value.
func ReadFile[T any](path string, read func(io.Reader) (T, error)) (value T, err error) {
	if path == "" {
		return value, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return value, err
	}
	defer func() { _ = file.Close() }()
	if value, err = read(file); err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}
