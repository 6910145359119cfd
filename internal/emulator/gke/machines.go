package gkeemu

import (
	"fmt"
	"slices"
	"time"
)

// StockOut is the code of a launch that found no machine.
const StockOut = "ZONE_RESOURCE_POOL_EXHAUSTED"

// Cause says why a machine ended.
type Cause int

// The causes.
const (
	// Deleted is a call of deleteInstances.
	Deleted Cause = iota + 1
	// Outsider is Resize, or the end of the machine's instance group.
	Outsider
	Preempted
)

// member is one life of an entry in an instance group.
type member struct {
	mig  *mig
	name string
	// life counts the times that the group has recreated the machine.
	life        int
	machineType string
	// code is that of the failed attempts, which began at failedAt.
	code  string
	cause Cause
	// The first three may lie before launchedAt. Each of the others is zero until it is known.
	askedAt, stagedAt, runningAt                      time.Time
	tryAt, failedAt, launchedAt, terminatingAt, endAt time.Time
	// abandonedAt is when the machine left its group alive.
	abandonedAt time.Time
}

func by(event, moment time.Time) bool { return !event.IsZero() && !event.After(moment) }

func (m *member) hasMachine(at time.Time) bool {
	return !m.launchedAt.IsZero() && !m.stagedAt.After(at) && !by(m.endAt, at)
}

func (m *member) inGroup(at time.Time) bool {
	return !m.askedAt.After(at) && !by(m.endAt, at) && !by(m.abandonedAt, at)
}

// wanted returns the members that count toward the target size.
func (m *mig) wanted() []*member {
	return slices.DeleteFunc(slices.Clone(m.members), func(member *member) bool {
		return !member.inGroup(time.Now()) || !member.terminatingAt.IsZero()
	})
}

func (e *Emulator) newName(m *mig) string {
	for {
		name := fmt.Sprintf("%s-%04x", m.base, e.dice.Uint32()>>16)
		if !slices.ContainsFunc(m.members, func(other *member) bool { return other.name == name }) {
			return name
		}
	}
}

func (e *Emulator) ask(m *mig, name string) *member {
	asked := &member{mig: m, name: name, askedAt: time.Now(), tryAt: time.Now().Add(e.options.LaunchTime)}
	m.members, e.live, e.due = append(m.members, asked), append(e.live, asked), time.Time{}
	return asked
}

func (e *Emulator) launch(m *member, machineType string, at time.Time) {
	m.machineType, m.tryAt = machineType, time.Time{}
	m.launchedAt, m.stagedAt, m.runningAt = at, at, at.Add(e.options.StartTime)
	e.launched = append(e.launched, m)
}

func (e *Emulator) try(m *member, at time.Time) {
	types := append([]string{m.mig.MachineType}, m.mig.Fallbacks...)
	i := slices.IndexFunc(types, func(t string) bool { return !e.soldOut[t] })
	if m.mig.failure == "" && i >= 0 {
		e.launch(m, types[i], at)
		return
	}
	if m.code, m.tryAt = m.mig.failure, at.Add(e.options.RetryTime); m.code == "" {
		m.code = StockOut
	}
	if m.failedAt.IsZero() {
		m.failedAt = at
	}
}

func (e *Emulator) end(m *member, cause Cause) {
	if !m.terminatingAt.IsZero() {
		return
	}
	m.cause, m.tryAt, m.terminatingAt, m.endAt, e.due = cause, time.Time{}, time.Now(), time.Now().Add(e.options.DeleteTime), time.Time{}
	if m.launchedAt.IsZero() {
		m.endAt = time.Now().Add(e.options.LaunchTime)
	}
}

func (e *Emulator) advance() {
	now := time.Now()
	if now.Before(e.due) {
		return
	}
	e.due = now.Add(time.Hour)
	e.live = slices.DeleteFunc(e.live, func(m *member) bool {
		for by(m.tryAt, now) {
			e.try(m, m.tryAt)
		}
		for _, next := range []time.Time{m.tryAt, m.endAt} {
			if next.After(now) && next.Before(e.due) {
				e.due = next
			}
		}
		return by(m.endAt, now)
	})
}

