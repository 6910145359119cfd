package pricing

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Offer is a machine type with its operating system.
type Offer struct {
	Type    string
	Windows bool
}

// Commitment is on-demand usage that an account pays for whether it uses it or not.
type Commitment struct {
	ID string
	// Zone is empty when the commitment holds in all zones that have the region's prices.
	Zone string
	// Amount is the size of the commitment, in a unit of its own. That of a reservation is its free slots.
	Amount float64
	// Units says how much of Amount one machine uses. Other machines are not covered.
	Units map[Offer]float64
	// PerUnit is what one unit costs an hour, with any advance payment spread over the term.
	PerUnit float64
	// Reservation is true for reserved capacity. Its free slots are billed as running machines.
	Reservation bool
	// Plan is true for a commitment to an amount of money.
	Plan bool
	// Targeted reservations serve only the groups that name them.
	Targeted bool
	// End is zero for a commitment without one.
	End time.Time
}

// Account is what an account has committed to and what it runs, in one region.
type Account struct {
	// Commitments are in the order in which the cloud applies them, reservations first.
	Commitments []Commitment
	// Instances holds all running machines by ID, in the cluster or not. It is nil when they are unknown, and then
	// only reservations count, since nothing shows how much of the other commitments is in use.
	Instances map[string]Key
	// At is when the reading began.
	At time.Time
}

// account is an Account with its running machines applied to its commitments.
type account struct {
	Account
	// left holds each commitment's unused amount at the time of reading.
	left   []float64
	covers map[string]cover
}

// cover is the share of a machine that commitments pay for, and what they charge for that share.
type cover struct{ share, perHour float64 }

// SetAccount replaces the commitments and running machines. The Book keeps the maps and never changes them.
func (b *Book) SetAccount(a Account) {
	b.write(func(s *snapshot) {
		now := time.Now()
		a.Commitments = slices.DeleteFunc(slices.Clone(a.Commitments), func(c Commitment) bool {
			return !c.End.IsZero() && !c.End.After(now) || !c.Reservation && a.Instances == nil
		})
		s.account = account{Account: a, left: make([]float64, len(a.Commitments)), covers: map[string]cover{}}
		for i, c := range a.Commitments {
			s.account.left[i] = c.Amount
		}
		if len(a.Commitments) > 0 {
			s.applyUsage()
		}
		s.tables = slices.DeleteFunc(slices.Clone(s.tables), func(t TableInfo) bool { return t.Name == CommitmentTable })
		if a.Instances != nil || len(a.Commitments) > 0 {
			s.describe(CommitmentTable, Live, a.At)
		}
		s.settle()
	})
}

// applyUsage spends the commitments as the cloud's billing does: each in turn, on the usage that saves most.
func (s *snapshot) applyUsage() {
	a := &s.account
	type usage struct {
		id        string
		key       Key
		uncovered float64
		saving    float64
	}
	var usages []usage
	for _, id := range slices.Sorted(maps.Keys(a.Instances)) {
		if key := a.Instances[id]; key.Market == OnDemand {
			usages = append(usages, usage{id: id, key: key, uncovered: 1})
		}
	}
	for _, c := range a.Commitments {
		if !c.Reservation {
			continue
		}
		for offer := range c.Units {
			key := Key{Pool: Pool{Type: offer.Type, Zone: c.Zone, Market: OnDemand}, Windows: offer.Windows}
			usages = append(usages, usage{key: key, uncovered: c.Amount})
		}
	}
	var eligible []*usage
	for i := range a.Commitments {
		c := &a.Commitments[i]
		if c.Reservation {
			continue
		}
		eligible = eligible[:0]
		for j := range usages {
			u := &usages[j]
			if units := s.units(c, u.key); units > 0 && u.uncovered > dust {
				u.saving = s.onDemand[listKey(u.key.Type)].PerHour / units
				eligible = append(eligible, u)
			}
		}
		slices.SortStableFunc(eligible, func(x, y *usage) int { return cmp.Compare(y.saving, x.saving) })
		for _, u := range eligible {
			if a.left[i] <= dust {
				break
			}
			units := s.units(c, u.key)
			share := min(u.uncovered, a.left[i]/units)
			u.uncovered -= share
			a.left[i] -= share * units
			if u.id != "" {
				old := a.covers[u.id]
				a.covers[u.id] = cover{share: old.share + share, perHour: old.perHour + share*units*c.PerUnit}
			}
		}
	}
}

