package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// loopback is the only address on which the rig listens, and the only one that it hands out.
const loopback = "127.0.0.1"

// ProcessOptions describes a child process.
type ProcessOptions struct {
	Name string
	Path string
	Args []string
	// Env is the whole environment. Nothing is inherited, so no real credential or proxy reaches the child.
	Env []string
	// Dir is the working directory, and holds the log.
	Dir string
}

// Process is a child that cannot outlive this process.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	// lifeline is the watchdog's input. Closing it kills the child and all that the child started.
	lifeline io.Closer
	exited   chan struct{}
}

// StartProcess starts a child with its output in a log file.
func StartProcess(opts ProcessOptions) (*Process, error) {
	log, err := os.CreateTemp(opts.Dir, opts.Name+"-*.log")
	if err != nil {
		return nil, fmt.Errorf("creating the log of %s: %w", opts.Name, err)
	}
	defer func() { _ = log.Close() }() // The child has its own descriptor.

	// The kernel closes the pipe however this process ends, SIGKILL included. The watchdog then kills the
	// process group that it leads and that the child joins.
	watchdog := exec.Command("sh", "-c", "read -r line; kill -s KILL 0")
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the watchdog of %s: %w", opts.Name, err)
	}
	dismiss := func() {
		_ = lifeline.Close()
		_ = watchdog.Wait() // It always dies by its own signal.
	}

	cmd := exec.Command(opts.Path, opts.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = opts.Dir, log, log
	cmd.Env = append([]string{"HOME=" + opts.Dir}, opts.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		dismiss()
		return nil, fmt.Errorf("starting %s: %w", opts.Name, err)
	}
	p := &Process{name: opts.Name, logPath: log.Name(), cmd: cmd, lifeline: lifeline, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Wait reports the outcome from ProcessState.
		dismiss()
	}()
	return p, nil
}

// Kill ends the process with SIGKILL, and waits for it.
func (p *Process) Kill() {
	_ = p.lifeline.Close() // It is already closed if the process has ended.
	<-p.exited
}

// Terminate sends SIGTERM and returns the exit code.
func (p *Process) Terminate(ctx context.Context) (int, error) {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return 0, fmt.Errorf("terminating %s: %w", p.name, err)
	}
	return p.Wait(ctx)
}

// Wait returns the exit code, which is -1 if a signal ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("waiting for %s to exit: %w", p.name, ctx.Err())
	}
}

// Err is nil for as long as the process runs.
func (p *Process) Err() error {
	select {
	case <-p.exited:
		return fmt.Errorf("%s has ended: %s", p.name, p.cmd.ProcessState)
	default:
		return nil
	}
}

// Log returns all that the process has written so far.
func (p *Process) Log() (string, error) {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return "", fmt.Errorf("reading the log of %s: %w", p.name, err)
	}
	return string(log), nil
}

// Tail returns the last lines of the log under a heading, for a failure report.
func (p *Process) Tail(lines int) string {
	log, err := p.Log()
	if err != nil {
		return err.Error()
	}
	all := strings.Split(strings.TrimSpace(log), "\n")
	return "--- " + filepath.Base(p.logPath) + "\n" + strings.Join(all[max(0, len(all)-lines):], "\n")
}

// FreeAddress returns a loopback address and port for a child to listen on.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	address := listener.Addr().String()
	if err := errors.Join(reserve(listener), listener.Close()); err != nil {
		return "", fmt.Errorf("reserving %s: %w", address, err)
	}
	return address, nil
}

// reserve leaves a closed connection lingering on a port. For a minute the kernel then gives the port to nobody who
// asks for a free one, while a server that names it can still have it.
func reserve(listener net.Listener) error {
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	server, err := listener.Accept()
	if err == nil {
		err = server.Close()
	}
	return errors.Join(err, client.Close())
}

// Go runs the go command and returns its output.
func Go(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "go", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w\n%s", err, exit.Stderr)
	}
	if err != nil {
		return "", fmt.Errorf("running go %s: %w", strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(out)), nil
}
