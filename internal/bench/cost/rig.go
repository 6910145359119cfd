package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/bench"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

const karpenterName = "karpenter"

func rigCommand() *cobra.Command {
	command := &cobra.Command{Use: "rig", Short: "Settle workloads at a peak and a trough, on a real control plane", Args: cobra.NoArgs}
	m := newMatrix(command.Flags(), "201-204", append(bench.Contenders(), bench.Contender{Name: karpenterName}))
	var r bench.Rig
	command.Flags().DurationVar(&r.Quiet, "quiet", 75*time.Second, "A phase has settled when nothing has changed for this long.")
	ours := command.Flags().String("binary", "bin/cluster-autoscaler", "Plimsoll's binary, as make build writes it.")
	logs := command.Flags().String("logs", "", "Keep the autoscalers' logs in this directory.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := m.parse(true); err != nil {
			return err
		}
		var err error
		if r.Repository, err = rig.Go(command.Context(), "list", "-m", "-f", "{{.Dir}}"); err != nil {
			return fmt.Errorf("finding the checkout, in which this must run: %w", err)
		}
		var karpenter bench.Karpenter
		for i, contender := range m.contenders {
			if contender.Name == karpenterName {
				karpenter, err = bench.BuildKarpenter(command.Context(), r.Repository)
			} else {
				m.contenders[i].Binary, err = locate(cmp.Or(contender.Binary, *ours))
			}
			if err != nil {
				return fmt.Errorf("preparing %s: %w", contender.Name, err)
			}
		}
		var testFlags []string
		if *logs != "" {
			testFlags = []string{"-test.artifacts", "-test.outputdir=" + *logs}
		}
		asTest(func(t *testing.T) {
			m.settle(t, func(t *testing.T, c *bench.Case, contender bench.Contender) []bench.Settled {
				if contender.Name == karpenterName {
					return r.SettleKarpenter(t, c, karpenter)
				}
				return r.Settle(t, c, contender)
			})
		}, testFlags...)
		return nil
	}
	return command
}

// locate returns an absolute path, as the rig starts each program in a directory of its own.
func locate(binary string) (string, error) {
	path, err := exec.LookPath(binary)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}
