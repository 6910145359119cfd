package pricing

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// The codes of this package's findings.
const (
	CodePriceRefused    finding.Code = "price-refused"
	CodeOverrideRefused finding.Code = "price-override-refused"
)

func (b *Book) write(change func(s *snapshot)) {
	b.writing.Lock()
	defer b.writing.Unlock()
	next := *b.current.Load()
	change(&next)
	b.current.Store(&next)
}

// Report replaces the findings that a source keeps under a topic of its choice.
func (b *Book) Report(topic string, findings ...finding.Finding) {
	b.write(func(s *snapshot) { s.report(topic, findings) })
}

func (s *snapshot) report(topic string, findings []finding.Finding) {
	if slices.Equal(s.findings[topic], findings) {
		return
	}
	next := map[string][]finding.Finding{}
	maps.Copy(next, s.findings)
	next[topic] = findings
	s.findings = next
}

// SetShapes replaces Options.Shapes, for a source that learns the machine types only once the Book exists.
func (b *Book) SetShapes(shapes []Shape) {
	b.write(func(s *snapshot) {
		options := *s.options
		options.Shapes = shapes
		s.options, s.card = &options, FitRateCard(shapes, s.onDemand, options.Currency)
	})
}

// Sheet is one reading of a cloud's prices in one market.
type Sheet struct {
	// Topic names the reading, such as "Windows on-demand prices". Its findings last until the next such reading.
	Topic    string
	Market   Market
	Currency Currency
	Prices   map[Key]float64
	// Refused names the rows that the source could not read, each with the reason.
	Refused []string
	// Partial is true when the reading broke off. Its prices are used, but the table does not count as fresh.
	Partial bool
}

// Update lays a sheet over the prices in the Book, and returns how many it changed. Prices that the sheet lacks
// stay as they are, and so do those for which it has an impossible figure.
func (b *Book) Update(sheet Sheet) (changed int) {
	b.write(func(s *snapshot) {
		name, table := OnDemandTable, &s.onDemand
		if sheet.Market == Spot {
			name, table = SpotTable, &s.spot
		}
		next := make(Table, max(len(*table), len(sheet.Prices)))
		maps.Copy(next, *table)
		refused, accepted, now := slices.Clone(sheet.Refused), 0, time.Now()
		for key, perHour := range sheet.Prices {
			if _, sold := s.onDemand[listKey(key.Type)]; perHour == 0 && !sold {
				continue // how price lists show a type that is not sold this way
			}
			if err := s.check(key, perHour, sheet.Currency, Live); err != nil {
				refused = append(refused, fmt.Sprintf("%s %v", key, err))
				continue
			}
			if next[key].PerHour != perHour {
				changed++
			}
			accepted++
			next[key] = Price{PerHour: perHour, Currency: sheet.Currency, Source: Live, At: now}
		}
		*table = next
		if accepted > 0 && !sheet.Partial {
			s.describe(name, Live, now)
		}
		if changed > 0 && name == OnDemandTable {
			s.card = FitRateCard(s.options.Shapes, next, s.options.Currency)
		}
		s.report(sheet.Topic, Refusal(sheet.Topic, refused))
	})
	return changed
}

// check holds a price against fixed bounds and against the type's list price, where that is known.
func (s *snapshot) check(key Key, perHour float64, currency Currency, source Source) error {
	if currency != s.options.Currency {
		return fmt.Errorf("is in %s, while this region is priced in %s", currency, s.options.Currency)
	}
	if err := CheckPrice(perHour, currency); err != nil {
		return err
	}
	list, ok := s.onDemand[listKey(key.Type)]
	if !ok {
		return nil
	}
	lowest := list.PerHour / maxJump
	if key.Market == Spot || source == Overridden {
		lowest /= maxJump
	}
	if perHour > list.PerHour*maxJump || perHour < lowest {
		return fmt.Errorf("is out of all proportion to the list price of %g %s an hour", list.PerHour, currency)
	}
	return nil
}

// Refusal is the finding for prices that a cloud sent and that were not used, or nil when there are none.
func Refusal(topic string, refused []string) []finding.Finding {
	if len(refused) == 0 {
		return nil
	}
	slices.Sort(refused)
	return []finding.Finding{{
		Code: CodePriceRefused, Severity: finding.Warning,
		Cause:  "refused among the cloud's " + topic + ", so that earlier figures stay: " + firstFew(slices.Compact(refused)),
		Remedy: "nothing, unless you use these; then state their price with the tag " + PriceTag,
	}}
}

func firstFew(items []string) string {
	const shown = 10
	if len(items) <= shown {
		return strings.Join(items, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(items[:shown], "; "), len(items)-shown)
}

// UpdateVolumes lays live tariffs over those in the Book, and returns how many it changed.
// A rate that is missing or impossible keeps its earlier figure.
func (b *Book) UpdateVolumes(rates map[string]VolumeRate) (changed int) {
	b.write(func(s *snapshot) {
		next := map[string]VolumeRate{}
		maps.Copy(next, s.volumes.Types)
		var refused []string
		accepted := 0
		for name, live := range rates {
			rate := next[name]
			take := func(unit string, old *float64, value float64) {
				switch {
				case value == 0:
				case CheckPrice(value, s.options.Currency) != nil, *old > 0 && max(value / *old, *old/value) > maxJump:
					refused = append(refused, fmt.Sprintf("%s per %s cannot be %g", name, unit, value))
				default:
					*old = value
					accepted++
				}
			}
			take("GiB", &rate.PerGiB, live.PerGiB)
			take("IOPS", &rate.PerIOPS, live.PerIOPS)
			take("MiB/s", &rate.PerMiBs, live.PerMiBs)
			if rate != next[name] {
				next[name] = rate
				changed++
			}
		}
		if accepted > 0 {
			s.volumes = VolumeRates{Types: next, Source: Live, At: time.Now()}
			s.describe(VolumeTable, Live, s.volumes.At)
		}
		s.report("volume rates", Refusal("volume rates", refused))
	})
	return changed
}
