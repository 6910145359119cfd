package sim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apiv1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"

	plimsoll "github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/finding"
	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	oceanemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/ocean"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kubelet"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

const tick = time.Second

// Options configure a simulation. Only Cloud or Account is needed.
type Options struct {
	// Account is made in the same bubble. Its instances are nodes from the start.
	Account Account
	// Cloud, in place of Account, is an AWS account.
	Cloud *awsemu.Emulator
	// Ocean, if set, is a Spot account that launches in Cloud.
	Ocean *oceanemu.Emulator
	// Flags are those of AddFlags, over the defaults. All of an Account's groups are selected. So are those that
	// exist by now in Cloud, and Ocean's first cluster, unless the flags select some.
	Flags []string
	// Wiring holds Plimsoll's own options. Its AWSConfig defaults to the cloud's. With an Account, the fields that
	// have flags are set by the account.
	Wiring wiring.Options
	// Via, if set, stands between the autoscaler and the cloud.
	Via func(http.RoundTripper) http.RoundTripper
	// BootTime passes between a launch and a Ready node. The default is 45 s.
	BootTime time.Duration
	// Quirks are keyed by group.
	Quirks map[string]kubelet.Quirks
	// Price is what a machine costs an hour in the ledger. By default the account says.
	Price func(Pool) float64
	// Logger gets the autoscaler's contextual log. By default it is discarded.
	Logger klog.Logger
	// Died is told when the autoscaler refuses to start or its loop panics. By default the test fails.
	Died func(error)
	// Seed decides between nodes that the scheduler scores alike.
	Seed uint64
	// Progress is told the simulated time, once for each minute of it. It runs in the bubble.
	Progress func(elapsed time.Duration)
}

// Sim is a cluster and its autoscaler. Its methods are for the test's goroutine, except that Kill, Alive and
// those that only inspect may be called from a hook of the emulator too.
type Sim struct {
	t       testing.TB
	ctx     context.Context
	options Options
	core    config.AutoscalingOptions

	cluster  *cluster
	client   *fake.Clientset
	machines *machines
	events   *eventLog
	process  atomic.Pointer[process]
}

// New builds a cluster whose autoscaler has yet to Start. Call it inside synctest.Test. It all ends with the test.
func New(t testing.TB, options Options) *Sim {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(func() {
		cancel()
		// The core's drains heed no context, and a bubble must not end before its goroutines.
		time.Sleep(24 * time.Hour)
	})
	c := &cluster{t: t, store: newStore(), nodes: map[string]*apiv1.Node{}, pods: map[string]*pod{}}
	s := &Sim{t: t, ctx: ctx, options: options, cluster: c, client: c.store.client(), events: &eventLog{index: map[Event]int{}}}
	c.must(prepareGlobals())

	c.must(s.configure())

	var err error
	c.must(c.store.save(storageClass()))
	c.scheduler, err = newScheduler(ctx, s.client, options.Seed)
	c.must(err)
	s.machines = newMachines(s.options, s.client)
	s.step()
	return s
}

// Start starts an autoscaler, which loads its groups while the simulation runs.
func (s *Sim) Start() {
	s.t.Helper()
	if s.Alive() {
		s.t.Fatal("simulator: the autoscaler is running already")
	}
	p := s.newProcess()
	s.process.Store(p)
	go func() {
		err := p.run(s)
		if err == nil || !p.alive() && !errors.Is(err, errCrashed) {
			return
		}
		p.kill()
		if s.options.Died != nil {
			s.options.Died(err)
		} else {
			s.t.Errorf("simulator: the autoscaler died: %v", err)
		}
	}()
}

// Kill ends the autoscaler as SIGKILL would. A call that the cloud has begun to apply takes effect, and no other.
func (s *Sim) Kill() {
	if p := s.process.Load(); p != nil {
		p.kill()
	}
}

// Alive reports whether an autoscaler has been started and not killed.
func (s *Sim) Alive() bool {
	p := s.process.Load()
	return p != nil && p.alive()
}

