package spreadsheet

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Notation is what is known of how the writer of a number marks decimals.
type Notation int

const (
	// PointDecimals reads 1.013 as a little over one. The comma in 1,013 might be either mark.
	PointDecimals Notation = iota
	// CommaDecimals reads 1,013 as a little over one. The point in 1.013 might be either mark.
	CommaDecimals
	// UnknownDecimals reads neither.
	UnknownDecimals
)

var (
	plainNumber = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?$`)
	// twoReadings is a number whose mark could also set off thousands.
	twoReadings  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	commaGrouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+\.\d+$`)
	pointGrouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+,\d+$`)
)

// ParseNumber reads a number with either decimal mark, and refuses one that has two readings.
func ParseNumber(text string, known Notation) (float64, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return 0, errors.New("is empty")
	case commaGrouped.MatchString(text):
		text = strings.ReplaceAll(text, ",", "")
	case pointGrouped.MatchString(text):
		text = strings.ReplaceAll(text, ".", "")
	case !plainNumber.MatchString(text):
		return 0, errors.New("is not a number")
	case twoReadings.MatchString(text) && decimalMark(text) != known:
		return 0, fmt.Errorf("is ambiguous: write %s0 if the mark sets off decimals, and leave it out otherwise", text)
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", "."), 64)
	if err != nil {
		return 0, errors.New("is out of range")
	}
	return value, nil
}

// decimalMark is the notation in which the last mark in text would set off decimals.
func decimalMark(text string) Notation {
	switch i := strings.LastIndexAny(text, ".,"); {
	case i < 0:
		return UnknownDecimals
	case text[i] == ',':
		return CommaDecimals
	default:
		return PointDecimals
	}
}
