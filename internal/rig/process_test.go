package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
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

// Without the reservation, this many draws would give some port twice.
func TestAFreeAddressIsGivenOutOnceAndCanBeUsed(t *testing.T) {
	given := map[string]bool{}
	for range 400 {
		address, err := FreeAddress()
		if err != nil || given[address] {
			t.Fatalf("got %s (given before: %v) and %v", address, given[address], err)
		}
		given[address] = true
		listener, err := net.Listen("tcp", address)
		if err == nil {
			err = listener.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// The test runs itself again as the parent. A grandchild holds a named pipe open, so the end of the pipe is its death.
func TestDescendantsDieWithAKilledParent(t *testing.T) {
	const parentIn = "RIG_TEST_PARENT_IN"
	if dir := os.Getenv(parentIn); dir != "" {
		_, err := shell(t, dir, "(echo; exec sleep 3600) >pipe & wait").Wait(t.Context())
		t.Fatalf("the parent was never killed: %v", err)
	}

	dir := t.TempDir()
	name := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := syscall.Open(name, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Close(pipe) }()
	reads := func(want int) func(context.Context) error {
		return func(context.Context) error {
			if n, err := syscall.Read(pipe, make([]byte, 1)); n != want {
				return errors.Join(fmt.Errorf("a read gives %d", n), err)
			}
			return nil
		}
	}

	parent, err := StartProcess(ProcessOptions{
		Name: "parent", Path: os.Args[0], Args: []string{"-test.run=^" + t.Name() + "$"}, Dir: dir,
		Env: []string{parentIn + "=" + dir, "PATH=" + os.Getenv("PATH")},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer parent.Kill()
	if err := Await(t.Context(), reads(1), parent); err != nil {
		t.Fatalf("the grandchild never started: %v\n%s", err, parent.Tail(20))
	}
	parent.Kill()
	if err := Await(t.Context(), reads(0)); err != nil {
		t.Errorf("the grandchild lives on: %v", err)
	}
}
