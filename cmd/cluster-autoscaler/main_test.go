package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/metrics"

	"github.com/plimsoll-autoscaler/plimsoll/internal/emulator/guard"
)

// Flags and logging are global, so the tests of the command line run this binary again, as the command.
const asCommand = "PLIMSOLL_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	guard.Install()
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	m.Run()
}

func command(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = guard.Environ(asCommand + "=1")
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func TestHelpListsEveryFlagThatUpstreamTakes(t *testing.T) {
	help, status := command(t, "--help")
	if status != 0 {
		t.Fatalf("exit status %d:\n%s", status, help)
	}
	names := []string{"v", "vmodule", "logtostderr", "stderrthreshold", "log-file", "logging-format", "feature-gates", "leader-elect"}
	core := pflag.NewFlagSet("core", pflag.ContinueOnError)
	new(flags.AutoscalingFlags).AddFlags(core)
	core.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	for _, name := range names {
		if !strings.Contains(help, " --"+name+" ") {
			t.Errorf("--%s is missing", name)
		}
	}
	for name, value := range map[string]string{
		"cloud-provider":              `"aws"`,
		"leader-elect":                "true",
		"leader-elect-resource-name":  `"cluster-autoscaler"`,
		"leader-elect-resource-lock":  `"leases"`,
		"leader-elect-lease-duration": "15s",
		"leader-elect-renew-deadline": "10s",
		"leader-elect-retry-period":   "2s",
	} {
		if !regexp.MustCompile(` --` + name + ` .*\(default ` + value + `\)`).MatchString(help) {
			t.Errorf("--%s does not default to %s", name, value)
		}
	}
}

func TestCommandLine(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	defer refusing.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, refusing.URL)
	if err := os.WriteFile(kubeconfig, []byte("---\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}

	cloudConfig := filepath.Join(t.TempDir(), "cloud-config")
	if err := os.WriteFile(cloudConfig, []byte("[Global]\nRegion = us-east-1\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	for _, tc := range []struct {
		name, args string
		status     int
		want       string
	}{
		{"version", "--version", 0, "Plimsoll "},
		{"unknown flag", "--no-such-flag", 1, "unknown flag: --no-such-flag"},
		{"bad value", "--cores-total=9:1", 1, "max size must be"},
		{"other cloud", "--cloud-provider=azure", 1, "--cloud-provider"},
		{"port in use", "--address=" + refusing.Listener.Addr().String(), 1, "listening on --address"},
		{"the chart's flags", "--cloud-provider=aws --namespace=kube-system --logtostderr=true --stderrthreshold=info --v=4", 1, "RBAC"},
		{"flags of other clouds", "--gce-concurrent-refreshes=2 --regional --skip_headers", 1, "RBAC"},
		{"JSON logs", "--logging-format=json", 1, `"msg":"Exiting"`},
		{"stray argument", "--leader-elect false", 1, "--flag=false"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			args := append([]string{"--kubeconfig=" + kubeconfig, "--cloud-config=" + cloudConfig, "--address=127.0.0.1:0"}, strings.Fields(tc.args)...)
			if out, status := command(t, args...); status != tc.status || !strings.Contains(out, tc.want) {
				t.Errorf("want exit status %d and %q, got %d and:\n%s", tc.status, tc.want, status, out)
			}
		})
	}
}

func status(p *process, path string) int {
	response := httptest.NewRecorder()
	p.endpoints().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response.Code
}

func TestLivenessCountsOnlyOnceAutoscalingHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &process{health: metrics.NewHealthCheck(time.Minute, time.Minute, time.Minute)}
		time.Sleep(time.Hour)
		if got := status(p, "/health-check"); got != http.StatusOK {
			t.Errorf("on standby: status %d", got)
		}
		p.health.StartMonitoring()
		time.Sleep(time.Hour)
		if got := status(p, "/health-check"); got != http.StatusInternalServerError {
			t.Errorf("with a stuck loop: status %d", got)
		}
	})
}

func TestDebugEndpointsNeedTheirFlags(t *testing.T) {
	p := &process{snapshotter: debuggingsnapshot.NewDebuggingSnapshotter(true)}
	for path, want := range map[string]int{"/metrics": 200, "/snapshotz": 404, "/debug/pprof/heap": 404} {
		if got := status(p, path); got != want {
			t.Errorf("%s by default: status %d, want %d", path, got, want)
		}
	}

	p.core.EnableProfiling, p.core.DebuggingSnapshotEnabled = true, true
	if got := status(p, "/debug/pprof/heap"); got != http.StatusOK {
		t.Errorf("with --profiling: status %d", got)
	}
	synctest.Test(t, func(t *testing.T) {
		p.snapshotter = debuggingsnapshot.NewDebuggingSnapshotter(true)
		go func() {
			time.Sleep(time.Second)
			p.snapshotter.StartDataCollection(t.Context())
			p.snapshotter.SetClusterNodes(t.Context(), nil)
			p.snapshotter.Flush(t.Context())
		}()
		if got := status(p, "/snapshotz"); got != http.StatusOK {
			t.Errorf("with --debugging-snapshot-enabled: status %d", got)
		}
	})
}

func TestRepeatLooksBackTwoIterationsAndStopsMidWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 35*time.Second)
		defer cancel()
		start := time.Now()
		var got []string
		repeat(ctx, func(since time.Time) {
			got = append(got, fmt.Sprint("wait since ", since.Sub(start)))
			time.Sleep(10 * time.Second)
		}, func(at time.Time, iteration int) {
			got = append(got, fmt.Sprint("run ", iteration, " at ", at.Sub(start)))
		})
		if took := time.Since(start); took != 35*time.Second {
			t.Errorf("stopped after %v", took)
		}
		time.Sleep(time.Minute)
		synctest.Wait()

		want := []string{"wait since 0s", "run 1 at 10s", "wait since 0s", "run 2 at 20s", "wait since 10s", "run 3 at 30s", "wait since 20s"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestNoEmulatorIsLinkedIn(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`plimsoll/internal/(emulator|kubelet|rig|sim)\b.*`).FindAll(out, -1); found != nil {
		t.Errorf("the autoscaler imports %s", found)
	}
}
