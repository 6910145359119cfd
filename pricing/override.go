package pricing

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/spreadsheet"
)

// The tags with which a user corrects a group's price.
const (
	// PriceTag states the whole hourly price of one node, volumes included, such as 0.085.
	PriceTag = "plimsoll/price-per-hour"
	// DiscountTag takes a share off the price, such as 15% or 0.15. PriceTag wins over it.
	DiscountTag = "plimsoll/discount"
)

// Override is a user's correction of a group's price. The zero value changes nothing.
type Override struct {
	PerHour  float64
	Discount float64
}

// ParseOverride reads a group's tags. For a tag that it refuses it returns an error, and keeps the value in
// previous. A tag that is absent ends its override.
func ParseOverride(tags map[string]string, currency Currency, previous Override) (Override, error) {
	var errs []error
	read := func(tag string, old float64, parse func(string) (float64, error)) float64 {
		text, ok := tags[tag]
		if !ok {
			return 0
		}
		value, err := parse(text)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s %.40q %w", tag, text, err))
			return old
		}
		return value
	}
	override := Override{
		PerHour: read(PriceTag, previous.PerHour, func(text string) (float64, error) {
			return parsePrice(text, currency, spreadsheet.PointDecimals)
		}),
		Discount: read(DiscountTag, previous.Discount, parseDiscount),
	}
	return override, errors.Join(errs...)
}

func parseDiscount(text string) (float64, error) {
	text, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := spreadsheet.ParseNumber(text, spreadsheet.PointDecimals)
	if percent {
		value /= 100
	}
	switch {
	case err != nil:
		return 0, err
	case value < 0:
		return 0, errors.New("is negative")
	case value >= 1 && !percent:
		return 0, errors.New("is neither a fraction below 1 nor marked with %")
	case value > 1-PrepaidShare:
		return 0, errors.New("would make nodes free")
	}
	return value, nil
}

// apply corrects the price of a number of nodes. The override has held since the given time.
func (o Override) apply(price Price, nodes float64, since time.Time) Price {
	switch {
	case o.PerHour > 0:
		price.PerHour, price.Source, price.At = o.PerHour*nodes, Overridden, since
	case o.Discount > 0:
		price.PerHour *= 1 - o.Discount
		// A discount on a guess is still a guess.
		if price.Source != Estimate {
			price.Source = Overridden
		}
	}
	return price
}
