package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/sim"
)

// Contender is an autoscaler as it is set up for a benchmark.
type Contender struct {
	Name string
	// Binary takes the core's flags. Empty means Plimsoll's own, which is the only one that can be simulated.
	Binary string
	// Flags have the form --name or --name=value, and override the benchmark's timers.
	Flags []string
}

// Contenders returns Plimsoll with and without consolidation, and with the core's default expander.
func Contenders() []Contender {
	return []Contender{
		{Name: "plimsoll", Flags: []string{"--expander=price", "--consolidation"}},
		{Name: "price-only", Flags: []string{"--expander=price"}},
		{Name: "least-waste", Flags: []string{"--expander=least-waste"}},
	}
}

// ParseContender reads NAME=[BINARY] [FLAG...].
func ParseContender(text string) (Contender, error) {
	name, command, _ := strings.Cut(text, "=")
	c := Contender{Name: strings.TrimSpace(name), Flags: strings.Fields(command)}
	if len(c.Flags) == 0 || c.Name == "" || strings.ContainsAny(c.Name, " /,") || c.Name[0] == '-' {
		return c, fmt.Errorf("write a name, an equals sign and a command, such as %q", "random=--expander=random")
	}
	if !strings.HasPrefix(c.Flags[0], "-") {
		c.Binary, c.Flags = c.Flags[0], c.Flags[1:]
	}
	if i := slices.IndexFunc(c.Flags, func(flag string) bool { return !strings.HasPrefix(flag, "--") }); i >= 0 {
		return c, fmt.Errorf("%q is not a flag: write each as --name or --name=value", c.Flags[i])
	}
	return c, nil
}

// simulate starts a simulation in which the contender's flags follow those of the options.
func (c Contender) simulate(t *testing.T, options sim.Options) *sim.Sim {
	t.Helper()
	// The status ConfigMap decides nothing, and is slow to write.
	options.Flags = slices.Concat(options.Flags, []string{"--write-status-configmap=false"}, c.Flags)
	s := sim.New(t, options)
	s.Start()
	return s
}
