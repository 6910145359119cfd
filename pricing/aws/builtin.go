package awsprice

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

// PriceList is a region's on-demand prices, in the form in which they are built in.
type PriceList struct {
	Source   string           `json:"source"`
	Date     time.Time        `json:"date"`
	Currency pricing.Currency `json:"currency"`
	// Linux and Windows hold hourly prices by instance type.
	Linux   map[string]float64            `json:"linux"`
	Windows map[string]float64            `json:"windows,omitempty"`
	Volumes map[string]pricing.VolumeRate `json:"volumes,omitempty"`
}

//go:embed tables/*.json
var tables embed.FS

// usEast1Volumes are the EBS rates of us-east-1, at the first tier of IOPS. Scaled, they serve any region whose
// table has none.
var usEast1Volumes = map[string]pricing.VolumeRate{
	"gp3":      {PerGiB: 0.08, PerIOPS: 0.005, PerMiBs: 0.04, FreeIOPS: 3000, FreeMiBs: 125},
	"gp2":      {PerGiB: 0.10},
	"io1":      {PerGiB: 0.125, PerIOPS: 0.065},
	"io2":      {PerGiB: 0.125, PerIOPS: 0.065},
	"st1":      {PerGiB: 0.045},
	"sc1":      {PerGiB: 0.015},
	"standard": {PerGiB: 0.05},
	"":         {PerGiB: 0.10},
}

const (
	// A region's price for yardstickType over its price in us-east-1 scales what is known only for us-east-1.
	yardstickType    = "m5.large"
	yardstickUSEast1 = 0.096
	// windowsPerCPUUSD is the hourly licence fee on all but burstable types.
	windowsPerCPUUSD = 0.046
)

// loaded maps a region to the function that parses its table, once in a process.
var loaded sync.Map

// builtIn gives a Book's starting point for a region.
func builtIn(region string) (pricing.Options, error) {
	load, _ := loaded.LoadOrStore(region, sync.OnceValues(func() (pricing.Options, error) { return parseBuiltIn(region) }))
	return load.(func() (pricing.Options, error))()
}

func parseBuiltIn(region string) (pricing.Options, error) {
	partition := partitionOf(region)
	file, source := "tables/"+region+".json", pricing.BuiltIn
	if _, err := fs.Stat(tables, file); err != nil {
		file, source = "tables/"+partition.standIn+".json", pricing.Estimate
	}
	data, err := tables.ReadFile(file)
	if err != nil {
		return pricing.Options{}, fmt.Errorf("reading the built-in prices: %w", err)
	}
	var list PriceList
	if err := json.Unmarshal(data, &list); err != nil {
		return pricing.Options{}, fmt.Errorf("reading the built-in prices in %s: %w", file, err)
	}
	options := pricing.Options{
		Region: region, Currency: partition.currency, Source: source, At: list.Date,
		OnDemand:      make(pricing.Table, len(list.Linux)+len(list.Windows)),
		WindowsPerCPU: windowsPerCPUUSD,
		Location:      func(zone string) string { return locationOf(region, zone) },
	}
	for windows, prices := range map[bool]map[string]float64{false: list.Linux, true: list.Windows} {
		for name, perHour := range prices {
			key := pricing.Key{Pool: pricing.Pool{Type: name, Market: pricing.OnDemand}, Windows: windows}
			options.OnDemand[key] = pricing.Price{PerHour: perHour, Currency: partition.currency, Source: source, At: list.Date}
		}
	}

	scale := 1.0
	if price := list.Linux[yardstickType]; price > 0 {
		scale = price / yardstickUSEast1
	}
	if partition.currency == pricing.CNY {
		options.WindowsPerCPU *= scale
	}
	options.Volumes = pricing.VolumeRates{Types: maps.Clone(usEast1Volumes), Source: source, At: list.Date}
	if len(list.Volumes) == 0 && region != "us-east-1" {
		options.Volumes.Source = pricing.Estimate
	}
	for name, rate := range usEast1Volumes {
		rate.PerGiB, rate.PerIOPS, rate.PerMiBs = rate.PerGiB*scale, rate.PerIOPS*scale, rate.PerMiBs*scale
		if own, ok := list.Volumes[name]; ok {
			rate.PerGiB, rate.PerIOPS, rate.PerMiBs = own.PerGiB, cmp.Or(own.PerIOPS, rate.PerIOPS), cmp.Or(own.PerMiBs, rate.PerMiBs)
		}
		options.Volumes.Types[name] = rate
	}
	return options, nil
}

// BuiltIn returns a Book with a region's built-in prices, which nothing refreshes.
func BuiltIn(region string, shapes []pricing.Shape) (*pricing.Book, error) {
	options, err := builtIn(region)
	if err != nil {
		return nil, err
	}
	options.Shapes = shapes
	return pricing.NewBook(options)
}
