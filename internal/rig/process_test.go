package rig

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func shell(t *testing.T, dir, script string) *Process {
	t.Helper()
	p, err := StartProcess(ProcessOptions{Name: "child", Path: "sh", Args: []string{"-c", script}, Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func TestAChildReportsItsExitAndLogAndInheritsNothing(t *testing.T) {
	t.Setenv("SECRET", "inherited")
	p := shell(t, t.TempDir(), `echo "out$SECRET"; echo err >&2; exit 3`)
	if code, err := p.Wait(t.Context()); code != 3 || err != nil {
		t.Errorf("got exit code %d and %v, want 3", code, err)
	}
	if log, err := p.Log(); log != "out\nerr\n" || err != nil {
		t.Errorf("got the log %q and %v", log, err)
	}
}

func TestAwaitEndsWithANeededProcess(t *testing.T) {
	unmet := errors.New("unmet")
	err := Await(t.Context(), func(context.Context) error { return unmet }, shell(t, t.TempDir(), "exit 3"))
	if !errors.Is(err, unmet) || !strings.Contains(err.Error(), "child has ended: exit status 3") {
		t.Errorf("got %v, want both the condition and the exit", err)
	}
}

// The test runs itself again as the parent. A grandchild holds a named pipe open, so the end of the pipe is its death.
func TestDescendantsDieWithAKilledParent(t *testing.T) {
	const parentIn = "RIG_TEST_PARENT_IN"
	if dir := os.Getenv(parentIn); dir != "" {
		_, err := shell(t, dir, "sleep 3600 >pipe & wait").Wait(t.Context())
		t.Fatalf("the parent was never killed: %v", err)
	}

	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	parent, err := StartProcess(ProcessOptions{
		Name: "parent", Path: os.Args[0], Args: []string{"-test.run=^" + t.Name() + "$"}, Env: []string{parentIn + "=" + dir}, Dir: dir,
	})
	if err != nil {
		t.Fatal(err)
	}
	pipe, err := os.Open(filepath.Join(dir, "pipe"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = pipe.Close() }()

	parent.Kill()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, pipe)
		cancel()
	}()
	if <-ctx.Done(); errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Error("the grandchild lives on")
	}
}
