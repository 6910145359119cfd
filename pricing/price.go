package pricing

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Currency is an ISO 4217 code. A Book holds one currency and never converts.
type Currency string

// The currencies in which clouds publish prices.
const (
	USD Currency = "USD"
	CNY Currency = "CNY"
)

// Source says where a price comes from.
type Source string

// The sources of a price.
const (
	Live       Source = "live"
	BuiltIn    Source = "built-in"
	Overridden Source = "override"
	Estimate   Source = "estimate"
)

// doubt orders sources from the most to the least trusted.
func (s Source) doubt() int {
	switch s {
	case Overridden:
		return 1
	case Live:
		return 2
	case BuiltIn:
		return 3
	case Estimate:
		return 4
	default:
		return 0
	}
}

// Price is an hourly cost. A sum of prices has the least trusted source and the oldest time of its machines.
type Price struct {
	PerHour  float64
	Currency Currency
	Source   Source
	// At is when the figure was read, or the figures from which it was estimated.
	At time.Time
}

// add adds count times other.
func (p *Price) add(other Price, count float64) {
	if count <= 0 {
		return
	}
	p.PerHour += other.PerHour * count
	p.Currency = other.Currency
	if other.Source.doubt() > p.Source.doubt() {
		p.Source = other.Source
	}
	if p.At.IsZero() || other.At.Before(p.At) {
		p.At = other.At
	}
}

const (
	// SpotDiscount is the share taken off the on-demand price of a pool that has no known spot price.
	SpotDiscount = 0.6
	// PrepaidShare is the share of its price that a machine keeps when it is paid for already. It is not zero, so
	// that prepaid machines keep their order and none is free.
	PrepaidShare = 1e-4
	// HoursPerMonth converts monthly rates.
	HoursPerMonth = 730

	// The cheapest spot machines cost about 0.001 USD an hour, and the dearest machines several hundred.
	minPerHour    = 1e-4
	maxPerHourUSD = 2000
	// maxJump is the factor by which no real price differs from the list price before it.
	maxJump = 10
)

// CheckPrice says why perHour cannot be the price of a machine, or returns nil.
func CheckPrice(perHour float64, currency Currency) error {
	limit := float64(maxPerHourUSD)
	if currency == CNY {
		limit *= 10
	}
	switch {
	case math.IsNaN(perHour):
		return errors.New("is not a number")
	case perHour < 0:
		return errors.New("is negative")
	case perHour == 0:
		return errors.New("is zero")
	case perHour < minPerHour:
		return fmt.Errorf("is below %g %s an hour", minPerHour, currency)
	case perHour > limit:
		return fmt.Errorf("is above %g %s an hour", limit, currency)
	}
	return nil
}

// Key names a price. An empty Zone stands for the whole region.
type Key struct {
	Pool
	Windows bool
}

// String names the key for an operator.
func (k Key) String() string {
	text := k.Type + " " + string(k.Market)
	if k.Windows {
		text += " Windows"
	}
	if k.Zone != "" {
		text += " in " + k.Zone
	}
	return text
}

// Table holds the hourly prices of machines.
type Table map[Key]Price

// VolumeRate is the monthly tariff of one type of block volume.
type VolumeRate struct {
	PerGiB  float64 `json:"perGiB"`
	PerIOPS float64 `json:"perIOPS,omitempty"`
	PerMiBs float64 `json:"perMiBs,omitempty"`
	// FreeIOPS and FreeMiBs come with the volume.
	FreeIOPS int64 `json:"freeIOPS,omitempty"`
	FreeMiBs int64 `json:"freeMiBs,omitempty"`
}

// VolumeRates holds the tariffs by volume type. The one under the empty name prices unknown types.
type VolumeRates struct {
	Types  map[string]VolumeRate
	Source Source
	At     time.Time
}

func (r VolumeRates) perHour(volumes []Volume) float64 {
	var monthly float64
	for _, v := range volumes {
		rate, ok := r.Types[v.Type]
		if !ok {
			rate = r.Types[""]
		}
		monthly += rate.PerGiB*float64(max(v.GiB, 0)) +
			rate.PerIOPS*float64(max(v.IOPS-rate.FreeIOPS, 0)) +
			rate.PerMiBs*float64(max(v.ThroughputMiBs-rate.FreeMiBs, 0))
	}
	return monthly / HoursPerMonth
}
