package pricing

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// Options configures a Book. The Book keeps the maps and slices and never changes them.
type Options struct {
	// Region picks the rows of a rates file that apply.
	Region   string
	Currency Currency
	// OnDemand holds the prices to start with.
	OnDemand Table
	// Source and At describe OnDemand as a whole.
	Source Source
	At     time.Time
	// Shapes are the machine types to which the rate card is fitted.
	Shapes  []Shape
	Volumes VolumeRates
	// SomeShapes is true when the cloud has more types than Shapes, so that a rates file may name any.
	SomeShapes bool
	// WindowsPerCPU is the hourly licence fee assumed where no Windows price is known.
	WindowsPerCPU float64
	// Location names the place whose on-demand prices hold in a zone, or is empty where the region's do.
	// It must not allocate. Nil means that the region's prices hold everywhere.
	Location func(zone string) string
	// Tariff is set for a cloud that bills a machine by its parts. It then prices every machine and volume.
	Tariff Tariff
}

// Book holds one region's prices. It is safe for concurrent use, and no read waits for a write.
type Book struct {
	current atomic.Pointer[snapshot]
	// writing serialises writers. It is held only while computing.
	writing sync.Mutex
}

// snapshot is never changed once stored, nor is anything that it points to.
type snapshot struct {
	options *Options

	onDemand, spot, negotiated Table
	volumes                    VolumeRates
	card                       RateCard
	tables                     []TableInfo

	groups  map[string]*observedGroup
	account account
	// unused is what the account's commitments have left once the cluster's newest nodes have drawn on them.
	unused []float64

	// findings are kept by topic, so that each writer replaces only its own.
	findings map[string][]finding.Finding
}

// NewBook returns a Book that answers from the given table until it is told better.
func NewBook(options Options) (*Book, error) {
	if options.Currency == "" {
		return nil, errors.New("creating the price book: no currency is given")
	}
	if options.Location == nil {
		options.Location = func(string) string { return "" }
	}
	s := &snapshot{
		options:  &options,
		onDemand: options.OnDemand,
		volumes:  options.Volumes,
		card:     FitRateCard(options.Shapes, options.OnDemand, options.Currency),
	}
	s.describe(OnDemandTable, options.Source, options.At)
	s.describe(SpotTable, Estimate, options.At)
	s.describe(VolumeTable, options.Volumes.Source, options.Volumes.At)
	book := &Book{}
	book.current.Store(s)
	return book, nil
}

// Currency is the currency of every price in the Book.
func (b *Book) Currency() Currency { return b.current.Load().options.Currency }

// RateCard gives the price of each resource, for pricing pods.
func (b *Book) RateCard() RateCard { return b.current.Load().card }

// TableName names one of a Book's tables. It is a metric label.
type TableName string

// The tables of a Book.
const (
	OnDemandTable   TableName = "on-demand"
	SpotTable       TableName = "spot"
	VolumeTable     TableName = "volumes"
	NegotiatedTable TableName = "negotiated"
	CommitmentTable TableName = "commitments"
)

// TableInfo says where a table came from and when it was last read in full.
type TableInfo struct {
	Name   TableName
	Source Source
	At     time.Time
}

// Tables describes the tables in use. The caller must not change the slice.
func (b *Book) Tables() []TableInfo { return b.current.Load().tables }

func (s *snapshot) describe(name TableName, source Source, at time.Time) {
	info := TableInfo{Name: name, Source: source, At: at}
	s.tables = slices.Clone(s.tables)
	if i := slices.IndexFunc(s.tables, func(t TableInfo) bool { return t.Name == name }); i >= 0 {
		s.tables[i] = info
		return
	}
	s.tables = append(s.tables, info)
}

// Findings lists refused prices and overrides, and sources that fail.
func (b *Book) Findings() []finding.Finding {
	var all []finding.Finding
	for _, findings := range b.current.Load().findings {
		all = append(all, findings...)
	}
	return finding.Sorted(all)
}

// Machine is one machine as it is bought. Zone may be empty, and an empty Market means on-demand.
type Machine struct {
	Shape   Shape
	Zone    string
	Market  Market
	Windows bool
}

// PoolPrice is what one machine costs, before volumes, commitments and a group's overrides.
func (b *Book) PoolPrice(machine Machine) Price { return b.current.Load().poolPrice(machine) }

func (m Machine) key() Key {
	return Key{Pool: Pool{Type: m.Shape.Type, Zone: m.Zone, Market: m.Market}, Windows: m.Windows}
}

func (s *snapshot) poolPrice(m Machine) Price {
	if s.options.Tariff != nil {
		return s.tariffPrice(m)
	}
	if m.Market != Spot {
		// A Capacity Block's own price is not published, so the on-demand price stands in for it.
		unpublished := m.Market == CapacityBlock
		m.Market = OnDemand
		price, ok := s.negotiatedPrice(m.key())
		if !ok {
			price = s.listPrice(m)
		}
		if unpublished {
			price.Source = Estimate
		}
		return price
	}
	if price, ok := s.spotPrice(m.key()); ok {
		return price
	}
	// The discount is on the machine, and not on its licence.
	windows := m.Windows
	m.Windows = false
	price, ok := s.spotPrice(m.key())
	if !ok {
		price = s.listPrice(m)
		price.PerHour *= 1 - SpotDiscount
	}
	if windows {
		price.PerHour += s.licence(m.Shape)
	}
	price.Source = Estimate
	return price
}

func (s *snapshot) spotPrice(key Key) (Price, bool) {
	if price, ok := s.negotiatedPrice(key); ok {
		return price, true
	}
	price, ok := s.spot[key]
	return price, ok
}

// negotiatedPrice prefers a rate for the zone to one for its location. A regional rate does not reach a
// location with prices of its own.
func (s *snapshot) negotiatedPrice(key Key) (Price, bool) {
	if len(s.negotiated) == 0 {
		return Price{}, false
	}
	if price, ok := s.negotiated[key]; ok {
		return price, true
	}
	key.Zone = s.options.Location(key.Zone)
	price, ok := s.negotiated[key]
	return price, ok
}

// listPrice is the published on-demand price, or else an estimate from the nearest thing that is published.
func (s *snapshot) listPrice(m Machine) Price {
	m.Market, m.Zone = OnDemand, s.options.Location(m.Zone)
	key := m.key()
	if price, ok := s.onDemand[key]; ok {
		return price
	}
	key.Windows = false
	price, ok := s.onDemand[key]
	if !ok {
		price, ok = s.onDemand[listKey(key.Type)]
	}
	if !ok {
		price = Price{PerHour: s.card.PerHour(m.Shape), Currency: s.options.Currency, At: s.tables[0].At}
	}
	if m.Windows {
		price.PerHour += s.licence(m.Shape)
	}
	price.Source = Estimate
	return price
}

func (s *snapshot) licence(shape Shape) float64 {
	return s.options.WindowsPerCPU * max(shape.CPUs, 1)
}