// dust is an amount too small to be anything but rounding.
const dust = 1e-9

// units is how much of a commitment one machine uses, or zero if the commitment does not cover it.
func (s *snapshot) units(c *Commitment, key Key) float64 {
	if c.Zone != key.Zone && (c.Zone != "" || s.options.Location(key.Zone) != "") {
		return 0
	}
	return c.Units[Offer{Type: key.Type, Windows: key.Windows}]
}

// settle takes from the unused commitments what the cluster has launched or requested since they were read.
// Machines that have gone since give nothing back until the next reading, which errs toward the full price.
func (s *snapshot) settle() {
	s.unused = slices.Clone(s.account.left)
	if !slices.ContainsFunc(s.unused, func(amount float64) bool { return amount > dust }) {
		s.unused = nil
		return
	}
	for _, id := range slices.Sorted(maps.Keys(s.groups)) {
		g := s.groups[id]
		if g.purchase == nil {
			continue
		}
		for _, memberID := range g.order {
			m := g.members[memberID]
			if m.pool.Market == OnDemand && !s.account.counted(memberID, m.firstSeen) {
				var l ledger
				l.draw(s, Key{Pool: m.pool, Windows: g.purchase.Windows}, 1, g.purchase.Reservations.include)
				l.deduct(s.unused)
			}
		}
		if g.unfilled > 0 {
			q := quoter{snapshot: s}
			q.quote(Order{Group: id, Size: len(g.members), Count: g.unfilled})
			q.ledger.deduct(s.unused)
		}
	}
}

// counted says whether the reading already reflects a machine.
func (a *account) counted(id string, firstSeen time.Time) bool {
	if a.Instances == nil {
		return firstSeen.Before(a.At)
	}
	_, ok := a.Instances[id]
	return ok
}

// ledger records what one quote draws on commitments. Its fixed size keeps it off the heap; a quote that would
// touch more commitments pays the full price for the rest.
type ledger struct {
	n       int
	entries [128]struct {
		commitment int
		used       float64
	}
}

func (r Reservations) include(c *Commitment) bool { return !c.Reservation || r.allow(c) }

// draw covers as many of a number of machines as the unused commitments allow, and returns how many that is.
func (l *ledger) draw(s *snapshot, key Key, machines float64, allowed func(*Commitment) bool) (covered float64) {
	for i, unused := range s.unused {
		c := &s.account.Commitments[i]
		if unused <= dust || !allowed(c) {
			continue
		}
		units := s.units(c, key)
		if units <= 0 {
			continue
		}
		at := 0
		for at < l.n && l.entries[at].commitment != i {
			at++
		}
		if at == len(l.entries) {
			continue
		}
		l.n = max(l.n, at+1)
		entry := &l.entries[at]
		share := min(machines-covered, (unused-entry.used)/units)
		entry.commitment, entry.used = i, entry.used+share*units
		if covered += share; covered >= machines-dust {
			return machines
		}
	}
	return covered
}

func (l *ledger) deduct(unused []float64) {
	for _, entry := range l.entries[:l.n] {
		unused[entry.commitment] -= entry.used
	}
}

func (r Reservations) allow(c *Commitment) bool {
	if len(r.IDs) > 0 {
		return !r.Never && slices.Contains(r.IDs, c.ID)
	}
	return !r.Never && !c.Targeted
}
