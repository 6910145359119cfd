package report

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Unit says what an amount counts.
type Unit int

// The units.
const (
	Count Unit = iota
	Dollars
	DollarsPerHour
)

const day = 24 * time.Hour

var grouped = message.NewPrinter(language.English)

// Format writes an amount for people, such as 12, $1,234.56 or $0.42/h.
func (u Unit) Format(value float64) string {
	switch u {
	case Dollars:
		return u.format(value, 2)
	case DollarsPerHour:
		return u.format(value, 2) + "/h"
	default:
		return u.format(value, 0)
	}
}

func (u Unit) format(value float64, decimals int) string {
	text := grouped.Sprintf(fmt.Sprintf("%%.%df", decimals), math.Abs(value))
	if u != Count {
		text = "$" + text
	}
	if math.Round(value*math.Pow10(decimals)) < 0 {
		return "-" + text
	}
	return text
}

// Clock writes a time after the start, such as 06:30 or 2d 06:30.
func Clock(at time.Duration) string {
	text := fmt.Sprintf("%02d:%02d", at%day/time.Hour, at%time.Hour/time.Minute)
	if at >= day {
		return fmt.Sprintf("%dd %s", at/day, text)
	}
	return text
}
