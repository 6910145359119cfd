// Package bubble gives a program the virtual time that testing/synctest gives a test.
package bubble

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"testing"
	"testing/synctest"
)

// Run calls f in a bubble, and returns when its clean-ups and goroutines have ended. What would fail a test is
// returned as an error. Only the goroutine of f may call Fatal.
func Run(f func(testing.TB)) error {
	var r recorder
	returned, done := false, make(chan struct{})
	go func() {
		defer close(done)
		// Goroutines that are left blocked make synctest panic.
		defer r.recoverPanic()
		// No test is running, so there is no other T to be had: testing.Main would print a verdict and exit.
		synctest.Test(new(testing.T), func(t *testing.T) {
			r.TB = t
			defer r.recoverPanic()
			f(&r)
		})
		returned = true
	}()
	<-done
	r.mu.Lock()
	defer r.mu.Unlock()
	if !returned && len(r.failures) == 0 {
		// The T's own methods, such as TempDir, fail without passing through the recorder.
		return errors.New("the run failed, perhaps for want of a temporary directory: check TMPDIR")
	}
	return errors.Join(r.failures...)
}

// recorder keeps the failures that its T would print.
type recorder struct {
	testing.TB
	mu       sync.Mutex
	failures []error
}

func (r *recorder) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, fmt.Errorf(format, args...))
}

func (r *recorder) Error(args ...any) { r.Errorf("%s", fmt.Sprint(args...)) }

func (r *recorder) Fatal(args ...any) { r.Fatalf("%s", fmt.Sprint(args...)) }

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	r.FailNow()
}

func (r *recorder) recoverPanic() {
	if cause := recover(); cause != nil {
		r.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
