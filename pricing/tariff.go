package pricing

// Tariff works prices out from the rows of a rates file, where those name parts of machines. Its methods are called
// for every quote, so they must not allocate or block.
type Tariff interface {
	// Knows reports whether a row can be the price of the item.
	Knows(item string) bool
	// Machine prices a Linux machine, on-demand or spot. It fills in PerHour and Source, and PerHour is positive.
	Machine(m Machine, rates Rates) Price
	// Volume is the hourly price of a volume.
	Volume(v Volume, rates Rates) float64
}

// Rates are the rows of a rates file, as they stood at one moment.
type Rates struct{ s *snapshot }

// Rates returns the rows last read.
func (b *Book) Rates() Rates { return Rates{b.current.Load()} }

// Get returns the price of an item. A row for the zone wins over one for the region.
func (r Rates) Get(item, zone string, market Market) (float64, bool) {
	price, found := r.s.negotiatedPrice(Key{Pool: Pool{Type: item, Zone: zone, Market: market}})
	return price.PerHour, found
}

// Card estimates what no row prices.
func (r Rates) Card() RateCard { return r.s.card }

func (s *snapshot) tariffPrice(m Machine) Price {
	if m.Market != Spot {
		m.Market = OnDemand
	}
	if m.Windows {
		if price, ok := s.negotiatedPrice(m.key()); ok {
			return price
		}
	}
	price := s.options.Tariff.Machine(m, Rates{s})
	price.Currency, price.At = s.options.Currency, s.tables[len(s.tables)-1].At
	if m.Windows {
		price.PerHour, price.Source = price.PerHour+s.licence(m.Shape), Estimate
	}
	return price
}

func (s *snapshot) volumesPerHour(volumes []Volume) (perHour float64) {
	if s.options.Tariff == nil {
		return s.volumes.perHour(volumes)
	}
	for _, v := range volumes {
		perHour += s.options.Tariff.Volume(v, Rates{s})
	}
	return perHour
}