func (e *Emulator) resize(m *mig, size int) {
	wanted := m.wanted()
	for range size - len(wanted) {
		e.ask(m, e.newName(m))
	}
	// The choice is arbitrary, so the worst is taken: the oldest.
	for _, victim := range wanted[:max(len(wanted)-size, 0)] {
		e.end(victim, Outsider)
	}
}

// Resize sets the size of each zone of a pool, as somebody other than the autoscaler would.
func (e *Emulator) Resize(pool string, size int) {
	defer e.lock()()
	for _, m := range e.pool(pool).migs {
		e.resize(m, size)
	}
}

// Target is the sum of a pool's target sizes.
func (e *Emulator) Target(pool string) (size int) {
	defer e.lock()()
	for _, m := range e.pool(pool).migs {
		size += len(m.wanted())
	}
	return size
}

// FailLaunches makes each launch of a pool fail with a code, such as StockOut. An empty one ends that.
func (e *Emulator) FailLaunches(pool, code string) {
	defer e.lock()()
	e.pool(pool).failure = code
}

// SellOut makes a machine type unavailable to every pool, or available again.
func (e *Emulator) SellOut(machineType string, on bool) {
	defer e.lock()()
	e.soldOut[machineType] = on
}

// Retry makes a pool try at once for the machines that it lacks.
func (e *Emulator) Retry(pool string) {
	defer e.lock()()
	for _, m := range e.pool(pool).migs {
		for _, waiting := range m.wanted() {
			if waiting.launchedAt.IsZero() {
				e.try(waiting, time.Now())
			}
		}
	}
	e.due = time.Time{}
}

func (e *Emulator) running(name string) *member {
	for _, m := range e.live {
		if m.name == name && m.hasMachine(time.Now()) && m.terminatingAt.IsZero() {
			return m
		}
	}
	return nil
}

// Preempt takes a machine away. Its group then recreates it, under the same name.
func (e *Emulator) Preempt(name string) {
	defer e.lock()()
	if m := e.running(name); m != nil {
		e.end(m, Preempted)
		m.endAt = time.Now()
		next := e.ask(m.mig, name)
		next.life, next.tryAt = m.life+1, time.Now().Add(e.options.DeleteTime)
	}
}

// Abandon takes a machine out of its group, and leaves it running.
func (e *Emulator) Abandon(name string) {
	defer e.lock()()
	if m := e.running(name); m != nil {
		m.abandonedAt = time.Now()
	}
}

// Instance is a machine as it really is, whatever reads show.
type Instance struct {
	Name, ProviderID, Type, Zone string
	// Life counts the earlier machines of the same name.
	Life int
	// Pool must not be changed.
	Pool *Pool
	// Each time is zero until it happens.
	LaunchedAt, TerminatingAt, EndedAt time.Time
	Cause                              Cause
}

func instances(members []*member) []Instance {
	now := time.Now()
	all := make([]Instance, 0, len(members))
	for _, m := range members {
		if m.launchedAt.IsZero() {
			continue
		}
		instance := Instance{
			Name: m.name, ProviderID: "gce://" + Project + "/" + m.mig.zone + "/" + m.name, Type: m.machineType, Zone: m.mig.zone,
			Life: m.life, Pool: &m.mig.Pool, LaunchedAt: m.launchedAt, TerminatingAt: m.terminatingAt, Cause: m.cause,
		}
		if by(m.endAt, now) {
			instance.EndedAt = m.endAt
		}
		all = append(all, instance)
	}
	return all
}

// Instances returns the machines that have not ended, in the order in which they were asked for.
func (e *Emulator) Instances() []Instance {
	defer e.lock()()
	return instances(e.live)
}

// AllInstances returns every machine ever, in order of launch.
func (e *Emulator) AllInstances() []Instance {
	defer e.lock()()
	all := instances(e.launched)
	slices.SortStableFunc(all, func(a, b Instance) int { return a.LaunchedAt.Compare(b.LaunchedAt) })
	return all
}
