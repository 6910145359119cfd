package sim_test

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

var (
	firstSeed = flag.Uint64("chaos.first", 1, "the first seed of TestChaos")
	seedCount = flag.Uint64("chaos.seeds", 30, "how many seeds TestChaos plays")
)

const (
	stormTime = 12 * time.Minute
	// recoveryTime bounds each wait after the storm. It is many times the longest back-off and timeout.
	recoveryTime = 45 * time.Minute
)

// TestChaos plays a storm of faults for each cloud and seed, and checks the invariants in chaos_judge_test.go.
func TestChaos(t *testing.T) {
	players := map[string]func(*testing.T, uint64) outcome{
		"asg":   func(t *testing.T, seed uint64) outcome { return playASGSeed(t, seed, nil) },
		"ocean": playOceanSeed,
	}
	for name, cloud := range sim.Clouds {
		if name != wiring.DefaultProvider {
			players[name] = func(t *testing.T, seed uint64) outcome { return playTestbedSeed(t, seed, cloud, chaosTypes[name]) }
		}
	}
	for _, name := range slices.Sorted(maps.Keys(players)) {
		t.Run(name, func(t *testing.T) { playSeeds(t, players[name]) })
	}
}

func playSeeds(t *testing.T, play func(*testing.T, uint64) outcome) {
	test := t.Name()
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	var (
		taken   atomic.Uint64
		mu      sync.Mutex
		totals  = map[string]int{}
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			t.Run("worker", func(t *testing.T) {
				for n := taken.Add(1); n <= *seedCount; n = taken.Add(1) {
					outcome := play(t, *firstSeed+n-1)
					if len(outcome.violations) > 0 {
						outcome.counts["seeds that failed"]++
						t.Error(outcome.explain(test))
					}
					mu.Lock()
					for name, count := range outcome.counts {
						totals[name] += count
					}
					mu.Unlock()
					if n%500 == 0 {
						t.Logf("%d of %d seeds", n, *seedCount)
					}
				}
			})
		})
	}
	workers.Wait()
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		t.Logf("%8d %s", totals[name], name)
	}
}

// outcome is what came of one seed.
type outcome struct {
	seed       uint64
	violations []violation
	counts     map[string]int
	trace      []string
}

func (o outcome) explain(test string) string {
	var lines []string
	for _, v := range o.violations {
		lines = append(lines, fmt.Sprintf("seed %d breaks %q: %s", o.seed, v.invariant, v.detail))
	}
	lines = append(lines,
		"The seed fixes the world and the storm. The core breaks ties at random, so a replay may take several runs:",
		fmt.Sprintf("go test ./internal/sim -run '^%s$' -count 20 -failfast -args -chaos.first=%d -chaos.seeds=1", test, o.seed))
	return strings.Join(append(lines, o.trace...), "\n")
}

// chaos is one seed in play.
type chaos struct {
	*world
	rules rules
	sim   *sim.Sim
	began time.Time

	// mu makes each call to the cloud, and each act of the storm, one step. It guards what follows, and the rules.
	mu sync.Mutex
	weather
	outcome outcome
}

// rules are what differs between the clouds.
type rules interface {
	// begin sets the cloud's lag, and returns what the storm may do.
	begin() []act
	eachSecond()
	// calm ends the faults.
	calm()

	hasRoom(*chaosGroup) bool
	// leftBehind names something that should be gone once there is no work.
	leftBehind() string
	// judgeLoss decides whose doing the loss of a node was.
	judgeLoss(sim.Purchase)
	judgeWrites()
}

// playSeed plays a world in the cloud that open makes and puts into the options.
func playSeed(t *testing.T, w *world, open func(*chaos, *sim.Options) rules) (result outcome) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("the simulator itself failed on seed %d", w.seed)
			}
		})
		c := &chaos{world: w, began: time.Now(), outcome: outcome{seed: w.seed, counts: map[string]int{"seeds": 1}}}
		c.lastOutsider = map[string]time.Time{}
		options := w.options()
		options.Died = c.died
		c.rules = open(c, &options)
		c.outcome.trace = append(w.describe(), c.outcome.trace...)
		c.sim = sim.New(t, options)
		for _, workload := range c.workloads {
			c.sim.Deploy(workload)
		}
		c.sim.Start()

		c.storm()
		c.await(everyPodRuns, c.podLeftPending)
		c.between(func() {
			c.logf("all workloads end")
			for _, workload := range c.workloads {
				c.sim.Scale(workload.Name, 0)
			}
		})
		c.await(nothingLeftBehind, c.rules.leftBehind)
		c.between(c.judge)
		c.sim.Kill()
		c.between(func() { result = c.outcome })
	})
	return result
}

// between runs f between the autoscaler's calls.
func (c *chaos) between(f func()) {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// run lets time pass until done, and does meanwhile what cannot wait for the storm's next act.
func (c *chaos) run(limit time.Duration, done func() bool) bool {
	return c.sim.RunUntil(limit, func() (finished bool) {
		c.between(func() {
			c.revive()
			c.rules.eachSecond()
			finished = done()
		})
		return finished
	})
}

// await runs until wrong has nothing to say, which it must within recoveryTime.
func (c *chaos) await(invariant string, wrong func() string) {
	var detail string
	seconds := 0
	if !c.run(recoveryTime, func() bool {
		if seconds++; seconds%10 != 0 {
			return false
		}
		detail = wrong()
		return detail == ""
	}) {
		c.between(func() { c.violate(invariant, "%s", detail) })
	}
}

func (c *chaos) logAt(at time.Time, format string, args ...any) {
	c.outcome.trace = append(c.outcome.trace, fmt.Sprintf("%06.1f ", at.Sub(c.began).Seconds())+fmt.Sprintf(format, args...))
}

func (c *chaos) logf(format string, args ...any) { c.logAt(time.Now(), format, args...) }
