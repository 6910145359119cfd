package sim

import (
	"cmp"
	"slices"
	"time"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
)

// Ledger is what a simulation has cost so far, in money and to its pods.
type Ledger struct {
	Began time.Time
	// Purchases has every machine that has run, in order of launch. The name of its node is its ID.
	Purchases []Purchase
	// Bill covers machines from launch to end, by the second. It leaves out volumes.
	Bill float64
	// Waits has the time that each pod took to get a node, or has waited so far, shortest first.
	// It and Evictions leave out DaemonSets.
	Waits     []time.Duration
	Evictions int
}

// Purchase is a machine. If it was removed, its Cause says why and End how.
type Purchase struct {
	awsemu.Instance
	End
	PerHour, Cost float64
}

// End is the state of a node at the moment when its machine was taken.
type End struct {
	// Undrained is true for a registered node that still ran pods, or that the core had not marked for deletion.
	Undrained bool
	PodsLost  int
}

// Ledger returns the ledger as of now.
func (s *Sim) Ledger() Ledger {
	m := s.machines
	ledger := Ledger{Began: m.began}
	m.mu.Lock()
	for _, instance := range m.allInstances() {
		purchase := Purchase{Instance: instance, End: m.ends[instance.ID], PerHour: m.price(instance.Pool())}
		purchase.Cost = purchase.PerHour * cmp.Or(instance.EndedAt, time.Now()).Sub(instance.LaunchedAt).Hours()
		ledger.Purchases = append(ledger.Purchases, purchase)
		ledger.Bill += purchase.Cost
	}
	m.mu.Unlock()

	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	ledger.Evictions, ledger.Waits = c.evictions, slices.Clone(c.waits)
	for _, p := range c.pods {
		if p.Spec.NodeName == "" {
			ledger.Waits = append(ledger.Waits, time.Since(p.CreationTimestamp.Time))
		}
	}
	slices.Sort(ledger.Waits)
	return ledger
}

// Undrained returns the machines that were taken from under their nodes, by anybody.
func (l Ledger) Undrained() []Purchase {
	return slices.DeleteFunc(slices.Clone(l.Purchases), func(p Purchase) bool { return !p.Undrained })
}

// MeanWait is the mean of Waits.
func (l Ledger) MeanWait() time.Duration {
	var sum time.Duration
	for _, wait := range l.Waits {
		sum += wait
	}
	return sum / time.Duration(max(len(l.Waits), 1))
}
