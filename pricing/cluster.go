package pricing

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/finding"
)

// Group is what a Book needs to know about a group of the cluster.
type Group struct {
	ID string
	// Tags may hold PriceTag and DiscountTag.
	Tags map[string]string
	// Purchase is nil when it is not known.
	Purchase *Purchase
	// Members are the machines that exist and are not being deleted.
	Members []Member
	// Unfilled counts the machines that are requested and do not exist yet.
	Unfilled int
}

// Member is a machine of a group.
type Member struct {
	// ID is the cloud's ID of the machine, or a provider ID that ends in it.
	ID string
	// Pool has an empty Market when the cloud does not say.
	Pool Pool
}

type observedGroup struct {
	purchase *Purchase
	members  map[string]observedMember
	// order lists the members' IDs as they were given, which keeps results repeatable.
	order    []string
	perZone  map[string]float64
	unfilled int

	override      Override
	overrideSince time.Time
}

type observedMember struct {
	// pool has the market that the group's Purchase implies, where the cloud's group did not say.
	pool      Pool
	firstSeen time.Time
}

// unobserved stands in for a group that the Book has not been told about.
var unobserved = &observedGroup{}

func (s *snapshot) group(id string) *observedGroup {
	if g, ok := s.groups[id]; ok {
		return g
	}
	return unobserved
}

// Observe tells the Book all the groups that the cluster has now. From them it learns the overrides, the zones
// that grow next, and what has been drawn on commitments since those were last read. Call it before pricing
// whenever the groups may have changed. It takes time in proportion to the number of machines.
func (b *Book) Observe(groups []Group) {
	b.write(func(s *snapshot) {
		now := time.Now()
		next := make(map[string]*observedGroup, len(groups))
		var findings []finding.Finding
		for _, group := range groups {
			previous := s.group(group.ID)
			g := observe(group, previous, now)
			var err error
			if g.override, err = ParseOverride(group.Tags, s.options.Currency, previous.override); err != nil {
				findings = append(findings, finding.Finding{
					Group: group.ID, Code: CodeOverrideRefused, Severity: finding.Warning,
					Cause: strings.ReplaceAll(err.Error(), "\n", "; ") + ", so the previous price stays",
					Remedy: "write a price in " + string(s.options.Currency) +
						" an hour such as 0.085, and a discount as 15% or 0.15",
				})
			}
			if g.override != previous.override {
				g.overrideSince = now
			}
			next[group.ID] = g
		}
		s.groups = next
		s.report("overrides", findings)
		s.settle()
	})
}

func observe(group Group, previous *observedGroup, now time.Time) *observedGroup {
	g := &observedGroup{
		purchase: group.Purchase, unfilled: group.Unfilled, overrideSince: previous.overrideSince,
		members: make(map[string]observedMember, len(group.Members)),
		order:   make([]string, 0, len(group.Members)),
		perZone: map[string]float64{},
	}
	for i, m := range group.Members {
		id := machineID(m.ID)
		member := observedMember{pool: m.Pool, firstSeen: now}
		if old, ok := previous.members[id]; ok {
			member.firstSeen = old.firstSeen
		}
		if member.pool.Market == "" && group.Purchase != nil {
			member.pool.Market = group.Purchase.NextMarket(i)
		}
		g.members[id] = member
		g.order = append(g.order, id)
		g.perZone[m.Pool.Zone]++
	}
	return g
}

func machineID(id string) string { return id[strings.LastIndexByte(id, '/')+1:] }

// Needs says which prices, beyond the region's Linux prices, the observed groups call for.
type Needs struct {
	Windows bool
	// Locations have on-demand prices of their own. See Options.Location.
	Locations []string
}

// Needs lets a source read only the prices that matter to this cluster.
func (b *Book) Needs() Needs {
	s := b.current.Load()
	var needs Needs
	locations := map[string]bool{}
	for _, g := range s.groups {
		if g.purchase == nil {
			continue
		}
		needs.Windows = needs.Windows || g.purchase.Windows
		for _, zone := range g.purchase.Zones {
			locations[s.options.Location(zone)] = true
		}
	}
	delete(locations, "")
	needs.Locations = slices.Sorted(maps.Keys(locations))
	return needs
}

// Purchases returns how each observed group buys, by the group's ID. The caller must not change the purchases.
func (b *Book) Purchases() map[string]*Purchase {
	purchases := map[string]*Purchase{}
	for id, g := range b.current.Load().groups {
		if g.purchase != nil {
			purchases[id] = g.purchase
		}
	}
	return purchases
}

// Node is a running machine.
type Node struct {
	// Group is the ID of its group, if it has one. The group gives the volumes and the overrides.
	Group string
	// ID is the cloud's ID of the machine, or a provider ID that ends in it.
	ID string
	// Machine may leave Market empty.
	Machine
}

// Cost is what a running node adds to the bill.
type Cost struct {
	// Price includes volumes, and counts a covered machine at its commitment's rate.
	Price
	Market Market
	// Covered is the share of the machine that a commitment pays for, which removing it would not save.
	// It does not show whether the machine fills a capacity reservation.
	Covered float64
}

// Running prices a node by what it is. Its market is the one that the cloud reports for the machine, or else the
// one given, or else the one that its place in its group implies.
func (b *Book) Running(node Node) Cost {
	s := b.current.Load()
	g, id := s.group(node.Group), machineID(node.ID)
	if instance, ok := s.account.Instances[id]; ok {
		node.Market, node.Windows = instance.Market, instance.Windows
	}
	if node.Market == "" {
		node.Market = g.members[id].pool.Market
	}
	if node.Market == "" {
		node.Market = OnDemand
	}
	cover := s.account.covers[id]
	price := s.poolPrice(node.Machine)
	price.PerHour = price.PerHour*max(1-cover.share, PrepaidShare) + cover.perHour
	if node.Market == CapacityBlock {
		cover.share = 1
	}
	if g.purchase != nil {
		price.PerHour += s.volumesPerHour(g.purchase.Volumes) + node.Shape.CPUs*g.purchase.FeePerCPU
	}
	return Cost{Price: g.override.apply(price, 1, g.overrideSince), Market: node.Market, Covered: cover.share}
}

// Instance gives the type, zone, market and system that the cloud last reported for a machine's ID or provider ID.
func (b *Book) Instance(id string) (Key, bool) {
	key, ok := b.current.Load().account.Instances[machineID(id)]
	return key, ok
}
