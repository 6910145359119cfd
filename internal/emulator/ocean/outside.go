package oceanemu

import (
	"slices"
	"strings"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

const (
	// healAfter is Ocean's grace period and the time for which a node may be unhealthy.
	healAfter = 7 * time.Minute
	// RollTakes passes between a roll's surge and the end of the old nodes.
	RollTakes = 4 * time.Minute
)

type roll struct {
	id, cluster string
	specs       []string
	old         []*node
	began       time.Time
	done        bool
}

// Grow launches nodes as somebody else would, whatever the limits.
func (e *Emulator) Grow(spec string, n int) {
	defer e.lock()()
	e.grow(must(e.spec(spec), spec), n)
}

// Interrupt takes an instance away, and Ocean replaces it.
func (e *Emulator) Interrupt(id string) {
	defer e.lock()()
	if n := must(e.node(id), id); n.running() {
		e.replace(n, awsemu.Interrupted)
	}
}

// Disown makes the node list show an instance without its launch spec, as it may one of the default specification.
func (e *Emulator) Disown(id string) {
	defer e.lock()()
	must(e.node(id), id).Group = ""
}

// ResetTarget lowers a cluster's target as a Terraform run can. The oldest nodes go.
func (e *Emulator) ResetTarget(cluster string, target int) {
	defer e.lock()()
	live := e.live(cluster, "")
	for _, n := range live[:max(len(live)-target, 0)] {
		e.terminate(n, awsemu.ScaledInByOutsider, true)
	}
}

// Roll launches a new node for each one of the given launch specs, or of all in the cluster, and terminates the old
// ones after RollTakes.
func (e *Emulator) Roll(cluster string, specs ...string) {
	defer e.lock()()
	r := &roll{id: e.newID("scr-"), cluster: cluster, specs: specs, began: time.Now()}
	for _, n := range e.live(cluster, "") {
		if s := e.spec(n.Group); s != nil && (len(specs) == 0 || slices.Contains(specs, n.Group)) && len(e.grow(s, 1)) == 1 {
			r.old = append(r.old, n)
		}
	}
	e.rolls = append(e.rolls, r)
}

// automate does what Ocean does even while its autoscaler is off.
func (e *Emulator) automate() {
	now := time.Now()
	for _, n := range e.nodes {
		switch {
		case n.running() && n.neverJoins && now.Sub(n.LaunchedAt) >= healAfter:
			e.replace(n, awsemu.Refreshed)
		case !n.running() && n.EndedAt.IsZero() && now.Sub(n.TerminatingAt) >= e.options.Terminating:
			n.State, n.EndedAt = astypes.LifecycleStateTerminated, n.TerminatingAt.Add(e.options.Terminating)
		}
	}
	for _, r := range e.rolls {
		if !r.done && now.Sub(r.began) >= RollTakes {
			r.done = true
			for _, n := range r.old {
				if n.running() {
					e.terminate(n, awsemu.Refreshed, true)
				}
			}
		}
	}
	for _, s := range e.specs {
		own, shared := value(value(s.LaunchSpecScheduling).ShutdownHours), value(value(e.cluster(*s.OceanID).Scheduling).ShutdownHours)
		asleep := value(own.IsEnabled) && within(own.TimeWindows, now) || value(shared.IsEnabled) && within(shared.TimeWindows, now)
		if asleep {
			for _, n := range e.live("", *s.ID) {
				e.terminate(n, awsemu.ScaledInByOutsider, true)
			}
		} else if s.asleep {
			e.grow(s, value(value(s.ResourceLimits).MinInstanceCount))
		}
		s.asleep = asleep
	}
}

// Window writes a span of time, shorter than a week, as a shutdown window.
func Window(from, to time.Time) string {
	return from.UTC().Format("Mon:15:04") + "-" + to.UTC().Format("Mon:15:04")
}

// within compares times of the week as text, with a digit for the day.
func within(windows []string, now time.Time) bool {
	sortable := strings.NewReplacer("Sun", "0", "Mon", "1", "Tue", "2", "Wed", "3", "Thu", "4", "Fri", "5", "Sat", "6").Replace
	at := sortable(now.UTC().Format("Mon:15:04"))
	return slices.ContainsFunc(windows, func(window string) bool {
		from, to, ok := strings.Cut(sortable(window), "-")
		if from <= to {
			return ok && from <= at && at < to
		}
		return ok && (from <= at || at < to)
	})
}
