// Command cost runs the cost benchmarks, and prints a line for each run and then a Markdown table.
//
// Virtual time and the rig need a *testing.T, so this is a test binary under a main of its own. It is never shipped.
package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/bench"
	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
)

func main() {
	// The heap is small and nearly all garbage, so the default would collect all the time.
	debug.SetGCPercent(400)
	root := &cobra.Command{Use: "cost", Short: "Measure what autoscalers cost", SilenceUsage: true}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(simCommand(), rigCommand(), daysCommand())
	if root.Execute() != nil {
		os.Exit(2)
	}
}

func simCommand() *cobra.Command {
	command := &cobra.Command{Use: "sim", Short: "Settle workloads at a peak and a trough, in the simulator", Args: cobra.NoArgs}
	m := newMatrix(command.Flags(), "1-20", bench.Contenders())
	quiet := command.Flags().Duration("quiet", 8*time.Minute, "A phase has settled when nothing has changed for this long.")
	command.RunE = func(*cobra.Command, []string) error {
		if err := m.parse(false); err != nil {
			return err
		}
		guard.Install()
		asTest(func(t *testing.T) {
			m.settle(t, func(t *testing.T, c *bench.Case, contender bench.Contender) []bench.Settled {
				return c.Simulate(t, contender, *quiet)
			})
		})
		return nil
	}
	return command
}

// asTest runs f as the program's only test, and exits.
func asTest(f func(*testing.T), testFlags ...string) {
	// The testing package would read our flags as its own.
	os.Args = append(os.Args[:1], testFlags...)
	testing.Init()
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "cost", F: f}}, nil, nil)
}

func say(name string, result fmt.Stringer) { fmt.Printf("%-12s %s\n", name, result) }
