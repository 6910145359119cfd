package pricing

import (
	"fmt"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/spreadsheet"
)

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
func parsePrice(text string, currency Currency, known spreadsheet.Notation) (float64, error) {
	text, err := cutCurrency(text, currency)
	if err != nil {
		return 0, err
	}
	value, err := spreadsheet.ParseNumber(text, known)
	if err != nil {
		return 0, err
	}
	return value, CheckPrice(value, currency)
}
