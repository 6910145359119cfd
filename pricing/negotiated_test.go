package pricing

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func load(t *testing.T, book *Book, text string) {
	t.Helper()
	if _, err := book.LoadRates(strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
}

func TestExampleRates(t *testing.T) {
	data, err := os.ReadFile("../examples/rates.csv")
	if err != nil {
		t.Fatal(err)
	}
	book := newBook(t)
	load(t, book, string(data))
	wantFinding(t, book)
	wantPrice(t, book.PoolPrice(Machine{Shape: small, Zone: zoneB}), 0.0816, Overridden)
	wantPrice(t, book.PoolPrice(Machine{Shape: small, Windows: true}), 0.1598, Overridden)
	wantPrice(t, book.PoolPrice(Machine{Shape: small, Zone: local}), 0.1, Estimate)
	wantPrice(t, book.PoolPrice(Machine{Shape: lean, Zone: zoneA, Market: Spot}), 0.0495, Overridden)
	wantPrice(t, book.PoolPrice(Machine{Shape: lean, Zone: zoneB, Market: Spot}), 0.064, Estimate)
	if changed, err := book.LoadRates(strings.NewReader(string(data))); changed != 0 || err != nil {
		t.Errorf("reading the same file again changed %d rates: %v", changed, err)
	}
}

func TestRatesAsSpreadsheetsSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("type\tprice\r\nm5.large\t0.08\r\ng5.2xlarge\t1.013\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"BOM and CRLF":   "\ufeffinstance_type,price_per_hour\r\nm5.large,0.08\r\ng5.2xlarge,1.013",
		"UTF-16":         utf16,
		"full width":     "type,price\nm5.large,０．０８\ng5.2xlarge,1.013 ＵＳＤ",
		"CR":             "type,price\rm5.large,0.08\rg5.2xlarge,1.013\r",
		"decimal commas": "sep=;\nType;Rate\nm5.large;0,08\ng5.2xlarge;1,013\n",
		"title and gaps": "Our \"best\" rates,,\n,,\nPrice (USD/hour),INSTANCE TYPE,\n\n$0.08 , M5.Large,\n,,\n# GPUs\n\"$ 1.013\",g5.2xlarge,\n",
		"other regions":  "type,price,region\nm5.large,0.08,us-east-1\nm5.large,0.09,us-east-12\ng5.2xlarge,1.013,\n",
		"repeats":        "type,price\nm5.large,0.08\ntype,price\nm5.large,8E-02\ng5.2xlarge,1.013\n",
	} {
		t.Run(name, func(t *testing.T) {
			book := newBook(t)
			load(t, book, text)
			wantFinding(t, book)
			wantPrice(t, book.PoolPrice(Machine{Shape: small}), 0.08, Overridden)
			wantPrice(t, book.PoolPrice(Machine{Shape: gpu}), 1.013, Overridden)
		})
	}
}

func TestABadRowIsNamedAndKeepsItsRate(t *testing.T) {
	for text, want := range map[string]string{
		"type;price\ng5.2xlarge;1.013":                                `line 2: the price "1.013" of g5.2xlarge on-demand is ambiguous`,
		"type,price\nm5.large,0.08\ng5.2xlarge,\"1,013\"":             `line 3: the price "1,013" of g5.2xlarge on-demand is ambiguous`,
		"type,price\ng5.2xlarge,1,013":                                "more cells than the header",
		"type,price\n\ng5.2xlarge,0":                                  `line 3: the price "0" of g5.2xlarge on-demand is zero`,
		"type,price\ng5.2xlarge,-1":                                   "is negative",
		"type,price\ng5.2xlarge,#N/A":                                 "is not a number",
		"type,price\ng5.2xlarge":                                      "is empty",
		"type,price\ng5.2xlarge,730":                                  "out of all proportion",
		"type,price\ng5.2xlarge,0.7\ng5.2xlarge,0.8":                  "contradicts line 2",
		"type,price,currency\ng5.2xlarge,0.7,EUR":                     "is in EUR",
		"type,price,currency\ng5.2xlarge,0.7,SEK":                     `is in "SEK"`,
		"type,price,market\ng5.2xlarge,0.7,reserved":                  "neither on-demand nor spot",
		"type,price,os\ng5.2xlarge,0.7,RHEL":                          "neither Linux nor Windows",
		"type,price,zone\ng5.2xlarge,0.7,use1-az1":                    `the zone "use1-az1"`,
		"type,price,region\ng5.2xlarge,0.7,\"US East (N. Virginia)\"": "the region",
		"type,price\ng5.2xlarge,0.9\ng5.2xlrage,0.7":                  "not a known instance type",
	} {
		t.Run(want, func(t *testing.T) {
			book := newBook(t)
			load(t, book, "type,price\ng5.2xlarge,0.9\nm5.xlarge,0.15")
			load(t, book, text)
			wantFinding(t, book, want)
			wantPrice(t, book.PoolPrice(Machine{Shape: gpu}), 0.9, Overridden)
			wantPrice(t, book.PoolPrice(Machine{Shape: large}), 0.2, BuiltIn)
		})
	}
}

func TestABadFileKeepsAllRates(t *testing.T) {
	for _, tc := range []struct{ text, want string }{
		{"", "no header"},
		{"m5.large,0.07", "no header"},
		{"type,price per month\nm5.large,0.07", "no header"},
		{"type,price,rate\nm5.large,0.07,0.06", "line 1: two columns"},
		{"type,Price (EUR)\nm5.large,0.07", "is in EUR"},
		{"type,price\n\"m5.large,0.07\nm5.xlarge,0.1", "line 2"},
		{"type,price\n" + strings.Repeat("m5.large,0.07\n", MaxRatesBytes/14+1), "larger than 4 MiB"},
	} {
		book := newBook(t)
		load(t, book, "type,price\nm5.large,0.08")
		if _, err := book.LoadRates(strings.NewReader(tc.text)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
		wantPrice(t, book.PoolPrice(Machine{Shape: small}), 0.08, Overridden)
	}
}

func FuzzLoadRates(f *testing.F) {
	f.Add("type,price,zone,market,os\nm5.large,$0.08,us-east-1a,spot,Linux\n")
	f.Add("title\ntype;price\nm5.large;1.234,5\n")
	f.Fuzz(func(t *testing.T, text string) {
		book := newBook(t)
		if _, err := book.LoadRates(strings.NewReader(text)); err != nil {
			return
		}
		for key, price := range book.current.Load().negotiated {
			if err := CheckPrice(price.PerHour, USD); err != nil {
				t.Errorf("%s %v", key, err)
			}
		}
	})
}
