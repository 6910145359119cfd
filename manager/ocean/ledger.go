package ocean

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/manager"
	"github.com/plimsoll-autoscaler/plimsoll/pricing"
)

const (
	// doubtFor is how long the nodes of an unclear launch may take to be listed. Spot states no bound.
	doubtFor = 5 * time.Minute
	// fallbackShownFor is how long an on-demand node in place of a spot one says that the next will be so too.
	fallbackShownFor = 10 * time.Minute
	// Ocean replaces a node that does not join before the core would give up on it, and does so for ever.
	// After strikesToStop such nodes in a row, each gone within joinWithin, the group rests for restFor.
	strikesToStop = 2
	joinWithin    = 20 * time.Minute
	restFor       = 30 * time.Minute
)

// ledger is what is remembered about one launch spec.
type ledger struct {
	// description is from the last listing. outdated holds the nodes that ran before its revision.
	description description
	outdated    map[string]bool
	// zones are those in which nodes have been seen.
	zones map[string]bool

	// doubts has one entry for each machine that may or may not have been launched, oldest first.
	doubts []doubt
	// onDemandAt is when the newest node came that is billed at the on-demand price.
	onDemandAt time.Time
	strikes    int
	struckAt   time.Time
}

type doubt struct {
	at     time.Time
	reason string
	// withdrawn is set once nobody waits for the machine. It counts toward the limits until it is overdue.
	withdrawn bool
}

func (d doubt) overdue() bool { return time.Since(d.at) >= doubtFor }

func (c *cluster) ledger(spec string) *ledger {
	if c.ledgers[spec] == nil {
		c.ledgers[spec] = &ledger{zones: map[string]bool{}}
	}
	return c.ledgers[spec]
}

// zonesSeen gives each launch spec's zones, sorted and joined by spaces.
func (c *cluster) zonesSeen() map[string]string {
	zones := map[string]string{}
	for id, l := range c.ledgers {
		zones[id] = strings.Join(slices.Sorted(maps.Keys(l.zones)), " ")
	}
	return zones
}

func (l *ledger) describe(next description, members []node) {
	if l.description.revision != "" && l.description.revision != next.revision {
		l.outdated, l.strikes = map[string]bool{}, 0
		clear(l.zones)
		for _, n := range members {
			l.outdated[n.InstanceID] = true
		}
	}
	l.description = next
}

func (l *ledger) isOutdated(n node) bool {
	p := l.description.Purchase
	return l.outdated[n.InstanceID] ||
		p != nil && n.InstanceType != "" && !slices.ContainsFunc(p.Types, func(s pricing.Shape) bool { return s.Type == n.InstanceType })
}

func (l *ledger) doubt(n int, like doubt) {
	like.at = time.Now()
	l.expire()
	l.doubts = append(l.doubts, slices.Repeat([]doubt{like}, n)...)
}

func (l *ledger) expire() {
	l.doubts = slices.DeleteFunc(l.doubts, func(d doubt) bool { return d.withdrawn && d.overdue() })
}

// arrived takes a node that no reply has named for one of those in doubt, and first for one that is awaited.
func (l *ledger) arrived() {
	l.expire()
	if len(l.doubts) > 0 {
		i := max(slices.IndexFunc(l.doubts, func(d doubt) bool { return !d.withdrawn }), 0)
		l.doubts = slices.Delete(l.doubts, i, i+1)
	}
}

func (l *ledger) saw(n node, firstSeen time.Time) {
	if n.AvailabilityZone != "" && !l.outdated[n.InstanceID] {
		l.zones[n.AvailabilityZone] = true
	}
	if n.registered() && firstSeen.After(l.struckAt.Add(-time.Second)) {
		l.strikes = 0
	}
	if n.atListPrice() && firstSeen.After(l.onDemandAt) {
		l.onDemandAt = firstSeen
	}
}

// atListPrice needs the node list's spelling, since a launch's reply does not say whether a commitment pays.
func (n node) atListPrice() bool { return n.LifeCycle == "OD" }

func (l *ledger) neverJoined(firstSeen time.Time) {
	if time.Since(firstSeen) > joinWithin {
		return
	}
	if time.Since(l.struckAt) >= restFor {
		l.strikes = 0
	}
	// Nodes that were launched together fail together, and count once.
	if l.strikes == 0 || !firstSeen.Before(l.struckAt.Add(-time.Minute)) {
		l.strikes++
	}
	l.struckAt = time.Now()
}

func (l *ledger) resting() bool {
	return l.strikes >= strikesToStop && time.Since(l.struckAt) < restFor
}

// possible counts the machines in doubt that may still turn up.
func (l *ledger) possible() (n int) {
	for _, d := range l.doubts {
		if !d.overdue() {
			n++
		}
	}
	return n
}

// unfilled counts the machines in doubt that are still awaited. It gives a failure once all are overdue, as the
// manager applies that to every one.
func (l *ledger) unfilled() (n int, failure *manager.Failure) {
	for _, d := range l.doubts {
		if d.withdrawn {
			continue
		}
		if n, failure = n+1, nil; d.overdue() {
			failure = &manager.Failure{
				Class: manager.Capacity, At: d.at.Add(doubtFor),
				Message: "no node was listed within " + doubtFor.String() + " of a launch with an unclear outcome (" + d.reason + ")",
			}
		}
	}
	return n, failure
}

func (l *ledger) withdraw(most int) (n int) {
	for i := range l.doubts {
		if n < most && !l.doubts[i].withdrawn {
			l.doubts[i].withdrawn = true
			n++
		}
	}
	l.expire()
	return n
}
