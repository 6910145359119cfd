package sim

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
)

// machines follows the cloud's instances, for the kubelets and the ledger.
type machines struct {
	account Account
	fleet   *kubelet.Fleet
	price   func(Instance) float64
	began   time.Time

	// running holds the machines of the instances that follow last saw.
	running []kubelet.Machine
	known   map[string]kubelet.Machine

	mu sync.Mutex
	// ends is keyed by instance ID.
	ends map[string]End
}

func newMachines(options Options, client kubernetes.Interface) *machines {
	m := &machines{
		account: options.Account, price: options.Account.PerHour, began: time.Now(),
		fleet: kubelet.NewFleet(kubelet.Options{Client: client, BootTime: cmp.Or(options.BootTime, 45*time.Second), Quirks: options.Quirks}),
		known: map[string]kubelet.Machine{}, ends: map[string]End{},
	}
	if options.Price != nil {
		m.price = func(instance Instance) float64 { return options.Price(instance.Pool()) }
	}
	return m
}

// follow looks at the cloud, and notes the state of each node whose machine has been taken since the last second.
func (m *machines) follow(c *cluster) {
	before := m.running
	m.running = make([]kubelet.Machine, 0, len(before))
	for _, instance := range m.account.Instances() {
		if instance.Parked {
			continue
		}
		machine, known := m.known[instance.ID]
		if !known {
			machine = m.account.Machine(instance)
			machine.Group = instance.Group
			if !instance.LaunchedAt.After(m.began) {
				machine.Started = time.Time{}
			}
			m.known[instance.ID] = machine
		}
		if machine.Stopping = !instance.TerminatingAt.IsZero(); machine.Stopping {
			m.noteEnd(c, instance.ID)
		}
		m.running = append(m.running, machine)
	}
	// Both lists are in the same order.
	rest := m.running
	for i := range before {
		if at := slices.IndexFunc(rest, func(m kubelet.Machine) bool { return m.Name == before[i].Name }); at >= 0 {
			rest = rest[at+1:]
		} else {
			m.noteEnd(c, before[i].Name)
		}
	}
}

// noteTerminations cannot wait for the next second: when the reply to a termination is lost, the core takes its
// mark off the node at once.
func (m *machines) noteTerminations(c *cluster) {
	for _, instance := range m.account.Instances() {
		if !instance.TerminatingAt.IsZero() {
			m.noteEnd(c, instance.ID)
		}
	}
}

func (m *machines) noteEnd(c *cluster, name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, noted := m.ends[name]; noted {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var end End
	if node, err := c.store.node(name); err == nil {
		for _, p := range c.pods {
			if p.Spec.NodeName == name && p.running() && p.controller.Kind != DaemonSet {
				end.PodsLost++
			}
		}
		end.Undrained = end.PodsLost > 0 || !taints.HasToBeDeletedTaint(node)
	}
	m.ends[name] = end
}

func (m *machines) syncNodes(ctx context.Context) error { return m.fleet.SyncNodes(ctx, m.running) }
