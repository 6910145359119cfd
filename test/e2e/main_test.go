package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
	"github.com/plimsoll-autoscaler/plimsoll/internal/rig"
)

const (
	repository = "../.."
	manifest   = repository + "/examples/cluster-autoscaler.yaml"
)

var (
	plane  *rig.ControlPlane
	binary = os.Getenv("PLIMSOLL_E2E_BINARY")
)

func TestMain(m *testing.M) {
	if err := run(context.Background(), m); err != nil {
		log.Panic(err)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	// The tests mostly wait for timers, so the number of cores is no reason to queue them. A flag still wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		return fmt.Errorf("setting the default parallelism: %w", err)
	}
	dir, err := os.MkdirTemp("", "plimsoll-e2e-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	if binary == "" {
		binary = filepath.Join(dir, "cluster-autoscaler")
		// Leaving out the debug tables halves the time to link.
		if _, err := rig.Go(ctx, "build", "-ldflags=-s -w", "-o", binary, repository+"/cmd/cluster-autoscaler"); err != nil {
			return err
		}
	}
	if plane, err = rig.StartControlPlane(ctx, dir); err != nil {
		return err
	}
	defer plane.Stop()

	// Only now, because the go command may need this machine's proxy to fetch modules.
	guard.Install()
	m.Run()
	return nil
}
