package rig

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
)

// leaseName is the default name of the lease for which replicas compete.
const leaseName = "cluster-autoscaler"

// shortTimers make the core act in seconds. The lease grows instead, so that a starved leader keeps it.
var shortTimers = []string{
	"--scan-interval=1s",
	"--scale-down-unneeded-time=3s",
	"--scale-down-delay-after-add=3s",
	"--scale-down-delay-after-failure=3s",
	"--unremovable-node-recheck-timeout=1s",
	"--node-delete-delay-after-taint=1s",
	// Other tests' nodes must not make the whole cluster look unhealthy.
	"--ok-total-unready-count=1000000",
	"--leader-elect-lease-duration=3m",
	"--leader-elect-renew-deadline=2m",
	"--leader-elect-retry-period=1s",
}

// forbidden matches the authorizer's refusals alone. Admission forbids things too, such as an event in a namespace
// that another test is deleting.
var forbidden = regexp.MustCompile(`(?m)^.*forbidden: User .*$`)

// AutoscalerOptions describes one replica of an autoscaler.
type AutoscalerOptions struct {
	Binary string
	// Args follow the Deployment's own and the shortened timers, and so override them.
	Args []string
	// OnlyArgs leaves out the Deployment's own, which another binary may not know.
	OnlyArgs bool
	// Env follows ClusterOptions.Env.
	Env []string
}

// Autoscaler is a running replica. Its methods fail the test when they cannot do their job.
type Autoscaler struct {
	cluster *Cluster
	process *Process
	address string
	// dismissed is set once the test expects the process to end.
	dismissed bool
}

// StartAutoscaler runs a binary as the manifest's Deployment would. The test fails if the API server refuses it
// anything, and a failed test shows the end of its log.
func (c *Cluster) StartAutoscaler(opts AutoscalerOptions) *Autoscaler {
	c.t.Helper()
	address, err := FreeAddress()
	c.Must("starting the autoscaler", err)
	var deployed []string
	if !opts.OnlyArgs {
		deployed = c.manifest.args()
	}
	if !c.opts.InPlace {
		deployed = append(deployed, "--namespace="+c.Name)
	}
	process, err := StartProcess(ProcessOptions{
		Name: "autoscaler", Path: opts.Binary, Dir: c.t.ArtifactDir(),
		Args: slices.Concat(deployed, shortTimers, []string{"--kubeconfig=" + c.kubeconfig, "--address=" + address}, opts.Args),
		Env:  guard.Environ(slices.Concat(c.opts.Env, opts.Env)...),
	})
	c.Must("starting the autoscaler", err)
	a := &Autoscaler{cluster: c, process: process, address: address}
	c.autoscalers = append(c.autoscalers, a)
	c.t.Cleanup(func() {
		if err := process.Err(); err != nil && !a.dismissed {
			c.t.Error(err)
		}
		a.Kill()
		if refusals := forbidden.FindAllString(a.Log(), 5); refusals != nil {
			c.t.Errorf("the rules of %s fall short:\n%s", c.opts.Manifest, strings.Join(refusals, "\n"))
		}
		if c.t.Failed() {
			c.t.Log("The autoscaler's log ends (go test -artifacts keeps all of it):\n" + process.Tail(80))
		}
	})
	return a
}

// Kill ends the replica with SIGKILL.
func (a *Autoscaler) Kill() {
	a.dismissed = true
	a.process.Kill()
}

// Terminate sends SIGTERM and returns the exit code.
func (a *Autoscaler) Terminate() int {
	a.cluster.t.Helper()
	return a.end(a.process.Terminate)
}

// Wait returns the exit code of a replica that ends by itself.
func (a *Autoscaler) Wait() int {
	a.cluster.t.Helper()
	return a.end(a.process.Wait)
}

func (a *Autoscaler) end(how func(context.Context) (int, error)) int {
	a.cluster.t.Helper()
	a.dismissed = true
	code, err := how(a.cluster.t.Context())
	a.cluster.Must("ending the autoscaler", err)
	return code
}

// Log returns all that the replica has written so far.
func (a *Autoscaler) Log() string {
	a.cluster.t.Helper()
	log, err := a.process.Log()
	a.cluster.Must("reading the log", err)
	return log
}

// Get returns the body of one of the replica's HTTP endpoints. Any status but 200 is an error.
func (a *Autoscaler) Get(ctx context.Context, path string) (string, error) {
	return Get(ctx, "http://"+a.address+path)
}

// Metric returns the value of a series, which is spelled as on the metrics page.
func (a *Autoscaler) Metric(ctx context.Context, series string) (float64, error) {
	return Metric(ctx, a.address, series)
}

// Loops returns the number of loops that the core has finished.
func (a *Autoscaler) Loops(ctx context.Context) (float64, error) {
	return a.Metric(ctx, `cluster_autoscaler_function_duration_seconds_count{function="main"}`)
}

// Metric returns the value of a series on the metrics page at an address.
func Metric(ctx context.Context, address, series string) (float64, error) {
	page, err := Get(ctx, "http://"+address+"/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(page) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("there is no series %s", series)
}

// AwaitLoops waits until the core has finished n more loops, which a standby replica does only once it leads.
func (a *Autoscaler) AwaitLoops(n int) {
	a.cluster.t.Helper()
	goal := 0.0
	a.cluster.Await(fmt.Sprintf("the autoscaler has run %d loops", n), func(ctx context.Context) error {
		loops, err := a.Loops(ctx)
		if err != nil {
			return err
		}
		if goal == 0 {
			goal = loops + float64(n)
		}
		if loops < goal {
			return fmt.Errorf("%v are left", goal-loops)
		}
		return nil
	})
}
