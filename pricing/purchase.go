package pricing

// Market is the way in which a machine is bought.
type Market string

// The markets. A Capacity Block is paid for in advance.
const (
	OnDemand      Market = "on-demand"
	Spot          Market = "spot"
	CapacityBlock Market = "capacity-block"
)

// Pool is the capacity of one machine type in one zone and market. It has one price, and sells out as one.
type Pool struct {
	Type   string
	Zone   string
	Market Market
}

// Shape is as much of a machine type as is needed to estimate its price.
type Shape struct {
	Type         string
	CPUs         float64
	MemoryGiB    float64
	Accelerators float64
	// AcceleratorModel is the cloud's name for the device, such as T4.
	AcceleratorModel string
	LocalDiskGB      float64
}

// Strategy says which of a group's types the cloud launches.
type Strategy string

const (
	// Ranked takes the first type that has capacity.
	Ranked Strategy = "ranked"
	// Cheapest takes the cheapest type in the zone, or one of the Purchase.SpotPools cheapest.
	Cheapest Strategy = "cheapest"
	// CheapAndDeep weighs price against spare capacity.
	CheapAndDeep Strategy = "cheap-and-deep"
	// AnyType ignores price.
	AnyType Strategy = "any"
)

// Volume is a block volume that is billed with each node.
type Volume struct {
	Type           string
	GiB            int64
	IOPS           int64
	ThroughputMiBs int64
}

// Reservations says which capacity reservations a group may use. The zero value allows open ones.
type Reservations struct {
	Never bool
	// IDs restricts the group to these reservations.
	IDs []string
}

// Purchase says how a group buys its machines. It is never changed once returned.
type Purchase struct {
	// Types are the machine types that may launch, best ranked first.
	Types []Shape
	// Weights holds the capacity units of each type, where the cloud compares types by price per unit.
	// A type that is missing weighs one.
	Weights map[string]float64
	Zones   []string
	Windows bool
	// OnDemandBase nodes are on-demand. Of those above it, SpotPercent in a hundred are spot.
	OnDemandBase     int
	SpotPercent      int
	CapacityBlock    bool
	OnDemandStrategy Strategy
	SpotStrategy     Strategy
	SpotPools        int
	Volumes          []Volume
	Reservations     Reservations
	// FeePerCPU is what a service on top of the machines charges for each of their CPUs, an hour.
	FeePerCPU float64

	// FallsBack is true when the cloud buys on-demand where it gets no spot machine, and FallingBack while it is
	// seen to do so.
	FallsBack, FallingBack bool
	// BeforeSpot are the commitments that the cloud uses up before it buys a spot machine.
	BeforeSpot Commitments
}

// Commitments selects commitments by kind.
type Commitments struct {
	// Reserved are for a machine type, and Plans for an amount of money.
	Reserved, Plans bool
}

func (k Commitments) include(c *Commitment) bool {
	return !c.Reservation && (k.Plans && c.Plan || k.Reserved && !c.Plan)
}

// MixesMarkets reports whether two of the group's machines may be bought in different ways.
func (p *Purchase) MixesMarkets() bool {
	return p.SpotPercent > 0 && (p.SpotPercent < 100 || p.OnDemandBase > 0 || p.FallsBack || p.BeforeSpot != Commitments{})
}

// OnDemandNodes is how many of a group's first size nodes are on-demand. Fractions round toward on-demand.
func (p *Purchase) OnDemandNodes(size int) int {
	above := max(size-p.OnDemandBase, 0)
	return size - above*p.SpotPercent/100
}

// NextMarket is the market of the node that follows a group's first size nodes.
func (p *Purchase) NextMarket(size int) Market {
	switch {
	case p.CapacityBlock:
		return CapacityBlock
	case p.OnDemandNodes(size+1) > p.OnDemandNodes(size):
		return OnDemand
	default:
		return Spot
	}
}
