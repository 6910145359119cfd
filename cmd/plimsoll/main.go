package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/version"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func main() {
	if err := newRoot(wiring.Options{Version: version.Number()}).Execute(); err != nil {
		os.Exit(1) // Cobra has printed it.
	}
}

// newRoot builds the command tree. Flags add to base.
func newRoot(base wiring.Options) *cobra.Command {
	root := &cobra.Command{
		Use:          "plimsoll",
		Short:        "Show what the Plimsoll autoscaler sees, without changing anything",
		SilenceUsage: true,
	}
	root.AddCommand(newGroups(base), newVersion())
	return root
}
