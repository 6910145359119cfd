// Command demo plays a scenario twice, with Plimsoll's price expander and with the core's least-waste, and prints
// what was bought and the two bills.
//
// Virtual time needs a *testing.T, so this is a test binary under a main of its own. It is never shipped.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

func main() {
	testing.Init()
	flag.Usage = func() { fmt.Fprintln(os.Stderr, "usage: demo SCENARIO.yaml") }
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	scenario, err := read(flag.Arg(0))
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", flag.Arg(0), err)
		os.Exit(1)
	}
	// The heap is small and nearly all garbage, so the default would collect all the time.
	debug.SetGCPercent(800)
	fmt.Printf("Playing %q: the real autoscaler loop and AWS SDK against an emulator, in virtual time.\n\n", scenario.Name)

	play := func(t *testing.T) {
		var ours, price, stock sim.Ledger
		var runs sync.WaitGroup
		runs.Go(func() {
			t.Run("consolidation", func(t *testing.T) { ours = scenario.Play(t, "--expander=price", "--consolidation") })
		})
		runs.Go(func() { t.Run("price", func(t *testing.T) { price = scenario.Play(t, "--expander=price") }) })
		runs.Go(func() {
			t.Run("least-waste", func(t *testing.T) { stock = scenario.Play(t, "--expander=least-waste") })
		})
		runs.Wait()
		if !t.Failed() {
			fmt.Print(report(ours, price, stock))
			// Returning would add the testing package's verdict to the report.
			os.Exit(0)
		}
	}
	matchAll := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "demo", F: play}}, nil, nil)
}

func read(path string) (*sim.Scenario, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return sim.ReadScenario(file)
}
