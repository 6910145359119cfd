package bubble

import (
	"strings"
	"testing"
	"time"
)

func TestTimeIsVirtualAndCleanUpsRun(t *testing.T) {
	var slept time.Duration
	cleaned := false
	err := Run(func(t testing.TB) {
		t.Cleanup(func() { cleaned = true })
		t.TempDir()
		began := time.Now()
		time.Sleep(1000 * time.Hour)
		slept = time.Since(began)
	})
	if err != nil || slept != 1000*time.Hour || !cleaned {
		t.Errorf("error %v, slept %v, cleaned up %t", err, slept, cleaned)
	}
}

func TestFailuresAreErrors(t *testing.T) {
	for want, f := range map[string]func(testing.TB){
		"one\ntwo": func(t testing.TB) {
			t.Error("one")
			t.Fatal("two")
		},
		"panic: three":   func(testing.TB) { panic("three") },
		"deadlock":       func(testing.TB) { go func() { select {} }() },
		"the run failed": func(t testing.TB) { t.FailNow() },
	} {
		if err := Run(f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
