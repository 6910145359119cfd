package pricing

import (
	"strings"
	"testing"
)

func TestParseOverride(t *testing.T) {
	previous := Override{PerHour: 7, Discount: 0.7}
	for _, tc := range []struct {
		tag, text string
		want      Override
		refusal   string
	}{
		{PriceTag, "0.085", Override{PerHour: 0.085}, ""},
		{PriceTag, " $1.013 ", Override{PerHour: 1.013}, ""},
		{PriceTag, "0,085 usd", Override{PerHour: 0.085}, ""},
		{PriceTag, "8.5e-2", Override{PerHour: 0.085}, ""},
		{PriceTag, "1,013", Override{PerHour: 7}, "ambiguous"},
		{PriceTag, "1$5", Override{PerHour: 7}, "not a number"},
		{PriceTag, "€0.08", Override{PerHour: 7}, "is in EUR"},
		{PriceTag, "-$1", Override{PerHour: 7}, "negative"},
		{PriceTag, "0", Override{PerHour: 7}, "zero"},
		{PriceTag, "99999", Override{PerHour: 7}, "above"},
		{PriceTag, "1e999", Override{PerHour: 7}, "out of range"},
		{PriceTag, "NaN", Override{PerHour: 7}, "not a number"},
		{PriceTag, "", Override{PerHour: 7}, "empty"},
		{DiscountTag, "15 %", Override{Discount: 0.15}, ""},
		{DiscountTag, "0.15", Override{Discount: 0.15}, ""},
		{DiscountTag, "0", Override{}, ""},
		{DiscountTag, "15", Override{Discount: 0.7}, "neither a fraction"},
		{DiscountTag, "100%", Override{Discount: 0.7}, "free"},
		{DiscountTag, "-5%", Override{Discount: 0.7}, "negative"},
	} {
		got, err := ParseOverride(map[string]string{tc.tag: tc.text}, USD, previous)
		if got != tc.want || (err != nil) != (tc.refusal != "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
			t.Errorf("%s=%q: got %v, %v; want %v, %q", tc.tag, tc.text, got, err, tc.want, tc.refusal)
		}
	}
}

func TestATagThatTurnsBadKeepsItsLastGoodValue(t *testing.T) {
	book := newBook(t)
	purchase := &Purchase{Types: []Shape{small}, Volumes: []Volume{{Type: "gp3", GiB: 100}}}
	check := func(tags map[string]string, perNode float64, source Source, finding ...string) {
		t.Helper()
		book.Observe([]Group{{ID: "g", Tags: tags, Purchase: purchase}})
		wantPrice(t, book.Next(Order{Group: "g", Count: 2}).Price, 2*perNode, source)
		wantPrice(t, book.Running(Node{Group: "g", Machine: Machine{Shape: small}}).Price, perNode, source)
		wantFinding(t, book, finding...)
	}
	check(map[string]string{PriceTag: "free"}, 0.11, BuiltIn, "group g", `plimsoll/price-per-hour "free"`)
	check(map[string]string{PriceTag: "0.05", DiscountTag: "50%"}, 0.05, Overridden)
	check(map[string]string{PriceTag: "-1"}, 0.05, Overridden, "is negative")
	check(map[string]string{PriceTag: "0"}, 0.05, Overridden, "is zero")
	check(map[string]string{DiscountTag: "10%"}, 0.099, Overridden)
	check(nil, 0.11, BuiltIn)
}