// Restart kills the autoscaler, runs without one for downtime, and starts another.
func (s *Sim) Restart(downtime time.Duration) {
	s.Kill()
	s.Run(downtime)
	s.Start()
}

// Run lets time pass.
func (s *Sim) Run(d time.Duration) { s.RunUntil(d, func() bool { return false }) }

// RunUntil lets time pass until done is true or limit has passed, and reports which. It asks after each second.
func (s *Sim) RunUntil(limit time.Duration, done func() bool) bool {
	for end := time.Now().Add(limit); time.Now().Before(end); {
		time.Sleep(min(tick, time.Until(end)))
		s.step()
		if done() {
			return true
		}
	}
	return false
}

func (s *Sim) step() {
	synctest.Wait()
	s.machines.follow(s.cluster)
	unschedulable := s.cluster.step(s.ctx)
	s.cluster.must(s.machines.syncNodes(s.ctx))
	s.client.ClearActions()
	s.sample()
	if p := s.process.Load(); unschedulable && p != nil {
		// The loop must find the pods in its informers.
		synctest.Wait()
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

// Deploy adds a workload. Its pods are created in the next second, and scheduled in the one after.
func (s *Sim) Deploy(workload Workload) {
	s.t.Helper()
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.controller(workload.Name) != nil {
		c.must(fmt.Errorf("workload %s is deployed already", workload.Name))
	}
	controller, err := newController(workload)
	c.must(err)
	c.controllers = append(c.controllers, controller)
	c.setReplicas(controller, workload.Replicas)
}

// Scale sets a workload's number of pods. For a Job, that is the number that have yet to finish.
func (s *Sim) Scale(name string, replicas int) {
	s.t.Helper()
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	controller := c.controller(name)
	if controller == nil {
		c.must(fmt.Errorf("workload %s is not deployed", name))
	}
	c.setReplicas(controller, replicas)
}

// Client reaches the API server, for ConfigMaps, foreign nodes and the like. A node needs a CSINode of its name.
// Pods are made by Deploy alone.
func (s *Sim) Client() kubernetes.Interface { return s.client }

// Nodes returns the nodes by name, as they were at the last second. They must not be changed.
func (s *Sim) Nodes() []*apiv1.Node {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	var nodes []*apiv1.Node
	for _, name := range c.nodeNames() {
		nodes = append(nodes, c.nodes[name])
	}
	return nodes
}

// Pods returns the pods of the given workloads, or of all. They must not be changed.
func (s *Sim) Pods(workloads ...string) []*apiv1.Pod {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	var pods []*apiv1.Pod
	for _, controller := range c.controllers {
		if len(workloads) == 0 || slices.Contains(workloads, controller.Name) {
			for _, p := range controller.pods {
				pods = append(pods, p.Pod)
			}
		}
	}
	return pods
}

// Pending returns those of Pods that have no node.
func (s *Sim) Pending(workloads ...string) []*apiv1.Pod {
	return slices.DeleteFunc(s.Pods(workloads...), func(pod *apiv1.Pod) bool { return pod.Spec.NodeName != "" })
}

// AllRunning reports whether every workload has all of its pods running.
func (s *Sim) AllRunning() bool {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.ContainsFunc(c.controllers, func(controller *controller) bool {
		return controller.Kind != DaemonSet && controller.running() < controller.Replicas
	})
}

// Events returns the events with the given reasons, or all, oldest first.
func (s *Sim) Events(reasons ...string) []Event {
	s.events.mu.Lock()
	defer s.events.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.events.events), func(event Event) bool {
		return len(reasons) > 0 && !slices.Contains(reasons, event.Reason)
	})
}

// Provider returns the latest autoscaler's provider, or nil while that is loading.
func (s *Sim) Provider() *plimsoll.Provider {
	if p := s.process.Load(); p != nil {
		return p.provider.Load()
	}
	return nil
}

// Findings returns the findings of Provider.
func (s *Sim) Findings() []finding.Finding {
	if provider := s.Provider(); provider != nil {
		return provider.Findings()
	}
	return nil
}
