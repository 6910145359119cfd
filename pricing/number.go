package pricing

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// notation is what is known of how the writer of a number marks decimals.
type notation int

const (
	// pointDecimals reads 1.013 as a little over one. The comma in 1,013 might be either mark.
	pointDecimals notation = iota
	// commaDecimals reads 1,013 as a little over one. The point in 1.013 might be either mark.
	commaDecimals
	// unknownDecimals reads neither.
	unknownDecimals
)

var (
	plainNumber = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?$`)
	// twoReadings is a number whose mark could also set off thousands.
	twoReadings  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	commaGrouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+\.\d+$`)
	pointGrouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+,\d+$`)
)

// parseNumber reads a number with either decimal mark, and refuses one that has two readings.
func parseNumber(text string, known notation) (float64, error) {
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
func decimalMark(text string) notation {
	switch i := strings.LastIndexAny(text, ".,"); {
	case i < 0:
		return unknownDecimals
	case text[i] == ',':
		return commaDecimals
	default:
		return pointDecimals
	}
}

// currencySigns lists longer signs before those that they contain.
var currencySigns = []struct {
	sign     string
	currency Currency
}{
	{"USD", USD}, {"US$", USD}, {"$", USD}, {"CNY", CNY}, {"RMB", CNY}, {"CN¥", CNY}, {"¥", CNY}, {"￥", CNY}, {"元", CNY},
	{"EUR", "EUR"}, {"€", "EUR"}, {"GBP", "GBP"}, {"£", "GBP"}, {"JPY", "JPY"}, {"INR", "INR"}, {"₹", "INR"},
	{"CHF", "CHF"}, {"CAD", "CAD"}, {"AUD", "AUD"}, {"BRL", "BRL"},
}

// cutCurrency takes the sign of a currency out of text, and refuses one that is not the wanted currency's.
func cutCurrency(text string, want Currency) (string, error) {
	text = strings.ToUpper(text)
	for _, c := range currencySigns {
		before, after, found := strings.Cut(text, c.sign)
		if !found {
			continue
		}
		if c.currency != want {
			return "", fmt.Errorf("is in %s, while this region is priced in %s", c.currency, want)
		}
		// The space keeps digits on both sides of the sign from joining into one number.
		if before = strings.TrimSpace(before); before != "-" {
			before += " "
		}
		text = before + strings.TrimSpace(after)
	}
	return strings.TrimSpace(text), nil
}

// parsePrice reads an hourly price as a person writes it.
func parsePrice(text string, currency Currency, known notation) (float64, error) {
	text, err := cutCurrency(text, currency)
	if err != nil {
		return 0, err
	}
	value, err := parseNumber(text, known)
	if err != nil {
		return 0, err
	}
	return value, CheckPrice(value, currency)
}
