package bench

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	awsemu "github.com/plimsoll-autoscaler/plimsoll/internal/emulator/aws"
	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// simulatedTimers are a tenth of the core's defaults, as each idle loop costs real time.
var simulatedTimers = []string{
	"--scale-down-unneeded-time=1m",
	"--scale-down-delay-after-add=1m",
	"--scale-down-delay-after-failure=18s",
	"--unremovable-node-recheck-timeout=30s",
}

// Simulate settles the case in the simulator. A phase ends when nothing has changed for as long as quiet.
func (c *Case) Simulate(t *testing.T, contender Contender, quiet time.Duration) (results []Settled) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awsemu.New(awsemu.Options{Region: region})
		quirks := c.addGroups(cloud, awsemu.GroupSpec{})
		s := simulated{c: c, Sim: contender.simulate(t, sim.Options{Cloud: cloud, Flags: simulatedTimers, Quirks: quirks, Seed: c.Seed})}
		s.Deploy(agentWorkload())
		for _, d := range c.Deployments {
			s.Deploy(sim.Workload{Name: d.Name, CPU: d.cpu(), Memory: d.memory()})
			s.names = append(s.names, d.Name)
		}
		s.Run(10 * time.Second)
		results = c.settle(s, patience{quiet: quiet, limit: 30 * quiet})
	})
	return results
}

func agentWorkload() sim.Workload {
	return sim.Workload{Name: "agent", Kind: sim.DaemonSet, CPU: agent.cpu(), Memory: agent.memory()}
}

type simulated struct {
	*sim.Sim
	c     *Case
	names []string
}

func (s simulated) enter(phase Phase) {
	for _, d := range s.c.Deployments {
		s.Scale(d.Name, d.Replicas[phase])
	}
}

func (s simulated) watch() view {
	s.Run(10 * time.Second)
	ledger := s.Ledger()
	v := view{nodes: s.Nodes(), pods: s.Pods(s.names...), moved: ledger.Evictions, waited: sum(ledger.Waits)}
	v.longest = slices.Max(append(ledger.Waits, 0))
	for _, purchase := range ledger.Purchases {
		v.moved += purchase.PodsLost
	}
	return v
}

func sum(waits []time.Duration) (total time.Duration) {
	for _, wait := range waits {
		total += wait
	}
	return total
}
