package sim

import (
	"cmp"
	"slices"
	"time"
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
	// Pending counts the pods that have no node now.
	Pending int
	// Samples has one for the start and one for each minute since.
	Samples []Sample
}

// Sample is the state of the cluster at a time after Began.
type Sample struct {
	At time.Duration
	// PerHour is the price of all machines, whether they are nodes or not.
	PerHour float64
	Nodes   int
	// Waiting is the most pods that fitted no node at once, since the sample before.
	Waiting int
}

const sampleInterval = time.Minute

// sample takes the next sample, if it is due.
func (s *Sim) sample() {
	m, c := s.machines, s.cluster
	sample := Sample{At: time.Since(m.began)}
	if sample.At < time.Duration(len(c.samples))*sampleInterval {
		return
	}
	for _, instance := range m.account.Instances() {
		sample.PerHour += m.price(instance)
	}
	c.mu.Lock()
	sample.Nodes, sample.Waiting = len(c.nodes), c.mostWaiting
	c.samples, c.mostWaiting = append(c.samples, sample), c.waiting
	c.mu.Unlock()
	if s.options.Progress != nil {
		s.options.Progress(sample.At)
	}
}

// Purchase is a machine. If it was removed, its Cause says why and End how.
type Purchase struct {
	Instance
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
	for _, instance := range m.account.AllInstances() {
		purchase := Purchase{Instance: instance, End: m.ends[instance.ID], PerHour: m.price(instance)}
		purchase.Cost = purchase.PerHour * cmp.Or(instance.EndedAt, time.Now()).Sub(instance.LaunchedAt).Hours()
		ledger.Purchases = append(ledger.Purchases, purchase)
		ledger.Bill += purchase.Cost
	}
	m.mu.Unlock()

	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	ledger.Evictions, ledger.Waits, ledger.Samples = c.evictions, slices.Clone(c.waits), slices.Clone(c.samples)
	for _, p := range c.pods {
		if p.Spec.NodeName == "" {
			ledger.Pending++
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
