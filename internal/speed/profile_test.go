package speed

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
)

const module = "github.com/plimsoll-autoscaler/plimsoll/"

// stack names a sample's functions, innermost first.
type stack []string

func stackOf(sample *profile.Sample) (functions stack) {
	for _, location := range sample.Location {
		for _, line := range location.Line {
			functions = append(functions, line.Function.Name)
		}
	}
	return functions
}

func (s stack) has(part string) bool {
	return slices.ContainsFunc(s, func(function string) bool { return strings.Contains(function, part) })
}

// ours reports whether the product asked for the work, even if the core or a library did it. A hook that passes a
// call on to the method of the same name, which it wraps, has not.
func (s stack) ours() bool {
	method := func(function string) string { return function[strings.LastIndexByte(function, '.'):] }
	for i, function := range s {
		switch path, inModule := strings.CutPrefix(function, module); {
		case !inModule:
		case strings.HasPrefix(path, "internal/") && !strings.HasPrefix(path, "internal/catalogue"):
			return false
		case i == 0 || !strings.HasSuffix(s[i-1], method(function)):
			return true
		}
	}
	return false
}

func TestWorkIsChargedToWhoeverAskedForIt(t *testing.T) {
	const hook, loop = module + "cloudprovider/zonal.(*upcoming).", "core.(*StaticAutoscaler).RunOnce"
	for name, c := range map[string]struct {
		stack stack
		ours  bool
	}{
		"the core":                {stack{"core.work", loop, module + "internal/speed.(*world).loop"}, false},
		"a hook":                  {stack{hook + "Process", loop}, true},
		"what a hook wraps":       {stack{"core.work", "core.(*filter).Process", hook + "Process", loop}, false},
		"the core, for a hook":    {stack{"core.ListNodeInfos", hook + "move", hook + "Process", loop}, true},
		"a hook, for another one": {stack{"core.(*filter).Process", hook + "Process", hook + "move", loop}, true},
		"an emulator":             {stack{module + "internal/emulator/aws.serve", "http.Do", module + "manager/asg.fetch"}, false},
	} {
		if got := c.stack.ours(); got != c.ours {
			t.Errorf("%s: ours is %t", name, got)
		}
	}
}

// samples reads a profile, and leaves a copy for go test -artifacts.
func samples(b *testing.B, name string, data []byte) []*profile.Sample {
	parsed, err := profile.ParseData(data)
	if err == nil {
		err = os.WriteFile(filepath.Join(b.ArtifactDir(), name), data, 0o600)
	}
	if err != nil {
		b.Error(err)
		return nil
	}
	return parsed.Sample
}

// inLoop marks the samples of run, and of the goroutines that it starts.
func inLoop(run func()) {
	pprof.Do(context.Background(), pprof.Labels("in", "loop"), func(context.Context) { run() })
}

// ownHeap is the live memory, in MiB, that the product has asked for.
func ownHeap(b *testing.B, name string) float64 {
	// The profile is as of the collection before last.
	runtime.GC()
	runtime.GC()
	var data bytes.Buffer
	if err := pprof.Lookup("heap").WriteTo(&data, 0); err != nil {
		b.Error(err)
	}
	const inUseSpace = 3
	var total int64
	for _, sample := range samples(b, name, data.Bytes()) {
		if stackOf(sample).ours() {
			total += sample.Value[inUseSpace]
		}
	}
	return float64(total) / (1 << 20)
}
