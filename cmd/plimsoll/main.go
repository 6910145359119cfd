package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/internal/version"
	"github.com/plimsoll-autoscaler/plimsoll/wiring"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	root := newRoot(wiring.Options{Version: version.Number()})
	logged := root.PersistentFlags().Bool("log", false, "Write the autoscaler's log to standard error, at the level of --v.")
	root.PersistentPreRun = func(*cobra.Command, []string) {
		if !*logged {
			silenceLog()
		}
	}
	if err := root.ExecuteContext(ctx); err != nil {
		prefix := "Error: "
		for line := range strings.SplitSeq(err.Error(), "\n") {
			_, _ = fmt.Fprintln(os.Stderr, prefix+printable(line))
			prefix = ""
		}
		os.Exit(1)
	}
}

func silenceLog() { klog.SetLoggerWithOptions(logr.Discard(), klog.ContextualLogger(true)) }

// newRoot builds the command tree. Flags add to base.
func newRoot(base wiring.Options) *cobra.Command {
	root := &cobra.Command{
		Use:           "plimsoll",
		Short:         "Show what the Plimsoll autoscaler sees and would do, without changing anything",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.AddCommand(newGroups(base), newCheck(base), newExplain(base), newSavings(base), newSimulate(), newPrices(base), newVersion())
	return root
}
